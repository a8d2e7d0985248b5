"""Looking at a source without storing anything: to check a config against it, or to write one for it."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from rulemill.analyses.risk.judgements import Panel
from rulemill.analyses.taxonomy.edges import declared
from rulemill.analyses.taxonomy.paths import rooted
from rulemill.cleaning.loading import extract_of
from rulemill.cleaning.passes import Cleaned, clean
from rulemill.config.document import dotted
from rulemill.config.loader import Pipeline, Places, apply_override, build, load
from rulemill.config.pipeline import Config
from rulemill.config.plan import Plan
from rulemill.errors import ConfigError, DataError, suggest
from rulemill.flows import schedules
from rulemill.profile import layout
from rulemill.profile.draft import Draft
from rulemill.sources import files, reader
from rulemill.sources.extract import Extract
from rulemill.spreadsheets.delimited import replacing
from rulemill.text import fold


def check(pipeline: Pipeline) -> tuple[Extract, Cleaned]:
    """Read and clean the source in memory, which brings out every fault in the columns that the config names."""
    schedules.check(pipeline)
    try:
        _check_analyses(pipeline.config, (found := _cleaned(pipeline))[1])
        return found
    except ConfigError as error:
        raise pipeline.places.locate(error) from None


def init(file: Path, target: str | list[str] | None, output: Path | None, overrides: Sequence[str]) -> Path:
    """Profile a file, and write a config that runs as it is."""
    stem = Path(file.name.removesuffix(".gz")).stem
    output = output or Path(f"{stem.translate(dict.fromkeys(b'*?[]')).strip('-_ ') or 'pipeline'}.yaml")
    if output.exists():
        raise ConfigError(f"{output} is already there. Delete it, or name another file with -o.")
    folder, file = output.absolute().parent.resolve(), file.absolute().parent.resolve() / file.name
    near = file.is_relative_to(folder.parent)
    given: dict[str, Any] = {"source": {"path": Path(os.path.relpath(file, folder) if near else file).as_posix()}}
    given |= {"target": target} if target else {}
    for override in overrides:
        apply_override(given, override)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        text, cleaned = _drafted(given, output)
        with replacing(output) as draft:
            draft.write_text(text, encoding="utf-8")
    except ConfigError as error:
        if not error.key:
            raise
        hint = "" if error.key == ("target",) else f"\nTo set it here, add --set '{dotted(error.key)}=VALUE'."
        raise ConfigError(f"{dotted(error.key)} {error}{hint}") from None
    except DataError as error:
        raise DataError(
            f"{error}\nTo set a key here, add --set KEY=VALUE." if "source." in str(error) else error
        ) from None
    except OSError as error:
        raise DataError(f"Cannot use {error.filename}: {error.strerror}.") from None
    if 10 * len(cleaned.quarantine) > len(cleaned.table):
        try:
            check(load(output))
        except DataError as error:
            raise DataError(f"Wrote {output}, but it needs mending before it runs. {error}") from None
    return output


def _drafted(given: dict[str, Any], output: Path) -> tuple[str, Cleaned]:
    """The source is read again after each guess that changes how it is read."""
    source = build(given, Places(output, {})).config.source
    assert source.path
    first = files.matching(source.path)[0]
    with reader.blamed_on(first.name):
        if "target" not in given and "layout" not in given["source"] and layout.is_baskets(first, source):
            given["source"]["layout"] = "baskets"
    user_columns = given.get("columns", {})
    draft, cleaned = _read(given, output)
    guessed, named_types = draft.with_reading_guesses(), draft.types_by_name()
    if named_types or guessed != given:
        draft, cleaned = _read(guessed | {"columns": named_types | user_columns}, output)
    return draft.text(named_types, user_columns), cleaned


def _read(given: dict[str, Any], output: Path) -> tuple[Draft, Cleaned]:
    """However many rows are faulty, since the draft may rescue them."""
    lenient = given | {"cleaning": given.get("cleaning", {}) | {"max_set_aside": 1}}
    pipeline = build(lenient, Places(output, {}))
    extract, cleaned = _cleaned(pipeline)
    return Draft(given, pipeline.config, extract, cleaned), cleaned


def _check_analyses(config: Config, cleaned: Cleaned) -> None:
    """As far as that can be done without the items, which only a run makes."""
    for target in config.target_columns:
        if cleaned.table[target].null_count == len(cleaned.table):
            raise ConfigError(f"is {target}, which has no values.", ("target",))
    if config.taxonomy and config.taxonomy.has_edges:
        given = declared(config.taxonomy.model_copy(update={"weights": {}, "names": {}}), [])
        rooted(given.edges, given.levels)
    if config.risk:
        Panel(config.risk).weigh()
    if config.risk and config.source.layout == "table" and not config.taxonomy:
        for name in config.risk.leaves:
            if fold(name) not in map(fold, cleaned.columns):
                raise ConfigError(
                    f"names {name}, which is not a column. {suggest(name, cleaned.columns)}", ("risk", "hierarchy")
                )


def _cleaned(pipeline: Pipeline) -> tuple[Extract, Cleaned]:
    plan = Plan.of(pipeline.config)
    extract = extract_of(pipeline.config.source, plan, pipeline.folder)
    return extract, clean(extract, plan)
