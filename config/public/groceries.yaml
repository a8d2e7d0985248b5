# Shopping baskets (Hahsler, Hornik and Reutterer, 2006). docs/datasets.md says where the files are published.
source:
  path: ${RULEMILL_DATA}/groceries.csv
  layout: baskets

taxonomy:
  file:
    path: ${RULEMILL_DATA}/groceries_taxonomy.csv
    columns: [level1, level2, labels]

clustering: {}
