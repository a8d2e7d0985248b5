# Shopping baskets (Hahsler, Hornik and Reutterer, 2006). docs/datasets.md says where the file is published.
source:
  path: ${RULEMILL_DATA}/groceries.csv
  layout: baskets
