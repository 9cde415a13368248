"""`filter`, as a command and as a mask."""

import contextlib
import csv
import io
import json
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sources import workbook

import schemaops
from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import batches, chunks
from schemaops.run.filter_files import filter_files
from schemaops.run.options import Options

COLUMNS = {
    "row": "integer",
    "key": {"type": "integer", "unique": True},
    "parent": {"type": "integer", "nullable": True, "references": "data.key"},
    "age": {"type": "number", "minimum": 0, "maximum": 120},
    "plan": {"type": "string", "enum": ["a", "b"], "tolerance": 0.03},
}
AGE = {"id": "integer", "age": {"type": "integer", "maximum": 120}}


def run(project, output="kept.csv", rejects="bad.csv", target="training", force=False, **options):
    with contextlib.chdir(project.root):
        return filter_files(project.tree(), target, Options(**options), output, rejects, force)


def rows_in(project, path):
    if path.endswith(".parquet"):
        return pq.read_table(project.root / path).to_pylist()
    if path.endswith(".jsonl"):
        return [json.loads(line) for line in project.read(path).splitlines()]
    return list(csv.DictReader(io.StringIO(project.read(path), newline="")))


def faulty_table(seed, rows=300):
    rng = random.Random(seed)

    def column(usual, *odd):
        return [rng.choice(odd) if rng.random() < 0.04 else usual(n) for n in range(rows)]

    return {
        "row": list(range(rows)),
        "key": column(lambda n: n, 3, 7, None),
        "parent": column(lambda n: rng.randrange(n) if n % 3 == 1 else None, 10_000),
        "age": column(lambda _: rng.randrange(1000) / 10, -1.0, 144.0, None),
        "plan": column(lambda _: rng.choice("ab"), "c", "d", None),
    }


@pytest.mark.parametrize("seed", range(6))
def test_the_laws_of_filtering(project, monkeypatch, seed):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 1500)
    monkeypatch.setattr(batches, "BLOCK_ROWS", 70)
    table, outcomes = faulty_table(seed), []
    formats = ["csv", "jsonl", "parquet"]
    for number, suffix in enumerate(formats):
        project.table(f"train.{suffix}", table)
        path = project.schema(
            COLUMNS, {"training": f"train.{suffix}"}, assertions={"ok": "age != 50 or plan == 'a'"}
        )
        kept, bad = (
            f"kept.{formats[(number + seed) % 3]}",
            f"bad.{formats[(number + seed // 2) % 3]}",
        )
        summary = run(project, kept, bad, force=True)
        passed = [int(row["row"]) for row in rows_in(project, kept)]
        reasons = {int(row["row"]): row["reject_reason"] for row in rows_in(project, bad)}
        assert sorted([*passed, *reasons]) == table["row"]
        assert (summary.kept, summary.rows, summary.result.exit_code()) == (len(passed), 300, 0)
        assert not project.check("validation", data={(None, "training"): kept}).exit_code()
        outcomes.append([reasons.get(row) for row in table["row"]])
    for frame in (pa.table(table), pl.DataFrame(table), pd.DataFrame(table)):
        filtered = schemaops.filter(path, training=frame)
        assert filtered.mask.tolist() == [reason is None for reason in filtered.reasons]
        assert filtered.counts == summary.counts
        outcomes.append(filtered.reasons)
    assert all(outcome == outcomes[0] for outcome in outcomes)
    assert 150 < len(passed) < 280


def test_kept_rows_keep_their_bytes_and_malformed_ones_are_rejected(project):
    good = ['007,"a, b",1.50,31/01/2024\r\n', '8,"two\r\nlines",1e3,13/02/2024\r\n']
    bad = ["9,x,1,01/01/2024,surplus", '10,"say "hi"",1,01/01/2024', '11,"open,1,01/01/2024', "12"]
    last = '14,"",2,02/02/2024\r\n'
    head = "id,note,fare,day\r\n"
    text = head + good[0] + "\r\n".join(bad) + "\r\n" + good[1] + "13,x,n/a!,01/01/2024\r\n" + last
    project.write("train.csv", text.encode())
    note = {"type": "string", "nullable": True}
    project.schema({"id": "string", "note": note, "fare": "number", "day": "date"})
    done = project.cli("filter", "data:training", "-o", "kept.csv", "--rejects", "bad.csv", code=0)
    assert project.read("kept.csv") == head + "".join(good) + last
    rejected = rows_in(project, "bad.csv")
    assert (rejected[0]["reject_reason"], rejected[0]["fare"]) == ("wrong-type: fare", "n/a!")
    assert [row["reject_text"] for row in rejected[1:]] == bad
    assert rejected[1]["reject_reason"].startswith("malformed-record: train.csv:3: This row has 5")
    assert done.stderr.split() == (
        [
            "1",
            "wrong-type:",
            "fare",
            "4",
            "malformed-record",
            "Kept",
            "3",
            "of",
            "8",
            "rows,",
            "and",
            "rejected",
            "5.",
        ]
    )


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
def test_every_record_of_a_damaged_file_lands_in_one_output(project, monkeypatch, seed, suffix):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 400)
    head, good, bad = {
        "csv": (
            "id,age,note\n",
            ['%d,1,"a, b"', "%d,1,c"],
            ["%d", "%d,1,a,b", '%d,1,"a"b', '%d,1,"a'],
        ),
        "jsonl": ("", ['{"id":%d,"age":1,"note":"a"}'], ['{"id":%d,"age', "%d", '{"id":%d}{}']),
    }[suffix]
    rng = random.Random(seed)
    is_bad = [row > 20 and rng.random() < 0.1 for row in range(300)]
    lines = [rng.choice(bad if flag else good) % row for row, flag in enumerate(is_bad)]
    project.write(f"train.{suffix}", head + "\n".join(lines) + "\n")
    project.schema(AGE | {"note": "string"}, {"training": f"train.{suffix}"})
    run(project, f"kept.{suffix}", "bad.jsonl")
    passing = [line for line, flag in zip(lines, is_bad, strict=True) if not flag]
    assert project.read(f"kept.{suffix}") == head + "\n".join(passing) + "\n"
    rejected = [row["reject_text"] for row in rows_in(project, "bad.jsonl")]
    assert rejected == [line for line in lines if line not in passing]


def test_a_quote_whose_end_is_unclear_stops_the_command(project):
    project.write("train.csv", 'note,id\n"first line\nsay "hi" ok",5\nplain,6\n')
    project.schema({"note": "string", "id": "integer"})
    done = project.cli("filter", "training", "-o", "kept.csv", code=2)
    assert "train.csv:2" in done.stderr
    assert not (project.root / "kept.csv").exists()


@pytest.mark.parametrize("copies", [1, 40])
def test_json_lines_stay_as_written(project, copies):
    good = '{"id": 1.0, "tags": [{"n": 1.10}], "other": "\\u00e9"}\n' * copies
    bad = ['{"id": 2, "tags": [{"n": -1.50}]}', "{ }", '{"id": 3,', "[1]", '{"id":1,"id":2}']
    project.write("train.jsonl", (good + "\n".join(bad)).encode())
    item = {"type": "struct", "columns": {"n": {"type": "number", "minimum": 0}}}
    columns = {"id": "integer", "tags": {"type": "list", "items": item}}
    project.schema(columns, {"training": "train.jsonl"})
    summary = run(project, "kept.jsonl", "bad.jsonl")
    assert project.read("kept.jsonl") == good
    assert project.read("bad.jsonl").splitlines()[:2] == [
        '{"reject_reason":"out-of-range: tags[].n",' + bad[0][1:],
        '{"reject_reason":"null-value: id; null-value: tags"}',
    ]
    assert [row["reject_text"] for row in rows_in(project, "bad.jsonl")[2:]] == bad[2:]
    assert [finding.rule for finding in summary.result.failing()] == ["unexpected-column"]


def test_more_rows_than_a_finding_lists_in_a_folder_of_files(project):
    for part in range(3):
        ids = range(part * 4000, part * 4000 + 4000)
        project.table(f"data/day={part}/rows.csv", {"id": ids, "age": [n % 400 for n in ids]})
    project.schema(AGE | {"day": "integer"}, {"training": "data"})
    assert run(project).counts == {"out-of-range: age": 30 * 279}
    kept = rows_in(project, "kept.csv")
    assert [int(row["id"]) for row in kept] == [n for n in range(12_000) if n % 400 <= 120]
    assert rows_in(project, "bad.csv")[-1]["day"] == kept[-1]["day"] == "2"


def test_repeated_keys_keep_their_first_row(project):
    project.write("train.csv", "id,age\n1,10\n2,20\n1,30\n1,40\n")
    project.schema({"id": {"type": "integer", "role": "id"}, "age": "integer"})
    assert run(project).counts == {"duplicate-key: id": 2}
    assert project.read("kept.csv") == "id,age\n1,10\n2,20\n"


def test_a_row_must_occur_in_the_dataset_that_it_refers_to(project):
    project.write("users.csv", "id\n1\n2\n")
    project.schema({"id": "integer"}, {"training": "users.csv"}, name="users")
    project.write("train.csv", "user\n2\n3\n")
    project.schema({"user": {"type": "integer", "references": "users.id"}})
    assert run(project, target="data:training").counts == {"missing-reference: user": 1}


@pytest.mark.parametrize(
    ("severity", "waiver", "kept"),
    [
        ("off", None, 2),
        ("warning", None, 2),
        ("error", {}, 2),
        ("error", {"values": ["150"]}, 1),
        ("error", {"until": "2001-01-01"}, 1),
    ],
)
def test_settings_and_waivers_are_respected(project, severity, waiver, kept):
    project.write("train.csv", "id,age\n1,10\n2,144\n")
    project.write("pyproject.toml", f'[tool.schemaops.severity]\nout-of-range = "{severity}"\n')
    waivers = [] if waiver is None else [{"rule": "out-of-range", "reason": "ok", **waiver}]
    project.schema(AGE, waivers=waivers)
    assert run(project).kept == kept


def test_faults_that_lie_in_no_row_are_said(project):
    project.write("train.csv", "id,age,note\n1,10,\n2,144,\n3,20,x\n")
    columns = AGE | {"gone": "string", "note": {"type": "string", "max_null_share": 0.1}}
    path = project.schema(columns, assertions={"low": "mean(age) < 20", "many": "count() > 2"})
    done = project.cli("filter", "training", "-o", "-", code=1)
    assert done.stdout == "id,age,note\n1,10,\n3,20,x\n"
    assert all(word in done.stderr for word in ("missing-column", "too-many-nulls", "`many`"))
    assert "`low`" not in done.stderr
    frame = pd.read_csv(project.root / "train.csv")
    with pytest.raises(schemaops.CheckFailedError, match="missing-column"):
        schemaops.filter(path, training=frame)
    filtered = schemaops.filter(path, training=frame, raise_for_errors=False)
    assert (frame[filtered.mask]["id"].tolist(), filtered.result.ok) == ([1, 3], False)


def test_no_row_passes(project):
    project.write("train.csv", "id,age\n1,200\n")
    path = project.schema(AGE)
    project.cli("filter", "training", "-o", "kept.parquet", code=1)
    assert pq.read_table(project.root / "kept.parquet").shape == (0, 2)
    filtered = schemaops.filter(path, serving=pl.DataFrame({"id": [1], "age": [200]}))
    assert filtered.reasons == ["out-of-range: age"]


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.csv", "id,age\n"),
        ("a.csv", ""),
        ("a.jsonl", ""),
        ("a.jsonl", '{"id":\n'),
        ("a.json", "[]"),
        ("parts/id=1/a.jsonl", ""),
    ],
)
def test_a_snapshot_without_rows_gives_a_file_with_its_columns(project, path, text):
    project.write(path, text)
    project.schema(AGE, {"training": path.partition("/")[0]})
    for suffix in ("csv", "jsonl", "parquet"):
        summary = run(project, f"kept.{suffix}", f"bad.{suffix}")
        assert "empty-snapshot" in [finding.rule for finding in summary.result.failing()]
        assert len(rows_in(project, f"bad.{suffix}")) == summary.rows
    assert (project.read("kept.csv"), project.read("kept.jsonl")) == ("id,age\n", "")
    schema = pq.read_schema(project.root / "kept.parquet")
    assert schema == pa.schema({"id": pa.int64(), "age": pa.int64()})


def test_an_empty_parquet_file_keeps_its_types(project):
    empty = pa.schema({"id": pa.int32(), "age": pa.uint8()}).empty_table()
    pq.write_table(empty, project.root / "a.parquet")
    project.schema(AGE, {"training": "a.parquet"})
    done = project.cli("filter", "training", "-o", "kept.parquet", code=1)
    assert "empty-snapshot" in done.stderr
    assert pq.read_table(project.root / "kept.parquet").equals(empty)


@pytest.mark.parametrize("waived", [False, True])
def test_training_loses_its_copies_of_evaluation_rows(project, waived):
    rng = random.Random(0)
    texts = [" ".join(f"w{rng.randrange(9999)}" for _ in range(30)) for _ in range(60)]
    training = {"id": range(42), "text": [*texts[:40], texts[50], f"Question: {texts[55].upper()}"]}
    project.table("train.jsonl", training)
    project.table("test.jsonl", {"id": [5, 101, 102], "text": texts[48:51]})
    project.table("bench.jsonl", {"question": texts[55:]})
    bench = {"path": "bench.jsonl", "kind": "held_out"}
    waiver = {"rule": "split-overlap", "columns": ["id"], "reason": "ids restart"}
    path = project.schema(
        {"id": {"type": "integer", "role": "id"}, "text": "string"},
        {"training": "train.jsonl", "test": "test.jsonl", "bench": bench},
        waivers=[waiver] * waived,
    )
    summary = run(project, "kept.jsonl", "bad.jsonl")
    reasons = {row["id"]: row["reject_reason"] for row in rows_in(project, "bad.jsonl")}
    copies = {40: "split-overlap: test", 41: "contamination: bench"}
    assert reasons == copies | ({} if waived else {5: "split-overlap: test"})
    assert not project.findings(data={(None, "training"): "kept.jsonl"})
    assert schemaops.filter(path, training=pa.table(training)).counts == summary.counts
    (project.root / "bench.jsonl").unlink()
    assert run(project, "other.jsonl").result.exit_code() == 2
    assert not (project.root / "other.jsonl").exists()


def test_a_value_from_the_future_and_a_missing_file_are_rejected(project):
    project.write("train.csv", "at,seen,image\n5,4,a.png\n5,6,a.png\n5,4,b.png\n")
    project.write("a.png", "pixels")
    image = {"type": "string", "files_in": ".", "known_at": "seen"}
    project.schema({"at": {"type": "integer", "role": "time"}, "seen": "integer", "image": image})
    assert run(project).counts == {"future-value: image": 1, "missing-file: missing": 1}


def test_a_plugin_rejects_rows(project):
    project.write("train.csv", "id,age\n1,10\n2,11\n")
    path = project.schema(AGE)
    plugin = project.write(
        "rules.py",
        """
        import schemaops

        @schemaops.rule("age")
        def even(age):
            "Ages are even."
            return age.to_numpy() % 2 == 0
        """,
    )
    done = project.cli("filter", "training", "-o", "-", "--plugin", "rules.py", code=0)
    assert done.stdout == "id,age\n1,10\n"
    filtered = schemaops.filter(
        path, serving=pd.DataFrame({"id": 1, "age": [3, 4]}), plugins=[plugin]
    )
    assert filtered.mask.tolist() == [False, True]


def test_a_mixed_polars_column_is_not_called_text(project):
    frame = pl.DataFrame({"id": [1, 2], "age": pl.Series([10, "old"], dtype=pl.Object)})
    result = schemaops.check(project.schema(AGE), training=frame)
    assert [(finding.rule, finding.count) for finding in result.findings] == [("wrong-type", 1)]


def test_no_file_is_lost(project):
    project.write("train.csv", "id,age\n1,10\n2,144\n")
    project.write("notes.csv", "mine\n")
    project.schema(AGE)
    for output, rejects, message in [
        ("train.csv", None, "This is the source"),
        ("kept.csv", "./train.csv", "This is the source"),
        ("kept.csv", "./kept.csv", "a file of their own"),
        ("kept.csv", "notes.csv", "git could not restore it"),
        ("kept.csv", "bad.txt", "End the name in"),
    ]:
        with pytest.raises(SchemaopsError, match=message):
            run(project, output, rejects)
    assert not (project.root / "kept.csv").exists()
    assert project.read("notes.csv") == "mine\n"
    assert run(project).kept == run(project).kept == 1


def test_sensitive_rows_from_elsewhere_do_not_enter_git(project):
    project.write(".gitignore", "private/\n")
    project.write("private/train.csv", "email\na@example.invalid\n")
    project.schema({"email": {"type": "string", "sensitive": True}}, {"training": "private"})
    with pytest.raises(SchemaopsError, match="may be sensitive"):
        run(project, rejects=None)
    project.write(".gitignore", "private/\nkept.csv\n")
    assert run(project, rejects=None).kept == 1


def test_a_malformed_record_does_not_hide_the_columns_of_a_pattern(project):
    project.write("train.csv", "id,flag_a\n1,0\n2,1,surplus\n3,7\n")
    project.schema({"id": "integer"}, column_patterns={"flag_*": {"type": "boolean"}})
    assert run(project).counts == {"wrong-type: flag_a": 1, "malformed-record": 1}
    result = project.check("validation")
    assert (result.findings, len(result.unchecked)) == ([], 1)


@pytest.mark.parametrize("titles", [[], [["Ages\nof 2024"], []]])
def test_rows_of_a_sheet_are_written_under_its_header_alone(project, titles):
    workbook(project.root / "a.xlsx", rows=[*titles, ["id", "age"], [1, 30], [2, 144], [3, 50]])
    project.schema(AGE, {"training": "a.xlsx"})
    run(project)
    assert project.read("kept.csv").split() == ["id,age", "1,30", "3,50"]
