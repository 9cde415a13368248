"""`synth` on schemas of several kinds, and `import` and `export` on very wide ones."""

import sys
from pathlib import Path
from typing import Any

from harness import SCHEMAOPS, heading, once, row, scratch_repository, write_schema
from orders import COLUMNS

AMOUNT = {"type": "number", "minimum": 0}
KINDS = [AMOUNT, {"type": "integer"}, {"type": "string", "enum": [*"abc"], "nullable": True}]
PATTERNS = [r"t-[0-9]{8}", r"[a-z]+\.[a-z]+@(example|test)\.(com|org)", r"([A-Z]{2}\d?-)+x"]
SCHEMAS: dict[str, dict[str, Any]] = {
    "orders": {"columns": COLUMNS},
    "patterns": {"columns": {p: {"type": "string", "pattern": p} for p in PATTERNS}},
    "keys": {
        "columns": {
            "number": {"type": "integer", "minimum": 1, "maximum": 1_000_000, "unique": True},
            "code": {"type": "string", "pattern": "[0-9]{8}", "unique": True},
            "user": {"type": "integer", "role": "id"},
            "at": {"type": "timestamp", "role": "time"},
        }
    },
    "assertions": {
        "columns": dict.fromkeys(["fare", "tip", "total"], AMOUNT)
        | {name: {"type": "timestamp"} for name in ("start", "end")},
        "assertions": {"sum": "total == fare + tip", "tip": "tip <= fare", "order": "start < end"},
    },
    "statistics": {
        "columns": {
            "z": {"type": "number", "standardised": True},
            "fare": AMOUNT | {"stats": {"mean": {"minimum": 10, "maximum": 15}}},
        }
    },
}


def wide(count: int) -> dict[str, Any]:
    return {f"c{number}": KINDS[number % len(KINDS)] for number in range(count)}


def timed(folder: Path, command: str) -> tuple[str, str]:
    """Return the figures for the table, and what the command printed."""
    timing = once(folder, [SCHEMAOPS, *command.split()])
    return f"{timing.seconds:.1f} s, {timing.megabytes:.0f} MB", timing.output


if __name__ == "__main__":
    sizes = [int(word) for word in sys.argv[1:]] or [10_000, 100_000, 1_000_000]
    with scratch_repository() as folder:
        heading("`synth` to Parquet", "Schema", *(f"{rows:,} rows" for rows in sizes))
        for name, keys in SCHEMAS.items():
            write_schema(folder, name, **keys)
            command = f"synth {name}.schemaops.yaml --force -o rows.parquet --rows"
            row(name, *(timed(folder, f"{command} {rows}")[0] for rows in sizes))

        heading("Wide schemas", "Command", "500 columns", "5,000 columns")
        figures: dict[str, list[str]] = {}
        for count in (500, 5_000):
            write_schema(folder, "wide", columns=wide(count))
            for command in (
                "synth wide.schemaops.yaml --rows 1000 --force -o rows.parquet",
                "export wide.schemaops.yaml --to jsonschema",
                "export wide.schemaops.yaml --to markdown",
                "export wide.schemaops.yaml --to odcs",
                "import printed.txt --from odcs",
            ):
                figure, printed = timed(folder, command)
                (folder / "printed.txt").write_text(printed, encoding="utf-8")
                figures.setdefault(command, []).append(figure)
        for command, cells in figures.items():
            row(f"`{command}`", *cells)
