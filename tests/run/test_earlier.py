"""A snapshot against its own earlier version."""

import random
import shutil

import msgspec
import pytest
from run.pull_requests import reported, since_head

from schemaops.findings import Result
from schemaops.reports import render


def fees(mean, seed=0):
    rng = random.Random(seed)
    return [round(rng.gauss(mean, mean / 10), 2) for _ in range(1000)]


def write(project, path, name, values, version=1, **keys):
    project.table(path, {name: values, "plan": ["basic", "plus"] * 500})
    columns = {name: {"type": "number", **keys}, "plan": "string"}
    project.schema(columns, {"training": path}, version=version)


def faults(result):
    return [(f.rule, f.columns) for f in result.failing(strict=True) if not f.caused_by]


def accepted(result):
    """A rename raises `version`, which makes an unusual change a note."""
    assert not faults(result)
    return [f.columns for f in result.findings if f.rule == "unusual-change"]


@pytest.mark.parametrize("path", ["train.csv", "train.jsonl", "train.parquet"])
def test_a_renamed_columns_values_are_compared(project, path):
    write(project, path, "fee", fees(50))
    project.commit()
    write(project, path, "fee_usd", fees(50, seed=1), version=2)
    assert accepted(since_head(project)) == []
    write(project, path, "fee_usd", fees(5000), version=2)
    for result in (since_head(project), reported(project)):
        assert accepted(result) == [["fee_usd"]]
        assert [drawn.column for drawn in result.distributions] == ["fee_usd"]


def test_data_that_was_renamed_before_its_schema_is_compared_too(project):
    write(project, "train.csv", "fee", fees(50))
    project.write("train.csv", project.read("train.csv").replace("fee", "fee_usd"))
    project.commit()
    write(project, "train.csv", "fee_usd", fees(50, seed=1), version=2)
    assert accepted(since_head(project)) == []
    write(project, "train.csv", "fee_usd", fees(5000), version=2)
    assert accepted(since_head(project)) == [["fee_usd"]]


def test_a_guessed_rename_does_not_show_a_sensitive_columns_values(project):
    write(project, "train.csv", "salary", [54321] * 1000, sensitive=True)
    project.commit()
    write(project, "train.csv", "salary_band", [1, 2] * 500, version=2)
    result = since_head(project)
    assert result.changes[0].new == "salary_band"
    assert not result.distributions and "54321" not in result.to_json().replace(",", "")


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
def test_a_base_whose_lfs_object_is_absent_is_told_until_it_is_fetched(project):
    def against_base(*command):
        return project.cli(*command, "HEAD~", "--format", "json").stdout

    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.csv")
    write(project, "train.csv", "fee", [-1, *fees(50)[1:]], minimum=0)
    project.commit()
    (stored,) = (path for path in (project.root / ".git/lfs/objects").rglob("*") if path.is_file())
    write(project, "train.csv", "fee", [-1, *fees(5000)[1:]], minimum=0)
    project.commit()
    set_aside = stored.rename(project.root.parent / "object")

    assert "The base's data is not pulled" in against_base("diff")
    absent = msgspec.json.decode(against_base("check", "--base"), type=Result)
    assert absent.exit_code() == 1 and faults(absent) == [("out-of-range", ["fee"])]
    assert "Findings that may be old count as new" in absent.unchecked[-1].message

    # The cache must not remember that it was absent.
    set_aside.rename(stored)
    fetched = msgspec.json.decode(against_base("check", "--base"), type=Result)
    assert faults(fetched) == [("unusual-change", ["fee"])] and not fetched.unchecked


@pytest.mark.parametrize("role", ["feature", "prediction"])
def test_a_changed_snapshot_asks_for_no_retraining(project, role):
    write(project, "train.csv", "fee", fees(50), role=role)
    project.commit()
    write(project, "train.csv", "fee", fees(5000), role=role)
    result = since_head(project)
    assert faults(result) == [("unusual-change", ["fee"])]
    assert "retrain" not in render(result)


def write_both(project, training, serving):
    project.table("train.csv", {"fee": fees(training)})
    project.table("live.csv", {"fee": fees(serving, seed=1)})
    project.schema({"fee": "number"}, {"training": "train.csv", "serving": "live.csv"})


def test_a_changed_baseline_is_named_by_the_skew_that_it_causes(project):
    write_both(project, 50, 50)
    project.commit()
    write_both(project, 150, 50)
    (finding,) = [f for f in reported(project).failing(strict=True) if not f.caused_by]
    assert finding.snapshot == "serving" and finding.message.startswith("`training` changed")


def test_mending_skew_is_no_warning_but_copying_it_into_training_is(project):
    write_both(project, 50, 5000)
    project.commit()
    write_both(project, 50, 50)
    assert faults(reported(project)) == []
    write_both(project, 5000, 5000)
    assert [f.snapshot for f in reported(project).failing(strict=True)] == ["training"]
