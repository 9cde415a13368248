"""What differs on Windows, simulated: arguments, pipes and time zones."""

import re
import subprocess
import sys
import tomllib

import pyarrow as pa
import pyarrow.parquet as pq
from support import ROOT

# Only click is told that this is Windows, since pathlib would refuse to work.
AS_ON_WINDOWS = """
import os, types, click.core
click.core.os = types.SimpleNamespace(**{**vars(os), "name": "nt"})
from schemaops.cli import main
main()
"""


def on_windows(project, *arguments):
    command = [sys.executable, "-P", "-c", AS_ON_WINDOWS, *arguments]
    return subprocess.run(command, cwd=project.root, capture_output=True, encoding="utf-8")


def test_a_glob_reaches_the_schema_as_typed_and_still_selects_files(project):
    for day in (1, 2):
        project.table(f"days/{day}.csv", {"fare": range(30)})
    done = on_windows(project, "init", "days/*.csv", "--name", "trips")
    assert done.returncode == 0, done.stderr
    assert "days/*.csv" in project.read("schemas/trips.schemaops.yaml")
    project.table("days/2.csv", {"fare": ["free"]})
    done = on_windows(project, "check", "days/*.csv")
    assert done.returncode == 1 and "wrong-type" in done.stdout, done.stderr


def test_no_hint_pipes_a_patch_since_powershell_adds_carriage_returns():
    files = [*(ROOT / "templates").glob("*.*"), *(ROOT / "schemaops").rglob("*.[pm][yd]")]
    assert [path for path in files if re.search(rb"\| *git apply", path.read_bytes())] == []


def test_fuzz_writes_its_proposal_without_a_pipe(project):
    project.schema({"x": {"type": "number", "minimum": -5, "maximum": 5}}, {})
    project.write("job.py", "def run(table):\n    assert min(table['x'].to_pylist()) >= 0\n")
    fuzz = ("fuzz", "data.schemaops.yaml", "job:run", "--as=arrow")
    assert "now in the schema" in project.cli(*fuzz, "--write", code=1).stdout
    project.cli(*fuzz, code=0)


def test_a_named_time_zone_is_read_without_the_systems_database(project):
    assert (
        "tzdata" in tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    )
    times = pa.array([0, 3600], pa.timestamp("s", "Europe/Oslo"))
    pq.write_table(pa.table({"at": times}), project.root / "train.parquet")
    project.schema(
        {"at": {"type": "timestamp", "maximum": "1970-01-01T00:30:00"}},
        {"training": "train.parquet"},
    )
    done = project.cli("check", env={"PYTHONTZPATH": ""}, code=1)
    assert "1970-01-01" in done.stdout and "out-of-range" in done.stdout
