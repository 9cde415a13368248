import csv
import gzip
import io
from datetime import date

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import blocks, brief, init, lines, read, settle, source, types

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import chunks
from schemaops.data.readers.csv import CsvReader

TYPES = {"id": "integer", "city": "string", "price": "number", "day": "date", "paid": "boolean"}
CLEAN = (
    "id,city,price,day,paid\n1,Köln,1234.5,2024-01-31,true\n"
    "2,Oslo,0.25,2024-02-01,false\n3,Bern,,2024-02-03,true\n"
)
VALUES = {
    "id": [1, 2, 3],
    "city": ["Köln", "Oslo", "Bern"],
    "price": [1234.5, 0.25, None],
    "day": [date(2024, 1, 31), date(2024, 2, 1), date(2024, 2, 3)],
    "paid": [True, False, True],
}


def with_dates(format_):
    text = CLEAN
    for day in VALUES["day"]:
        text = text.replace(day.isoformat(), day.strftime(format_))
    return text


SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "bom": "\ufeff" + CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "bare cr": CLEAN.replace("\n", "\r"),
    "no last line break": CLEAN.rstrip(),
    "title": "Sales, by city\n\nExported today\n" + CLEAN,
    "padded title": "Sales,,,,\n,,,,\n" + CLEAN,
    "title at both ends": "Sales,,,,Exported by Finance\n" + CLEAN,
    "groups above the names": "Order,Order,Sale,Sale,Sale\n" + CLEAN,
    "title with commas": "Sales in Köln, Oslo, Bern, Rome, and Riga\n" + CLEAN,
    "title in every cell": "Report,Sales,Exported,2024-02-04,Draft\n" + CLEAN,
    "wide title, then a gap": "Report,Sales,North,Quarterly,Draft\n\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "blank rows": "\n" + CLEAN.replace("\n", "\n\n  \n"),
    "empty cells": CLEAN + ',,,,\n"","","","",""\n,,\n',
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing in the header": CLEAN.replace("\n", ",,\n", 1),
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace(",", ", ").replace("Oslo", '"Oslo"'),
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "german groups": CLEAN.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "english groups": CLEAN.replace("1234.5", '"1,234.5"'),
    "spaced groups": CLEAN.replace("1234.5", "1\u202f234.5"),
    "upper-case booleans": CLEAN.replace("true", "TRUE").replace("false", "FALSE"),
    "yes and no": CLEAN.replace("true", "Yes").replace("false", "No"),
    "day first": with_dates("%d/%m/%Y"),
    "month first": with_dates("%m/%d/%y"),
    "dotted": with_dates("%d.%m.%Y"),
    "month names": with_dates("%d %B %Y"),
    "pandas index": "".join(f"{i or ''},{row}" for i, row in enumerate(CLEAN.splitlines(True))),
}


@pytest.mark.parametrize("way", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(project, way):
    path = project.write("a.csv", SAVED[way].encode())
    assert read(path, TYPES) == VALUES
    spec, columns, _ = settle(path)
    assert {name: column.type for name, column in columns.items()} == TYPES
    assert read(path, columns, decimal_mark=spec.decimal_mark) == VALUES


@pytest.mark.parametrize("codec", ["gzip", "zstd", "bz2"])
def test_compressed_files_are_streamed(project, monkeypatch, codec):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 128)
    content = CLEAN + CLEAN.partition("\n")[2] * 30
    path = project.root / "a.csv.z"
    with pa.output_stream(str(path), codec) as stream:
        stream.write(content.encode())
    assert read(path, TYPES)["id"] == [1, 2, 3] * 31
    assert lines(path) == list(range(2, 95))


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_the_encoding_is_stated_and_never_guessed(project, encoding):
    path = project.write("a.csv", CLEAN.encode(encoding))
    assert read(path, TYPES, encoding=encoding) == VALUES
    with pytest.raises(SchemaopsError, match="`encoding`") as raised:
        read(path, TYPES)
    assert raised.value.line == (2 if encoding == "cp1252" else 1)


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        (b"x,y,x\n1,2,3\n", 1, "Columns 1 and 3"),
        (b"a,b\n1,2\n3,4,secret\n", 3, "3 cells"),
        (b"a,b\n1,2\nsecret\n3,4\n", 3, "1 cell"),
        (b"a,b,c\n1,2,3\n4,secret", 3, "cut short"),
        (b'a,b\n1,2\n3,"secret\n4,5\n', 3, "not closed"),
        (b'a,b\n1,"secret\n2,x\n3,"y"\n', 2, "not closed"),
        (b"a,b\n1,2\n<<<<<<< HEAD\n3,4\n=======\n>>>>>>> x\n", 3, "conflict"),
        (b'a\n"1"\n<<<<<<< HEAD\n3\n=======\n>>>>>>> x\n', 3, "conflict"),
        (gzip.compress(b"a,b\n1,secret\n")[:-10], 1, "cut short"),
        (b"PK\x03\x04secret", None, "workbook"),
    ],
)
def test_a_broken_file_gets_its_line_and_cause_and_leaks_nothing(project, content, line, words):
    with pytest.raises(SchemaopsError, match=words) as raised:
        read(project.write("a.csv", content))
    assert raised.value.line == line
    assert "secret" not in str(raised.value)


def test_a_row_beyond_the_limit_is_refused(project, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 64)
    monkeypatch.setattr(chunks, "MAX_ROW_BYTES", 1000)
    assert read(project.write("a.csv", f"a,b\n1,{'x' * 900}\n"))["b"] == ["x" * 900]
    with pytest.raises(SchemaopsError, match=r"a.csv:3: .*quote left open"):
        read(project.write("a.csv", 'a,b\n1,2\n3,"\n' + "4,5\n" * 999))


def test_lines_are_counted_as_an_editor_does(project):
    project.write("train.csv", 'a,n\n"x\n\ny",1\n\nz,bad\n')
    project.schema({"a": "string", "n": "integer"})
    found = brief(project.check("validation").findings)
    assert sorted(found) == [("skipped-row", 1, [5]), ("wrong-type", "n", 1, [6])]


def test_one_bad_cell_far_down_leaves_the_others_checked(project, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2**15)
    cells = ["1"] * 50_000
    cells[39_998], cells[40_000], cells[10] = "twelve", "-5", "0x1F"
    project.table("train.csv", {"n": cells})
    project.schema({"n": {"type": "integer", "minimum": 0}})
    assert sorted(brief(project.findings("validation"))) == [
        ("out-of-range", "n", 1, [40_002]),
        ("wrong-type", "n", 2, [12, 40_000]),
    ]


def test_short_rows_are_filled_out_only_where_the_columns_are_nullable(project):
    project.write("train.csv", "a,b,c\n1,2,3\n4,5\n6,7,8\n")
    project.schema({"a": "integer", "b": "integer", "c": {"type": "integer", "nullable": True}})
    assert brief(project.findings("validation")) == [("short-row", 1, [3])]
    project.schema(dict.fromkeys("abc", "integer"))
    assert project.check("validation").unchecked[0].location.line == 3


def test_a_private_cell_that_slid_into_another_column_is_not_shown(project):
    project.write("train.csv", "a,n,mail\n1,2,x\n3,me@example.org\n4,5,y\n")
    mail = {"type": "string", "sensitive": True, "nullable": True}
    project.schema({"a": "integer", "n": "integer", "mail": mail})
    result = project.check("validation")
    assert result.exit_code() == 1
    assert "example.org" not in result.to_json()


def test_without_a_header_columns_stand_in_the_schemas_order(project):
    path = project.write("a.csv", "A title\n" + CLEAN.partition("\n")[2].replace(",", ";"))
    assert read(path, TYPES, header=False) == VALUES
    assert list(types(path, header=False)) == [f"column_{n}" for n in range(1, 6)]
    with pytest.raises(SchemaopsError, match="header: false"):
        read(path, TYPES)
    with pytest.raises(SchemaopsError, match="--no-header"):
        types(project.write("b.csv", "5.1,3.5,1.4,setosa\n4.9,3.0,1.3,setosa\n"))


def test_a_test_file_may_be_saved_another_way(project):
    project.write("train.csv", SAVED["german groups"].encode())
    project.write("test.csv", SAVED["title"].encode())
    init(project, "train.csv", "test.csv")
    assert project.findings("validation") == []


def test_a_column_alone_keeps_its_missing_cells_and_decimal_commas(project):
    path = project.write("a.csv", 'x\n1,5\n""\n\n2,25\n')
    assert read(path, {"x": "number"}) == {"x": [1.5, None, 2.25]}


def test_verbatim_rows_are_the_files_own_bytes(project):
    path = project.write("a.csv", b'a, b\r\n 1,"x\r\ny"\r\n\r\n02,z')
    (block,) = blocks(source(path, {"a": "integer"}, verbatim=True))
    assert block.original.head == b"a, b\r\n"
    assert block.original.rows.to_pylist() == [b' 1,"x\r\ny"\r\n', b"02,z\r\n"]


@settings(max_examples=120)
@given(
    st.lists(st.lists(st.text('a",;\n\r é', max_size=6), min_size=2, max_size=2), max_size=25),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]),
    st.integers(16, 90),
)
def test_any_cut_gives_the_rows_and_lines_that_python_reads(
    tmp_path_factory, rows, ending, quoting, size
):
    rows = [[str(number), *row] for number, row in enumerate(rows)]
    text = "n,x,y" + ending
    for row in rows:
        line = io.StringIO()
        csv.writer(line, lineterminator="\r\n", quoting=quoting).writerow(row)
        text += line.getvalue()[:-2] + ending
    path = tmp_path_factory.getbasetemp() / "cut.csv"
    path.write_bytes(text.encode())
    reader = csv.reader(io.StringIO(text, newline=""))
    starts = [reader.line_num + 1 for _ in reader][:-1]
    declared = dict.fromkeys("nxy", "string")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", size)
        patch.setattr(chunks, "_TAIL_BYTES", size // 2)
        found, found_lines = read(path, declared, quote='"'), lines(path, declared, quote='"')

    def as_read(cell):
        is_quoted = quoting == csv.QUOTE_ALL or set(cell) & set('",\r\n')
        return (cell if is_quoted else cell.strip(" ")) or None

    expected = [tuple(map(as_read, row)) for row in rows]
    assert list(zip(*found.values(), strict=True)) == expected
    assert found_lines == starts


@pytest.mark.parametrize("row", ["ada{}@example.org,x", "2024-01-1{},x"])
def test_a_first_row_of_data_does_not_become_names(project, row):
    project.write("a.csv", "".join(f"{row.format(n)}\n" for n in range(3)))
    with pytest.raises(SchemaopsError, match="--no-header"):
        settle(project.root / "a.csv")


@pytest.mark.parametrize(("header", "doubted"), [("39,Local", True), ("age,State", False)])
def test_a_header_that_may_be_data_is_pointed_out(project, header, doubted):
    project.write("a.csv", f"{header}\n50,Private\n38,State\n")
    assert any("--no-header" in told for told in settle(project.root / "a.csv")[2]) == doubted


@pytest.mark.parametrize(
    ("header", "second"), [("item,weight", "name,kg"), (",weight", "a,unknown"), ("a,b", "\nx,NA")]
)
def test_a_header_is_not_taken_for_a_title_because_words_follow_it(project, header, second):
    path = project.write("a.csv", f"{header}\n{second}\nb,1\nc,2\nd,3\n")
    assert list(read(path))[-1] == header.split(",")[-1]


def test_numbered_questions_are_names(project):
    project.write("a.csv", "1.2.3 Visit,1.2.3.4\n2024-01-31,often\n")
    assert types(project.root / "a.csv") == {"1.2.3 Visit": "date", "1.2.3.4": "string"}


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(
            *[st.sampled_from(["1", '"1"', '"1', '1"', '"1\n"', '"\r"', "", '""', '","'])] * 2
        ),
        max_size=4,
    ),
    st.sampled_from(["integer", "string", "boolean"]),
    st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_the_shortcut_past_counting_lines_changes_nothing(tmp_path_factory, rows, type_, ending):
    path = tmp_path_factory.getbasetemp() / "quotes.csv"
    path.write_bytes(ending.join(["x,y", *map(",".join, rows)]).encode())
    declared = {"x": "integer", "y": type_}

    def outcome():
        try:
            return read(path, declared), lines(path, declared)
        except SchemaopsError as error:
            return str(error)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(CsvReader, "_parse_regular", lambda *_: None)
        plain = outcome()
    assert outcome() == plain
