import json

import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from reading import blocks, brief, init, lines, read, settle, source, types
from support import DATA, needs_data

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import chunks
from schemaops.data.readers.files import files_anywhere
from schemaops.data.readers.source import Source, source_of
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
    first_and_last = {"indented.json": (2, 198), "spread.jsonl": (1, 197)}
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


@pytest.mark.parametrize("group_rows", [10, 2000])
def test_parquet_blocks_are_bounded_in_bytes(tmp_path, monkeypatch, group_rows):
    monkeypatch.setattr("schemaops.data.readers.batches.BLOCK_BYTES", 2**18)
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
    monkeypatch.setattr("schemaops.data.readers.source.SMALL_FILE_BYTES", -1)
    assert project.check("validation").to_json() == shared
