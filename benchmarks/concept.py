"""Error and alarms of the concept-drift estimate, on concepts whose true effect on F1 is known.

Usage: python benchmarks/concept.py [FIRST_SEED [SEEDS]]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.run import run
from schemaops.run.options import Options

# Each gives the log-odds of the label, from the features and the amount of drift.
CONCEPTS = {
    "rotating": lambda x, d: 2 * (np.cos(1.6 * d) * x[0] + np.sin(1.6 * d) * x[3]) + x[1],
    "interaction": lambda x, d: 2 * x[0] * ((1 - d) * x[1] + d * x[2]) + 0.7 * x[3],
    "threshold": lambda x, d: np.where(x[0] + x[1] > 1.2 * d, 2.0, -2.0) + 0.5 * x[2],
    "wave": lambda x, d: 2.5 * np.sin(1.5 * x[0] + 1.5 * d) + x[1] ** 2 - 1,
    "noisier": lambda x, d: (1 - d) * (2 * x[0] - np.abs(x[1]) * x[2]) - 0.5,
}
# (drift, shift of two inputs in standard deviations)
SCENARIOS = [(0, 0), (0, 0.7), (0.3, 0), (0.6, 0), (0.6, 0.7)]
FEATURES = 6
SCHEMA = {
    "schemaops": 1,
    "snapshots": {"test": "test.parquet", "serving": "serving.parquet"},
    "columns": {f"x{i}": {"type": "number"} for i in range(FEATURES)}
    | {"y": {"type": "boolean", "role": "label"}, "p": {"type": "number", "role": "score"}},
    "model": {"task": "binary", "metrics": {"f1": {}}, "chunks": 1},
}


def trial(root, concept, drift, shift, rng):
    """Return the true impact, the estimate, whether its interval holds the truth, and the alarm."""

    def chance(x, amount):
        return 1 / (1 + np.exp(-concept(x, amount)))

    def f1(x, amount):
        predicted, truth = chance(x, 0) > 0.5, chance(x, amount)
        return 2 * truth[predicted].sum() / (predicted.sum() + truth.sum())

    reference, latest = rng.normal(size=(FEATURES, 20_000)), rng.normal(size=(FEATURES, 5_000))
    latest[:2] += shift
    for name, x, amount in (("test", reference, 0), ("serving", latest, drift)):
        columns = {f"x{i}": values for i, values in enumerate(x)}
        columns |= {"y": rng.random(x.shape[1]) < chance(x, amount), "p": chance(x, 0)}
        pq.write_table(pa.table(columns), root / f"{name}.parquet")
    result = run(Tree(Repo(str(root))), Options(only=("model",), cache=False))
    (found,) = (m for m in result.measurements if m.name == "concept-impact.f1")
    truth = f1(reference, drift) - f1(reference, 0)
    alarm = any(finding.rule == "concept-drift" for finding in result.findings)
    return truth, found.value, found.interval[0] <= truth <= found.interval[1], alarm


def main(first=0, seeds=3):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        subprocess.run(["git", "init", "-q"], cwd=root, check=True)
        (root / "model.schemaops.yaml").write_text(json.dumps(SCHEMA))
        for number, (name, concept) in enumerate(CONCEPTS.items()):
            runs = [
                trial(root, concept, *scenario, np.random.default_rng([seed, number, case]))
                for seed in range(first, first + seeds)
                for case, scenario in enumerate(SCENARIOS)
            ]
            truth, estimate, inside, alarm = np.array(runs).T
            large = np.abs(truth) >= 0.03
            print(
                f"{name:12} mean error {np.abs(estimate - truth).mean():.4f}, "
                f"in interval {inside.sum():.0f}/{len(runs)}, "
                f"false alarms {alarm[truth == 0].sum():.0f}/{(truth == 0).sum()}, "
                f"impacts of 0.03 or more caught {alarm[large].sum():.0f}/{large.sum()}"
            )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
