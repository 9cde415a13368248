"""Snapshots with more rows than `sample_rows`."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemaops.data.readers import batches
from schemaops.git.trees import RefTree

ROWS = 20_000
SAMPLED = {"sample_rows": 2000}
BINARY = {"task": "binary", "concept_drift": False}


def table_for(task):
    rng = np.random.default_rng(0)
    table = {"w": rng.random(ROWS), "revenue": rng.lognormal(size=ROWS)}
    if task == "regression":
        y = 1e6 + rng.normal(size=ROWS)
        return table | {"y": y, "guess": [None, *(y + rng.normal(size=ROWS))[1:]]}
    p = rng.dirichlet([1] * (2 if task == "binary" else 3), ROWS)
    y = (rng.random((ROWS, 1)) > p.cumsum(1)).sum(1)
    return table | {"y": y} | {f"p_{code}": column for code, column in enumerate(p.T)}


def by_name(result):
    whole = (m for m in result.measurements if m.chunk is None)
    return {(m.name, str(m.slice)): m for m in whole}


@pytest.mark.parametrize("task", ["binary", "multiclass", "regression"])
def test_metrics_that_add_up_stay_exact_and_the_others_are_within_their_intervals(
    models, task, monkeypatch
):
    model, table = {"task": task, "track": {"revenue": {}}}, table_for(task)
    exact, told = by_name(models.check(model, test=table)), models.skips()
    models.write(model | SAMPLED, test=table)
    monkeypatch.setattr(batches, "BLOCK_ROWS", 3000)
    found = by_name(models.run())
    assert found.pop(("sampled-rows", "None")).value == pytest.approx(2000, rel=0.1)
    assert found.keys() == exact.keys()
    assert models.skips() == told
    for key, measured in found.items():
        if "auc" in measured.name or measured.name in ("prediction-bias", "calibration-error"):
            assert measured.value == pytest.approx(exact[key].value, abs=0.08), key
            assert measured.value != exact[key].value
        else:
            assert measured.value == pytest.approx(exact[key].value, rel=1e-9), key
            if measured.interval:
                width = np.ptp(exact[key].interval)
                assert np.ptp(measured.interval) == pytest.approx(width, rel=0.3), key


def test_a_class_that_the_sample_misses_still_counts(models):
    y = np.arange(ROWS) % 2
    table = {"y": [2, *y[1:].tolist()], "guess": y}
    models.check({"task": "multiclass"} | SAMPLED, test=table)
    assert models.values()["recall_macro"] == pytest.approx(2 / 3)


def test_a_limit_allows_for_the_sample_only_where_the_metric_rests_on_it(models):
    table = models.calibrated(ROWS)
    models.check(BINARY | SAMPLED, test=table)
    values = models.values()

    def severities(name, offset):
        limits = {name: {"minimum": values[name] + offset}}
        models.check(BINARY | SAMPLED | {"metrics": limits}, test=table)
        return [finding.severity for finding in models.found("metric-out-of-bounds")]

    assert severities("f1", 1e-6) == ["error"]
    assert severities("roc_auc", 0.05) == ["error"]
    assert severities("roc_auc", 0.001) == ["warning"]
    assert (severities("roc_auc", -0.05), models.skips()) == ([], "")
    assert severities("roc_auc", -0.001) == []
    assert "too near its `minimum` to tell" in models.skips()


def test_an_unchanged_sample_is_not_in_doubt_against_the_base(models, project):
    model = BINARY | SAMPLED | {"metrics": {"roc_auc": {"max_decrease": 0}}}
    models.write(model, test=models.calibrated(ROWS))
    project.commit()
    models.run(base=RefTree(project.tree(), "HEAD"))
    assert (models.found(), models.skips()) == ([], "")


@pytest.mark.parametrize("arrive_late", [False, True])
def test_scarce_labels_are_all_used_and_chunks_stay_equal(models, project, arrive_late):
    table = models.calibrated(ROWS) | {"id": np.arange(ROWS), "revenue": np.arange(ROWS) * 1.0}
    y, model = table.pop("y")[:1500], BINARY | {"chunks": 2, "track": {"revenue": {}}}
    if arrive_late:
        project.table("late.csv", {"id": range(1500), "y": y})
        model |= {"labels": "late.csv"}
    else:
        table["y"] = y.tolist() + [None] * (ROWS - 1500)
    keys = {"columns": {"y": {"type": "integer", "role": "label"}}, "serving": table}
    models.check(model, **keys)
    exact = models.values("serving")
    models.check(model | SAMPLED, **keys)
    found = models.values("serving")
    assert found.pop("sampled-rows") == pytest.approx(3500, rel=0.1)
    assert found == pytest.approx(exact)
    assert models.series("mean.revenue") == pytest.approx([ROWS / 4, 3 * ROWS / 4], rel=0.08)


def test_many_late_labels_are_joined_to_the_sample(models, project):
    y = np.arange(ROWS) % 2
    project.table("late.csv", {"id": np.arange(ROWS)[::-1], "y": y[::-1]})
    columns = {"y": {"type": "integer", "role": "label"}}
    model = BINARY | SAMPLED | {"labels": "late.csv"}
    models.check(model, columns=columns, serving={"id": np.arange(ROWS), "guess": y})
    assert models.values("serving")["accuracy"] == 1
    cell = models.values("serving", actual=1, predicted=1)["confusion"]
    assert cell == pytest.approx(ROWS / 2, rel=0.1)


def test_queries_are_sampled_whole(models):
    rank = np.arange(ROWS) // 2000
    table = {"q": np.arange(ROWS) % 2000, "y": (rank == 3) * 1, "p": -rank}
    models.check({"task": "ranking", "query": "q"} | SAMPLED, test=table)
    assert models.values()["mrr"] == pytest.approx(1 / 4)
    assert models.values()["sampled-rows"] < ROWS / 5


def test_a_weak_slice_says_that_its_rows_are_a_sample(models):
    shop, y = np.arange(ROWS) % 5 == 0, np.arange(ROWS) % 2
    table = {"shop": shop, "y": y, "guess": np.where(shop, 1, y)}
    models.check(BINARY | SAMPLED, slices=["shop"], test=table)
    assert "sampled rows where `shop` is `true`" in models.found("weak-slice")[0].message


def test_the_percentiles_and_rates_of_a_long_log_are_exact(models, project):
    rng = np.random.default_rng(0)
    ms, at = rng.lognormal(3, 2, ROWS) - 1, rng.integers(0, 500, ROWS) + 1772366400.5
    pq.write_table(pa.table({"ms": ms, "at": at}), project.root / "log.parquet", 3000)
    limits = {"p0": {}, "p99.97": {}, "p100": {}}
    log = {"path": "log.parquet", "latency": "ms", "time": "at", "limits": limits}
    project.schema({"x": "number"}, {}, model={"serving_log": log})
    models.run()
    expected = {f"latency.p{q}": np.percentile(ms, q) for q in (0, 50, 95, 99, 99.97, 100)}
    expected["queries_per_second"] = ROWS / 500
    expected["peak_queries_per_second"] = np.unique(at, return_counts=True)[1].max()
    assert models.values(None) == pytest.approx(expected, rel=1e-12)


def test_the_sample_does_not_depend_on_the_order_or_format_of_the_rows(models):
    table = models.calibrated(ROWS)
    models.check(BINARY | SAMPLED, test=table)
    first = models.values()
    models.check(BINARY | SAMPLED, suffix="csv", test={k: v[::-1] for k, v in table.items()})
    assert first["sampled-rows"] == 2000
    assert models.values() == pytest.approx(first, rel=1e-9)
