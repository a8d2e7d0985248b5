"""The rules' two sections of the report."""

from rulemill.analyses.rules import findings_section, rules_section
from rulemill.report.section import Section

SECTIONS = [
    Section("findings", "Findings", "findings", findings_section.values, "analyses/rules/findings.html", leads=True),
    Section("rules", "Rules", "rules", rules_section.values, "analyses/rules/rules.html"),
]
