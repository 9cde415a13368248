from datetime import date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from reading import brief, init, read, settle, types

from schemaops.data.readers import chunks
from schemaops.data.readers.cells import read_cells
from schemaops.schema.column import Column

MISFIT = object()
GRAMMAR = {
    "integer": {
        "+1": 1,
        "3.0": 3,
        "007": 7,
        " 5 ": 5,
        "1e+05": 100_000,
        "1,234": 1234,
        "\u22122": -2,
        "9223372036854775809": 2**63 + 1,
        "9007199254740993.0": 2**53 + 1,
        **dict.fromkeys(["0x1F", "1.5", "1_000", "1.23457E+11", "9" * 39, "-", "1,23"], MISFIT),
    },
    "number": {
        ".5": 0.5,
        "5.": 5,
        "1e3": 1000,
        "-inf": float("-inf"),
        "NaN": None,
        "1,234.5": 1234.5,
        **dict.fromkeys(["0x1F", "1,234", "1,5", "1e", "--1", "1.2.3", "12%"], MISFIT),
    },
    "decimal": {
        "0.1": Decimal("0.1"),
        "1E-8": Decimal("1e-8"),
        "2." + "0" * 30: 2,
        "-.5": -0.5,
        "12345678901234567890.123456789": Decimal("12345678901234567890.123456789"),
        **dict.fromkeys(["0." + "1" * 19, "1" * 21, "inf"], MISFIT),
    },
    "boolean": {"TRUE": True, "n": False, "1": True, "0.0": False, "tRuE": True, "2": MISFIT},
    "date": {
        **dict.fromkeys(["2024-02-29", "2024-02-29 00:00:00"], date(2024, 2, 29)),
        **dict.fromkeys(["2023-02-29", "2024-13-01", "0000-01-01", "2024-02-29 10:00"], MISFIT),
    },
    "timestamp": {
        **dict.fromkeys(
            [
                *("2024-03-01 13:30", "2024-03-01T13:30:00Z", "2024-03-01T15:30:00+02:00"),
                *(
                    "2024-03-01 08:00:00.000000000-0530",
                    "2024-03-01 1:30 PM",
                    "2024-03-01 13:30 UTC",
                ),
            ],
            datetime(2024, 3, 1, 13, 30),
        ),
        **dict.fromkeys(["2024-03-01 25:00", "1709299800", "now"], MISFIT),
    },
}


@pytest.mark.parametrize("type_", GRAMMAR)
def test_a_cell_reads_the_same_alone_among_others_and_through_arrows_parser(project, type_):
    cells = GRAMMAR[type_]
    for group in [list(cells), *([cell] for cell in cells)]:
        expected = [("misfit", cell) if cells[cell] is MISFIT else cells[cell] for cell in group]
        values, _ = read_cells(pa.array(group), Column(type=type_))
        assert values.to_pylist() == [None if cells[c] is MISFIT else cells[c] for c in group]
        if not any("," in cell for cell in group):
            path = project.table("a.csv", {"n": range(len(group)), "x": group})
            assert read(path, {"x": type_})["x"] == expected


@pytest.mark.parametrize(
    ("cells", "type_"),
    [
        (["007", "042", "310"], "string"),
        (["0", "0.5"], "number"),
        (["NA", "DE"], "string"),
        (["NO", "NO"], "string"),
        (["F", "T"], "string"),
        (["SUN", "MON"], "string"),
        (["3.0", "", "5.0"], "integer"),
        (["3.0", "5.0"], "number"),
        (["1.000", "", "0.000"], "number"),
        (["12E3", "7E2"], "string"),
        (["1e3", "2.5E3"], "number"),
        (["1", "18446744073709551615"], "integer"),
        (["1", "1" * 50], "string"),
        (["+4915112345678"], "string"),
        (["12:30", "13:45"], "string"),
        (["1.2.10", "1.10.33"], "string"),
        (["2024-01-01", "2024-01-02 10:00"], "timestamp"),
        (["1/31/2024 1:05 PM"], "timestamp"),
        (["", ""], "any"),
    ],
)
def test_the_inferred_type(project, cells, type_):
    path = project.table("a.csv", {"n": range(len(cells)), "x": cells})
    column = settle(path)[1]["x"]
    assert (column.type, column.missing_values) == (type_, None)


@pytest.mark.parametrize("marker", ["NA", "?", "NULL", " "])
def test_a_marker_among_numbers_means_missing(project, marker):
    column = settle(project.write("a.csv", f"n,age\n1,31\n2,{marker}\n3,40\n"))[1]["age"]
    assert (column.type, column.nullable) == ("integer", True)
    assert column.missing_values == (marker.split() or None)


def test_inference_reads_every_row(project, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 256)
    monkeypatch.setattr("schemaops.data.readers.csv.HEAD_BYTES", 256)
    path = project.write("a.csv", "a;b;c\n" + "1;1;01/02/2024\n" * 200 + "x;1,5;13/02/2024\n")
    spec, columns, _ = settle(path)
    assert [column.type for column in columns.values()] == ["string", "number", "date"]
    assert (spec.decimal_mark, columns["c"].format) == (",", "%d/%m/%Y")


def test_a_declared_string_is_kept_as_written(project):
    for name, content in {
        "a.csv": "x\nTrue\n1.10\n",
        "a.jsonl": '{"x":"True"}\n{"x":1.10}',
    }.items():
        assert read(project.write(name, content), {"x": "string"}) == {"x": ["True", "1.10"]}


@pytest.mark.parametrize(
    ("content", "type_", "key", "column", "snapshot", "value"),
    [
        ("n,x\n1,01/02/2024\n", "date", "format", {"format": "%d/%m/%Y"}, {}, date(2024, 2, 1)),
        ('n,x\n1,"1,234"\n', "number", "decimal_mark", {}, {"decimal_mark": "."}, 1234),
        ("n;x\n1;1.234\n", "number", "decimal_mark", {}, {"decimal_mark": ","}, 1234),
    ],
)
def test_an_ambiguous_file_names_the_key_that_settles_it(
    project, content, type_, key, column, snapshot, value
):
    path = project.write("train.csv", content)
    _, columns, (note,) = settle(path)
    assert columns["x"].type == "string"
    assert f"`{key}`" in note
    project.schema({"n": "integer", "x": type_})
    (finding,) = project.findings("validation")
    assert f"`{key}`" in finding.hint
    assert read(path, {"x": Column(type=type_, **column)}, **snapshot)["x"] == [value]


def test_one_decimal_comma_among_points_is_a_fault(project):
    path = project.write("a.csv", 'a,b\n1.25,1.125\n"2,5",2.250\n')
    assert read(path, dict.fromkeys("ab", "number")) == {
        "a": [1.25, ("misfit", "2,5")],
        "b": [1.125, 2.25],
    }


def test_integers_beyond_64_bits_stay_exact_across_blocks(project, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 128)
    project.table("train.csv", {"n": [*range(100), 2**64 + 1, 2**64 + 2, 7, 2**64 + 3]})
    init(project, "train.csv")
    assert project.findings("validation") == []
    (project.root / "schemas/data.schemaops.yaml").unlink()
    project.schema({"n": {"type": "integer", "unique": True, "maximum": 2**64 + 2}})
    assert sorted(brief(project.findings("validation"))) == [
        ("duplicate-key", "n", 1, [104]),
        ("out-of-range", "n", 1, [105]),
    ]


@pytest.mark.parametrize("stored", [pa.float16(), pa.float32()])
@pytest.mark.parametrize("bound", [0.1, 0.3, 0.12345679])
def test_narrow_floats_meet_the_bounds_that_they_were_rounded_from(project, stored, bound):
    values = pa.array([bound, None, 0.5]).cast(stored)
    pq.write_table(pa.table({"x": values}), project.root / "a.parquet")
    column = {"type": "number", "nullable": True, "maximum": bound, "minimum": bound}
    project.schema({"x": column | {"enum": [bound, 0.5]}}, {"training": "a.parquet"})
    assert brief(project.findings("validation")) == [("out-of-range", "x", 1, [3])]


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl", "a.parquet"])
def test_nan_is_missing_and_infinity_is_its_own_fault(project, name):
    project.table(name, {"n": range(4), "x": [0.5, None, float("nan"), float("inf")]})
    project.schema({"n": "integer", "x": {"type": "number", "maximum": 1}}, {"training": name})
    found = {finding.rule: finding.count for finding in project.findings("validation")}
    assert found == {"null-value": 2, "infinite-value": 1}


@pytest.mark.parametrize("name", ["a.jsonl", "a.parquet"])
def test_numbers_stored_as_text_are_checked_and_warned_of(project, name):
    project.table(name, {"x": ["1", "-2"]})
    assert types(project.root / name) == {"x": "string"}
    project.schema({"x": {"type": "integer", "minimum": 0}}, {"training": name})
    assert {f.rule for f in project.findings("validation")} == {"stored-as-text", "out-of-range"}


def test_a_wrong_type_does_not_hide_numbers_stored_as_text(project):
    project.table("a.parquet", {"x": ["1", "2", "many"]})
    project.schema({"x": "integer"}, {"training": "a.parquet"})
    found = {finding.rule: finding.count for finding in project.findings("validation")}
    assert found == {"wrong-type": 1, "stored-as-text": 2}


def test_numbers_with_a_stray_word_are_told_of(project):
    path = project.table("a.csv", {"x": [*range(20), "Total"]})
    _, columns, (note,) = settle(path)
    assert columns["x"].type == "string"
    assert "all but 1 cell" in note


@pytest.mark.parametrize("name", ["a.csv", "a.jsonl"])
def test_a_files_own_dates_show_their_order(project, name):
    path = project.table(name, {"x": ["01/02/2024", "01/13/2024"]})
    assert read(path, {"x": "date"}) == {"x": [date(2024, 1, 2), date(2024, 1, 13)]}


@pytest.mark.parametrize(
    "stored",
    [
        pa.array([b"\xff", b""]),
        pa.array([(1, 2, 3)], pa.month_day_nano_interval()),
        pa.array([[2**62]], pa.list_(pa.timestamp("us"))),
    ],
)
def test_an_odd_stored_type_is_a_misfit_and_no_crash(stored):
    for type_ in ("integer", "boolean", "date"):
        assert read_cells(stored, Column(type=type_)).type_errors[0].is_valid
    assert read_cells(stored, Column(type="any")).values[0].is_valid


@pytest.mark.parametrize(
    ("cells", "words"),
    [
        (["$1,000.50", "$7"], "money"),
        (["12,50 €", "3 €"], "money"),
        (["12%", "0.5%"], "percentages"),
        (["1", "(2)", "3"], "parentheses"),
        (["1", "2", "unknown", "4"], "all but 1 cell are numbers"),
        (["2024-01-31", "0000-00-00", "2024-02-01"], "all but 1 cell are dates"),
    ],
)
def test_init_says_why_a_column_is_left_as_a_string(project, cells, words):
    _, columns, (note,) = settle(project.table("a.csv", {"n": range(len(cells)), "x": cells}))
    assert (columns["x"].type, words in note) == ("string", True)


def test_one_missing_marker_means_the_same_in_every_column(project):
    path = project.write("a.csv", "age,job,land\n31,?,NA\n?,cook,DE\n")
    markers = [column.missing_values for column in settle(path)[1].values()]
    assert markers == [["?"], ["?"], None]


def test_a_key_is_never_a_float(project):
    project.write("a.csv", "version,n\n1.1,1\n1.10,2\n")
    project.cli("init", "a.csv", "--id", "version", code=0)
    assert "type: string" in project.read("schemas/a.schemaops.yaml")
