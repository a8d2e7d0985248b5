# The inspection paper's method on New York City's restaurants. docs/datasets.md says where the file is published.
source:
  path: ${RULEMILL_DATA}/nyc/violations.csv.gz
  query: SELECT camis, left(violation_code, 2) AS category FROM source
  layout: events
  record: camis
  item: category

networks: {}
