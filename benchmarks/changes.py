"""What a change to the data costs: a small commit beside large files, and a data diff."""

import json
import shutil
from itertools import count
from pathlib import Path

from harness import (
    HERE,
    SCHEMAOPS,
    Timing,
    git,
    heading,
    make_table,
    peer_python,
    race,
    row,
    scratch_repository,
    write_schema,
)
from orders import COLUMNS

ROWS, FILES, REMOVED = 1_000_000, 500, 500
CHECK = [SCHEMAOPS, "check"]


def commit(folder: Path, **snapshots: str) -> None:
    write_schema(folder, "orders", snapshots=snapshots, columns=COLUMNS)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "Add the data")


def compare(change: str, against: str, times: dict[str, Timing]) -> None:
    ours, theirs = times["ours"].seconds, times["theirs"].seconds
    row(change, f"{ours:.2f} s", against, f"{theirs:.2f} s", f"{theirs / ours:.1f}x")


def new_serving_rows(folder: Path) -> None:
    seeds = count(ROWS)

    def stage() -> None:
        make_table(folder / "serving.csv", 10_000, f"--seed={next(seeds)}")
        git(folder, "add", "serving.csv")

    make_table(folder / "training.csv", ROWS)
    stage()
    commit(folder, training="training.csv", serving="serving.csv")
    peer = [peer_python("fast"), HERE / "peers" / "validate.py", "dataframely", "training.csv"]
    times = race(folder, {"ours": [SCHEMAOPS, "hook", "--staged"], "theirs": peer}, before=stage)
    change = "The hook, with every check: 10,000 serving rows beside a million for training"
    compare(change, "dataframely, validating training", times)


def one_more_file(folder: Path) -> None:
    numbers = count()

    def stage() -> None:
        number = next(numbers)
        make_table(folder / "days" / f"{number:04}.csv", 10_000, f"--seed={number}")
        git(folder, "add", "days")

    (folder / "days").mkdir()
    for _ in range(FILES):
        stage()
    commit(folder, training="days")
    times = race(folder, {"ours": CHECK, "theirs": [*CHECK, "--no-cache"]}, before=stage)
    compare(f"`check`, after one more file joins {FILES} of 10,000 rows", "No cache", times)


def data_diff(folder: Path) -> None:
    file = folder / "training.csv"
    make_table(file, ROWS)
    commit(folder, training=file.name)
    shutil.copy(file, folder / "old.csv")
    header, *lines = file.read_text().splitlines(keepends=True)
    lines[::200] = [line.replace("pay-0", "pay-1") for line in lines[::200]]
    file.write_text("".join([header, *lines[:-REMOVED]]))
    driver = HERE / "peers" / "diff_rows.py"
    commands = {
        "ours": [SCHEMAOPS, "diff", "--no-cache", "--format", "json"],
        "theirs": [peer_python("changes"), driver, "old.csv", file.name, "order_id"],
    }
    times = race(folder, commands)
    assert json.loads(times["ours"].output)["diffs"][0]["removed"] == REMOVED
    assert int(times["theirs"].output) == REMOVED
    compare("`diff` of a million rows, with no cache", "datacompy, on two files", times)


if __name__ == "__main__":
    heading("Changes", "Change", "schemaops", "Against", "Its time", "Ratio")
    for case in (new_serving_rows, one_more_file, data_diff):
        with scratch_repository() as folder:
            case(folder)
