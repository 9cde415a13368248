"""CPU time and peak memory of the model checks as the rows grow.

Usage: python benchmarks/model.py [ROWS...]
"""

import resource
import subprocess
import sys
from pathlib import Path

from harness import SCHEMAOPS, heading, once, row, scratch_repository, write_schema

BATCH_ROWS = 125_000
COLUMNS = {
    "at": {"type": "integer", "role": "time"},
    "country": {"type": "string"},
    "amount": {"type": "number"},
    "latency": {"type": "number", "role": "metadata"},
    "risk": {"type": "number", "role": "score"},
    "fraud": {"type": "boolean", "role": "label"},
}
MODELS = {
    "Metrics, slices and chunks": {"task": "binary", "concept_drift": False},
    "Serving log": {"serving_log": {"path": "served.parquet", "latency": "latency", "time": "at"}},
}


def write_table(target: str, rows: int) -> None:
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng = np.random.default_rng(0)

    def batch(first: int) -> pa.Table:
        size = min(BATCH_ROWS, rows - first)
        amount = rng.normal(size=size)
        risk = 1 / (1 + np.exp(2 - 2 * amount))
        columns = {
            "at": 1_700_000_000 + np.arange(first, first + size) // 100,
            "country": rng.choice(["BR", "DE", "IN", "JP", "US"], size),
            "amount": amount,
            "latency": rng.lognormal(3, 1, size),
            "risk": risk,
            "fraud": rng.random(size) < risk,
        }
        return pa.table(columns)

    opening = batch(0)
    with pq.ParquetWriter(target, opening.schema) as writer:
        writer.write_table(opening)
        for first in range(BATCH_ROWS, rows, BATCH_ROWS):
            writer.write_table(batch(first))


def children_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(folder: Path, rows: int) -> None:
    # In a process of its own, since a child's peak memory starts from its parent's.
    writing = [sys.executable, __file__, "--write", folder / "served.parquet", str(rows)]
    subprocess.run(writing, check=True)
    for name, model in MODELS.items():
        keys = {"columns": COLUMNS, "slices": ["country"], "model": model}
        write_schema(folder, "fraud", snapshots={"serving": "served.parquet"}, **keys)
        before = children_cpu_seconds()
        timing = once(folder, [SCHEMAOPS, "check", "--only", "model", "--no-cache"])
        cpu = children_cpu_seconds() - before
        figures = f"{timing.seconds:.1f} s", f"{cpu:.1f} s", f"{timing.megabytes:.0f} MB"
        row(name, f"{rows:,}", *figures)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--write"]:
        write_table(sys.argv[2], int(sys.argv[3]))
    else:
        heading("Model checks", "Checks", "Rows", "Time", "CPU time", "Peak memory")
        with scratch_repository() as repository:
            for count in sys.argv[1:] or [1_000_000, 10_000_000]:
                measure(repository, int(count))
