import numpy as np
import pyarrow as pa
import pytest

_TYPES = {"int64": "integer", "double": "number", "bool": "boolean", "date32[day]": "date"}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def honest(rng):
    """Return a maker of rows whose features say something, but not all, about the label `y`."""

    def make(rows=2000, label="binary"):
        a, b, c = rng.normal(size=(3, rows))
        signal = a + b + rng.normal(size=rows) * 1.5
        labels = {
            "binary": (signal > 0.5).astype(int),
            "rare": (signal > 4.2).astype(int),
            "multiclass": np.array(["low", "mid", "high"])[np.digitize(signal, [-1, 1])],
            "regression": np.exp(signal / 3 + 4).round(2),
        }
        kind = rng.choice(["red", "green", "blue"], rows)
        return {"a": a, "b": b, "c": c, "kind": kind, "y": labels[label]}

    return make


@pytest.fixture
def leakage(project):
    """Return a function that writes snapshots and a schema, and gives the leakage findings."""

    def check(training, declared=None, only=("leakage",), suffix="parquet", schema=None, **others):
        columns = {}
        for name, cells in training.items():
            kind = _TYPES.get(str(pa.array(list(cells)).type), "string")
            columns[name] = {"type": kind, "nullable": True, "role": "feature"}
            columns[name] |= {"role": "label"} if name == "y" else {}
            columns[name] |= (declared or {}).get(name, {})
        snapshots = {"training": training, **others}
        for name, table in snapshots.items():
            project.table(f"{name}.{suffix}", table)
        project.schema(columns, {name: f"{name}.{suffix}" for name in snapshots}, **(schema or {}))
        return project.findings(*only)

    return check
