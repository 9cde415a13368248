name: schemaops

# No `paths` filter: a required check that is skipped blocks the merge.
on:
  pull_request:
  merge_group:
  push:
    branches:
      - <<branch>>

permissions: {}

# A newer push replaces the run for its pull request, so an old report cannot land last.
concurrency:
  group: schemaops-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

jobs:
  schemaops:
    name: schemaops
    runs-on: ubuntu-latest
    timeout-minutes: 30
    permissions:
      contents: read
      pull-requests: write # for the comment and the suggestions
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
#% if dvc
      # The Action pulls what the schemas name. Give it the remote's credentials under `env`.
      - name: Install DVC
#% if warn_only
        continue-on-error: true
#% endif
        run: pipx install 'dvc[all]'
#% endif
#% if url
      # Into .git, where the checks will not take its files for this repository's.
      - name: Fetch schemaops
#% if warn_only
        continue-on-error: true
#% endif
        env:
          URL: <<url>>
          REVISION: <<revision>>
        run: |
          git init --quiet .git/schemaops-action
          git -C .git/schemaops-action fetch --quiet --depth=1 -- "$URL" "$REVISION"
          git -C .git/schemaops-action checkout --quiet FETCH_HEAD
      - uses: ./.git/schemaops-action # zizmor: ignore[self-repository] it is not committed
#% if warn_only
        continue-on-error: true
#% endif
#% else
      - uses: <<action>>
#% endif
#% if warn_only
        with:
          warn-only: true
#% endif
