schemaops: 1

snapshots:
  training: ../train.profile.json
  serving: ../serving.csv

columns:
  fare:
    type: number
    minimum: 0
  seats:
    type: integer
    minimum: 1
    maximum: 4
  city:
    type: string
    enum:
      - Lima
      - Oslo
  day:
    type: date

waivers:
  - rule: out-of-range
    columns:
      - fare
    snapshot: serving
    values:
      - '-3'
    up_to: 1
    up_to_share: 0.033
    up_to_distance: 3.8
    reason: Known.
    until: 2999-01-01
  - rule: null-value
    columns:
      - seats
    snapshot: serving
    up_to: 1
    up_to_share: 0.033
    reason: Known.
    until: 2999-01-01
  - rule: unknown-value
    columns:
      - city
    snapshot: serving
    values:
      - Pune
    up_to: 6
    up_to_share: 0.2
    reason: Known.
    until: 2999-01-01
