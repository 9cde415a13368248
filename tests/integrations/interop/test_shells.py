"""Press Tab in real shells, on a terminal."""

import os
import select
import shutil
import subprocess
import sys
from contextlib import suppress

import pytest

# How to start each without the user's settings, and the lines that the manual gives for it.
SHELLS = {
    "bash": ("--norc", 'eval "$(_SCHEMAOPS_COMPLETE=bash_source schemaops)"'),
    "zsh": (
        "--no-rcs",
        'autoload -Uz compinit && compinit; eval "$(_SCHEMAOPS_COMPLETE=zsh_source schemaops)"',
    ),
    "fish": ("--no-config", "_SCHEMAOPS_COMPLETE=fish_source schemaops | source"),
}
COMPLETED = {
    "prop": "propose",
    "check --no-c": "check --no-cache",
    "check --format sar": "check --format sarif",
    "check --only leak": "check --only leakage",
    "check --data test=data/tr": "check --data test=data/train set.csv",
    "explain unknown-val": "explain unknown-value",
    "export tax": "export taxi.schemaops.yaml",
    "init data/tr": "init data/train set.csv",
}
# click's script for fish cuts each offer at its first comma.
WITH_COMMA = {"check --only skew,leak": "check --only skew,leakage"}
TAB, START_OF_LINE = "\t", "\x01"
PATIENCE_SECONDS = 120


def type_into(command, keys, folder):
    """Run a shell until the keys make it exit."""
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = os.environ | {"PATH": path, "HOME": str(folder), "TERM": "dumb", "EDITOR": ""}
    ours, theirs = os.openpty()
    options = {"cwd": folder, "env": environment, "preexec_fn": lambda: os.login_tty(theirs)}
    with subprocess.Popen(command, **options) as shell, open(ours, "r+b", 0) as terminal:
        os.close(theirs)
        terminal.write(keys.encode())
        # Linux reports a terminal that was closed as an error.
        with suppress(OSError):
            while select.select([terminal], [], [], PATIENCE_SECONDS)[0] and terminal.read(4096):
                pass
        shell.kill()


@pytest.mark.skipif(sys.platform != "linux", reason="needs a terminal, and bash 4.4 or newer")
@pytest.mark.parametrize("name", SHELLS)
def test_tab_completes_the_line(project, name):
    if not shutil.which(name):
        pytest.skip(f"needs {name}")
    project.write("taxi.schemaops.yaml", "")
    project.write("data/train set.csv", "")
    option, setup = SHELLS[name]
    completed = COMPLETED if name == "fish" else COMPLETED | WITH_COMMA
    lines = [f"schemaops {typed}{TAB}{START_OF_LINE}echo >>lines " for typed in completed]
    type_into([name, option], "\n".join([setup, *lines, "exit\n"]), project.root)
    assert project.read("lines").splitlines() == [f"schemaops {c}" for c in completed.values()]
