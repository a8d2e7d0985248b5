# Which restaurants to inspect first, on simulated inspections. See docs/worklist.md.
source: data/visits-simulated.csv

columns:
  date: time
  mice: count

target: {column: result, adverse: [fail]}

validation:
  group: restaurant
