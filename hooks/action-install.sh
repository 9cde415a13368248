#!/usr/bin/env bash
# Install the Action's own copy of schemaops, apart from the caller's Python.
# -I keeps Python from importing the checked-out repository's files in place of pip or schemaops.
set -euo pipefail

# On a self-hosted runner, setup-python's Python finds its library only through this.
libraries="${PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
environment="$RUNNER_TEMP/schemaops-environment"
LD_LIBRARY_PATH="$libraries" "$PYTHON" -I -m venv "$environment"

program="$environment/bin/python"
[ -e "$program" ] || program="$environment/Scripts/python.exe"
python="$environment/launch"
printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q exec %q "$@"\n' "$libraries" "$program" > "$python"
chmod +x "$python"

install() { "$python" -I -m pip install --quiet --disable-pip-version-check --no-compile "$1"; }

install "$GITHUB_ACTION_PATH"
if [ -z "$COMMENT_FROM" ]; then
  # If the repository cannot be read, the next step reports why.
  extras=$("$python" -I -m schemaops github extras) || true
  [ -z "$extras" ] || install "${GITHUB_ACTION_PATH}[$extras]"
fi
echo "python=$python" >> "$GITHUB_OUTPUT"
