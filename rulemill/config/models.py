"""Networks, and risk scores by AHP."""

from rulemill.config.values import Section


class Networks(Section, frozen=True):
    pass


class Risk(Section, frozen=True):
    pass
