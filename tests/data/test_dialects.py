"""Quotes, escapes and the exports of other programs."""

import csv
import gzip
import io
import json
import tempfile

import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import brief, init, lines, read, settle, types
from support import Project

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import chunks
from schemaops.data.writers import writing
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

DIALECTS = [
    {"quote": '"'},
    {"quote": "'"},
    {"quote": '"', "escape": "\\"},
    {"quote": "'", "escape": "\\"},
    {"quote": "none", "escape": "\\"},
]
TEXT = st.text("ab\"'\\,\t\n é", max_size=5)
PAIRS = st.lists(st.tuples(TEXT, TEXT), min_size=1, max_size=12)


def written_by_python(rows, delimiter, quote, escape=None):
    text = io.StringIO()
    csv.writer(
        text,
        delimiter=delimiter,
        lineterminator="\n",
        quoting=csv.QUOTE_NONE if quote == "none" else csv.QUOTE_NONNUMERIC,
        quotechar=None if quote == "none" else quote,
        escapechar=escape,
        doublequote=not escape,
    ).writerows([("n", "x", "y"), *((n, *row) for n, row in enumerate(rows))])
    return text.getvalue().encode()


@settings(max_examples=150)
@given(PAIRS, st.sampled_from(DIALECTS), st.sampled_from(",\t"), st.integers(16, 90))
def test_each_dialect_gives_back_what_was_written(tmp_path_factory, rows, spec, delimiter, size):
    if spec["quote"] == "none":
        rows = [[cell.strip(" \t") for cell in row] for row in rows]
    spec = spec | {"delimiter": delimiter}
    theirs, ours = (tmp_path_factory.getbasetemp() / name for name in ("a.csv", "b.csv"))
    theirs.write_bytes(written_by_python(rows, **spec))
    table = {"n": [*range(len(rows))], "x": [x for x, _ in rows], "y": [y for _, y in rows]}
    with writing(str(ours), {}, SnapshotSpec(path="", **spec)) as writer:
        writer.write(pa.table(table))
    text = Column(type="string", missing_values=[])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", size)
        for path in (theirs, ours):
            assert read(path, {"n": "integer", "x": text, "y": text}, **spec) == table


@settings(max_examples=20)
@given(PAIRS, st.sampled_from(DIALECTS[:4]), st.sampled_from([None, [], ["a"]]))
def test_every_format_of_a_table_of_text_gives_the_same_findings(rows, spec, markers):
    table = {"n": [*range(len(rows))], "x": [x for x, _ in rows], "y": [y for _, y in rows]}
    text = {"type": "string", "missing_values": markers}
    columns = {"n": "integer", "x": text | {"enum": ["a", "b"]}, "y": text | {"min_length": 2}}
    with tempfile.TemporaryDirectory() as folder:
        project, results = Project(folder), []
        project.write("a.csv", written_by_python(rows, ",", **spec))
        project.write("a.tsv.gz", gzip.compress(written_by_python(rows, "\t", **spec)))
        project.write("a.json", json.dumps(pa.table(table).to_pylist(), indent=1).encode())
        project.table("a.jsonl", table)
        project.table("a.parquet", table)
        with writing(f"{folder}/a.arrow", {}) as writer:
            writer.write(pa.table(table))
        for name in ("a.csv", "a.tsv.gz", "a.json", "a.jsonl", "a.parquet", "a.arrow"):
            project.schema(columns, {"training": {"path": name, **spec}})
            results.append([(f.message, f.count, f.values) for f in project.findings("validation")])
        assert all(result == results[0] for result in results)


@pytest.mark.parametrize(
    ("row", "key", "value", "cell"),
    [
        ('2,"say \\"hi\\""', "escape", "\\", 'say "hi"'),
        ('2,"3\\" pipe, \\N"', "escape", "\\", '3" pipe, \\N'),
        ('2,"pipe 3\\""', "escape", "\\", 'pipe 3"'),
        ("2,red\\, thin", "escape", "\\", "red, thin"),
        ("2,'red, thin'", "quote", "'", "red, thin"),
        ('2\t"Never closed', "quote", "none", '"Never closed'),
        ('2\t"Stop" she said', "quote", "none", '"Stop" she said'),
        ('2\t""Hello""', "quote", "none", '""Hello""'),
        ('2\t""""Hello', "quote", "none", '""""Hello'),
    ],
)
def test_other_quoting_is_named_by_check_and_written_by_init(project, row, key, value, cell):
    path = project.write("a.csv", f"k{row[1]}x\n1{row[1]}a\n{row}\n3{row[1]}b\n".encode())
    with pytest.raises(SchemaopsError, match=f"a.csv:3: .*`{key}: "):
        read(path, {"k": "integer", "x": "string"})
    spec, columns, notes = settle(path)
    assert (getattr(spec, key), f"`{key}`" in notes[0]) == (value, True)
    assert read(path, columns, **{key: value})["x"] == ["a", cell, "b"]
    init(project, "a.csv")
    assert project.findings("validation") == []


def test_only_doubled_quotes_that_begin_a_cell_and_go_on_are_refused(project):
    with pytest.raises(SchemaopsError, match=r"a.tsv:2: A cell goes on"):
        read(project.write("a.tsv", 'x\tk\n""Hello""\t1\n'))
    path = project.write("a.tsv", 'x\tk\n""\t1\n"a\t""b"""\t2\n"""c"""\t3\nd""e\t4\n')
    assert read(path, {"x": "string", "k": "integer"})["x"][1:] == ['a\t"b"', '"c"', 'd""e']


def test_init_does_not_take_a_cut_csv_file_for_an_unquoted_one(project):
    with pytest.raises(SchemaopsError, match="not closed"):
        settle(project.write("a.csv", 'k,x\n1,"a"\n2,"b'))


def test_init_finds_apostrophes_and_each_snapshots_own_quoting(project):
    assert settle(project.write("a.csv", "k,x\n1,'a'\n2,'b'\n"))[0].quote == "'"
    project.write("a.tsv", "k\tx\n1\ta\n")
    project.write("b.tsv", 'k\tx\n2\t"a\n')
    init(project, "a.tsv", "b.tsv")
    assert project.read("schemas/data.schemaops.yaml").count("quote: none") == 1


@pytest.mark.parametrize("delimiter", "\t,")
@pytest.mark.parametrize("between", [0, 1, 30])
def test_stray_quotes_do_not_merge_rows(project, delimiter, between):
    rows = ["k,x,y", "1,a,0", '2,"starts,1', *["3,b,0"] * between, '4,ends",1', "5,c,0", ""]
    path = project.write("a.csv", "\n".join(rows).replace(",", delimiter))
    for attempt in (read, settle):
        with pytest.raises(SchemaopsError, match=r"a.csv:3: .*`quote: none`"):
            attempt(path)
    assert len(lines(path, quote="none")) == 4 + between
    assert len(lines(path, quote='"')) == 3


def test_prose_with_a_comma_on_each_line_is_one_row(project):
    assert lines(project.write("a.csv", 'k,x\n1,"Hello\nyes, you"\n2,"a, b"\n')) == [2, 4]


@pytest.mark.parametrize(
    "content",
    [
        "id|city\n1|a\n2|b\n(2 rows)\n",
        " id | city \n----+------\n  1 | a\n  2 | b\n(2 rows)\n\n",
        "id,city\r\n--,----\r\n1,a\r\n2,b\r\n\r\n(2 rows affected)\r\n",
        '"id"\t"city"\n"1"\t1\t"a"\n"2"\t2\t"b"\n',
        '"id" "city"\n"1" 1 "a"\n"2" 2 "b"\n',
        '"","id","city"\n"1",1,"a"\n"2",2,"b"\n',
    ],
)
def test_what_psql_sqlcmd_and_r_write_is_read(project, content):
    path = project.write("a.csv", content.encode())
    _, columns, notes = settle(path)
    assert read(path, columns) == {"id": [1, 2], "city": ["a", "b"]}
    assert notes[0].startswith("Left out")


def test_a_nameless_column_of_words_is_data(project):
    project.write("train.csv", ",x\nthe,1\nyou,2\n")
    assert types(project.root / "train.csv") == {"column_1": "string", "x": "integer"}
    project.schema({"x": "integer"})
    (note,) = project.check("validation").findings
    assert note.message == "Skipped 1 unnamed column."


@pytest.mark.parametrize("cell", [".28", "-.5", "1e-3", "5.", "?", ""])
def test_a_first_row_of_numbers_is_no_header_however_they_are_written(project, cell):
    with pytest.raises(SchemaopsError, match=r"a.csv:1: .*--no-header"):
        settle(project.write("a.csv", f"14.23,1.71,{cell},1\n13.2,1.78,0.26,1\n13.1,2.3,0.3,2\n"))


def test_with_no_missing_values_an_empty_string_is_not_null(project):
    project.write("train.csv", 'k,x\n1,""\n2,\n3,ab\n')
    column = {"type": "string", "nullable": True, "missing_values": [], "min_length": 1}
    project.schema({"k": "integer", "x": column})
    assert [found[2:] for found in brief(project.findings("validation"))] == [(1, [2])]


@pytest.mark.parametrize("options", [[], ["--drop", "y"]])
def test_a_sample_keeps_the_dialect_of_its_source_or_takes_that_of_its_snapshot(project, options):
    project.write("a.tsv", 'k\tx\ty\n1\t"open\t0\n2\tb\t1\n')
    command = ["sample", "a.tsv", "--key", "k", "--share", "1", "--quote", "none", *options]
    project.cli(*command, "-o", "b.tsv", code=0)
    assert read(project.root / "b.tsv", quote="none")["x"] == ['"open', "b"]
    project.schema({"k": "integer", "x": "string", "y": "integer"}, {"training": "c.tsv"})
    project.cli(*command, "-o", "c.tsv", code=0)
    assert read(project.root / "c.tsv")["x"] == ['"open', "b"]
