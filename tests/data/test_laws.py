import tempfile
from datetime import date, datetime

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from reading import init, read
from sources import WRITERS
from support import Project

from schemaops.data.readers.csv import CsvReader
from schemaops.data.readers.json_rows import JsonRows

VALUES = {
    "integer": st.integers(-(2**63), 2**63 - 1) | st.integers(-3, 3),
    "number": st.floats() | st.sampled_from([0.1, -2.5]),
    "string": st.text('ab,"\n;é1', max_size=4),
    "boolean": st.booleans(),
    "date": st.dates(date(1000, 1, 1)),
    "timestamp": st.datetimes(datetime(1000, 1, 1)),
}
RULES = {
    "integer": {"minimum": 0, "unique": True},
    "number": {"maximum": 0.1},
    "string": {"enum": ["a", "b"], "max_length": 2},
    "date": {"minimum": "2000-01-01"},
}
FORMATS = ("a.csv", "a.jsonl", "a.parquet")


def tables(values, most=8):
    row = st.fixed_dictionaries({name: st.none() | cells for name, cells in values.items()})
    return st.lists(row, min_size=1, max_size=most).map(
        lambda rows: {"n": range(len(rows))} | {name: [r[name] for r in rows] for name in values}
    )


@settings(max_examples=25)
@given(tables(VALUES))
def test_csv_parquet_and_json_lines_give_the_same_findings(table):
    with tempfile.TemporaryDirectory() as folder:
        project, results = Project(folder), []
        columns = {"n": "integer"} | {t: {"type": t, **RULES.get(t, {})} for t in VALUES}
        for name in FORMATS:
            project.table(name, table)
            project.schema(columns, {"training": name})
            results.append([(f.message, f.count, f.values) for f in project.findings("validation")])
        assert results[0] == results[1] == results[2]


# What a workbook can hold: 15 digits, no infinity, and whole seconds since 1900.
COMMON = VALUES | {
    # openpyxl loses text that is nothing but white space.
    "string": VALUES["string"].filter(lambda text: not text.isspace()),
    "integer": st.integers(-(10**15), 10**15) | st.integers(-3, 3),
    "number": st.floats(-1e9, 1e9).map(lambda x: round(x, 3)) | st.sampled_from([0.1, 1.234]),
    "date": st.dates(date(1901, 1, 1), date(2200, 1, 1)),
    "timestamp": st.datetimes(datetime(1901, 1, 1), datetime(2200, 1, 1)).map(
        lambda moment: moment.replace(microsecond=0)
    ),
}


@pytest.mark.parametrize("suffix", WRITERS)
@settings(max_examples=8, phases=[Phase.generate])
@given(data=st.data())
def test_every_other_format_gives_the_findings_of_parquet(suffix, data):
    # A `tf.Example` has only 32-bit floats.
    halves = {"number": st.integers(-9, 9).map(lambda n: n / 2) | st.just(0.1)}
    table = data.draw(tables(COMMON | (halves if suffix == ".tfrecord" else {})))
    with tempfile.TemporaryDirectory() as folder:
        project, results = Project(folder), []
        columns = {"n": "integer"} | {t: {"type": t, **RULES.get(t, {})} for t in VALUES}
        for name in ("a.parquet", f"a{suffix}"):
            project.table(name, table)
            project.schema(columns, {"training": name})
            results.append([(f.message, f.count, f.values) for f in project.findings("validation")])
        assert results[0] == results[1]
        (project.root / "data.schemaops.yaml").unlink()
        init(project, name)
        assert project.findings("validation") == []


TEXT = st.sampled_from(
    [
        *("0", "1", "-7", "007", "3.0", "1.5", "1,5", "1,234", "1.234", "1e3", "0x1F", "+1", "nan"),
        *(
            "NA",
            "?",
            " ",
            "true",
            "No",
            "t",
            "2024-02-30",
            "2024-01-02",
            "01/02/2024",
            "13/02/2024",
        ),
        *("2024-01-02T03:04:05Z", "2024-01-02 03", "9" * 20, "x", " 4", "1 000", "[1]", "1."),
    ]
)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from("ab"), inner),
    max_leaves=4,
)


@settings(max_examples=60)
@given(
    st.tuples(st.just("a.csv"), tables(dict.fromkeys("xyz", TEXT), 3))
    | st.tuples(st.just("a.jsonl"), tables(dict.fromkeys("xy", JSON), 3))
    | st.tuples(st.sampled_from(FORMATS), tables(VALUES))
)
def test_an_inferred_schema_accepts_its_data(case):
    name, table = case
    with tempfile.TemporaryDirectory() as folder:
        project = Project(folder)
        project.table(name, table)
        init(project, name)
        assert {finding.rule for finding in project.findings("validation")} <= {"infinite-value"}


@settings(max_examples=100)
@given(tables({"x": TEXT}, 3), tables({"x": JSON}, 2), st.sampled_from([*VALUES, "decimal", "any"]))
def test_the_fast_paths_equal_the_plain_ones(tmp_path_factory, texts, objects, type_):
    project = Project.__new__(Project)
    project.root = tmp_path_factory.getbasetemp()
    many = {name: [cells[0]] * 40 + list(cells) for name, cells in objects.items()}
    for path in (project.table("a.csv", texts), project.table("a.jsonl", many)):
        fast = read(path, {"x": type_})
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(CsvReader, "_parse_regular", lambda *_: None)
            patch.setattr("schemaops.data.readers.csv._PARSED", {})
            patch.setattr("schemaops.data.readers.numbers.cast_all", lambda *_: None)
            patch.setattr("schemaops.data.readers.times.cast_all", lambda *_: None)
            patch.setattr(JsonRows, "_by_arrow", lambda *_: None)
            assert read(path, {"x": type_}) == fast


def test_every_check_takes_wide_integers_and_nested_columns(project):
    for name, shift in (("train.jsonl", 0), ("test.jsonl", 2**64)):
        numbers = range(300)
        table = {
            "big": [n % 7 + shift * (n % 3 > 0) for n in numbers],
            "list": [[n % 3] * (n % 4) for n in numbers],
            "struct": [{"a": n % 5} for n in numbers],
            "y": [n % 2 for n in numbers],
        }
        project.table(name, table)
    items = {"type": "integer"}
    columns = {
        "big": "integer",
        "list": {"type": "list", "items": items},
        "struct": {"type": "struct", "columns": {"a": items}},
        "y": {"type": "integer", "role": "label"},
    }
    for train, test in (("train", "test"), ("test", "train")):
        project.schema(columns, {"training": f"{train}.jsonl", "test": f"{test}.jsonl"})
        assert ("distribution-skew", ["big"]) in [(f.rule, f.columns) for f in project.findings()]
