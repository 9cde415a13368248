"""Pull requests: `check --base`, `diff`, `report` and each format, uncached, at two sizes.

review.py [CASE ...] runs only the named cases.
"""

import random
import sys
from collections.abc import Callable
from pathlib import Path

from harness import (
    SCHEMAOPS,
    git,
    heading,
    make_table,
    once,
    row,
    scratch_repository,
    write_schema,
)
from orders import COLUMNS

AGAINST_BASE = ["--base", "HEAD", "--no-cache"]
COMMANDS = {
    "`check`": ["check", "--no-cache"],
    "`check --base`": ["check", *AGAINST_BASE],
    "`diff`": ["diff", "--no-cache"],
    "`report`": ["report", *AGAINST_BASE],
    "`report`, HTML": ["report", *AGAINST_BASE, "--format", "html"],
}
FORMATS = {
    f"`{name}`": ["check", *AGAINST_BASE, "--format", name]
    for name in ("text", "json", "github", "sarif", "junit")
}


def commit(folder: Path) -> None:
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "base")


def write_table(path: Path, names: list[str], rows: int, seed: int, lowest: int = 0) -> None:
    rng = random.Random(seed)
    lines = (",".join(str(rng.randint(lowest, 99)) for _ in names) for _ in range(rows))
    path.write_text("\n".join([",".join(names), *lines, ""]))


def write_dataset(folder: Path, name: str, names: list[str], seed: int, lowest: int = 0) -> None:
    write_table(folder / f"{name}.csv", names, 200, seed, lowest)
    columns = {column: {"type": "integer", "minimum": 0} for column in names}
    write_schema(folder, name, snapshots={"training": f"{name}.csv"}, columns=columns)


def datasets(folder: Path, count: int) -> None:
    """A tenth of the datasets get new data."""
    names = [f"x{number}" for number in range(8)]
    for number in range(count):
        write_dataset(folder, f"d{number}", names, number)
    commit(folder)
    for number in range(0, count, 10):
        write_dataset(folder, f"d{number}", names, count + number, lowest=-5)


def columns(folder: Path, count: int) -> None:
    """The data is refreshed, and a tenth of the columns are renamed."""
    names = [f"x{number}" for number in range(count)]
    write_dataset(folder, "wide", names, 0)
    commit(folder)
    names[::10] = [f"{name}_mean" for name in names[::10]]
    write_dataset(folder, "wide", names, 1)


def findings(folder: Path, count: int) -> None:
    """Half are in data and half in code. Of each, a third are old and the rest new."""
    names = [f"x{number}" for number in range(count // 20)]
    for share in (1 / 3, 1):
        faulty = round(len(names) * share)
        for number in range(10):
            write_dataset(folder, f"d{number}", names, number)
            with (folder / f"d{number}.csv").open("a") as file:
                file.write(",".join(["-1"] * faulty + ["1"] * (len(names) - faulty)) + "\n")
            calls = (f"{name} = random.random()\n" for name in names[:faulty])
            (folder / f"train{number}.py").write_text("import random\n" + "".join(calls))
        if share < 1:
            commit(folder)


def files(folder: Path, count: int) -> None:
    """A fifth of the files are Python. One of those and the one dataset change."""
    for number in range(count):
        suffix = "ts" if number % 5 else "py"
        file = folder / "app" / str(number // 50) / f"m{number}.{suffix}"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"x = {number}\n")
    write_dataset(folder, "data", ["x", "y"], 0)
    commit(folder)
    write_dataset(folder, "data", ["x", "y"], 1, lowest=-5)
    (folder / "app/0/m0.py").write_text("import random\nx = random.random()\n")


def rows(folder: Path, count: int) -> None:
    """Two Parquet snapshots of 20 columns, of which one is drawn again."""
    snapshots = {"training": "train.parquet", "serving": "serving.parquet"}
    for seed, path in enumerate(snapshots.values()):
        make_table(folder / path, count, "--seed", str(seed))
    write_schema(folder, "orders", snapshots=snapshots, columns=COLUMNS)
    commit(folder)
    make_table(folder / "serving.parquet", count, "--seed", "2")


CASES: dict[Callable[[Path, int], None], int] = {
    datasets: 200,
    columns: 5_000,
    findings: 10_000,
    files: 50_000,
    rows: 1_000_000,
}


def measure(case: Callable[[Path, int], None], size: int, commands: dict[str, list[str]]) -> None:
    with scratch_repository() as folder:
        case(folder, size)
        timings = [once(folder, [SCHEMAOPS, *command]) for command in commands.values()]
    row(f"{size:,} {case.__name__}", *(f"{t.seconds:.2f} s, {t.megabytes:.0f} MB" for t in timings))


if __name__ == "__main__":
    chosen = [case for case in CASES if case.__name__ in sys.argv[1:] or not sys.argv[1:]]
    heading("Pull requests", "Input", *COMMANDS)
    for case in chosen:
        for size in (CASES[case] // 10, CASES[case]):
            measure(case, size, COMMANDS)
    if findings in chosen:
        heading("`check --base` in each format", "Input", *FORMATS)
        measure(findings, CASES[findings], FORMATS)
