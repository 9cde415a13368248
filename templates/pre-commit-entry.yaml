# `schemaops install` fills in the first two and adds this to .pre-commit-config.yaml.
repo: URL
rev: COMMIT_OR_TAG
hooks:
  - id: schemaops
