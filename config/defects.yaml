# The defect paper's method (Li, Kong, Wang and Liu), on simulated coils of steel strip. See docs/maps.md.
source:
  path: data/defects-simulated.csv
  layout: events
  record: coil
  item: defect

taxonomy:
  edges:                     # worked back from the distances that the paper prints
    - {parent: S, child: GS}
    - {parent: S, child: QS}
    - {parent: GS, child: TC}
    - {parent: GS, child: XS, membership: 0.6}
    - {parent: QS, child: XS, membership: 0.7}
    - {parent: QS, child: YH, membership: 0.6}
    - {parent: QS, child: JZ}
    - {parent: R, child: YB, membership: 0.6}
    - {parent: R, child: NJ}                   # from here on, the memberships are made up
    - {parent: R, child: TH, membership: 0.8}
    - {parent: R, child: SC, membership: 0.7}
    - {parent: R, child: YW, membership: 0.5}
  levels: {YB: 4, NJ: 4, TH: 4, SC: 4, YW: 4}
  weights: {SC: 0.6, YB: 0.8}
  names:
    S: pickling
    GS: over-pickling
    QS: under-pickling
    R: emulsion
    TC: stop mark
    XS: rust
    YH: rolled-in scale
    JZ: inclusion
    YB: oil spot
    NJ: sticking
    TH: carbon edge
    SC: discolouring
    YW: foreign matter

mining:
  min_support: 0.0125
  min_confidence: 0.25
  antecedent: {level: 4}     # from defects to defects
  consequent: {level: 4}

clustering: {rules: all, distance: average, grid: [15, 15], epochs: 200}
