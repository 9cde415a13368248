"""`init` and `check` on tables of other shapes, at one size and at ten times that size."""

import sys
from itertools import count, islice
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
    "CSV, bzip2": ("csv.bz2", 1_000_000, ""),
    "CSV, 1,000 rows a file": ("csv", 1_000_000, "many-files"),
    "JSON Lines": ("jsonl", 1_000_000, ""),
    "JSON array": ("json", 1_000_000, ""),
    "JSON Lines, vectors and structs": ("jsonl", 300_000, "nested"),
    "JSON Lines, every row bad": ("jsonl", 1_000_000, "all-bad"),
    "Parquet": ("parquet", 1_000_000, ""),
    "Arrow": ("arrow", 1_000_000, ""),
    "Parquet, one row group": ("parquet", 5_000_000, "one-group"),
    "Parquet, 100 rows a group": ("parquet", 1_000_000, "tiny-groups"),
    "CSV, 60-word text": ("csv", 300_000, "text"),
    "Parquet, vectors and structs": ("parquet", 1_000_000, "nested"),
    "CSV, string keys": ("csv", 1_000_000, "string-keys"),
    "CSV, every row bad": ("csv", 1_000_000, "all-bad"),
    "CSV, 5,000 columns": ("csv", 1000, "wide"),
}
ROWS_A_FILE = 1000


def split_into_files(table: Path, folder: Path) -> None:
    folder.mkdir()
    with table.open("rb") as lines:
        header = next(lines)
        for number in count():
            if not (rows := list(islice(lines, ROWS_A_FILE))):
                break
            (folder / f"{number:04}.csv").write_bytes(b"".join([header, *rows]))
    table.unlink()


def measure(folder: Path, suffix: str, rows: int, shape: str) -> tuple[Timing, Timing]:
    """Return the timings of `init` and of validation."""
    file = f"orders.{suffix}"
    make_table(folder / file, rows, f"--shape={shape}")
    if shape == "many-files":
        split_into_files(folder / file, folder / "orders")
        file = "orders"
    key = [] if shape.startswith("wide") else ["--id=order_id"]
    init = once(folder, [SCHEMAOPS, "init", file, "--label=returned", *key])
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


def main(words: list[str]) -> None:
    """Measure the shapes whose names have all the words."""
    heading(
        "Other shapes", "Input", "Rows", "`init`", "Validation", "Memory", "Validation of a tenth"
    )
    for name, (suffix, rows, shape) in SHAPES.items():
        if all(word in name for word in words):
            _, tenth = at_scale(suffix, rows, shape, tenths=1)
            init, check = at_scale(suffix, rows, shape, tenths=10)
            row(
                name,
                f"{rows:,}",
                f"{init.seconds:.2f} s",
                f"{check.seconds:.2f} s",
                f"{check.megabytes:.0f} MB",
                f"{tenth.seconds:.2f} s, {tenth.megabytes:.0f} MB",
            )


if __name__ == "__main__":
    main(sys.argv[1:])
