"""Simpson's paradox: rules that are true overall, and false within each value of another column."""

from collections.abc import Collection

import numpy as np

from rulemill.algorithms import stratified
from rulemill.algorithms.mining.incidence import Incidence, Sets, renumbered
from rulemill.algorithms.stratified import REVERSED_Z, StrataSums
from rulemill.algorithms.threads import Cancel
from rulemill.data.vocabulary import Vocabulary

MOST_VALUES, MOST_COLUMNS = 50, 30


def reversing_columns(
    antecedent: Sets,
    consequent: Sets,
    data: Incidence,
    vocabulary: Vocabulary,
    barred: Collection[str | None],
    cancel: Cancel,
) -> np.ndarray:
    """For each rule, the column of categories within which it is most clearly reversed, or None."""
    columns = np.full(len(antecedent), None, object)
    if not len(antecedent):
        return columns
    items, (antecedent, consequent) = renumbered(antecedent, consequent)
    held = data.bitsets(items)
    sides = antecedent, consequent, antecedent.join(consequent)
    lowest = np.full(len(antecedent), REVERSED_Z)
    by_column = vocabulary.items[vocabulary.of_kind("category")].groupby("column").groups
    names = [name for name, values in by_column.items() if len(values) <= MOST_VALUES and name not in barred]
    for name in names[:MOST_COLUMNS]:
        strata = [held.select(data.holding(vocabulary.only(value))) for value in by_column[name]]
        covered, total, cases = (
            np.array([stratum.count(sets, cancel) for stratum in strata], float).T for sets in sides
        )
        records = np.broadcast_to([float(stratum.records) for stratum in strata], covered.shape)
        z = stratified.within(StrataSums(records, covered, total, cases, squares=total)).z
        columns[z <= lowest] = name
        lowest = np.minimum(lowest, z)
    return columns
