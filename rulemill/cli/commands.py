"""The commands. Their imports are lazy, so that `--help` is instant."""

import shlex
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated
lazy from importlib.metadata import version

import typer
from typer import Argument, Option
lazy import pyarrow as pa

from rulemill import machine
from rulemill.cli import output
from rulemill.cli.output import say
from rulemill.errors import RulemillError, listing
from rulemill.text import plural
lazy from rulemill import sql
lazy from rulemill.api import checking, exporting, monitoring, serving
lazy from rulemill.api import pipeline as api
lazy from rulemill.config.loader import load
lazy from rulemill.flows.analysis import workspace_of
lazy from rulemill.monitoring.wording import COMMAND
lazy from rulemill.result.base import history_in
lazy from rulemill.sources.files import refuse_overwriting
lazy from rulemill.spreadsheets.delimited import save_csv, write_csv

app = typer.Typer(
    help="Find what goes with defects in measurements and inspection records, and whether it is real.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

FIRST_SITES = 5  # of a worklist, that the terminal shows

ConfigPath = Annotated[Path, Argument(metavar="CONFIG", help="A pipeline's YAML file.")]
ConfigPaths = Annotated[list[Path], Argument(metavar="CONFIG...", help="One or more pipelines' YAML files.")]
Dask = Annotated[str | None, Option(metavar="ADDRESS", help="Run the tasks on this Dask scheduler.")]
RunId = Annotated[str | None, Option("--run", metavar="ID", help="A past run, in place of the latest.")]
NoTrack = Annotated[bool, Option("--no-track", help="Run without Prefect.")]
Overrides = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="Set a key of the config.")]


class Format(StrEnum):
    table = "table"
    csv = "csv"
    json = "json"


def _show_version(asked: bool) -> None:
    if asked:
        say(f"rulemill {version('rulemill')}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[bool, Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    pass


@app.command()
def init(
    file: Annotated[Path, Argument(metavar="FILE", help="A data file, or a glob in quotes.")],
    targets: Annotated[
        list[str] | None, Option("--target", metavar="COLUMN", help="A column to explain. Repeat it for more.")
    ] = None,
    config: Annotated[Path | None, Option("-o", "--output", metavar="CONFIG", help="Where to write.")] = None,
    overrides: Overrides = None,
) -> None:
    """Profile a file, and write a commented config that runs as it is."""
    target = targets[0] if targets and len(targets) == 1 else targets
    with machine.faults(config.parent if config else Path()):
        written = checking.init(file, target, config, overrides or ())
    say(f"Wrote {written}. Look it over, then: rulemill run {shlex.quote(str(written))}")


@app.command()
def check(config: ConfigPath) -> None:
    """Validate a config against its source, and store nothing."""
    extract, cleaned = checking.check(load(config))
    columns = [
        (name, parsed.type, cleaned.gaps(name), len(cleaned.unreadable.get(name, ())))
        for name, parsed in cleaned.columns.items()
    ]
    output.show_table(["column", "type", "missing", "unreadable"], columns)
    if extract.decisions:
        say(f"\nRead with: {listing(dict.fromkeys(map(str, extract.decisions)), 12)}.")
    for caution in cleaned.cautions:
        say(caution.message, "Caution: ")
    say(f"{config} fits its source: {plural(len(cleaned.table), 'row')} kept, {len(cleaned.quarantine):,} set aside.")


@app.command()
def run(
    configs: ConfigPaths,
    until: Annotated[str | None, Option(metavar="STEP", help="Stop after this step.")] = None,
    overrides: Overrides = None,
    refresh: Annotated[bool, Option("--refresh", help="Ignore the cache.")] = False,
    dask: Dask = None,
    no_track: NoTrack = False,
) -> None:
    """Run pipelines, and show their findings.

    With --until or --set the run is a trial: it is stored, but does not become the latest.
    """
    pipelines, failed = [load(config, overrides or ()) for config in configs], False
    for outcome, pipeline in zip(api.run_all(pipelines, not no_track, until, refresh, dask), pipelines, strict=True):
        if isinstance(outcome, RulemillError):  # one dataset's fault does not hold up the others
            output.complain(outcome)
            failed = True
        else:
            output.show_result(outcome, pipeline.config.name, bool(until or overrides))
    raise typer.Exit(2 if failed else 0)


@app.command()
def query(
    config: ConfigPath,
    statement: Annotated[str, Argument(metavar="SQL", help="DuckDB SQL. `SHOW TABLES` lists the tables.")],
    format: Annotated[Format, Option(help="How to print the rows.")] = Format.table,
    run: RunId = None,
) -> None:
    """Run SQL over the latest results. It cannot change their tables, but can read and write files."""
    with api.results(config, run).connect(history_in(statement)) as connection, sql.blamed_on(()):
        if format == Format.csv:
            table = sql.fetch(connection, statement)
            if table.num_columns:
                write_csv(table, sys.stdout.buffer)
            return
        sql.require_statement(connection, statement)
        answer = connection.execute(statement)
        names = [column[0] for column in answer.description]
        rows = (row for batch in iter(lambda: answer.fetchmany(10_000), []) for row in batch)
        if format == Format.table:
            output.show_table(names, rows)
        else:
            output.write_json(names, rows, sys.stdout)


@app.command()
def explain(
    config: ConfigPath,
    finding: Annotated[str, Argument(metavar="FINDING", help='A rank, or a SQL condition such as "pressure > 60".')],
    records: Annotated[Path | None, Option(metavar="OUT.csv", help="Write the records that it selects.")] = None,
    run: RunId = None,
) -> None:
    """Show the evidence for a finding, or for a hunch of your own."""
    result = api.results(config, run)
    if records:
        refuse_overwriting(records, result.pipeline.config.source)
        if records.suffix.lower() != ".csv":
            raise RulemillError(f"{records} must end in .csv, which is the format of the records.")
    explanation = result.explain(finding)
    say(explanation.sentence)
    for heading, table in explanation.tables():
        say(f"\n{heading}")
        output.show_table([*table], table.itertuples(index=False))
    say(f"\n{explanation.selection}")
    if records:
        save_csv(explanation.rows, records)
        say(f"Wrote them to {records}.")


@app.command()
def export(
    config: ConfigPath,
    out: Annotated[Path, Argument(metavar="OUT", help="A workbook, OUT.xlsx, or a folder for CSV files.")],
    table: Annotated[list[str] | None, Option(metavar="NAME", help="Only this table. Repeat it for more.")] = None,
    run: RunId = None,
) -> None:
    """Write the results in a form that a spreadsheet opens."""
    written = exporting.export(config, out, tables=table or (), run=run)
    continued = [name for name in written if "-" in name]
    say(f"Wrote {plural(len(written) - len(continued), 'table')} to {out}.")
    if continued:
        say(f"Rows past a sheet's limit go on in {listing(continued)}.")


@app.command()
def nearest(
    config: ConfigPath,
    rule: Annotated[str, Argument(metavar="RULE", help="A rule's id.")],
    count: Annotated[int, Option(min=1, metavar="N", help="How many to list.")] = 10,
    run: RunId = None,
) -> None:
    """List the rules that are nearest to one."""
    found = api.nearest_rules(config, rule, count, run=run)
    output.show_table([*found], found.itertuples(index=False))


@app.command()
def score(
    config: ConfigPath,
    file: Annotated[Path, Argument(metavar="FILE", help="New records, laid out like the source.")],
    out: Annotated[Path, Option("-o", "--output", metavar="OUT.csv", help="Where to write the grades.")],
    sheet: Annotated[str | None, Option(metavar="NAME", help="The sheet to read, if FILE is a workbook.")] = None,
    run: RunId = None,
    no_track: NoTrack = False,
) -> None:
    """Apply the latest run to new records: its rule list, networks and risk scale."""
    if out.exists() and file.exists() and out.samefile(file):
        raise RulemillError(f"{out} is the file to be graded. Name another with -o.")
    refuse_overwriting(out, load(config).config.source)
    if out.suffix.lower() != ".csv":
        raise RulemillError(f"{out} must end in .csv, which is the format of the grades.")
    graded = api.score(config, file, track=not no_track, run=run, sheet=sheet)
    save_csv(pa.Table.from_pandas(graded, preserve_index=False), out)
    ungraded = int(graded["reason"].notna().sum())
    rest = f" The column `reason` says why {ungraded:,} could not be." if ungraded else ""
    rest += f" The column `note` has a caveat on {noted:,}." if (noted := graded["note"].count()) else ""
    say(f"Graded {plural(len(graded) - ungraded, 'record')} into {out}.{rest}")


@app.command()
def worklist(
    config: ConfigPath,
    out: Annotated[Path, Option("-o", "--output", metavar="OUT.csv", help="Where to write the sites.")],
    as_of: Annotated[
        str | None, Option(metavar="DATE", help="Use only the records up to this day, such as 2024-06-30.")
    ] = None,
    top: Annotated[int | None, Option(min=1, metavar="N", help="Write only the first N sites.")] = None,
) -> None:
    """List the sites, the likeliest to be adverse at their next visit first."""
    refuse_overwriting(out, load(config).config.source)
    if out.suffix.lower() != ".csv":
        raise RulemillError(f"{out} must end in .csv, which is the format of the worklist.")
    sites = api.worklist(config, as_of, top)
    save_csv(pa.Table.from_pandas(sites, preserve_index=False), out)
    first = sites.iloc[:FIRST_SITES, :4].astype(object)
    output.show_table([*first], first.where(first.notna(), None).itertuples(index=False))
    say(f"\nWrote {len(sites):,} of {plural(sites.attrs['sites'], 'site')} to {out}, as of {sites.attrs['as_of']}.")


@app.command()
def monitor(
    config: ConfigPath,
    files: Annotated[list[Path] | None, Argument(metavar="[FILE]...", help="In place of monitoring.source.")] = None,
    overrides: Overrides = None,
    no_track: NoTrack = False,
) -> None:
    """Check new batches against the baseline. The exit status is 3 if there is a new adverse alert.

    With --set the check is a trial: it uses up no batch, and stores and sends no alert.
    """
    result = monitoring.monitor(config, *files or (), overrides=overrides or (), track=not no_track)
    for line in result.lines:
        if line.startswith(COMMAND):
            say(line, wrap=False)
        else:
            say(line.lstrip(), "  " * line.startswith(" "))
    if result.eventful:
        say(str(result.report), "Report: ")
    raise typer.Exit(3 if result.raised else 0)


@app.command()
def baseline(
    config: ConfigPath, run: Annotated[str | None, Argument(metavar="[RUN]", help="By default the latest.")] = None
) -> None:
    """Pin the run that monitoring compares with."""
    say(f"The baseline is now run {monitoring.baseline(config, run)}.")


@app.command()
def accept(config: ConfigPath, alert: Annotated[str, Argument(metavar="ALERT", help="An open alert's id.")]) -> None:
    """End an alert, and take its new level for the usual one."""
    say(f"Accepted the new level of {monitoring.accept(config, alert)}.")


@app.command()
def serve(
    configs: ConfigPaths,
    port: Annotated[int, Option(min=0, max=65535, metavar="N", help="The server's port; 0 for any free one.")] = 4200,
    dask: Dask = None,
    work_pool: Annotated[
        str | None, Option(metavar="NAME", help="Only register the deployments, for this pool.")
    ] = None,
) -> None:
    """Start a Prefect server with its UI, and carry out schedules and triggers until stopped."""
    serving.serve(configs, port, dask, work_pool, say)


@app.command()
def runs(config: ConfigPath) -> None:
    """List past runs, newest first. An id starts with the run's date and time in UTC."""
    workspace = workspace_of(load(config).config)
    latest, pinned = workspace.latest(), workspace.ledger.get("baseline", {}).get("run")
    rows = [
        (
            run.id,
            ", ".join(["latest"] * (run.id == latest) + ["baseline"] * (run.id == pinned) + ["trial"] * run.trial),
            run.seconds,
            f"{len(run.cached)} of {len({name.partition('-')[0] for name in run.outputs})}",
            run.flow_run,
        )
        for run in reversed(workspace.history())
    ]
    output.show_table(["run", "status", "seconds", "steps cached", "Prefect flow run"], rows)


@app.command()
def prune(
    config: ConfigPath, keep: Annotated[int, Option(min=0, metavar="N", help="Also keep the N newest runs.")] = 0
) -> None:
    """Delete past runs and their cache. The latest run, the baseline and those under way are kept."""
    deleted, size = workspace_of(load(config).config).prune(keep)
    say(f"Deleted {plural(deleted, 'run')} and freed {size / 1e6:,.1f} MB.")
