"""The rules' two sections of the report."""

from rulemill.analyses.rules import findings_section, rules_section
from rulemill.language import N_
from rulemill.report.section import Section

SECTIONS = [
    Section(
        "findings", N_("Findings"), "findings", findings_section.values, "analyses/rules/findings.html", leads=True
    ),
    Section("rules", N_("Rules"), "rules", rules_section.values, "analyses/rules/rules.html"),
]
