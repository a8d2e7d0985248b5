# Faults in steel plates (Semeion Research Center). docs/datasets.md says where the file is published.
source:
  path: ${RULEMILL_DATA}/steel_plates.csv

columns:                     # each repeats another column
  LogOfAreas: {type: ignore}
  TypeOfSteel_A400: {type: ignore}
  Y_Maximum: {type: ignore}

target: fault
