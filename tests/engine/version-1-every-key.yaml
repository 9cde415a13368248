# Not named *.schemaops.yaml, so that checking this repository does not take it for a dataset.
schemaops: 1
description: Taxi trips
owner: pricing-team
version: 2
snapshots:
  training: train.parquet
  last_week:
    path: week.csv
    kind: serving
    encoding: cp1252
    header: false
    delimiter: ";"
    decimal_mark: ","
    min_rows: 10
    max_rows: 1000
columns:
  trip: {type: string, role: id, unique: true, pattern: "t-[0-9]+", min_length: 3, max_length: 9}
  rider: {type: integer, role: group, sensitive: true, references: riders.id}
  at: {type: timestamp, role: time, format: "%d/%m/%Y %H:%M"}
  day: {type: date, minimum: 2020-01-01, absent_in: [serving]}
  price: {type: decimal, known_at: at, description: What the meter showed}
  fare:
    type: number
    nullable: true
    max_null_share: 0.1
    missing_values: [NA]
    minimum: -5
    maximum: 500
    tolerance: 0.01
    standardised: true
    stats:
      mean: {minimum: -1, maximum: 1}
      deviation: {maximum: 2}
      percentiles:
        "99": {maximum: 4}
      max_z_score: 8
    skew:
      max_change: 0.2
      max_null_change: 0.1
      max_jensen_shannon: 0.1
      max_psi: 0.3
      max_wasserstein: 0.5
      max_mismatch: 0.02
  city:
    type: string
    enum: [Lima, Oslo]
    stats:
      distinct: {minimum: 2}
      shares:
        Lima: {minimum: 0.1}
      most_frequent: Oslo
      most_frequent_word: oslo
    skew: {ignore: true}
  vehicle:
    type: list
    one_hot: true
    items: {type: integer}
  stop:
    type: struct
    columns:
      address: {type: string, sensitive: true}
  photo: {type: binary, role: metadata}
  legacy: {type: any, deprecated: true}
  cash: {type: boolean}
  card: {type: boolean}
  offered: {type: boolean, role: metadata}
  release: {type: string, role: metadata}
  tipped: {type: integer, role: label, known_at: outcome}
  predicted: {type: integer, role: prediction}
  chance: {type: number, role: score}
  importance: {type: number, role: weight}
assertions:
  fare_is_plausible: fare < 400
one_hot:
  payment: [cash, card]
slices:
  - city
  - fare: [10, 50]
  - [city, cash]
skew:
  row_ratio:
    last_week: {minimum: 0.1}
  shown: offered
split:
  by: hash
  key: [trip]
  salt: tips
  shares: {training: 0.8, test: 0.2}
model:
  task: binary
  positive: "1"
  threshold: 0.4
  scores:
    "1": chance
  query: rider
  top_k: 3
  labels: labels.csv
  metrics:
    accuracy:
      minimum: 0.7
      maximum: 0.99
      max_decrease: 2%
      max_increase: "0.2"
      snapshots: [last_week]
      in_slices: true
  track:
    price: {minimum: 1, better: lower}
  version_column: release
  min_gap: 0.07
  chunks: 7
  min_decline: 0.07
  max_bias: 0.07
  max_calibration_error: 0.07
  concept_drift: false
  min_impact: 0.07
  age:
    training: {max_days: 30, file: run.json, key: finished}
    features: {max_days: 7, ran: "2027-01-01"}
  weights: [model.npz]
  layer_outputs: [layers.npz]
  min_nonzero_share: 0.07
  budgets:
    - file: metrics.json
      limits:
        seconds: {minimum: 1, maximum: 600, max_decrease: 50%, max_increase: 10%}
      versions:
        model: model_version
  serving_log:
    path: requests.csv
    latency: milliseconds
    time: received
    limits:
      p99: {maximum: 200}
waivers:
  - rule: slice-skew
    columns: [fare]
    snapshot: last_week
    slice: {city: Lima}
    values: ["0"]
    subject: earlier
    up_to: 12
    up_to_share: 0.1
    reason: Lima has a new tariff.
    until: 2027-06-30
