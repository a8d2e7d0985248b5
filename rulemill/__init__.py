"""Find what goes with defects in measurements and inspection records, and whether it is real."""

from rulemill.errors import RulemillError
lazy from rulemill.analyses.classification.estimator import RuleListClassifier
lazy from rulemill.analyses.networks.rbf import RBFNetwork
lazy from rulemill.api.ahp import ahp_weights
lazy from rulemill.api.analysing import analyse
lazy from rulemill.api.exporting import export
lazy from rulemill.api.itemsets import frequent_itemsets
lazy from rulemill.api.monitoring import accept, baseline, monitor
lazy from rulemill.api.pipeline import Result, nearest_rules, results, run, score, worklist
lazy from rulemill.data.discretizer import Discretizer

__all__ = [
    "Discretizer",
    "RBFNetwork",
    "Result",
    "RuleListClassifier",
    "RulemillError",
    "accept",
    "ahp_weights",
    "analyse",
    "baseline",
    "export",
    "frequent_itemsets",
    "monitor",
    "nearest_rules",
    "results",
    "run",
    "score",
    "worklist",
]
