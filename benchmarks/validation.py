"""Validation beside the fastest validators, and all checks together. Usage: [ROWS.FORMAT ...]"""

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
from orders import COLUMNS, FAULTS

SIZES = ["10000.csv", "1000000.csv", "1000000.parquet", "10000000.parquet"]
CHECK = [SCHEMAOPS, "check", "--format", "json"]
ENVIRONMENTS = {"pandera": "pandera_polars", "dataframely": "fast", "duckdb": "fast"}


def peers(file: str) -> dict[str, list]:
    driver = HERE / "peers" / "validate.py"
    return {peer: [peer_python(name), driver, peer, file] for peer, name in ENVIRONMENTS.items()}


def validation(size: str) -> None:
    rows, suffix = size.split(".")
    file, ours = f"orders.{suffix}", [*CHECK, "--only", "validation"]
    with scratch_repository() as folder:
        make_table(folder / file, int(rows), "--faults")
        write_schema(folder, "orders", snapshots={"training": file}, columns=COLUMNS)
        commands = {
            # The result for `--data` is never cached, but the schema is.
            "ours": [*ours, "--data", f"training={file}"],
            "cold": [*ours, "--no-cache"],
            "cached": ours,
        }
        times = race(folder, commands | peers(file))
    for name, timing in times.items():
        said = json.loads(timing.output)
        found = said if name in ENVIRONMENTS else sum(f["count"] for f in said["findings"])
        assert found == len(FAULTS), f"{name} found {found} faults"
    peer = min(times["pandera"], times["dataframely"])
    row(
        f"{int(rows):,} rows, {suffix}",
        *(f"{times[name].seconds:.2f} s" for name in times),
        f"{peer.seconds / times['ours'].seconds:.1f}x",
        f"{times['ours'].megabytes:.0f} MB, {peer.megabytes:.0f} MB",
    )


def all_checks(suffix: str) -> None:
    snapshots = {"training": f"training.{suffix}", "test": f"test.{suffix}"}
    with scratch_repository() as folder:
        for seed, file in enumerate(snapshots.values()):
            make_table(folder / file, 1_000_000, f"--seed={seed}")
        write_schema(folder, "orders", snapshots=snapshots, columns=COLUMNS)
        times = race(folder, {"ours": [*CHECK, "--no-cache"]} | peers(snapshots["test"]))
    ours, peer = times["ours"], 2 * min(times["pandera"], times["dataframely"]).seconds
    row(
        suffix,
        f"{ours.seconds:.2f} s",
        f"{ours.megabytes:.0f} MB",
        f"{peer:.2f} s",
        f"{ours.seconds / peer:.1f}",
    )


if __name__ == "__main__":
    names = ["New data", "No cache", "Cached", "pandera", "dataframely", "DuckDB"]
    heading("Validation", "Input", *names, "Against the faster validator", "Memory: ours, theirs")
    for size in sys.argv[1:] or SIZES:
        validation(size)
    if not sys.argv[1:]:
        columns = ["Format", "All checks", "Memory", "The faster peer, validating both", "Ratio"]
        heading("All checks on two million-row snapshots", *columns)
        for suffix in ("csv", "parquet"):
            all_checks(suffix)
