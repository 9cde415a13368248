import json
import sys

import numpy as np
import pytest
from pyarrow import csv
from support import DATA, needs_data

from schemaops.engine.stats.estimate import Estimate

BINARY = {"task": "binary", "chunks": 1}


def rows(task, count, seed, drift=0.0, shift=0.0):
    """The model is right until the concept drifts, and is surest far from `a` = 0."""
    rng = np.random.default_rng(seed)
    a, b, kind = rng.normal(shift, size=count), rng.normal(size=count), rng.choice([*"uv"], count)
    signal = 2 * a + drift * np.where(kind == "u", b, -b) + rng.logistic(size=count) / 2
    cuts = {"binary": [0], "multiclass": [-1, 1]}.get(task)
    y, guess = (np.digitize(v, cuts) if cuts else v for v in (signal, 2 * a))
    return {"a": a, "b": b, "kind": kind, "y": y, "guess": guess}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
@pytest.mark.parametrize(("drift", "shift"), [(0, 0.8), (1.5, 0.8)])
def test_the_impact_is_that_of_the_concept_and_not_of_the_inputs(models, task, drift, shift):
    def quality(table):
        gaps = np.abs(table["y"] - table["guess"])
        return gaps.mean() if task == "regression" else (gaps == 0).mean()

    truth = quality(rows(task, 200_000, 2, drift)) - quality(rows(task, 200_000, 2))
    test, serving = rows(task, 5000, 0), rows(task, 3000, 1, drift, shift)
    models.check({"task": task, "chunks": 1}, test=test, serving=serving)
    name, margin = ("mae", 0.08) if task == "regression" else ("accuracy", 0.03)
    assert models.series(f"concept-impact.{name}") == pytest.approx([truth], abs=margin)
    assert bool(models.found("concept-drift")) == bool(drift)


def test_a_drift_under_min_impact_is_only_measured(models):
    test, serving = rows("binary", 2000, 0), rows("binary", 2000, 1, drift=2)
    models.check(BINARY | {"min_impact": 0.3}, test=test, serving=serving)
    assert models.series("concept-impact.accuracy")[0] < -0.05
    assert not models.found("concept-drift")


@pytest.mark.parametrize(("shift", "estimates"), [(2.5, 1), (9, 0)])
def test_a_chunk_that_does_not_cover_the_reference_is_told(models, shift, estimates):
    test, serving = rows("binary", 2000, 0), rows("binary", 2000, 1, shift=shift)
    result = models.check(BINARY, test=test, serving=serving)
    assert "uncovered-inputs" in [finding.rule for finding in result.findings]
    assert len(models.series("concept-impact.accuracy")) == estimates
    assert not models.found("concept-drift")


def test_small_chunks_are_told(models):
    models.check({"task": "binary"}, test=rows("binary", 500, 0), serving=rows("binary", 500, 1))
    assert "not checked in chunks 1 to 10" in models.skips()


@pytest.mark.parametrize(
    ("keys", "only", "code"),
    [
        ({}, (), 0),
        ({}, ("model",), 0),
        ({"concept_drift": True}, (), 2),
        ({"min_impact": 0.02}, (), 2),
    ],
)
def test_without_scikit_learn_only_those_who_asked_are_stopped(
    models, project, monkeypatch, keys, only, code
):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    models.write(BINARY | keys, test=rows("binary", 500, 0), serving=rows("binary", 500, 1))
    result = project.check(*only)
    (told,) = (item for item in result.unchecked if item.message.startswith("Concept drift"))
    assert 'additional_dependencies: [".[model]"]' in told.message
    assert result.exit_code() == code
    assert any(m.name == "accuracy" and m.chunk for m in result.measurements)


def test_the_command_gives_the_same_bytes_whatever_the_threads(models, project):
    models.write(BINARY, test=rows("binary", 3000, 0), serving=rows("binary", 3000, 1, drift=2))
    command = ("check", "--only", "model", "--format", "json", "--no-cache")
    one, two = (
        project.cli(*command, code=0, env={"OMP_NUM_THREADS": n, "OPENBLAS_NUM_THREADS": n}).stdout
        for n in "14"
    )
    assert one == two
    assert "concept-drift" in [finding["rule"] for finding in json.loads(one)["findings"]]


@pytest.mark.parametrize(("value", "shrunk"), [(0.005, 0), (-0.02, -0.015), (0.1, 0.099)])
def test_an_impact_is_drawn_towards_zero_by_its_noise(value, shrunk):
    assert Estimate(value, 0.01, 1000).shrunk() == pytest.approx(shrunk)


def test_the_fits_are_repeated_only_when_their_rows_change(models, monkeypatch):
    tables = {"test": rows("binary", 500, 0), "serving": rows("binary", 500, 1)}
    tables["serving"]["y"][:200] ^= 1
    models.write(BINARY, **tables)
    models.run(cache=True)
    first = models.series("concept-impact.accuracy")
    with monkeypatch.context() as patch:
        patch.delattr("schemaops.checks.model.concept_drift.impact.concept_impact")
        models.write(BINARY | {"min_impact": 0.1}, **tables)
        models.run(cache=True)
    assert models.series("concept-impact.accuracy") == first
    stored = set(models.project.root.rglob("*"))
    tables["serving"]["y"][0] ^= 1
    models.write(BINARY, **tables)
    models.run(cache=True)
    assert models.series("concept-impact.accuracy") != first
    assert set(models.project.root.rglob("*")) == stored


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_awkward_features_and_labels(models, task):
    def table(seed):
        found = rows(task, 300, seed)
        return found | {
            "a": [None, np.inf, 1e308, *found["a"][3:].tolist()],
            "empty": [None] * 300,
            "token": [f"t{seed}-{i}" for i in range(300)],
            "w": np.arange(300) % 3,
        }

    one_class = table(1) | {"y": np.ones(300, table(1)["y"].dtype)}
    for serving in (table(1), one_class):
        models.check({"task": task, "chunks": 1}, test=table(0), serving=serving)
        assert bool(models.found("concept-drift")) == (serving is one_class)


def public(name):
    table = csv.read_csv(DATA / "drift" / name).to_pydict()
    return {"y" if column == "label" else column: np.array(v) for column, v in table.items()}


def part(table, start, end=None):
    return {name: values[start:end] for name, values in table.items()}


@needs_data
def test_sea_alarms_only_once_its_concept_has_changed(models):
    sea = public("sea.csv")
    sea["guess"] = (sea["f1"] + sea["f2"] <= 8).astype(int)
    models.check(BINARY | {"chunks": 16}, test=part(sea, 0, 10_000), serving=part(sea, 10_000))
    (finding,) = models.found("concept-drift")
    print(np.round(models.series("concept-impact.accuracy"), 3), finding.message)
    assert "in chunks 2 to 16 of" in finding.message


@needs_data
def test_agrawal_without_drift_never_alarms(models):
    from sklearn.ensemble import RandomForestClassifier

    table = public("agrawal_no_drift_generated.csv")
    x = np.column_stack([values for name, values in table.items() if name != "y"])
    forest = RandomForestClassifier(30, random_state=0).fit(x[:1000], table["y"][:1000])
    table["p"] = forest.predict_proba(x)[:, 1]
    models.check(BINARY | {"chunks": 6}, test=part(table, 1000, 3000), serving=part(table, 3000))
    print(np.round(models.series("concept-impact.accuracy"), 3), models.found())
    assert len(models.series("concept-impact.accuracy")) == 6
    assert not models.found("concept-drift")
