# The mine-safety paper's method (Li, Pei and Meng). The samples are simulated, and the indicators and
# judgements are made up. See docs/risk.md.
source:
  path: data/mine_risk-simulated.csv

columns:
  sample: {type: id}

validation: {holdout: 1/6, by: row}      # 20 samples to learn from, and the last 4 to test on

risk:
  hierarchy:
    people: [training_hours, violations, years_served, overtime_hours]
    machines: [breakdowns, overdue_services, guards_working]
    environment: [gas, dust, water_inflow, roof_sag]
    management: [inspections, open_hazards, drills, safety_spend]
  indicators:
    gas: {min: 0, max: 1}
    guards_working: {direction: higher_is_better, min: 70, max: 100}
    training_hours: higher_is_better
    years_served: higher_is_better
    inspections: higher_is_better
    drills: higher_is_better
    safety_spend: higher_is_better
  judgements:
    - expert: engineer
      matrix:
        - [1, 3, 1/2, 2]
        - [1/3, 1, 1/4, 1/2]
        - [2, 4, 1, 3]
        - [1/2, 2, 1/3, 1]
    - expert: inspector
      matrix:
        - [1, 2, 1, 1]
        - [1/2, 1, 1/3, 1/3]
        - [1, 3, 1, 2]
        - [1, 3, 1/2, 1]
    - under: environment
      matrix:
        - [1, 5, 3, 2]
        - [1/5, 1, 1/2, 1/3]
        - [1/3, 2, 1, 1/2]
        - [1/2, 3, 2, 1]
    - [violations, training_hours, 2]    # violations matter twice as much as training
    - [violations, years_served, 5]
    - [violations, overtime_hours, 3]
    - [training_hours, years_served, 3]
    - [guards_working, breakdowns, 2]
    - [guards_working, overdue_services, 3]
    - [breakdowns, overdue_services, 2]
    - [open_hazards, inspections, 2]
    - [open_hazards, drills, 4]
    - [inspections, safety_spend, 1]
  experts: {engineer: 2, inspector: 1}
  method: sum
  grades: {low: 0, moderate: 0.3, high: 0.5, severe: 0.7}
  network: {}                # `solver: momentum` is the paper's descent
