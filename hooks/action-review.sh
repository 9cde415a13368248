#!/usr/bin/env bash
# Check the repository, and write the reports to a fresh folder outside it.
set -euo pipefail

"$PYTHON" -I -m schemaops github review "$(mktemp -d "$RUNNER_TEMP/schemaops-XXXXXX")" \
  --base="$BASE" --only="$ONLY" --strict="$STRICT" --name="$NAME" --plugin="$PLUGINS"
