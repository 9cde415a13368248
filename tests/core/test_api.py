import gc
import json
import os
import pickle
import shutil
import sys

import pandas as pd
import polars as pl
import pyarrow.csv
import pytest
from support import ROOT

import schemaops

READERS = [pd.read_csv, pl.read_csv, pl.scan_csv, pyarrow.csv.read_csv]


@pytest.fixture
def schema(project):
    shutil.copytree(ROOT / "examples/churn/data", project.root / "data")
    snapshots = ["data/train.csv", "--test=data/test.csv", "--serving=data/serving.csv"]
    project.cli("init", *snapshots, "--label=churned", "--id=customer_id", code=0)
    return schemaops.load(project.root / "schemas/train.schemaops.yaml")


def essence(result):
    return [(f.rule, f.snapshot, f.columns, f.count, f.severity) for f in result.findings]


def test_it_gives_the_commands_result_and_touches_nothing(project, schema, capfd):
    def state():
        return dict(os.environ), os.getcwd(), list(sys.meta_path), gc.get_threshold()

    before = state()
    result = schemaops.check(schema)
    assert (state(), tuple(capfd.readouterr())) == (before, ("", ""))
    assert json.loads(result.to_json()) == json.loads(project.cli("check", "--format=json").stdout)


def test_every_kind_of_frame_gives_the_findings_of_its_file(project, schema):
    expected = essence(schemaops.check(schema))
    for read in READERS:
        frame = read(project.root / "data/serving.csv")
        assert essence(schemaops.check(schema, serving=frame)) == expected


def test_a_deployed_job_needs_only_the_schema(project, schema, tmp_path):
    deployed = schema.save(tmp_path / "job/churn.schemaops.yaml")
    batch = pd.read_csv(project.root / "data/train.csv").set_index("customer_id")
    result = schemaops.check(deployed, serving=batch).raise_for_errors()
    assert {item.cause for item in result.unchecked} == {"skipped"}
    assert not schemaops.check(deployed, serving=tmp_path / "absent.csv")
    batch["rating"] = [9, "good", *batch["rating"][2:]]
    with pytest.raises(schemaops.CheckFailedError, match="out-of-range") as raised:
        schemaops.check(deployed, serving=batch, alone=True).raise_for_errors()
    result = pickle.loads(pickle.dumps(raised.value)).result
    assert {f.rule: f.locations[0].row for f in result.findings} == {
        "out-of-range": 1,
        "wrong-type": 2,
    }
    assert "out-of-range" in result._repr_html_()
    assert "out-of-range" in str(result)


@pytest.mark.parametrize("read", [str, *READERS])
def test_an_inferred_schema_accepts_its_frame(read):
    path = str(ROOT / "examples/churn/data/train.csv")
    schema = schemaops.infer(read(path), label="churned", ids="customer_id")
    assert schema.text == schemaops.infer(path, label="churned", ids=["customer_id"]).text
    assert schema.features[:2] == ["email", "plan"]
    assert schemaops.check(schema, training=read(path), only="validation").findings == []


def test_bad_calls_get_a_message(schema):
    for call, words in [
        (lambda: schemaops.check(schema, servng="x.csv"), "Did you mean `serving`"),
        (lambda: schemaops.check(schema, serving=[1]), "not `list`"),
        (lambda: schemaops.check(schema, only="skw"), "Did you mean `skew`"),
        (lambda: schemaops.check(schema, alone=True), "no data"),
        (lambda: schema.save(schema.path), "exists"),
        (lambda: schemaops.load("absent.schemaops.yaml"), "No such file"),
    ]:
        with pytest.raises(schemaops.SchemaopsError, match=words):
            call()
