"""Print the accuracy figures of docs/history.md. Usage: REPOSITORY:FILE.csv...

The last versions of each file are committed in turn to a scratch repository, under the schema that
`init` writes after the first few. Each later version is judged by `schemaops diff`, as it was
published and with each bug planted. A bug is caught if it adds an `unusual-change` finding.

The figures are from clones of these GitHub repositories, given in this order:

  datasets/finance-vix            at 6f56e27  data/vix-daily.csv
  datasets/gold-prices            at d02264e  data/monthly.csv
  datasets/s-and-p-500-companies  at 56509dd  data/constituents.csv
  martj42/international_results   at 65d212a  results.csv
"""

import io
import json
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SCHEMAOPS, git, heading, once, row, scratch_repository

EARLIER_VERSIONS, JUDGED_VERSIONS = 12, 10
SHARE = 0.2


def versions(repository: str, path: str) -> list[bytes]:
    """Return the file's last versions, oldest first."""

    def output(*arguments: str) -> bytes:
        return subprocess.check_output(["git", "-C", repository, *arguments])

    count = f"-{EARLIER_VERSIONS + JUDGED_VERSIONS}"
    commits = output("rev-list", "--first-parent", "--reverse", count, "HEAD", "--", path).split()
    return [output("show", f"{commit.decode()}:{path}") for commit in commits]


def read(content: bytes) -> pd.DataFrame:
    return pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False)


def with_bugs(
    before: pd.DataFrame, table: pd.DataFrame, rng: np.random.Generator
) -> Iterator[tuple[str, pd.DataFrame]]:
    drawn = rng.random(len(table)) < SHARE
    yield f"{SHARE:.0%} of rows lost", table[~drawn]
    yield f"{SHARE:.0%} of rows repeated", pd.concat([table, table[drawn]])
    name = rng.choice(table.columns)
    emptied = table.assign(**{name: table[name].mask(drawn, "")})
    yield f"{SHARE:.0%} of a column emptied", emptied

    numbers = table.apply(pd.to_numeric, errors="coerce")
    measures = [name for name in table if (numbers[name] > 0).mean() > 0.5]
    if not measures:
        return
    name = rng.choice(measures)
    larger = (numbers[name] * 100).map("{:.12g}".format).where(numbers[name].notna(), table[name])
    yield "A column 100 times larger", table.assign(**{name: larger})
    known = set(before.itertuples(index=False, name=None))
    is_new = np.array([cells not in known for cells in table.itertuples(index=False, name=None)])
    if (numbers[name][is_new] > 0).any():
        title = f"The same, in new rows only ({'10 or more' if is_new.sum() >= 10 else 'under 10'})"
        yield title, table.assign(**{name: table[name].mask(is_new, larger)})


def unusual_changes(folder: Path) -> set[str]:
    findings = json.loads(once(folder, [SCHEMAOPS, "diff", "--format", "json"]).output)["findings"]
    return {found["fingerprint"] for found in findings if found["rule"] == "unusual-change"}


def judge(history: list[bytes], rng: np.random.Generator) -> Iterator[tuple[str, bool]]:
    with scratch_repository() as folder:
        file = folder / "data.csv"
        for number, content in enumerate(history):
            file.write_bytes(content)
            if number == EARLIER_VERSIONS - 1:
                once(folder, [SCHEMAOPS, "init", file.name])
            if number >= EARLIER_VERSIONS:
                published = unusual_changes(folder)
                yield "None (as published)", bool(published)
                for title, broken in with_bugs(read(history[number - 1]), read(content), rng):
                    broken.to_csv(file, index=False)
                    yield title, bool(unusual_changes(folder) - published)
                file.write_bytes(content)
            git(folder, "add", ".")
            git(folder, "commit", "-q", "--allow-empty", "-m", f"Version {number}")


def main(*files: str) -> None:
    rng = np.random.default_rng(0)
    blocked, tried = Counter(), Counter()
    for file in files:
        repository, _, path = file.rpartition(":")
        for title, is_blocked in judge(versions(repository, path), rng):
            blocked[title] += is_blocked
            tried[title] += 1
    heading("Changes to data", "Bug", "Blocked")
    for title, count in tried.items():
        row(title, f"{blocked[title]} of {count}")


if __name__ == "__main__":
    main(*sys.argv[1:])
