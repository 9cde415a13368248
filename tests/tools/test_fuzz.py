import json
import math
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pytest
from support import ROOT

from schemaops.tools.synth.fuzz import fuzz

AMOUNT = {"type": "number", "minimum": 0}
OTHERS = {"id": {"type": "integer", "unique": True}, "note": {"type": "string", "nullable": True}}
SCHEMA = """
    schemaops: 1
    columns:
      fare:
        type: number
        minimum: 0  # refunds are elsewhere
      company:
        type: string
"""
FEATURES = """
    import numpy as np


    def prepare(frame):
        print("preparing")
        return np.log(frame["fare"])
"""


def edits_for(project, columns, function, **keys):
    """Return what is proposed, after checking that the patch clears every finding."""
    path = project.schema(OTHERS | columns, **keys)
    result = fuzz(path, function)
    assert result.exit_code() == 1
    project.git("apply", input=result.patch.encode())
    assert fuzz(path, function, seed=1).findings == []
    return [(*e.keys[1:], e.value) for finding in result.findings for e in finding.edits]


def with_polars(frame: pl.DataFrame):
    return frame.lazy().with_columns(y=pl.col("x").log())


def with_arrow(table: pa.Table):
    return {"y": pc.ln(table["x"])}


@pytest.mark.parametrize(
    "function",
    [
        lambda frame: np.log(frame.x),
        lambda frame: [math.log(x) for x in frame.x],
        lambda frame: frame.assign(y=(np.log(frame.x) - 1) / frame.id.std()),
        with_polars,
        with_arrow,
    ],
)
def test_a_logarithm_of_zero_ends_in_a_patch_to_the_bound(project, function):
    assert edits_for(project, {"x": AMOUNT}, function) == [("x", "minimum", 1e-6)]


LIST = {"type": "list", "items": {"type": "integer", "minimum": 0}}


@pytest.mark.parametrize(
    ("column", "function", "expected"),
    [
        ({"type": "integer"}, lambda f: np.log(f.x), ("x", "minimum", 1)),
        ({"type": "number"}, lambda f: np.sqrt(f.x), ("x", "minimum", 0)),
        ({"type": "integer"}, lambda f: np.sqrt(f.x - 5000), ("x", "minimum", 5000)),
        ({"type": "integer"}, lambda f: np.exp(f.x), ("x", "maximum", 709)),
        ({"type": "integer"}, lambda f: 1 / f.x, ("x_is_usable", "x != 0")),
        ({"type": "integer", "nullable": True}, lambda f: f.x.astype(int), ("x", "nullable", None)),
        ({"type": "number", "nullable": True}, lambda f: f.x * 2, ("x", "nullable", None)),
        (
            {"type": "string", "enum": [*"abc"]},
            lambda f: f.x.map({"a": 1, "c": 2}),
            ("x", "enum", 1, None),
        ),
        ({"type": "string"}, lambda f: [text[2] for text in f.x], ("x", "min_length", 3)),
        (LIST, lambda f: [max(items) for items in f.x], ("x", "min_length", 1)),
        (LIST, lambda f: [np.log(items) for items in f.x], ("x", "items", "minimum", 1)),
        (
            {"type": "struct", "columns": {"a": AMOUNT, "n": {"type": "integer", "minimum": 0}}},
            lambda f: [cell["a"] / cell["n"] for cell in f.x],
            ("x", "columns", "n", "minimum", 1),
        ),
        (
            {"type": "date"},
            lambda f: np.sqrt((f.x - pd.Timestamp("2000-01-01")).dt.days),
            ("x", "minimum", "2000-01-01"),
        ),
    ],
)
def test_proposes_what_the_code_assumed(project, column, function, expected):
    assert edits_for(project, {"x": column}, function) == [expected]


def test_one_run_finds_several_faults(project):
    columns = {"x": AMOUNT | {"nullable": True}, "n": {"type": "integer", "minimum": 0}}
    found = edits_for(project, columns, lambda f: np.log(f.x) / f.n)
    assert {*found} == {("x", "minimum", 1e-6), ("x", "nullable", None), ("n", "minimum", 1)}


def test_a_fault_between_two_columns(project):
    small = {"type": "integer", "minimum": 0, "maximum": 20}
    columns, assertions = {"low": small, "high": small}, {"ordered": "low <= high"}
    found = edits_for(project, columns, lambda f: 1 / (f.high - f.low), assertions=assertions)
    assert found == [("low_fits_high", "low != high")]


def test_an_assertion_does_not_spread_the_blame(project):
    columns = {"a": AMOUNT, "b": AMOUNT, "total": AMOUNT}
    found = edits_for(project, columns, lambda f: np.log(f.a), assertions={"sum": "total == a + b"})
    assert found == [("a", "minimum", 1e-6)]


def test_a_fault_behind_dropna_in_a_wide_table(project):
    columns = {f"c{n}": {"type": "boolean", "nullable": True} for n in range(80)} | {"x": AMOUNT}

    def in_place(frame):
        frame.dropna(inplace=True)
        frame["y"] = np.log(frame.x)

    assert edits_for(project, columns, in_place) == [("x", "minimum", 1e-6)]


def test_training_that_needs_both_classes(project):
    from sklearn.linear_model import RidgeClassifier

    columns = {"x": AMOUNT, "y": "boolean"}
    found = edits_for(project, columns, lambda f: RidgeClassifier().fit(np.log(f[["x"]]), f.y))
    assert found == [("x", "minimum", 1e-6)]


@pytest.mark.parametrize(
    "function",
    [
        lambda f: f,
        lambda f: f.assign(y=np.log1p(f.x.fillna(0))),
        lambda f: (f.id - f.id.mean()) / f.id.std(),
    ],
)
def test_sound_code_passes(project, function):
    path = project.schema(OTHERS | {"x": AMOUNT | {"nullable": True}})
    assert fuzz(path, function).exit_code() == 0


def test_code_that_always_fails_blames_no_column(project):
    (finding,) = fuzz(project.schema(OTHERS), lambda f: f["absent"]).findings
    assert (finding.columns, finding.edits) == ([], [])
    assert "KeyError" in finding.message and "every table" in finding.message
    assert "absent" in finding.excerpt


def test_the_command(project):
    project.write("schemas/train.schemaops.yaml", SCHEMA)
    project.write("features.py", FEATURES)
    words = ["fuzz", "schemas/train.schemaops.yaml", "features:prepare"]
    result = json.loads(project.cli(*words, "--format", "json", code=1).stdout)
    (finding,) = result["findings"]
    assert finding["message"] == "`prepare` returns infinity when `fare` is `0`."
    assert finding["locations"] == [{"path": "features.py", "line": 4}]
    project.git("apply", input=project.cli(*words, "--patch", code=1).stdout.encode())
    assert "  # refunds are elsewhere" in project.read("schemas/train.schemaops.yaml")
    project.cli(*words, code=0)
    assert "Did you mean `prepare`?" in project.cli(*words[:2], "features.py:prepar", code=2).stderr


def test_the_template_runs_with_the_plugin(project, monkeypatch):
    project.write("schemas/train.schemaops.yaml", SCHEMA)
    project.write("tests/features.py", FEATURES)
    project.write("tests/test_it.py", (ROOT / "templates/test_training_code.py").read_bytes())
    rows = """
        def test_rows(schemaops_rows):
            assert len(schemaops_rows("schemas/train.schemaops.yaml", 7)) == 7
    """
    project.write("tests/test_rows.py", rows)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    command = [sys.executable, "-m", "pytest", "-p", "schemaops.integrations.pytest_plugin"]
    said = subprocess.run(
        command, cwd=project.root / "tests", capture_output=True, text=True
    ).stdout
    assert "1 failed, 1 passed" in said
    assert "when `fare` is `0`" in said and "+    minimum:" in said


def test_the_plugin_imports_nothing_heavy():
    code = (
        "import sys, pytest; before = {*sys.modules}; import schemaops.integrations.pytest_plugin;"
        "print(sorted({*sys.modules} - before))"
    )
    said = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert said.strip() == str(
        ["schemaops", "schemaops.integrations", "schemaops.integrations.pytest_plugin"]
    )


@pytest.mark.parametrize("seed", range(5))
def test_equal_cells_are_blamed_together(project, seed):
    small = {"type": "integer", "minimum": 0, "maximum": 4}
    result = fuzz(project.schema({"a": small, "b": small}), lambda f: 1 / (f.a - f.b), seed=seed)
    assert [edit.value for finding in result.findings for edit in finding.edits] == ["a != b"]


def test_code_that_never_works_is_quoted_on_ordinary_values(project):
    def prepare(frame):
        assert frame.x.notna().all(), "a gap"
        raise TypeError("a typo")

    (finding,) = fuzz(project.schema({"x": AMOUNT | {"nullable": True}}), prepare).findings
    assert "a typo" in finding.message


def test_a_standardised_column_stays_near_zero(project):
    path = project.schema({"z": {"type": "number", "standardised": True}})
    result = fuzz(path, lambda frame: np.exp(frame.z))
    assert result.findings == result.unchecked == []
