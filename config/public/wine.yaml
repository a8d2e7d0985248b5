# White wine quality (Cortez et al., 2009). docs/datasets.md says where the file is published.
source:
  path: ${RULEMILL_DATA}/winequality-white.csv

columns:
  quality:
    map: {"3": poor, "4": poor, "5": fair, "6": fair, "7": good, "8": good, "9": good}

target: {column: quality, adverse: [poor], best: good}
