import numpy as np
import pytest

_ROLES = {
    "y": "label",
    "guess": "prediction",
    "p": "score",
    "w": "weight",
    "at": "time",
    "id": "id",
}
_TYPES = {"f": "number", "i": "integer", "b": "boolean"}


class Models:
    """Writes snapshots with a schema that takes each column's role from its name."""

    def __init__(self, project):
        self.project = project

    def write(self, model, columns=None, slices=(), suffix="parquet", **snapshots):
        declared = {}
        for name, table in snapshots.items():
            self.project.table(f"{name}.{suffix}", table)
            for column, values in table.items():
                kind = np.array([value for value in values[:2000] if value is not None]).dtype.kind
                role = "score" if column.startswith("p_") else _ROLES.get(column, "feature")
                declared.setdefault(column, {"type": _TYPES.get(kind, "string"), "role": role})
        for column, keys in (columns or {}).items():
            declared[column] = declared.get(column, {}) | keys
        paths = {name: f"{name}.{suffix}" for name in snapshots}
        self.project.schema(declared, paths, model=model, slices=list(slices))

    def check(self, model, **keys):
        self.write(model, **keys)
        return self.run()

    def run(self, **options):
        self.result = self.project.check("model", **options)
        # No number of numpy's may reach a result.
        self.result.to_json()
        return self.result

    def found(self, rule=None):
        """The errors and warnings of the last run, in which everything could be checked."""
        assert self.result.exit_code() != 2, self.result.unchecked
        return [f for f in self.result.findings if f.severity != "note" and rule in (None, f.rule)]

    def values(self, snapshot="test", **slice_):
        return {
            m.name: m.value
            for m in self.result.measurements
            if m.snapshot == snapshot and m.chunk is None and (m.slice or {}) == slice_
        }

    def series(self, name):
        return [m.value for m in self.result.measurements if m.name == name and m.chunk]

    def failure(self):
        (failure,) = (item for item in self.result.unchecked if item.cause == "failed")
        return failure

    def skips(self):
        return " ".join(item.message for item in self.result.unchecked if item.cause == "skipped")

    @staticmethod
    def calibrated(rows, seed=0, sharpness=2.0):
        """A binary model whose scores are the true chances."""
        rng = np.random.default_rng(seed)
        x = rng.normal(size=rows)
        p = 1 / (1 + np.exp(-sharpness * x))
        return {"x": x, "p": p, "y": (rng.random(rows) < p).astype(int)}


@pytest.fixture
def models(project):
    return Models(project)
