import json

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from reading import blocks, brief, init, lines, read, settle, source, types
from support import DATA, needs_data

from schemaops.errors import SchemaopsError
from schemaops.readers import chunks
from schemaops.readers.files import files_anywhere
from schemaops.readers.source import Source, source_of
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

ROWS = [{"a": number, "b": f"é{number}"} for number in range(50)]
TABLE = pa.Table.from_pylist(ROWS)


def write_stream(path):
    with pa.ipc.new_stream(path, TABLE.schema) as writer:
        writer.write_table(TABLE, 7)


WRITERS = {
    "lines.json": lambda p: p.write_text("\n".join(map(json.dumps, ROWS))),
    "array.json": lambda p: p.write_bytes(json.dumps(ROWS, ensure_ascii=False).encode()),
    "indented.json": lambda p: p.write_text(json.dumps(ROWS, indent=2)),
    "spread.jsonl": lambda p: p.write_text("\n".join(json.dumps(r, indent=1) for r in ROWS)),
    "a.feather": lambda p: pa.feather.write_feather(TABLE, p),
    "a.arrows": write_stream,
    "groups.parquet": lambda p: pq.write_table(TABLE, p, row_group_size=7),
    "part-0000": lambda p: pq.write_table(TABLE, p),
    "index.parquet": lambda p: pq.write_table(
        TABLE.append_column("__index_level_0__", TABLE[0]), p
    ),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_table_or_says_that_it_is_cut_short(tmp_path, monkeypatch, name):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 101)
    path = tmp_path / name
    WRITERS[name](path)
    assert types(path) == {"a": "integer", "b": "string"}
    assert read(path, {"a": "integer"}) == TABLE.to_pydict()
    first_and_last = {"array.json": (1, 1), "indented.json": (2, 198), "spread.jsonl": (1, 197)}
    assert tuple(lines(path)[::49]) == first_and_last.get(name, (1, 50))
    path.write_bytes(path.read_bytes()[:-13])
    with pytest.raises(SchemaopsError):
        read(path)


def test_a_table_in_memory_is_a_source():
    table = TABLE.cast(pa.schema({"a": pa.uint8(), "b": pa.large_string()}))
    (block,) = blocks(source_of(table, {"a": Column(type="integer")}))
    assert {name: block.column(name).to_pylist() for name in block.names} == TABLE.to_pydict()


@pytest.mark.parametrize(
    ("name", "content"), [("a.csv", b""), ("a.csv", b"a"), ("a.csv", b"a\n\n"), ("a.json", b"[]")]
)
def test_no_rows_is_never_a_pass(project, name, content):
    path = project.write(name, content)
    project.schema({"a": "integer"})
    found = project.findings("validation", data={(None, "training"): str(path)})
    assert [finding.rule for finding in found] == ["empty-snapshot"]
    with pytest.raises(SchemaopsError, match="no rows"):
        settle(path)


def test_a_glob_that_matches_nothing_is_not_a_pass(project):
    project.schema({"a": "integer"}, {"training": "data/*.csv"})
    assert [item.cause for item in project.check("validation").unchecked] == ["failed"]


def test_absent_and_respelt_columns(project):
    project.write("train.csv", "Age,order,unit price\n1,chef's,2\n")
    order = {"type": "string", "enum": ["chef's"]}
    absent = {"type": "string", "nullable": True}
    project.schema({"age": "integer", "order": order, "unit price": "number", "b": absent})
    assert sorted((f.rule, f.columns) for f in project.findings("validation")) == [
        ("missing-column", ["age", "Age"]),
        ("missing-column", ["b"]),
    ]


def test_a_partitioned_folder_is_one_snapshot(project):
    project.table("t/year=2023/city=New%20York/a.parquet", {"x": [1, 2]})
    project.table("t/year=2024/city=__HIVE_DEFAULT_PARTITION__/a.parquet", {"x": [3]})
    for beside in ("_SUCCESS", "README.md", "year=2023/.a.crc"):
        project.write(f"t/{beside}", "not data")
    city = {"type": "string", "enum": ["New York"]}
    columns = {"x": "integer", "year": {"type": "integer", "maximum": 2023}, "city": city}
    project.schema(columns, {"training": "t"})
    expected = [("null-value", "city", 1, [1]), ("out-of-range", "year", 1, [1])]
    for data in ({}, {(None, "training"): "t"}, {(None, "training"): "t/*/*/*.parquet"}):
        assert sorted(brief(project.findings("validation", data=data))) == expected


def ordinary_files():
    files = [*DATA.glob("formats/*/*"), *DATA.glob("tables/*")]
    return sorted(path for path in files if path.suffix != ".txt" and path.stat().st_size < 700_000)


@needs_data
@pytest.mark.parametrize("path", ordinary_files(), ids=lambda path: path.name)
def test_public_files_pass_their_own_schema(project, path):
    project.write(path.name, path.read_bytes())
    if path.name == "column_chunk_key_value_metadata.parquet":
        with pytest.raises(SchemaopsError, match="no rows"):
            init(project, path.name)
        return
    init(project, path.name, encoding="cp1252" if "montreal" in path.name else "utf-8")
    assert project.findings("validation") == []


@needs_data
def test_csv_spectrum():
    for path in DATA.glob("formats/csv-spectrum/*.csv"):
        rows = json.loads(path.with_suffix(".json").read_bytes())
        assert read(path) == {name: [row[name] or None for row in rows] for name in rows[0]}


@needs_data
def test_adults_test_file_differs_only_in_its_labels_dot(project):
    for name in ("adult_train.csv", "adult_test.csv"):
        project.write(name, (DATA / "drift" / name).read_bytes())
    init(project, "adult_train.csv", "adult_test.csv", header=False)
    (finding,) = project.findings("validation")
    assert (finding.rule, sorted(finding.values)) == ("unknown-value", ["<=50K.", ">50K."])


@pytest.mark.parametrize(("cells", "faults"), [([1, None], ["null-value"]), ([None, None], [])])
def test_a_column_that_may_be_absent_is_filled_or_wholly_empty(project, cells, faults):
    project.table("a.csv", {"n": [1, 2], "x": cells, "y": [1, None]})
    x, y = {"type": "integer", "absent_in": ["serving"]}, {"type": "integer", "role": "label"}
    project.schema({"n": "integer", "x": x, "y": y}, {"serving": "a.csv"})
    assert [finding.rule for finding in project.findings("validation")] == faults


@pytest.mark.parametrize(("kind", "role"), [("test", "label"), ("serving", "score")])
def test_a_role_excuses_missing_cells_only_where_they_come_later(project, kind, role):
    project.table("a.csv", {"n": [1, 2], "y": [1, None]})
    y = {"type": "integer", "role": role, "absent_in": [kind]}
    project.schema({"n": "integer", "y": y}, {kind: "a.csv"})
    assert [finding.rule for finding in project.findings("validation")] == ["null-value"]


def test_a_file_that_may_lack_a_column_hides_no_missing_cells_in_another(project):
    project.table("days/1.csv", {"n": [1, 2, 3]})
    project.table("days/2.csv", {"n": [1, 2], "x": [1, None]})
    x = {"type": "integer", "absent_in": ["serving"]}
    project.schema({"n": "integer", "x": x}, {"serving": "days"})
    (finding,) = project.findings("validation")
    assert (finding.count, [str(at) for at in finding.locations]) == (1, ["days/2.csv:3"])
    assert "(50%)" in finding.message


def test_values_that_differ_only_in_unicode_form_are_explained(project):
    project.table("a.csv", {"city": ["Zu\u0308rich"]})
    project.schema({"city": {"type": "string", "enum": ["Z\u00fcrich"]}}, {"training": "a.csv"})
    (finding,) = project.findings("validation")
    assert "another Unicode form" in finding.message


def test_the_hint_names_the_command_that_clears_the_whole_finding(project):
    project.table("a.csv", {"pay": ["cash", "Mobile"]})
    project.schema({"pay": {"type": "string", "enum": ["mobile"]}}, {"training": "a.csv"})
    (finding,) = project.findings("validation")
    assert "propose --all" in finding.hint


def test_a_column_that_a_profile_lacks_is_not_also_full_of_missing_cells(project):
    project.table("a.csv", {"n": range(20)})
    project.cli("profile", "a.csv", "--output", "a.profile.json", code=0)
    project.schema({"n": "integer", "x": "integer"}, {"training": "a.profile.json"})
    assert [finding.rule for finding in project.findings("validation")] == ["missing-column"]


@pytest.mark.parametrize(
    ("type_", "cell", "advice"), [("number", "1,234", "store numbers"), ("integer", "9" * 39, "38")]
)
def test_a_number_that_cannot_be_read_is_explained(project, type_, cell, advice):
    project.table("a.jsonl", {"n": [cell]})
    project.schema({"n": type_}, {"training": "a.jsonl"})
    (finding,) = project.findings("validation")
    assert advice in finding.message + finding.hint


@pytest.mark.parametrize("group_rows", [10, 2000])
def test_parquet_blocks_are_bounded_in_bytes(tmp_path, monkeypatch, group_rows):
    monkeypatch.setattr("schemaops.readers.batches.BLOCK_BYTES", 2**18)
    # The vectors repeat, so the file says little of their size in memory.
    table = pa.table({"n": range(2000), "vector": [[0.5] * 100] * 2000})
    pq.write_table(table, tmp_path / "a.parquet", row_group_size=group_rows)
    found = blocks(source(tmp_path / "a.parquet"))
    assert max(block.raw["vector"].nbytes for block in found) < 2**18
    assert lines(tmp_path / "a.parquet") == list(range(1, 2001))


def test_long_text_that_repeats_is_not_spelt_out_for_each_row(tmp_path):
    cells = ["long " * 200, "", None, "short"] * 1000
    pq.write_table(pa.table({"x": cells}), tmp_path / "a.parquet")
    (block,) = blocks(source(tmp_path / "a.parquet"))
    assert block.raw["x"].nbytes < 20_000
    assert read(tmp_path / "a.parquet", {"x": "string"}) == {"x": [c or None for c in cells]}
    assert settle(tmp_path / "a.parquet")[1]["x"] == Column(type="string", nullable=True)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_small_files_that_share_a_block_give_the_same_findings(project, monkeypatch, suffix):
    for day in range(12):
        table = {"n": [day, -day], "city": ["a", None if day == 7 else "b"]}
        project.table(f"days/{day:02}.{suffix}", {"n": table["n"]} if day in (3, 4) else table)
    project.write("days/05a.csv", "")
    for name in ("x", "y"):
        project.write(f"days/{name}.csv", "n,city\n\n1,c\n")
    n, city = {"type": "integer", "minimum": -9, "unique": True}, {"type": "string", "enum": ["a"]}
    project.schema({"n": n, "city": city}, {"training": "days"})
    files = files_anywhere(str(project.root / "days"))
    assert len(blocks(Source(files, SnapshotSpec(path=""), {}))) < 7
    shared = project.check("validation").to_json()
    monkeypatch.setattr("schemaops.readers.source._SMALL_FILE_BYTES", -1)
    assert project.check("validation").to_json() == shared
