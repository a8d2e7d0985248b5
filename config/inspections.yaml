# The inspection paper's method (Zhu, Chen, Ji, Zhang and Wu), on simulated sites. See docs/networks.md.
source:
  path: data/inspections-simulated.csv
  layout: events
  record: site
  item: finding
  count: points

taxonomy:
  edges: data/inspections-categories.csv
  roll_up: 2                 # from findings to their categories

networks:
  min_support: 0.1
  min_confidence: 0.9
