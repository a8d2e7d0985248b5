"""Find what goes with defects in measurements and inspection records, and whether it is real."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulemill.errors import RulemillError

if TYPE_CHECKING:
    from rulemill.analyses.classification.estimator import RuleListClassifier
    from rulemill.analyses.networks.rbf import RBFNetwork
    from rulemill.api.ahp import ahp_weights
    from rulemill.api.analysing import analyse
    from rulemill.api.exporting import export
    from rulemill.api.itemsets import frequent_itemsets
    from rulemill.api.monitoring import accept, baseline, monitor
    from rulemill.api.pipeline import Result, nearest_rules, results, run, score
    from rulemill.data.discretizer import Discretizer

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
]
_MODULES = {
    "Discretizer": "data.discretizer",
    "RBFNetwork": "analyses.networks.rbf",
    "RuleListClassifier": "analyses.classification.estimator",
    "accept": "api.monitoring",
    "ahp_weights": "api.ahp",
    "analyse": "api.analysing",
    "baseline": "api.monitoring",
    "export": "api.exporting",
    "frequent_itemsets": "api.itemsets",
    "monitor": "api.monitoring",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `rulemill --help` does not wait for the numerical libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'rulemill' has no attribute {name!r}")
    return getattr(import_module(f"rulemill.{_MODULES.get(name, 'api.pipeline')}"), name)
