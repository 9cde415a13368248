import contextlib
import csv
import gzip
import io
import json
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from schemaops.cli.group import schemaops
from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import chunks
from schemaops.tools.sampling import stdin
from schemaops.tools.sampling.output import OutputWriter

ROWS = {"id": list(range(400)), "user": [f"u{n % 40}" for n in range(400)], "x": [0.5] * 400}
SPLIT = {"by": "hash", "key": ["id"], "salt": "s", "shares": {"training": 0.7, "test": 0.3}}
COLUMNS = {"id": {"type": "integer", "role": "id"}, "user": "string", "x": "number"}
SIDES = {"training": "train.csv", "test": "test.parquet"}
SUFFIXES = ["csv", "tsv", "jsonl", "parquet", "arrow", "csv.gz", "jsonl.zst"]


def run(project, line):
    with contextlib.chdir(project.root):
        schemaops.main(line.split(), standalone_mode=False)


def column(project, path, name="id"):
    return [row[name] for row in csv.DictReader(io.StringIO(project.read(path)))]


def split_findings(project):
    rules = ("misplaced-row", "missing-salt", "shared-salt", "pinned-entity")
    return [finding for finding in project.findings("leakage") if finding.rule in rules]


@pytest.mark.parametrize("source", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize("through", SUFFIXES)
def test_every_format_gives_the_same_rows(project, source, through):
    project.table("all.csv", ROWS)
    project.table(f"source.{source}", ROWS)
    run(project, "sample all.csv --key id --share 25% -o expected.csv")
    run(project, f"sample source.{source} --key id --share 0.5 -o half.{through}")
    run(project, f"sample half.{through} --key id --share 0.25 -o quarter.csv")
    assert project.read("quarter.csv") == project.read("expected.csv")
    assert 70 < len(column(project, "quarter.csv")) < 130


def test_a_rows_fate_does_not_depend_on_the_others(project):
    project.table("old.csv", ROWS)
    project.table("new.csv", {"id": range(599, 199, -1)})
    for name in ("old", "new"):
        run(project, f"sample {name}.csv --key id --salt s --share 0.3 -o {name}.out.csv")
    old, new = ({int(n) for n in column(project, f"{name}.out.csv")} for name in ("old", "new"))
    assert {n for n in old if n >= 200} == {n for n in new if n < 400}


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", b'id;note;n\r\n007;"two\nlines";1,50\r\n"8"; padded ;\r\n'),
        ("a.jsonl", b'{"id": 1, "x": 1.10}\n{"x":NaN,"id":2,"late":[1e3]}\n'),
    ],
)
def test_text_is_copied_byte_for_byte(project, name, content):
    project.write(name, content)
    run(project, f"sample {name} --key id --share 1 -o out/{name}")
    assert project.read(f"out/{name}").encode() == content


def test_converting_keeps_values_and_finds_late_columns(project):
    project.write("a.jsonl", '{"id": "007", "n": 1}\n{"id": "8", "n": 2.5, "late": true}\n')
    run(project, "sample a.jsonl --key id --share 1 -o a.parquet")
    expected = {"id": ["007", "8"], "n": [1, 2.5], "late": [None, True]}
    assert pq.read_table(project.root / "a.parquet").to_pydict() == expected


def test_views_and_wide_integers(project):
    pq.write_table(pa.table({"id": pa.array(["a"], pa.string_view())}), project.root / "a.parquet")
    run(project, "sample a.parquet --key id --share 1 -o a.jsonl")
    assert json.loads(project.read("a.jsonl")) == {"id": "a"}
    project.write("b.csv", f"id\n{10**25}\n")
    run(project, "sample b.csv --key id --share 1 -o b.parquet")
    assert pq.read_table(project.root / "b.parquet").to_pydict() == {"id": [10**25]}


def test_a_cell_is_never_lost_to_its_type(project):
    project.write("all.csv", "id,user,x\n1,a,twelve\n")
    project.schema(COLUMNS, {"training": "train.parquet"})
    with pytest.raises(SchemaopsError, match="would be lost"):
        run(project, "sample all.csv --share 1 -o train.parquet")


def test_several_files_and_partitions(project):
    project.write("text/a.csv", "id,x\n1,a\n")
    project.write("text/b.csv", "x,id\nb,2\n")
    run(project, "sample text --key id --share 1 -o text.csv")
    assert project.read("text.csv") == "id,x\n1,a\n2,b\n"
    project.table("hive/day=1/a.parquet", {"id": [1]})
    project.table("hive/day=2/a.parquet", {"id": [2]})
    run(project, "sample hive --key id,day --share 1 -o hive.parquet")
    assert pq.read_table(project.root / "hive.parquet").to_pydict() == {"id": [1, 2], "day": [1, 2]}


def test_rows_keeps_whole_keys_whatever_the_order(project, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    project.table("a.csv", ROWS)
    project.table("b.csv", {name: values[::-1] for name, values in ROWS.items()})
    for name in "ab":
        run(project, f"sample {name}.csv --key id --rows 37 -o {name}.out.csv")
    assert len(column(project, "a.out.csv")) == 37
    assert column(project, "a.out.csv") == column(project, "b.out.csv")[::-1]
    run(project, "sample a.csv --key user --rows 37 -o users.csv")
    users = column(project, "users.csv", "user")
    assert (len(users), len({*users})) == (30, 3)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "gz"])
def test_standard_input(project, monkeypatch, suffix):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    monkeypatch.setattr(stdin, "_BUFFERED_BYTES", 2000)
    for reader in ("csv", "jsonl"):
        monkeypatch.setattr(f"schemaops.data.readers.{reader}.HEAD_BYTES", 500)
    text = project.table("all.csv", ROWS).read_bytes()
    project.table(f"in.{suffix}", ROWS)
    content = (
        gzip.compress(text) if suffix == "gz" else (project.root / f"in.{suffix}").read_bytes()
    )
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    run(project, "sample - --key id --share 0.5 -o piped.csv")
    run(project, "sample all.csv --key id --share 0.5 -o file.csv")
    assert project.read("piped.csv") == project.read("file.csv")


def test_memory_holds_neither_a_whole_row_group_nor_the_rows_of_every_file(project, monkeypatch):
    rows = 40_000
    table = pa.table({"id": range(rows), "text": [f"{n:0500}" for n in range(rows)]})
    pq.write_table(table, project.root / "one.parquet")
    for day in range(20):
        pq.write_table(
            table.slice(day * 2000, 2000), project.write(f"days/day={day}/a.parquet", b"")
        )
    monkeypatch.setattr("schemaops.data.readers.batches.BLOCK_BYTES", 2**20)
    held, add = [], OutputWriter.add
    monkeypatch.setattr(
        OutputWriter, "add", lambda *given: (held.append(pa.total_allocated_bytes()), add(*given))
    )
    before = pa.total_allocated_bytes()
    for source in ("one.parquet", "days"):
        run(project, f"sample {source} --key id --share 1 -o out.csv --force")
    assert max(held) - before < table.nbytes / 2


def test_a_real_pipe(project):
    done = project.cli(
        "sample", "-", "--key", "id", "--rows", 5, "-o", "-", input=b"id\n1\n", code=0
    )
    assert (done.stdout, done.stderr[:16]) == ("id\n1\n", "Wrote 1 of 1 row")


@pytest.mark.parametrize(
    ("content", "line", "words"),
    [
        ("id\n1\n", "sample a.csv --key id --share 1 -o ./a.csv", "This is the source"),
        ("id\n1\n", "split a.csv --key id -o training=old.csv -o test=a.csv", "is the source"),
        ("id\n", "sample a.csv --key id --share 1 -o old.csv", "no rows"),
        ("id\n1\n", "sample a.csv --key ID --share 1 -o old.csv", "Did you mean `id`"),
        ("id,x\n,1\n", "sample a.csv --key id --share 1 -o old.csv", "empty in every row"),
        ("id,email\n1,a\n", "sample a.csv --key id --share 1 --drop mail -o old.csv", "`email`"),
        ("id,x\n1,2\n3,4,5\n", "sample a.csv --key id --share 1 -o old.csv", "3 cells"),
        ("id\n1\n", "split a.csv --key id --share a=0.5,b=0.4 -o out", "add up to 1"),
        ("id\n1\n", "split a.csv --key id -o old.csv", "takes a folder"),
        ("id\n1\n", "sample a.csv --key id --share 1 -o a.xlsx", "End the name in"),
    ],
)
def test_a_mistake_changes_no_file(project, content, line, words):
    project.write("a.csv", content)
    project.write("old.csv", "old")
    with pytest.raises(SchemaopsError, match=words):
        run(project, f"{line} --force")
    files = {path.name: path.read_text() for path in project.root.glob("*.*") if path.is_file()}
    assert files == {"a.csv": content, "old.csv": "old"}


def test_sensitive_columns_do_not_enter_git_unasked(project):
    project.table("export.csv", ROWS)
    project.schema(COLUMNS | {"user": {"type": "string", "sensitive": True}})
    with pytest.raises(SchemaopsError, match="`user` may be sensitive"):
        run(project, "sample export.csv --key id --share 1 -o elsewhere.csv")
    project.table("raw/a.csv", ROWS)
    project.write("raw/README.md", "")
    project.git("add", "raw/README.md")
    with pytest.raises(SchemaopsError, match="may be sensitive"):
        run(project, "sample raw --key id --share 1 -o elsewhere.csv")
    words = ["--key", "id", "--share", 1, "-o", "project/train.csv"]
    assert "sensitive" in project.cli("sample", "project/raw", *words, cwd="..", code=2).stderr
    project.write(".gitignore", "private/\n")
    run(project, "sample export.csv --key id --share 1 -o private/a.csv")
    run(project, "sample export.csv --share 1 --keep user -o train.csv")
    assert project.read("train.csv") == project.read("private/a.csv") == project.read("export.csv")


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_drop_and_mask(project, monkeypatch, suffix):
    project.table(f"a.{suffix}", {"id": [1, 2, 3], "who": ["ann", "ann", None], "x": [1, 2, 3]})

    def masked():
        run(project, f"sample a.{suffix} --key id --share 1 --drop x --mask who -o b.{suffix}")
        run(project, f"sample b.{suffix} --key id --share 1 -o c.csv")
        assert project.read("c.csv").startswith("id,who\n")
        return column(project, "c.csv", "who")

    assert masked() == ["***", "***", ""]
    monkeypatch.setenv("SCHEMAOPS_MASK_SECRET", "secret")
    first, second, missing = masked()
    assert (first, len(first), missing) == (second, 32, "")


def test_dropping_from_json_leaves_other_values_as_written(project):
    project.write("a.jsonl", '{"id":1,"x":1.10,"y":NaN,"who":"ann"}\n')
    run(project, "sample a.jsonl --key id --share 1 --drop who -o b.jsonl")
    assert project.read("b.jsonl") == '{"id":1,"x":1.10,"y":NaN}\n'


def test_a_declared_split_is_made_and_verified(project):
    project.table("all.csv", ROWS)
    project.schema(COLUMNS, SIDES, split=SPLIT)
    run(project, "split all.csv --schema data.schemaops.yaml")
    test = pq.read_table(project.root / "test.parquet")["id"].to_pylist()
    assert sorted([*map(int, column(project, "train.csv")), *test]) == ROWS["id"]
    assert split_findings(project) == []
    project.write("train.csv", project.read("train.csv") + f"{test[0]},u,1\n")
    (finding,) = split_findings(project)
    assert (finding.rule, finding.count, finding.snapshot) == ("misplaced-row", 1, "training")
    assert finding.locations[0].line == 400 - len(test) + 2


@pytest.mark.parametrize("options", ["--schema data.schemaops.yaml", "--key id --salt s -o ."])
def test_a_formatted_key_passes_with_or_without_the_schema(project, options):
    project.table("all.csv", {"id": [f"{day}/01/2024" for day in range(10, 32)]})
    sides = {"training": "training.csv", "test": "test.csv"}
    declared = {"id": {"type": "date", "format": "%d/%m/%Y"}}, sides
    if "--schema" in options:
        project.schema(*declared, split=SPLIT)
    run(project, f"split all.csv --share training=0.7,test=0.3 {options}")
    project.schema(*declared, split=SPLIT)
    assert split_findings(project) == []


@pytest.mark.parametrize(
    ("split", "columns", "rules"),
    [
        ({"salt": None}, {}, ["missing-salt"]),
        ({"salt": "taken"}, {}, ["shared-salt"]),
        ({"key": ["user"]}, {}, ["pinned-entity"]),
        ({"key": ["user"]}, {"user": {"type": "string", "role": "group"}}, []),
        ({"key": ["user", "day"]}, {}, []),
    ],
)
def test_a_badly_chosen_hash_is_warned_of(project, split, columns, rules):
    project.table("all.csv", ROWS | {"day": ["2024-01-01", "2024-01-02"] * 200})
    project.schema(COLUMNS, {}, "other", split=SPLIT | {"salt": "taken"})
    project.schema(COLUMNS | {"day": "date"} | columns, SIDES, split=SPLIT | split)
    run(project, "split all.csv --schema data.schemaops.yaml")
    assert [f.rule for f in split_findings(project) if f.dataset == "data"] == rules


@pytest.mark.parametrize("change", [{"key": []}, {"shares": {"training": 0.8, "test": 0.3}}])
def test_an_impossible_split_is_refused(project, change):
    project.schema(COLUMNS, SIDES, split=SPLIT | change)
    (item,) = project.check("leakage").unchecked
    assert item.location.line


def test_an_empty_sample_replaces_nothing(project):
    project.table("all.csv", ROWS)
    project.write("out.csv", "id\n1\n")
    with pytest.raises(SchemaopsError, match="None of 400 rows"):
        run(project, "sample all.csv --key id --share 0.0000001 -o out.csv --force")
    assert project.read("out.csv") == "id\n1\n"


def test_a_converted_time_keeps_its_instant(project):
    project.write("all.csv", "id,at,local\n1,2024-02-24 19:00:00+01:00,2024-02-24 19:00:00\n")
    run(project, "sample all.csv --key id --share 1 -o out.parquet")
    run(project, "sample all.csv --key id --share 1 -o out.jsonl")
    (row,) = pq.read_table(project.root / "out.parquet").to_pylist()
    assert (str(row["at"]), row["local"].tzinfo) == ("2024-02-24 18:00:00+00:00", None)
    assert json.loads(project.read("out.jsonl"))["at"] == "2024-02-24 18:00:00Z"
