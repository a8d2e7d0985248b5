# Restaurant inspections in New York City, by visit. docs/datasets.md says where the files are published.
source:
  path: ${RULEMILL_DATA}/nyc/violations.csv.gz
  layout: events
  record: [camis, inspection_date]
  item: violation_code

columns:
  inspection_date: {type: time}

history:
  mice_last_visit: {of: violation_code, equals: 04L}

validation:
  group: camis

findings:
  known: [08A]               # cited with a pest code almost by definition

taxonomy:
  descriptions: ${RULEMILL_DATA}/nyc/violation_codes.csv
