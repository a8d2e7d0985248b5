"""The classifiers in words."""

from collections.abc import Iterable

from rulemill.report.overview import Summary
from rulemill.sql import Connection, rows
from rulemill.text import percent, plural
lazy from rulemill.analyses.classification.model import Evaluation
lazy from rulemill.data.vocabulary import Vocabulary

_SUBJECTS = {
    "profile": "Matching profiles",
    "tree": "A decision tree",
    "commonest": "Always answering the commonest class",
}
_NAMES = {"profile": "matching profiles", "tree": "a decision tree", "commonest": "the commonest class"}
_VERDICTS = {True: "beats guessing", False: "is no better than guessing", None: "could not be tested"}


def conditions(items: Iterable[int], vocabulary: Vocabulary) -> str:
    return " and ".join(map(vocabulary.phrase, items)) or "no other rule fits"


def evaluation(model: str, evaluation: Evaluation, rules: int) -> str:
    subject = _SUBJECTS.get(model, f"The list of {plural(rules, 'rule')}")
    records = "holdout" if evaluation.held_out else "mined records"
    performance = evaluation.performance
    return (
        f"{subject} {_VERDICTS[evaluation.beats_guessing]}: on the {records} it finds "
        f"{percent(performance.balanced_accuracy)} of each class on average, where guessing finds "
        f"{percent(performance.guessing)}, and grades {percent(performance.accuracy)} of all records correctly."
    )


def summarise(connection: Connection, tables: set[str]) -> Summary | None:
    if "grader_metrics" not in tables:
        return None
    rule_list, *others = rows(connection, "FROM grader_metrics")
    figures = (
        f"{_NAMES[other['model']]} {percent(other['balanced_accuracy'])} and {percent(other['accuracy'])}"
        for other in others
    )
    lines = [rule_list["sentence"], f"The same two figures for {'; '.join(figures)}."]
    [split] = rows(connection, "SELECT targets FROM split")
    if len(split["targets"]) > 1:
        lines.insert(0, f"The rule list grades {split['targets'][0]}, the first target.")
    return Summary("Grading", lines, artifact="models")
