"""The taxonomy of the items, and the map of the rules."""

from rulemill.config.values import Section


class Taxonomy(Section, frozen=True):
    pass


class Clustering(Section, frozen=True):
    pass
