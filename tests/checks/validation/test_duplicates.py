import numpy as np

COLUMNS = {"city": "integer", "price": "number", "weight": "number"}
SNAPSHOTS = {"training": "train.csv", "serving": "serve.csv"}


def table(rows, copies=1):
    rng = np.random.default_rng(rows)
    drawn = rng.integers(0, 40, rows), rng.random(rows), rng.random(rows)
    return {name: np.tile(cells, copies) for name, cells in zip(COLUMNS, drawn, strict=True)}


def found(project, training, serving, columns=COLUMNS):
    project.table("train.csv", training)
    project.table("serve.csv", serving)
    project.schema(columns, SNAPSHOTS)
    return [(f.rule, f.snapshot, f.severity, f.count) for f in project.findings("validation")]


def test_a_snapshot_that_was_loaded_twice(project):
    assert found(project, table(500), table(3000, 2)) == [
        ("duplicate-rows", "serving", "error", 3000)
    ]


def test_repeats_that_the_baseline_has_too_only_warn_there(project):
    assert found(project, table(500, 2), table(100, 2)) == [
        ("duplicate-rows", "training", "warning", 500)
    ]


def test_rows_of_few_values_repeat_by_chance(project):
    cities = {"city": table(500)["city"]}
    assert not found(project, cities, cities, {"city": "integer"})
