# Themes among the violations of New York City's restaurants. docs/datasets.md says where the files are published.
source:
  path: ${RULEMILL_DATA}/nyc/violations.csv.gz
  layout: events
  record: [camis, inspection_date]
  item: violation_code

validation:
  group: camis

taxonomy:
  file: {path: "${RULEMILL_DATA}/nyc/code_categories.csv", columns: [Category_Description, Violation_Code]}
  descriptions: ${RULEMILL_DATA}/nyc/violation_codes.csv

clustering: {}
