"""`init` and `check` on tables of other shapes, at one size and at ten times that size."""

import sys
from pathlib import Path

from harness import (
    SCHEMAOPS,
    Timing,
    heading,
    make_table,
    once,
    race,
    row,
    scratch_repository,
    write_schema,
)
from orders import COLUMNS

# Name -> (suffix, rows at the larger size, shape)
SHAPES = {
    "CSV": ("csv", 1_000_000, ""),
    "CSV, gzip": ("csv.gz", 1_000_000, ""),
    "CSV, zstd": ("csv.zst", 1_000_000, ""),
    "JSON Lines": ("jsonl", 1_000_000, ""),
    "JSON array": ("json", 200_000, ""),
    "Parquet": ("parquet", 1_000_000, ""),
    "Arrow": ("arrow", 1_000_000, ""),
    "Parquet, one row group": ("parquet", 5_000_000, "one-group"),
    "CSV, 60-word text": ("csv", 300_000, "text"),
    "Parquet, vectors and structs": ("parquet", 1_000_000, "nested"),
    "CSV, string keys": ("csv", 1_000_000, "string-keys"),
    "CSV, every row bad": ("csv", 1_000_000, "all-bad"),
    "CSV, 5,000 columns": ("csv", 1000, "wide"),
}


def measure(folder: Path, suffix: str, rows: int, shape: str) -> tuple[Timing, Timing]:
    file = f"orders.{suffix}"
    make_table(folder / file, rows, f"--shape={shape}")
    init = once(
        folder,
        [SCHEMAOPS, "init", file, "--label=returned"] + ["--id=order_id"] * ("wide" not in shape),
    )
    if shape == "all-bad":
        write_schema(
            folder / "schemas", "orders", snapshots={"training": f"../{file}"}, columns=COLUMNS
        )
    check = [SCHEMAOPS, "check", "--only=validation", "--no-cache"]
    return init, race(folder, {"check": check}, runs=3)["check"]


def at_scale(suffix: str, rows: int, shape: str, tenths: int) -> tuple[Timing, Timing]:
    with scratch_repository() as folder:
        if shape == "wide":
            return measure(folder, suffix, rows, f"wide{500 * tenths}")
        return measure(folder, suffix, rows * tenths // 10, shape)


if __name__ == "__main__":
    heading(
        "Other shapes", "Input", "Rows", "`init`", "Validation", "Memory", "Validation of a tenth"
    )
    for name, (suffix, rows, shape) in SHAPES.items():
        if all(word in name for word in sys.argv[1:]):
            (_, small), (init, check) = (
                at_scale(suffix, rows, shape, tenths) for tenths in (1, 10)
            )
            seconds = [f"{timing.seconds:.2f} s" for timing in (init, check, small)]
            row(
                name,
                f"{rows:,}",
                *seconds[:2],
                f"{check.megabytes:.0f} MB",
                f"{seconds[2]}, {small.megabytes:.0f} MB",
            )
