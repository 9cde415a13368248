- &hook
  id: schemaops
  name: schemaops
  description: Check the data and code that a commit touches.
  entry: schemaops hook
  language: python
  # Deleted files are never passed, so the hook always runs and asks git about them.
  always_run: true
  require_serial: true
  # Otherwise the warnings of a passing run would be hidden.
  verbose: true
  files: (?i)\.(ya?ml|py|ipynb|sql|csv|tsv|jsonl?|ndjson|parquet|arrow|feather|orc|xls[xmb]?|ods|db|sqlite3?|duckdb|tfrec(ords?)?(-[^/.]*)?|gz|zst|bz2|dvc)$
  stages: [pre-commit, pre-merge-commit, pre-push, manual]
  minimum_pre_commit_version: "3.2.0"

- <<: *hook
  id: schemaops-validation
  name: schemaops validation
  description: Check snapshots against their schemas.
  entry: schemaops hook --only validation

- <<: *hook
  id: schemaops-skew
  name: schemaops skew
  description: Compare snapshots with the training data.
  entry: schemaops hook --only skew

- <<: *hook
  id: schemaops-leakage
  name: schemaops leakage
  description: Look for label leaks and overlap between training and test.
  entry: schemaops hook --only leakage

- <<: *hook
  id: schemaops-determinism
  name: schemaops determinism
  description: Look for unseeded or unstable randomness in code.
  entry: schemaops hook --only determinism

- id: schemaops-replay
  name: schemaops replay
  description: Run a pipeline twice and compare what it writes. Give `--output PATH -- COMMAND` as args.
  # `--from-hook` takes the hook's own virtualenv off PATH, so that `python` is the user's.
  entry: schemaops replay --from-hook
  language: python
  always_run: true
  pass_filenames: false
  verbose: true
  stages: [manual]
  minimum_pre_commit_version: "3.2.0"
