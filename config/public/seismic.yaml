# Hazardous shifts in a coal mine (Sikora and Wróbel, 2010). docs/datasets.md says where the file is published.
source:
  path: ${RULEMILL_DATA}/seismic-bumps.csv

columns:
  class: {map: {"0": quiet, "1": hazardous}}

target: {column: class, adverse: [hazardous]}

mining:
  span: 3
