"""The networks in words."""

from collections.abc import Iterator

from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import plural
lazy from rulemill.analyses.networks.comparison import ModelComparison

EXACT = 1e-9  # times the error of answering the mean
MOST_HIGHLIGHTS = 5
_NAMES = {"bp": "a BP network", "rbf": "an RBF network"}
_NO_HUBS = (
    "No rule reaches the thresholds, so there are no hubs. "
    "Lower networks.min_confidence or networks.min_support, or name networks.targets."
)
_FIGURES = """SELECT target, model, round(holdout_r, 3) AS holdout_r, round(holdout_rmse, 4) AS holdout_rmse
    FROM network_metrics"""


def nothing_to_learn(target: str, records: int, fewest: int) -> str:
    if records < fewest:
        return f"{target} has {plural(records, 'record')} to learn from, and a network needs {fewest}."
    return f"{target} has the same value throughout, so there is nothing to learn."


def comparison(models: ModelComparison, lead: str, inputs: int) -> str:
    basis = "the records that it learned from, which flatters it"
    if models.held_out:
        basis = plural(len(models.actual[models.tested]), "held-out record")
    opening = f"{models.target}: {_NAMES[lead]} on {plural(inputs, 'input')} has {_figures(models, lead)} on {basis}"
    if lead != "bp":
        opening += f"; a BP network has {_figures(models, 'bp')}"
    return " ".join([f"{opening}.", *_verdicts(models, lead)])


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "models" not in tables:
        return None
    lines = [row["sentence"] for row in rows(connection, "FROM models")] or [_NO_HUBS]
    figures = rows(connection, _FIGURES)
    return Summary("Networks", lines, highlights=lines[:MOST_HIGHLIGHTS], artifact="models", figures=figures)


def _verdicts(models: ModelComparison, lead: str) -> Iterator[str]:
    if models.error("linear") < EXACT * models.error("mean"):
        yield "The network adds nothing: a linear model is exact."
    elif not models.held_out:
        yield f"A linear model has {_figures(models, 'linear')}. It takes a holdout to tell which is better."
    elif not models.beats(lead, "mean"):
        yield "That is no better than always answering the mean."
    else:
        verdict = "beats" if models.beats(lead, "linear") else "adds nothing to"
        yield f"The network {verdict} a linear model, with {_figures(models, 'linear')}."
        if lead == "bp" and "rbf" in models.networks:
            yield f"An RBF network has {_figures(models, 'rbf')}."
        if "total" in models.networks and not models.beats(lead, "total"):
            yield f"A record's total of all other counts explains as much, with {_figures(models, 'total')}."
        if "bp_all" in models.networks and models.beats("bp_all", lead):
            yield f"A network on all inputs does better, with {_figures(models, 'bp_all')}."


def _figures(models: ModelComparison, name: str) -> str:
    error = f"RMSE {models.error(name):.3g}"
    correlation = models.correlation(name)
    return error if correlation is None else f"R {correlation:.2f} and {error}"
