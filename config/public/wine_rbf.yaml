# Networks for white wine's quality (Cortez et al., 2009). docs/datasets.md says where the file is published.
source:
  path: ${RULEMILL_DATA}/winequality-white.csv

cleaning: {duplicates: set_aside}

networks:
  targets: [quality]
  rbf: {}
