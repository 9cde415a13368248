"""The skew check beside Evidently and deepchecks, on two CSV files. Usage: [ROWS [RUNS]]"""

import json
import sys

from harness import (
    HERE,
    SCHEMAOPS,
    heading,
    make_table,
    peer_python,
    race,
    row,
    scratch_repository,
    write_schema,
)
from orders import COLUMNS

PEERS = ("evidently", "deepchecks")
SNAPSHOTS = {"training": "training.csv", "test": "test.csv"}


def main(rows: int = 100_000, runs: int = 5) -> None:
    # Both peers send telemetry by default, so they get no network.
    driver = HERE / "peers" / "drift.py"
    commands = {
        peer: ["unshare", "-n", peer_python(peer), driver, peer, *SNAPSHOTS.values()]
        for peer in PEERS
    }
    ours = [SCHEMAOPS, "check", "--only", "skew", "--no-cache", "--format", "json"]
    with scratch_repository() as folder:
        for seed, file in enumerate(SNAPSHOTS.values()):
            make_table(folder / file, rows, f"--seed={seed}")
        write_schema(folder, "orders", snapshots=SNAPSHOTS, columns=COLUMNS)
        times = race(folder, {"schemaops": ours} | commands, runs)
    assert json.loads(times["schemaops"].output)["measurements"]
    for peer in PEERS:
        assert isinstance(json.loads(times[peer].output.splitlines()[-1]), list)
    faster = min(times[peer].seconds for peer in PEERS)
    heading("Skew", "Rows a side", "schemaops", "Evidently", "deepchecks", "Against the faster")
    row(
        f"{rows:,}",
        *(f"{timing.seconds:.2f} s" for timing in times.values()),
        f"{faster / times['schemaops'].seconds:.1f}x",
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
