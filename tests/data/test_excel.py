"""Workbooks: sheets, stored values, titles, and the cell that a finding names."""

import zipfile
from datetime import date, datetime, time, timedelta

import pytest
from reading import read, types
from sources import workbook

from schemaops.core.errors import SchemaopsError
from schemaops.schema.column import Column


def test_a_finding_names_its_cell_below_titles_and_line_breaks(project):
    rows = [[], [None, "Sales report"], [], [None, "id", "note", "age"]]
    rows += [[None, 1, "two\nlines", 30], [], [None, 2, "x", 144], [None, 3, "y", "#DIV/0!"]]
    workbook(project.root / "a.xlsx", about=[["text"]], rows=rows)
    columns = {"id": "integer", "note": "string", "age": {"type": "integer", "maximum": 120}}
    project.schema(columns, {"training": {"path": "a.xlsx", "sheet": "rows"}})
    found = {(f.values[0], str(f.locations[0])) for f in project.findings("validation")}
    assert found == {(144, "a.xlsx:rows!D7"), ("#DIV/0!", "a.xlsx:rows!D8")}
    skipped = [f for f in project.check("validation").findings if f.rule == "skipped-row"]
    assert {2, 6} <= {place.row for finding in skipped for place in finding.locations}
    assert "a.xlsx:rows!D7" in project.cli("check", code=1).stdout


def test_stored_values_keep_their_types(tmp_path):
    row = [date(2024, 2, 1), datetime(2024, 2, 1, 13, 30), time(9, 5), timedelta(hours=30)]
    row += [True, 1.234, 7, "007"]
    path = workbook(tmp_path / "a.xlsx", rows=[list("abcdefgh"), row])
    expected = "date timestamp string integer boolean number integer string"
    assert list(types(path).values()) == expected.split()
    declared = {"a": Column(type="date", format="%m/%d/%Y"), "d": "integer", "f": "number"}
    for mark in (None, ","):
        cells = read(path, declared, decimal_mark=mark)
        assert [cells[name] for name in "adf"] == [[date(2024, 2, 1)], [108_000], [1.234]]


def test_text_with_decimal_commas_does_not_change_a_stored_number(tmp_path):
    path = workbook(tmp_path / "a.xlsx", rows=[["k", "x"], [1, "1,5"], [2, "2,5"], [3, 1.234]])
    assert read(path, {"k": "integer", "x": "number"})["x"][2] == 1.234


def test_one_of_several_sheets_is_named_or_has_the_schemas_columns(project):
    path = workbook(project.root / "a.xlsx", empty=[], rows=[["k"], [1]])
    assert read(path) == {"k": ["1"]}
    workbook(path, notes=[["text"]], rows=[["k"], [1]])
    with pytest.raises(SchemaopsError, match=r"`--sheet`.*`notes` and `rows`"):
        read(path)
    assert read(path, {"k": "integer"}) == {"k": [1]}
    with pytest.raises(SchemaopsError, match="Did you mean `rows`"):
        read(path, sheet="Rows")
    project.table("test.csv", {"k": [2]})
    project.cli("init", "a.xlsx", "--sheet", "rows", "--test", "test.csv", code=0)
    assert project.read("schemas/a.schemaops.yaml").count("sheet: rows") == 1
    assert project.findings("validation") == []


def test_bad_workbooks_say_why(project):
    path = workbook(
        project.root / "a.xlsx", rows=[["k", "x"], *[[1, "a\nb"]] * 5, [2, "c", "note"]]
    )
    with pytest.raises(SchemaopsError, match=r"a.xlsx:7: This row has 3 cells"):
        read(path)
    with pytest.raises(SchemaopsError, match="damaged workbook"):
        read(project.write("cut.xlsx", path.read_bytes()[:-200]))
    with zipfile.ZipFile(project.root / "a.zip", "w") as archive:
        archive.writestr("a.csv", "k\n1\n")
    with pytest.raises(SchemaopsError, match="archive"):
        read(project.root / "a.zip")


PRICES = [[date(2024, 1, day), day / 4] for day in range(1, 9)]
CAPTION = ["Back to Contents", "Data 1: Prices"]


@pytest.mark.parametrize("width", [2, 3, 6])
def test_titles_as_wide_as_the_table_are_not_its_header(project, width):
    more = [f"Site {number}" for number in range(width - 2)]
    rows = [CAPTION, ["Sourcekey", "K", *map(str.upper, more)], ["Date", "Price", *more]]
    rows += [[*row, *range(len(more))] for row in [*PRICES, [date(2024, 2, 1), -1]]]
    path = workbook(project.root / "train.xlsx", rows=rows)
    columns = {"Date": "date", "Price": "number"} | dict.fromkeys(more, "integer")
    as_text = project.write("a.csv", "".join(",".join(map(str, row)) + "\n" for row in rows))
    assert types(path) == types(as_text) == columns
    project.schema(columns | {"Price": {"type": "number", "minimum": 0}}, {"training": path.name})
    (finding,) = project.findings("validation")
    assert str(finding.locations[0]) == "train.xlsx:rows!B12"


@pytest.mark.parametrize(
    ("head", "declared"),
    [
        ([["Sold", "Price"], ["date", "float"]], {}),
        ([["Date", "Price: net"], ["day", "USD"]], {}),
        ([["Sold", "Price: net"], ["date", "float"]], {"Sold": "string"}),
    ],
)
def test_a_row_of_types_or_units_is_not_the_header(tmp_path, head, declared):
    path = workbook(tmp_path / "a.xlsx", rows=[*head, *PRICES])
    assert list(read(path, declared)) == head[0]
