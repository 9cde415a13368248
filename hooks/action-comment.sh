#!/usr/bin/env bash
# Post the report to its pull request.
set -euo pipefail

"$PYTHON" -I -m schemaops github comment --artifact-url="$ARTIFACT_URL" --suggest="$SUGGEST" \
  -- "$FOLDER"
