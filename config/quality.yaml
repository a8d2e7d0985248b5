# The product-quality paper's method (He, Liu and Zhang), on simulated lots. See docs/quality.md.
source:
  path: data/quality-simulated.csv

columns:
  lot: {type: id}
  voltage: {min: 0, max: 500, missing: [-1], bins: {count: 4}}
  leakage: {min: 0, bins: {count: 3}}
  loss: {min: 0, max: 100, bins: {count: 4}}
  capacity: {min: 0, bins: {count: 3}}

target: {column: quality, adverse: [bad], best: best}

discretize: {method: kmeans}

mining:
  min_support: 0.0052
  min_confidence: 0.02
  min_lift: 1
  consequent:                # both ways: ranges → grade, and grade → range
    allow: [quality, voltage, leakage, loss, capacity]

policies:
  default: {retries: 2, retry_delay: 5s, timeout: 30m, cache: 7d}
