"""Rows to profile, and a quick way to profile them."""

import numpy as np

from schemaops.data.readers.files import files_anywhere
from schemaops.engine.local import LocalEngine
from schemaops.run.profiling import make_profile, schemas_in
from schemaops.schema.snapshot import SnapshotSpec

COLUMNS = {
    "fare": {"type": "number", "minimum": 0},
    "age": {"type": "integer"},
    "seats": {"type": "integer", "maximum": 4},
    "city": {"type": "string", "enum": ["Lima", "Oslo", "Pune"]},
    "change": {"type": "number", "nullable": True},
    "late": {"type": "integer", "role": "label"},
}
PROFILED = {"training": "train.profile.json"}


def trips(seed, rows=3000):
    random = np.random.default_rng(seed)
    return {
        "fare": random.gamma(2, 9, rows).round(2).tolist(),
        "age": random.integers(18, 90, rows).tolist(),
        "seats": random.integers(1, 5, rows).tolist(),
        "city": random.choice(["Oslo", "Lima", "Pune"], rows).tolist(),
        "change": [None if x > 2 else x for x in random.normal(0, 1, rows).tolist()],
        "late": random.integers(0, 2, rows).tolist(),
    }


def profile(project, rows, name="train", sensitive=(), suffix="csv"):
    """Profile rows that lie outside the repository, as `schemaops profile` would."""
    project.table(f"../{name}.{suffix}", rows)
    files = files_anywhere(str(project.root.parent / f"{name}.{suffix}"))
    schemas = schemas_in(project.tree())
    made, _ = make_profile(LocalEngine(), files, SnapshotSpec(path=""), schemas, None, sensitive)
    project.write(f"{name}.profile.json", made.encode())
    return made
