"""Print the accuracy figures of docs/skew.md. Usage: DATA_FOLDER [SEED]

samples  DATA_FOLDER/tables/*.csv: two disjoint random samples of each table that is large enough.
batches  DATA_FOLDER/batches/*.tar.xz: each holds a feed's successive batches as CSV files. One of
         the later half is judged against all before it, under the schema that `init` writes.

A clean pair is a false alarm if it has an error; between samples, also if it has a warning. A
planted bug is caught if it adds such a finding that names its column.
"""

import sys
import tarfile
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from harness import SCHEMAOPS, heading, once, row, scratch_repository

import schemaops

TRAINING_ROWS, SERVING_ROWS, PAIRS, BATCHES = 3000, (300, 1000), 5, 10
Bug = Callable[[pd.Series, np.ndarray], pd.Series]
# Each gets a column of positive numbers, and a uniform draw for each row.
SUBTLE: dict[str, Bug] = {
    "`-1` in 4% of rows": lambda cells, draws: cells.mask(draws < 0.04, -1),
    "1.6 times larger": lambda cells, _: cells * 1.6,
    "12% of values lost": lambda cells, draws: cells.mask(draws < 0.12),
}
GROSS: dict[str, Bug] = {
    "100 times larger": lambda cells, _: cells * 100,
    "10 times smaller": lambda cells, _: (cells / 10).round(6 if cells.dtype.kind == "f" else 0),
    "40% of values lost": lambda cells, draws: cells.mask(draws < 0.4),
    "40% of values zeroed": lambda cells, draws: cells.mask(draws < 0.4, 0),
}
Pairs = Iterator[tuple[pd.DataFrame, pd.DataFrame]]


def samples(folder: Path, rng: np.random.Generator) -> Pairs:
    for path in sorted(folder.glob("tables/*.csv")):
        table = pd.read_csv(path, sep=None, engine="python", encoding="utf-8-sig")
        for rows in SERVING_ROWS * PAIRS if len(table) >= TRAINING_ROWS + max(SERVING_ROWS) else ():
            drawn = table.sample(TRAINING_ROWS + rows, random_state=rng)
            yield drawn[:TRAINING_ROWS], drawn[TRAINING_ROWS:]


def batches(folder: Path, rng: np.random.Generator) -> Pairs:
    for path in sorted(folder.glob("batches/*.tar.xz")):
        with tarfile.open(path) as archive:
            names = sorted(name for name in archive.getnames() if name.endswith(".csv"))
            feed = [pd.read_csv(archive.extractfile(name)) for name in names]
        for number in rng.permutation(range(len(feed) // 2, len(feed)))[:BATCHES]:
            yield pd.concat(feed[:number]), feed[number]


def score(pairs: Pairs, bugs: dict[str, Bug], strict: bool, rng: np.random.Generator) -> None:
    flagged, tried = Counter(), Counter()
    for training, serving in pairs:
        with scratch_repository() as folder:
            training.to_csv(folder / "train.csv", index=False)
            serving.to_csv(folder / "serve.csv", index=False)
            once(folder, [SCHEMAOPS, "init", "train.csv", "--serving", "serve.csv"])
            clean = findings(folder, strict)
            flagged["None (false alarms)"] += bool(clean)
            tried["None (false alarms)"] += 1
            measures = [
                name
                for name, cells in serving.select_dtypes("number").items()
                if (cells > 0).mean() > 0.8
                and cells.nunique() >= 10
                and not is_serial(training[name])
            ]
            for title, bug in bugs.items() if measures else ():
                name = rng.choice(measures)
                broken = serving.assign(**{name: bug(serving[name], rng.random(len(serving)))})
                broken.to_csv(folder / "serve.csv", index=False)
                flagged[title] += any(name in found for found in findings(folder, strict) - clean)
                tried[title] += 1
    for title, count in tried.items():
        row(title, f"{flagged[title]} of {count}")


def is_serial(cells: pd.Series) -> bool:
    return cells.dtype.kind == "i" and cells.is_unique


def findings(folder: Path, strict: bool) -> set[tuple[str, ...]]:
    result = schemaops.check(folder / "schemas/train.schemaops.yaml", only="skew")
    return {(finding.rule, *finding.columns) for finding in result.failing(strict)}


def main(folder: str, seed: str = "0") -> None:
    rng = np.random.default_rng(int(seed))
    heading("Random samples", "Bug", "Flagged")
    score(samples(Path(folder), rng), SUBTLE, True, rng)
    heading("The next batch", "Bug", "Blocked")
    score(batches(Path(folder), rng), GROSS, False, rng)


if __name__ == "__main__":
    main(*sys.argv[1:])
