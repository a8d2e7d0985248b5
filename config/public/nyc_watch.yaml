# New York City's inspections replayed month by month against 2013: `rulemill monitor` on this file.
# docs/datasets.md says where the data is published.
source:
  path: ${RULEMILL_DATA}/nyc/violations.csv.gz
  layout: events
  record: [camis, inspection_date]
  item: violation_code

columns:
  inspection_date: {type: time}

monitoring:
  baseline: {start: 2013-01-01, end: 2013-12-31}
  period: month
