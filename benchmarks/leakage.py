"""The search for label leaks beside deepchecks, and on a wide table. Usage: [RUNS]"""

import json
import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
from harness import HERE, SCHEMAOPS, heading, once, peer_python, race, row, scratch_repository

CHECK = [SCHEMAOPS, "check", "--only", "leakage", "--no-cache", "--format", "json"]


def write_table(path: Path, rows: int, columns: int) -> None:
    """Honest features of four kinds, and one of which the label is a threshold."""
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


def compare(rows: int, columns: int, peers: dict[str, list], runs: int) -> None:
    with scratch_repository() as folder:
        write_table(folder / "train.csv", rows, columns)
        once(folder, [SCHEMAOPS, "init", "train.csv", "--label", "label"])
        times = race(folder, {"ours": CHECK} | peers, runs)
    for name, timing in times.items():
        said = json.loads(timing.output)
        named = said if name in peers else [finding["columns"][0] for finding in said["findings"]]
        assert named == ["leak"], f"{name} named {named}"
    ours, peer = times["ours"].seconds, times.get("deepchecks")
    theirs = [f"{peer.seconds:.2f} s", f"{peer.seconds / ours:.1f}x"] if peer else ["not run", ""]
    row(f"{rows:,} rows by {columns:,} columns, csv", f"{ours:.2f} s", *theirs)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 5
    driver = [peer_python("deepchecks"), HERE / "peers" / "find_leaks.py", "train.csv", "label"]
    heading("Label leaks", "Table", "schemaops", "deepchecks", "Faster by")
    # Without a network, since deepchecks sends telemetry by default.
    compare(100_000, 20, {"deepchecks": ["unshare", "-n", *driver]}, runs)
    compare(10_000, 1_000, {}, runs)
