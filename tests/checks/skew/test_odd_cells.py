"""Cells of every shape are compared without a crash, and equal tables are quiet."""

import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")
SHAPES = {
    "empty lists": lambda n: [],
    "lists of nulls": lambda n: [None] * (n % 3),
    "ragged": lambda n: [1.5, float("inf"), None, float("nan")][: n % 5] if n % 7 else None,
    "zeros": lambda n: [0.0, 0.0],
    "matrices": lambda n: [[n % 5, 1], [2, n % 3]],
    "tags": lambda n: ["a", None, ""][: n % 4],
    "flags": lambda n: [n % 2 == 0],
    "bytes": lambda n: [b"\xff"],
    "fields": lambda n: (
        {"a": None, "b": n % 4 or None, "c": {"d": [str(n % 9)]}} if n % 5 else None
    ),
    "turns": lambda n: [{"a": None, "b": [{"c": "x y z"}], "d": n % 3}][: n % 2],
}


def table(shape, first, rows):
    numbers = np.arange(first, first + rows)
    return {"t": numbers // 60, "x": [SHAPES[shape](n) for n in numbers.tolist()], "n": numbers}


@pytest.mark.parametrize("shape", SHAPES)
def test_nested_cells(compare, shape):
    columns = {"x": {"type": "struct" if shape == "fields" else "list"}}
    before, after = table(shape, 1, 840), table(shape, 841, 420)
    assert not compare(before, after, columns, ordered_by=["t"]).failing(strict=True)
    filled = next(cell for cell in before["x"] if cell is not None)
    lost = after | {"x": [filled] + [None] * 419}
    found = compare(before, lost, columns, ordered_by=["t"]).failing()
    assert [(f.rule, f.columns) for f in found] == [("null-rate-skew", ["x"])]
