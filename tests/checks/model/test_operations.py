from datetime import date

import numpy as np
import pytest

from schemaops.git.trees import RefTree
from schemaops.reports.metrics import Metrics


def declare(project, **model):
    project.schema({"x": "number"}, {}, model=model)


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ('{"run": {"ended": "2026-03-01T23:30:00Z"}}', {"file": "m.json", "key": "run.ended"}),
        ('{\n\t"at": 1772366400.5\n}', {"file": "m.json", "key": "at"}),
        ('{"at": 1772366400000}', {"file": "m.json"}),
        ("at: 2026-03-02 00:30:00+01:00\r\nloss: .nan\r\n", {"file": "m.yaml", "key": "at"}),
        ("2026-03-01\n", {"file": "stamp"}),
        ("", {"ran": "2026-03-01"}),
    ],
)
def test_age_follows_the_date_through_the_cache(models, project, content, keys):
    project.write(keys.get("file", "unused"), content)
    declare(project, age={"training": {"max_days": 30, **keys}})
    models.run(as_of=date(2026, 3, 31), cache=True)
    assert not models.found()
    models.run(as_of=date(2026, 4, 1), cache=True)
    (finding,) = models.found("stale-model")
    assert finding.message == "`training` last ran on 2026-03-01, 31 days ago; `max_days` is 30."
    assert finding.size == 31


def test_a_date_that_is_none_names_its_line(models, project):
    project.write("m.yaml", "loss: 1\nat: 01/03/2026\n")
    declare(project, age={"training": {"max_days": 30, "file": "m.yaml", "key": "at"}})
    models.run()
    assert str(models.failure().location) == "m.yaml:2"


def test_budgets_fixed_and_against_the_base_with_versions(models, project):
    limits = {"train.speed": {"minimum": 50, "max_decrease": "10%"}, "memory": {"maximum": 8000}}
    model = {"budgets": [{"file": "m.json", "limits": limits}], "weights": "w.npy"}
    project.schema({"x": "number"}, model=model)
    project.write("train.csv", "x\n1\n")
    np.save(project.root / "w.npy", np.ones(2))
    project.write("m.json", '{"train": {"speed": 100}, "memory": 7000, "git_sha": "aaa"}')
    project.commit()
    np.save(project.root / "w.npy", np.ones(3))
    project.write("m.json", '{"train": {"speed": 85}, "memory": 8.0004e3, "git_sha": "bbb"}')
    result = models.run(base=RefTree(project.tree(), "HEAD"))
    assert [finding.message for finding in models.found("over-budget")] == [
        "`train.speed` in `m.json` is 85, down from 100 at the base; `max_decrease` is `10%`.",
        "`memory` in `m.json` is 8,000.4, above the maximum of 8,000.",
    ]
    code, data, weights = result.versions
    assert (code.before, code.value) == ("aaa", "bbb")
    assert data.value == data.before
    assert weights.before not in (None, weights.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ('{"loss": NaN}', "needs a finite number"),
        ('{"eval": {"loss": 1}}', "Did you mean `eval.loss`?"),
        ('{"loss": 1,', "not valid JSON"),
    ],
)
def test_a_budget_without_its_number_does_not_pass(models, project, content, words):
    project.write("m.json", content)
    declare(project, budgets=[{"file": "m.json", "limits": {"loss": {"maximum": 2}}}])
    models.run()
    assert words in models.failure().message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_metrics_file_as_windows_saves_it(models, project, encoding):
    project.write("m.json", '{"loss": 3}\r\n'.encode(encoding))
    declare(project, budgets=[{"file": "m.json", "limits": {"loss": {"maximum": 2}}}])
    models.run()
    assert models.found("over-budget")


@pytest.mark.parametrize(
    "model",
    [
        {"budgets": [{"limits": {}, "file": "gone.json"}]},
        {"age": {"training": {"max_days": 1, "file": "gone.json"}}},
        {"weights": ["gone.json"]},
        {"serving_log": {"latency": "ms", "path": "gone.json"}},
    ],
)
def test_a_wrong_path_names_its_line_of_the_schema(models, project, model):
    declare(project, **model)
    models.run()
    failure = models.failure()
    assert failure.message.startswith("`gone.json`: No such file.")
    assert "gone.json" in project.read(failure.location.path).split("\n")[failure.location.line - 1]


def test_the_table_of_limits_has_every_budget_in_the_figures_of_its_finding(models, project):
    limits = {"train.seconds": {"max_increase": "10%"}, "loss": {"maximum": 0.3}, "steps": {}}
    declare(project, budgets=[{"file": "m.json", "limits": limits}])
    project.write("m.json", '{"train": {"seconds": 75}, "loss": 0.21234567, "steps": 9}')
    project.commit()
    project.write("m.json", '{"train": {"seconds": 82.55}, "loss": 0.30004321, "steps": 9}')
    result = models.run(base=RefTree(project.tree(), "HEAD"))
    metrics = Metrics(result.measurements)
    assert [(row.measured.name, row.measured.breaks_limit, *row[1:]) for row in metrics.limits] == [
        ("train.seconds", True, "data: m.json", "82.55", "75", "missed: ≤ base + 10%"),
        ("loss", True, "data: m.json", "0.30004", "0.212", "missed: ≤ 0.3"),
        ("steps", False, "data: m.json", "9", "9", ""),
    ]
    assert not metrics.grids
    for finding, row in zip(result.findings, metrics.limits[:2], strict=True):
        assert f"is {row.now}, " in finding.message


@pytest.mark.parametrize(
    "stamp",
    [
        lambda s: f"2026-03-01 00:00:{s:02}",
        lambda s: 1772366400.25 + s,
        lambda s: 1772366400000 + 1000 * s,
    ],
)
def test_latency_and_traffic(models, project, stamp):
    seconds = [0] * 28 + [*range(1, 10)] * 8
    project.table("log.csv", {"ms": range(1, 101), "at": [stamp(s) for s in seconds]})
    limits = {"p99.5": {"maximum": 90}, "queries_per_second": {"minimum": 10}}
    declare(
        project, serving_log={"path": "log.csv", "latency": "ms", "time": "at", "limits": limits}
    )
    models.run()
    assert [finding.subject for finding in models.found()] == ["latency.p99.5 maximum"]
    assert models.values(None) == pytest.approx(
        {f"latency.p{q}": np.percentile(range(1, 101), q) for q in (50, 95, 99, 99.5)}
        | {"queries_per_second": 10, "peak_queries_per_second": 28}
    )


def test_a_latency_that_is_no_number_names_its_line(models, project):
    project.write("log.csv", "ms\n12\ntimeout\n")
    declare(project, serving_log={"path": "log.csv", "latency": "ms"})
    models.run()
    assert str(models.failure().location) == "log.csv:3"


@pytest.mark.parametrize("path", ["late.csv", "stamp", "w/a.npy", "out.npz", "m.json", "log.csv"])
def test_a_change_to_any_file_of_the_model_selects_its_dataset(project, path):
    declare(
        project,
        task="binary",
        labels="late.csv",
        age={"training": {"file": "stamp", "max_days": 1}},
        weights="w/*.npy",
        layer_outputs="out.npz",
        budgets=[{"file": "m.json", "limits": {}}],
        serving_log={"path": "log.csv", "latency": "ms"},
    )
    assert project.check("model", paths=[path]).datasets
    assert not project.check("model", paths=["notes.txt"]).datasets


def test_a_path_written_from_the_root_is_explained(models, project):
    project.write("m.json", '{"memory": 1}')
    model = {"budgets": [{"file": "m.json", "limits": {"memory": {"maximum": 2}}}]}
    project.schema({"x": "number"}, {}, name="schemas/data", model=model)
    models.run()
    assert "relative to the schema file" in str(models.failure())


def test_a_date_far_ahead_does_not_turn_the_age_off(models, project):
    declare(project, age={"training": {"max_days": 30, "ran": "2926-03-01"}})
    models.run()
    assert "after today" in models.failure().message
    declare(project, age={"training": {"max_days": 30, "ran": "2020-03-01"}})
    assert models.run(as_of=date(2020, 1, 1)).exit_code() == 0
