"""Every other command on a small table and a large one."""

import sys
from pathlib import Path

from harness import SCHEMAOPS, git, heading, make_table, race, row, scratch_repository, write_schema
from orders import COLUMNS

SCHEMA = "orders.schemaops.yaml"
COPY_JOB = [sys.executable, "-c", "import shutil; shutil.copy('test.csv', 'copy.csv')"]


def commands(rows: int) -> dict[str, str | list[str]]:
    return {
        "`check`, all checks": "check --no-cache",
        "`check --base`, cached": "check --base HEAD",
        "`diff`, cached": "diff HEAD",
        "`propose`, cached findings": "propose",
        "`report --base`, cached findings": "report --base HEAD",
        "`profile`": "profile test.csv -o test.profile.json",
        "`sample`": "sample test.csv --key order_id --salt s --share 0.01 -o sample.csv",
        "`synth` of 1% as many rows": f"synth {SCHEMA} --rows {rows // 100} --seed 1 -o s.csv",
        "`replay` of a copy": ["replay", "--output", "copy.csv", "--", *COPY_JOB],
        "`export`": f"export {SCHEMA} --to odcs",
    }


def measure(folder: Path, rows: int) -> dict[str, float]:
    snapshots = {"training": "training.csv", "test": "test.csv"}
    for seed, file in enumerate(snapshots.values()):
        make_table(folder / file, rows, f"--seed={seed}")
    write_schema(folder, "orders", snapshots=snapshots, columns=COLUMNS)
    git(folder, "add", "-A")
    git(folder, "commit", "-qm", "data")
    make_table(folder / "test.csv", rows, "--seed=2", "--faults")
    ours = {
        name: [SCHEMAOPS, *(words.split() if isinstance(words, str) else words)]
        for name, words in commands(rows).items()
    }
    return {name: timing.seconds for name, timing in race(folder, ours, runs=3).items()}


if __name__ == "__main__":
    times = []
    for rows in (10_000, 1_000_000):
        with scratch_repository() as folder:
            times.append(measure(folder, rows))
    heading("Commands, on two CSV snapshots", "Command", "10,000 rows each", "1,000,000 rows each")
    for name in times[0]:
        row(name, *(f"{seconds[name]:.2f} s" for seconds in times))
