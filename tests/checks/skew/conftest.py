import numpy as np
import pytest


def draw_orders(rows, seed):
    rng = np.random.default_rng(seed)
    weight = rng.gamma(3, 2, rows)
    country = rng.choice(["DE", "FR", "JP", "US"], rows, p=[0.08, 0.22, 0.3, 0.4])
    return {
        "country": country.astype(object),
        "channel": rng.choice(["app", "web"], rows).astype(object),
        "weight": weight.round(3),
        "postage": (2 + weight * rng.uniform(0.8, 1.2, rows)).round(2),
        "price": rng.lognormal(5, 0.8, rows).round(2),
        "tax": (np.where(country == "US", 5, 15) + rng.normal(0, 1, rows)).round(1),
        "age": rng.integers(18, 90, rows).astype(float),
    }


@pytest.fixture
def orders():
    return draw_orders


@pytest.fixture
def compare(project):
    """Write a training and a serving table with a schema, and return the skew check's Result."""

    def run(before, after, columns=None, only=("skew",), suffix="parquet", **keys):
        snapshots = {"training": f"train.{suffix}", "serving": f"serve.{suffix}"}
        project.table(snapshots["training"], before)
        project.table(snapshots["serving"], after)
        declared = {}
        for name, cells in before.items():
            kind = {str: "string", bool: "boolean", list: "list"}.get(type(cells[0]), "number")
            declared[name] = {"type": kind, "nullable": True} | (columns or {}).get(name, {})
        project.schema(declared, snapshots, **keys)
        result = project.check(*only)
        assert result.exit_code() != 2, result.unchecked
        return result

    return run
