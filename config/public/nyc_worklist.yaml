# Which of New York City's restaurants to inspect first. docs/datasets.md says where the file is published.
source:
  path: ${RULEMILL_DATA}/nyc/violations.csv.gz
  # A score of 14 or more misses the grade A. Restaurants that were never inspected have the date 1900-01-01.
  query: |
    SELECT * EXCLUDE (grade), CASE WHEN score >= 14 THEN 'fail' WHEN score >= 0 THEN 'pass' END AS result
    FROM source WHERE year(inspection_date) > 1900
  layout: events
  record: [camis, inspection_date]
  item: violation_code

columns:
  inspection_date: time
  boro: category
  cuisine_code: category
  inspection_type: category
  score: number

target: {column: result, adverse: [fail]}

mining:
  antecedent: {bar: [score]}   # it fixes the result. The worklist still uses the scores of earlier visits.

validation:
  group: camis
