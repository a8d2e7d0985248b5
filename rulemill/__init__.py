"""Find what goes with defects in measurements and inspection records, and whether it is real."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from rulemill.errors import RulemillError

if TYPE_CHECKING:
    from rulemill.analyses.networks.rbf import RBFNetwork
    from rulemill.api.ahp import ahp_weights
    from rulemill.api.exporting import export
    from rulemill.api.itemsets import frequent_itemsets
    from rulemill.api.monitoring import accept, baseline, monitor
    from rulemill.api.pipeline import Result, nearest_rules, results, run, score

__all__ = [
    "RBFNetwork",
    "Result",
    "RulemillError",
    "accept",
    "ahp_weights",
    "baseline",
    "export",
    "frequent_itemsets",
    "monitor",
    "nearest_rules",
    "results",
    "run",
    "score",
]
_MODULES = {"RBFNetwork": "analyses.networks.rbf", "ahp_weights": "api.ahp", "frequent_itemsets": "api.itemsets"}
_MODULES |= dict.fromkeys(["accept", "baseline", "monitor"], "api.monitoring") | {"export": "api.exporting"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that `rulemill --help` does not wait for the numerical libraries."""
    if name not in __all__:
        raise AttributeError(f"module 'rulemill' has no attribute {name!r}")
    return getattr(import_module(f"rulemill.{_MODULES.get(name, 'api.pipeline')}"), name)
