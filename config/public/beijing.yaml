# Beijing's weather by the weather paper's bins. docs/datasets.md says how the file is derived.
source:
  path: ${RULEMILL_DATA}/beijing_daily.csv

columns:
  date: {type: time}
  aqi: {bins: {edges: [50, 100, 150, 200, 250], closed: right}}
  pressure: {bins: {edges: [1010, 1015, 1020, 1025, 1030], closed: right}}
  humidity: {bins: {edges: [20, 40, 60, 80], closed: right}}

target: {column: condition, adverse: [霾]}
