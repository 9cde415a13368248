"""A declared limit that a snapshot cannot answer does not pass, unless it asks nothing of it."""

import pytest

from schemaops.run.adopt import waive_all

SPARSE = {"type": "number", "nullable": True}
SCORED = {"y": {"type": "integer", "role": "label"}, "p": {"type": "integer", "role": "prediction"}}


def rules(project, *only):
    return [(f.rule, f.severity) for f in project.findings(*only)]


def gaps(count):
    return [("unchecked-constraint", "error")] * count


def as_profile(project, name):
    project.cli("profile", f"{name}.csv", "-o", f"{name}.profile.json", code=0)
    schema = project.read("data.schemaops.yaml")
    project.write("data.schemaops.yaml", schema.replace(f"{name}.csv", f"{name}.profile.json"))


def write_empty(project, column, **keys):
    project.table("train.csv", {"k": range(20), "x": [None] * 20})
    project.schema({"k": "integer", "x": SPARSE | column}, **keys)


@pytest.mark.parametrize(
    ("text", "count"),
    [
        ("mean(x) > 3", 1),
        ("max(x) > 3", 1),
        ("0 < min(x) < 3", 1),
        ("max(x) <= 3 and min(x) >= 0", 0),
        ("count(x) == 0 or mean(x) > 3", 0),
        ("x < 9 * mean(x)", 0),
    ],
)
def test_a_total_of_no_values(project, text, count):
    write_empty(project, {}, assertions={"a": text})
    assert rules(project, "validation") == gaps(count)


def test_a_profile_records_a_total_of_no_values(project):
    write_empty(project, {}, assertions={"a": "mean(x) > 3"})
    as_profile(project, "train")
    (finding,) = project.findings("validation")
    assert "no values of `x`" in finding.message


@pytest.mark.parametrize(
    ("column", "count"),
    [
        ({"stats": {"mean": {"maximum": 3}}}, 1),
        ({"stats": {"distinct": {"minimum": 2}}}, 1),
        ({"stats": {"distinct": {"maximum": 2}}}, 0),
        ({"type": "date", "max_age": "7 days"}, 1),
    ],
)
def test_a_limit_on_a_column_of_no_values(project, column, count):
    write_empty(project, column)
    assert rules(project, "validation") == gaps(count)
    write_empty(project, column | {"absent_in": ["training"]})
    assert not rules(project, "validation")


@pytest.mark.parametrize(("minimum", "count"), [(6000, 0), (6001, 1)])
def test_many_distinct_values_are_counted_exactly(project, minimum, count):
    project.table("train.parquet", {"x": [*range(6000)] * 2 + [None] * 3})
    column = SPARSE | {"stats": {"distinct": {"minimum": minimum}}}
    project.schema({"x": column}, {"training": "train.parquet"})
    result = project.check("validation")
    assert len(result.failing()) == count and not result.unchecked


@pytest.mark.parametrize(
    ("name", "labelled", "count"),
    [("serving", True, 1), ("serving", False, 0), ("training", True, 0)],
)
def test_a_metric_limit_on_a_profile(project, name, labelled, count):
    table = {"y": [0, 1] * 50, "p": [0, 1] * 50}
    project.table("test.csv", table)
    project.table(f"{name}.csv", table if labelled else {"p": table["p"]})
    model = {"task": "binary", "metrics": {"f1": {"minimum": 0.8}}}
    project.schema(SCORED, {"test": "test.csv", name: f"{name}.csv"}, model=model)
    as_profile(project, name)
    assert rules(project) == rules(project, "model") == gaps(count)
    waive_all(project.tree(), project.check(), "Checked nightly.", None)
    assert not rules(project, "model") and not rules(project, "validation")


@pytest.mark.parametrize("sensitive", [True, False])
def test_limits_on_a_private_column_of_a_profile(project, sensitive):
    limits = {"stats": {"mean": {"maximum": 500}}, "skew": {"max_psi": 0.2}, "sensitive": sensitive}
    project.schema({"x": SPARSE | limits}, {"training": "train.csv", "serving": "serve.csv"})
    for path in ("train.csv", "serve.csv"):
        project.table(path, {"x": [n / 7 for n in range(500)]})
    as_profile(project, "train")
    assert rules(project) == gaps(2 * sensitive)


def test_a_benchmark_cannot_be_sought_in_a_profile(project):
    snapshots = {"training": "train.csv", "bench": {"path": "bench.csv", "kind": "held_out"}}
    project.schema({"text": "string"}, snapshots)
    for path in ("train.csv", "bench.csv"):
        project.table(path, {"text": [f"what is {n} plus {n} in all" for n in range(20)]})
    as_profile(project, "train")
    assert rules(project, "leakage") == gaps(1)
