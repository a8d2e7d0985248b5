"""A taxonomy as the user declares it, before it has a root or is checked as a whole."""

from dataclasses import dataclass, field

from rulemill.errors import DataError
from rulemill.text import fold_value, tidy


@dataclass
class Declared:
    """What the user says of the nodes. Spellings of one name are one node."""

    spellings: dict[str, str]  # from a folded name to the spelling that its node goes by
    edges: dict[tuple[str, str], float] = field(default_factory=dict)  # from (parent, child) to the membership
    levels: dict[str, int] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    names: dict[str, str] = field(default_factory=dict)  # to show in place of a code

    def node(self, name: str) -> str:
        """The node of this name. The first spelling that is met stays."""
        return self.spellings.setdefault(fold_value(name), tidy(name))

    def add(self, parent: str, child: str, membership: float) -> None:
        """Add an edge. It may be repeated, with the same membership."""
        edge = (self.node(parent), self.node(child))
        if not 0 < membership <= 1:
            raise DataError(f"{parent} → {child} has the membership {membership:g}. It must be above 0 and at most 1.")
        earlier = self.edges.setdefault(edge, membership)
        if earlier != membership:
            raise DataError(f"{parent} → {child} has two memberships, {earlier:g} and {membership:g}.")
