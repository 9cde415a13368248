"""Time the search for label leaks against deepchecks, whole process, and on a wide table.

    PEERS=/path/to/environments python benchmarks/leakage.py [--runs 5]

`$PEERS/deepchecks` is a virtual environment with deepchecks. It runs under `unshare -n`, since it
sends telemetry by default. Both tools have to name the planted leak and nothing else.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

SCHEMAOPS = [sys.executable, "-m", "schemaops"]
DEEPCHECKS = """
import json, pandas
from deepchecks.tabular import Dataset
from deepchecks.tabular.checks import FeatureLabelCorrelation
data = Dataset(pandas.read_csv("train.csv"), label="label")
scores = FeatureLabelCorrelation(random_state=0).run(data, with_display=False).value
print(json.dumps([name for name, score in scores.items() if score >= 0.8]))
"""


def write_table(path: Path, rows: int, columns: int) -> None:
    rng = np.random.default_rng(0)
    makers = [
        lambda: rng.normal(size=rows).round(4),
        lambda: rng.poisson(5, rows),
        lambda: rng.lognormal(3, 1, rows).round(2),
        lambda: rng.choice([f"kind{number}" for number in range(12)], rows),
    ]
    table = {f"x{number}": makers[number % 4]() for number in range(columns - 2)}
    label = (table["x0"] + table["x4"] + 2 * rng.normal(size=rows) > 1).astype(int)
    table |= {"leak": (label + 0.99 * rng.random(rows)).round(4), "label": label}
    pyarrow.csv.write_csv(pa.table(table), path)


def timed(command: list[str], folder: Path) -> tuple[float, float, str]:
    """Return wall seconds, CPU seconds and standard output."""
    environment = os.environ | {"DISABLE_DEEPCHECKS_ANONYMOUS_TELEMETRY": "True"}
    cpu, start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]), time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    wall = time.perf_counter() - start
    if not done.stdout:
        sys.exit(done.stderr)
    return wall, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu, done.stdout


def named(tool: str, output: str) -> list[str]:
    if tool == "deepchecks":
        return json.loads(output)
    return [finding["columns"][0] for finding in json.loads(output)["findings"]]


def compare(rows: int, columns: int, commands: dict[str, list[str]], runs: int) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(folder / "train.csv", rows, columns)
        for command in (["git", "init"], [*SCHEMAOPS, "init", "train.csv", "--label", "label"]):
            subprocess.run(command, cwd=folder, check=True, capture_output=True)
        times: dict[str, list[tuple[float, float]]] = {tool: [] for tool in commands}
        # The first round warms the file cache and is left out.
        for _ in range(runs + 1):
            for tool, command in commands.items():
                wall, cpu, output = timed(command, folder)
                if named(tool, output) != ["leak"]:
                    sys.exit(f"{tool} named {named(tool, output)}")
                times[tool].append((wall, cpu))
    walls = {}
    for tool, taken in times.items():
        walls[tool], cpu = map(statistics.median, zip(*taken[1:], strict=True))
        print(
            f"{rows:,} rows by {columns:,} columns, {tool}: {walls[tool]:.2f} s "
            f"({cpu:.2f} s of CPU), {walls[tool] / walls['schemaops']:.1f} times schemaops"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    ours = {
        "schemaops": [*SCHEMAOPS, "check", "--only", "leakage", "--no-cache", "--format", "json"]
    }
    peer = str(Path(os.environ["PEERS"], "deepchecks", "bin", "python"))
    compare(100_000, 20, ours | {"deepchecks": ["unshare", "-n", peer, "-c", DEEPCHECKS]}, runs)
    compare(10_000, 1_000, ours, runs)


if __name__ == "__main__":
    main()
