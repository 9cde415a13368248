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
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
#% if lfs
          lfs: true
#% endif
#% if dvc
      # Give this step the remote's credentials under `env`.
      - name: Fetch the data
        run: pipx run --spec 'dvc[all]' dvc pull
#% endif
#% if url
      # Into .git, where the checks will not take its files for this repository's.
      - name: Fetch schemaops
        env:
          URL: <<url>>
          REVISION: <<revision>>
        run: |
          git init --quiet .git/schemaops-action
          git -C .git/schemaops-action fetch --quiet --depth=1 -- "$URL" "$REVISION"
          git -C .git/schemaops-action checkout --quiet FETCH_HEAD
      - uses: ./.git/schemaops-action # zizmor: ignore[self-repository] it is not committed
#% else
      - uses: <<action>>
#% endif
#% if warn_only
        with:
          warn-only: true
#% endif
