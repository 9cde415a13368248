import gc
import json
import os
import pickle
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime, time, timedelta

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.csv
import pytest
from support import ROOT

import schemaops
from schemaops.api.frames import to_arrow
from schemaops.data.readers.source import source_of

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
        (lambda: schemaops.check(schema, only=[]), "no check"),
        (lambda: schemaops.check(pd.DataFrame()), "schema comes first"),
        (lambda: schemaops.infer(pd.Series([1])), "not `Series`"),
        (lambda: schemaops.infer(pl.Series([1])), "not `Series`"),
        (lambda: schema.save(schema.path), "exists"),
        (lambda: schemaops.load("absent.schemaops.yaml"), "No such file"),
    ]:
        with pytest.raises(schemaops.SchemaopsError, match=words):
            call()


@pytest.mark.parametrize(
    ("frame", "column"),
    [
        (pd.DataFrame({"x": pd.arrays.SparseArray([0, 7])}), {"type": "integer", "enum": [0, 7]}),
        (pd.DataFrame({"x": [pd.Period("2024-01")]}), {"type": "string", "enum": ["2024-01"]}),
        (pd.DataFrame({"x": pd.cut([1], [0, 5])}), {"type": "string", "enum": ["(0, 5]"]}),
        (pd.DataFrame({"x": ["\ud800"]}, dtype=object), {"type": "string", "enum": ["\\ud800"]}),
        (pd.DataFrame({"x": [float("nan")]}), {"type": "list", "nullable": True}),
        (pl.DataFrame({"x": ["a"]}, {"x": pl.Categorical}), {"type": "string", "enum": ["a"]}),
        (pl.DataFrame({"x": ["a"]}, {"x": pl.Enum(["a", "b"])}), {"type": "string", "enum": ["a"]}),
        (pl.DataFrame({"x": [b"a"]}), {"type": "binary", "max_length": 1}),
        (
            pl.DataFrame({"x": [[b"a"], None]}),
            {"type": "list", "nullable": True, "items": {"type": "binary"}},
        ),
        (pl.DataFrame({"x": [7]}, {"x": pl.Int128}), {"type": "integer", "enum": [7]}),
        (pl.DataFrame({"x": ["a", 1]}, {"x": pl.Object}), {"type": "string", "enum": ["a", "1"]}),
    ],
)
def test_types_that_arrow_lacks_are_read_as_a_file_would_hold_them(project, frame, column):
    result = schemaops.check(project.schema({"x": column}, {}), training=frame, only="validation")
    assert (result.findings, result.unchecked) == ([], [])


def test_a_loaded_schema_checks_a_batch_without_git(project, schema, monkeypatch):
    project.write("pyproject.toml", '[tool.schemaops.severity]\nout-of-range = "warning"\n')
    batch = pd.read_csv(project.root / "data/train.csv").head(3).assign(rating=9)
    first = schemaops.check(schema, serving=batch, alone=True)
    monkeypatch.setenv("PATH", "")
    assert schemaops.check(schema, serving=batch, alone=True) == first
    assert [(f.rule, f.severity) for f in first.findings] == [("out-of-range", "warning")]


def test_a_schema_that_is_not_utf_8_is_refused_with_its_line(project):
    with pytest.raises(schemaops.SchemaopsError, match=":2: This is not UTF-8"):
        schemaops.load(project.write("a.schemaops.yaml", b"schemaops: 1\nowner: Jos\xe9\n"))


def test_a_slice_of_a_large_polars_frame_is_one_part():
    notes = pl.select(note=pl.int_range(30_000).cast(pl.String) + "x" * 1000)
    parts = [len(list(source_of(to_arrow(rows), {}).parts())) for rows in (notes[5:105], notes)]
    assert parts == [1, 2]


def test_a_slice_of_a_table_is_read_as_its_own_rows(project):
    column = {"type": "string", "nullable": True, "enum": ["a", "bb"]}
    table = pa.table({"x": ["other"] * 50 + ["a", "", "bb", None]})
    assert schemaops.check(project.schema({"x": column}, {}), serving=table[50:]).findings == []


def test_a_schema_is_inferred_from_a_profile():
    schema = schemaops.infer(ROOT / "tests/engine/version-1.profile.json")
    assert schema.columns == ["fare", "seats", "city", "day", "email"]


def test_an_absent_baseline_is_skipped_but_a_damaged_one_is_no_pass(project):
    path = project.schema({"x": "integer"}, {"training": "train.profile.json"})
    batch = pd.DataFrame({"x": [1]})
    result = schemaops.check(path, serving=batch)
    assert result.ok and [item.snapshot for item in result.unchecked] == ["training"]
    project.write("train.profile.json", "<<<<<<< HEAD")
    assert not schemaops.check(path, serving=batch)


def test_threads_may_share_a_schema(project, schema):
    rows = pd.read_csv(project.root / "data/train.csv")
    batches = [rows.head(size).assign(rating=9) for size in range(1, 41)]
    with ThreadPoolExecutor(8) as pool:
        results = pool.map(lambda rows: schemaops.check(schema, serving=rows, alone=True), batches)
    assert [[f.count for f in result.findings] for result in results] == [[len(b)] for b in batches]


def test_as_of_takes_a_day_or_a_moment_and_only_must_check_data(project):
    waivers = [{"rule": "out-of-range", "reason": "Known.", "until": "2030-01-01"}]
    project.schema({"a": {"type": "integer", "minimum": 0}}, {}, waivers=waivers)
    (path,) = project.root.rglob("*.schemaops.yaml")
    frame = pa.table({"a": [-1]})
    assert schemaops.check(path, serving=frame, as_of=datetime(2030, 1, 1, 23))
    assert not schemaops.check(path, serving=frame, as_of=datetime(2030, 1, 2))
    for name, value in (("as_of", "2030-01-01"), ("only", "determinism")):
        with pytest.raises(schemaops.SchemaopsError, match=name):
            schemaops.check(path, serving=frame, **{name: value})


def test_times_and_durations_do_not_depend_on_their_unit():
    def frame(unit):
        waits = [timedelta(seconds=1.5), timedelta(days=900, milliseconds=123), timedelta(0), None]
        hours = [time(10), time(0), time(10, 0, 20, 100_000), None]
        kinds = pa.schema({"wait": pa.duration(unit), "at": pa.time64(unit)})
        return pa.table({"wait": waits * 50, "at": hours * 50}, kinds)

    schema = schemaops.infer(frame("us"))
    columns = schema.file.schema.columns
    assert (columns["wait"].type, columns["wait"].minimum) == ("number", 0)
    columns["wait"].enum = [0.0, 1.5, 77760000.123]
    assert list(columns["at"].enum) == ["00:00:00", "10:00:00", "10:00:20.1"]
    assert not schemaops.check(schema, training=frame("us"), serving=frame("ns")).findings
