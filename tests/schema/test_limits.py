"""What a schema would otherwise pass in silence."""

import numpy as np
import pytest

TEXT, LIST = {"type": "string"}, {"type": "list"}
MODELLED = {
    "y": {"type": "integer", "role": "label"},
    "p": {"type": "integer", "role": "prediction"},
}


@pytest.mark.parametrize(
    ("key", "columns", "keys"),
    [
        ("max_wasserstein", {"c": TEXT | {"skew": {"max_wasserstein": 0}}}, {}),
        ("max_psi", {"c": LIST | {"skew": {"max_psi": 0.1}}}, {}),
        ("max_change", {"c": TEXT | {"skew": {"max_change": 0.1, "ignore": True}}}, {}),
        ("max_mismatch", {"c": TEXT | {"skew": {"max_mismatch": 0.1}}}, {}),
        ("tolerance", {"c": TEXT | {"tolerance": 0.1}}, {}),
        ("stats", {"c": LIST | {"stats": {"distinct": {"minimum": 2}}}}, {}),
        ("maximum", {"c": TEXT | {"stats": {"shares": {"a": {"maximum": 30}}}}}, {}),
        ("servng", {}, {"skew": {"row_ratio": {"servng": {"minimum": 0.5}}}}),
        ("training", {}, {"skew": {"row_ratio": {"training": {"minimum": 0.5}}}}),
        ("slices", {"c": LIST}, {"slices": ["c"]}),
        ("by", {}, {"split": {"by": "time"}}),
        ("top_k", {}, {"model": {"task": "binary", "top_k": 3}}),
        ("threshold", {}, {"model": {"task": "regression", "threshold": 0.3}}),
        ("max_calibration_error", {}, {"model": {"task": "binary", "max_calibration_error": 0.1}}),
        ("min_gap", {}, {"model": {"min_gap": 0.1}}),
        ("min_nonzero_share", {}, {"model": {"min_nonzero_share": 0.1}}),
        ("in_slices", {}, {"model": {"task": "binary", "metrics": {"f1": {"in_slices": True}}}}),
        ("maximum", {}, {"model": {"task": "binary", "metrics": {"f1": {"maximum": 99}}}}),
    ],
)
def test_a_limit_that_cannot_apply_is_an_error(project, key, columns, keys):
    project.schema(MODELLED | columns, {"training": "train.jsonl"}, **keys)
    project.table("train.jsonl", {"y": [0, 1], "p": [0, 1]})
    result = project.check("skew")
    assert result.exit_code() == 2
    assert result.unchecked[0].message.startswith(f"`{key}` cannot apply")
    assert result.unchecked[0].location.line > 1


@pytest.mark.parametrize(
    ("assertion", "a", "b", "holds"),
    [
        ("b >= a + 1000", 1700000000000.0, 1699999999400.0, False),
        ("b >= a + 1", 1700000000000000.0, 1700000000000000.0, False),
        ("b == a + 0.01", 123456789.0, 123456789.02, False),
        ("b >= a * 2", 1e-15, 1e-15, False),
        ("b == a + 0.2", 0.1, 0.3, True),
        ("a - b == 0.1", 123456789.2, 123456789.1, True),
        ("abs(b - a) * 10 <= 1", 1000.3, 1000.4, True),
        ("b == 1 / a", 3.0, 0.333333333333333, True),
        ("a + 0.2 - b == 0", 0.1, 0.3, True),
    ],
)
def test_an_assertion_tolerates_rounding_and_nothing_more(project, assertion, a, b, holds):
    project.schema({"a": "number", "b": "number"}, assertions={"rule": assertion})
    project.table("train.csv", {"a": [a], "b": [b]})
    assert (not project.findings("validation")) == holds


def notes(project, cells, **terms):
    project.schema({"x": {"type": "number", "nullable": True} | terms, "n": "string"})
    project.table("train.csv", {"x": cells, "n": ["a"] * len(cells)})
    return [(f.rule, f.severity, f.count) for f in project.check("validation").findings]


def test_a_column_that_is_always_missing_is_noted(project):
    assert notes(project, [None] * 100) == [("empty-column", "note", None)]
    assert notes(project, [None] * 100 + [1]) == []
    assert notes(project, [None] * 100, absent_in=["training"]) == []


@pytest.mark.parametrize("rows", [200, 5000])
@pytest.mark.parametrize("wild", [[1e6], [999], [-9999] * 3])
def test_a_far_outlier_is_noted(project, rows, wild):
    cells = [40 + row % 21 for row in range(rows)] + wild
    assert notes(project, cells) == [("far-outlier", "note", len(wild))]


def test_a_heavy_tail_a_rare_flag_and_a_bounded_side_have_no_outliers(project):
    assert notes(project, np.random.default_rng(0).lognormal(0, 2, 5000)) == []
    assert notes(project, [0] * 500 + [1]) == []
    assert notes(project, [*range(100), 1e6], maximum=1e7) == []
