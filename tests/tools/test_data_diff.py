"""The data diff: exact counts, whatever the order and format of the rows, and no private value."""

import gzip
import json
import random
from collections import Counter

import pytest
from run.pull_requests import reported, since_head

from schemaops.data.readers import chunks
from schemaops.engine import row_diff, scan
from schemaops.reports import render

ID = {"type": "integer", "role": "id", "nullable": True}
COLUMNS = {"id": ID, "plan": {"type": "string", "enum": ["a", "b", "c"]}, "fee": "number"}
BEFORE = {"id": [1, 2, 3, 4], "plan": ["a", "a", "b", "b"], "fee": [1.5, 2.5, 3.5, 4.5]}


def only(items):
    (item,) = items
    return item


def changed(project, before, after, columns=COLUMNS, path="train.csv"):
    project.schema(columns, {"training": path})
    project.table(path, before)
    project.commit()
    project.table(path, after)
    return since_head(project)


def counts(result):
    diff = only(result.diffs)
    return diff.added, diff.removed, diff.changed


@pytest.mark.parametrize("path", ["train.csv", "train.jsonl", "train.parquet"])
def test_rows_are_matched_by_id(project, path):
    after = {"fee": [9.5, 4.0, 3.0, 2.5], "id": [5, 4, 3, 2], "plan": ["a", "c", "b", "a"]}
    result = changed(project, BEFORE, after, path=path)
    assert [(m.name, m.columns, m.value) for m in result.measurements] == [
        ("rows-added", [], 1),
        ("rows-removed", [], 1),
        ("rows-changed", [], 2),
        ("rows-changed", ["fee"], 2),
        ("rows-changed", ["plan"], 1),
    ]
    assert render(result).startswith(
        "data/training: 4 rows: 1 added, 1 removed, 2 changed, by `id`\n"
        "  `fee` changed in 2 rows: `4.5` → `4` (`id=4`), `3.5` → `3` (`id=3`)\n"
        "  `plan` changed in 1 row: `b` → `c` (`id=4`)\n"
    )


def test_another_format_and_order_hold_the_same_rows(project):
    changed(project, BEFORE, BEFORE)
    assert not since_head(project).diffs
    (project.root / "train.csv").unlink()
    project.table("train.parquet", {name: BEFORE[name][::-1] for name in reversed(BEFORE)})
    project.schema(COLUMNS, {"training": "train.parquet"})
    assert render(since_head(project)).startswith("data/training: the same 4 rows\n")


def test_rows_without_ids_are_a_multiset(project):
    columns = {"plan": "string", "fee": "number"}
    before = {"plan": ["a", "a", "a", "b"], "fee": [1, 1, 1, 2]}
    result = changed(project, before, {"plan": ["b", "a", "a", "a"], "fee": [2, 1, 7, 7]}, columns)
    assert counts(result) == (2, 2, 0)
    assert [(c.name, c.changed) for c in result.diffs[0].columns] == [("fee", None)]


def test_a_repeated_id_takes_the_time_into_the_key(project):
    columns = {"id": ID, "day": {"type": "date", "role": "time"}, "fee": "number"}
    days = ["2024-01-01", "2024-01-02", "2024-01-03"]
    before = {"id": [1, 1], "day": days[:2], "fee": [1, 2]}
    result = changed(project, before, {"id": [1, 1], "day": days[1:], "fee": [5, 3]}, columns)
    assert counts(result) == (1, 1, 1) and result.diffs[0].key == ["id", "day"]
    assert "`day` covers 2024-01-02 to 2024-01-03 (was 2024-01-01 to 2024-01-02)" in render(result)


def test_a_cell_of_the_wrong_type_counts_by_its_text(project):
    before = BEFORE | {"fee": ["oops", None, "oops", 1]}
    result = changed(project, before, BEFORE | {"fee": ["oops", "oops", "other", 1]})
    column = only(result.diffs[0].columns)
    assert (column.changed, column.location.line, column.examples) == (2, 3, [])


def test_columns_that_one_version_lacks_change_no_row(project):
    changed(project, BEFORE, {"id": BEFORE["id"], "fee_usd": BEFORE["fee"], "n": [0] * 4})
    project.schema({"id": ID, "fee_usd": "number", "n": "boolean"})
    result = since_head(project)
    assert counts(result) == (0, 0, 0)
    assert (result.diffs[0].columns_added, result.diffs[0].columns_removed) == (["n"], ["plan"])


def test_new_and_deleted_snapshots(project):
    project.schema(COLUMNS, {"training": "train.csv", "test": "test.csv"})
    for path in ("train.csv", "test.csv"):
        project.table(path, BEFORE)
    project.commit()
    project.schema(COLUMNS, {"training": "train.csv", "serving": "live.csv"})
    project.table("live.csv", {name: cells[:1] for name, cells in BEFORE.items()})
    (project.root / "test.csv").unlink()
    assert render(since_head(project)).startswith(
        "data/serving: new, with 1 row\n\ndata/test: deleted, with 4 rows\n"
    )


def test_a_new_schema_for_old_data_adds_no_rows(project):
    project.table("train.csv", BEFORE)
    project.commit()
    project.schema(COLUMNS)
    assert not since_head(project).diffs
    project.table("train.csv", BEFORE | {"fee": [0, 2.5, 3.5, 4.5]})
    assert counts(since_head(project)) == (0, 0, 1)


def test_a_profile_gives_sizes_and_distributions(project):
    project.schema({"fee": "number"}, {"training": "train.profile.json"})
    project.write(".gitignore", "*.csv\n")
    for fees in ([1, 2] * 50, [1, 2, 2] * 50):
        project.commit()
        project.table("rows.csv", {"fee": fees})
        project.cli("profile", "rows.csv", "-o", "train.profile.json", code=0)
    result = since_head(project)
    assert counts(result) == (None, None, None) and not result.measurements
    assert "100 → 150 rows" in render(result) and only(result.distributions).column == "fee"


@pytest.mark.parametrize("stays_sensitive", [True, False])
def test_private_values_are_counted_and_not_shown(project, stays_sensitive):
    secret = {"type": "integer", "sensitive": True}
    columns = {"id": secret | {"role": "id"}, "pay": secret, "note": "string", "fee": "number"}
    before = {"id": [770011], "pay": [770022], "note": ["x770033"], "extra": [770044], "fee": [1]}
    after = before | {"pay": [770055], "note": ["x770066"], "extra": [770077], "fee": [2]}
    changed(project, before, after, columns)
    if not stays_sensitive:
        project.schema(columns | {"id": ID, "pay": "integer"})
    result = since_head(project)
    diff = only(result.diffs)
    assert {c.name: c.changed for c in diff.columns} == dict.fromkeys(after.keys() - {"id"}, 1)
    assert "7700" not in result.to_json().replace(result.base, "")
    assert "`1` → `2` (`train.csv:2`)" in render(result)


def test_the_report_has_the_diff_and_a_plain_check_does_not(project):
    result = changed(project, BEFORE, BEFORE | {"plan": ["a"] * 4})
    assert reported(project).diffs == result.diffs and not project.check().diffs
    for _ in ("cold", "cached"):
        said = project.cli("diff", "--format", "json").stdout
        assert json.loads(said)["diffs"] == json.loads(result.to_json())["diffs"]


@pytest.mark.parametrize("seed", range(4))
def test_counts_equal_those_of_a_plain_comparison(project, monkeypatch, seed):
    """With repeated and null ids, over many chunks, so that a second pass reads single lines."""
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 2000)
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    monkeypatch.setattr(row_diff, "MAX_CELL_HASHES", 10)
    rng = random.Random(seed)

    def row(id_):
        return id_, rng.choice("abc"), rng.choice([None, 0.5, 1.5])

    old = [row(rng.choice([None, *range(900)])) for _ in range(1000)]
    new = [row(r[0]) if rng.random() < 0.2 else r for r in old if rng.random() < 0.9]
    new += [row(rng.choice([None, rng.randrange(1000)])) for _ in range(50)]
    if seed % 2:
        rng.shuffle(new)
    tables = (dict(zip(COLUMNS, zip(*rows, strict=True), strict=True)) for rows in (old, new))
    result = changed(project, *tables)

    gone, come = ([*(Counter(a) - Counter(b)).elements()] for a, b in ((old, new), (new, old)))
    gone_ids, come_ids = (Counter(r[0] for r in rows if r[0] is not None) for rows in (gone, come))
    pairs = [(a, b) for a in gone for b in come if a[0] == b[0]]
    pairs = [(a, b) for a, b in pairs if gone_ids[a[0]] == come_ids[b[0]] == 1]
    assert counts(result) == (len(come) - len(pairs), len(gone) - len(pairs), len(pairs))
    for at, name in ((1, "plan"), (2, "fee")):
        column = only([c for c in result.diffs[0].columns if c.name == name])
        assert column.changed == sum(a[at] != b[at] for a, b in pairs)
        for example in column.examples:
            assert new[example.location.line - 2][at] == example.after != example.before


@pytest.mark.parametrize(
    ("ending", "note", "suffix"),
    [("\r\n", "é", "csv"), ("\r", "x", "csv"), ("\n", '"a\nb"', "csv"), ("\n", "x", "csv.gz")],
)
def test_a_second_pass_finds_its_rows_in_any_csv_file(project, monkeypatch, ending, note, suffix):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 500)
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    project.schema({"id": ID, "note": "string", "fee": "number"}, {"training": f"t.{suffix}"})
    for edited in ((), (0, 170, 299)):
        project.commit()
        lines = [f"{n},{note},{-n - 1 if n in edited else n}" for n in range(300)]
        text = ending.join(["\ufeffid,note,fee", *lines]).encode()
        project.write(f"t.{suffix}", gzip.compress(text) if suffix.endswith("gz") else text)
    examples = only(only(since_head(project).diffs).columns).examples
    assert [(e.before, e.after) for e in examples] == [(0, -1), (170, -171), (299, -300)]


def test_nested_cells_are_counted_and_not_shown(project):
    tags = {"type": "list", "items": {"type": "string"}, "nullable": True}
    columns = {
        "id": ID,
        "tags": tags,
        "at": {"type": "struct", "columns": {"x": {"type": "integer"}}},
    }
    before = {"id": [1, 2, 3], "tags": [["a"], [], None], "at": [{"x": 1}] * 3}
    after = before | {"tags": [["a"], None, ["b"]], "at": [{"x": 1}, {"x": 1}, {"x": 2}]}
    diff = only(changed(project, before, after, columns, "train.jsonl").diffs)
    assert [(c.name, c.changed, c.examples) for c in diff.columns] == [
        ("tags", 2, []),
        ("at", 1, []),
    ]


@pytest.mark.parametrize("path", ["train.csv", "train.jsonl"])
def test_an_emptied_file_lost_its_rows(project, path):
    result = changed(project, BEFORE, dict.fromkeys(BEFORE, ()), path=path)
    assert counts(result) == (0, 4, 0) and not result.diffs[0].columns_removed


def test_a_partition_that_was_renamed_changes_its_rows(project):
    project.schema(COLUMNS, {"training": "train"})
    project.table("train/plan=a/0.csv", {"id": [1, 2], "fee": [1, 2]})
    project.commit()
    project.git("mv", "train/plan=a", "train/plan=b")
    assert counts(since_head(project)) == (0, 0, 2)


def test_values_that_only_swapped_rows_are_changed(project, monkeypatch):
    monkeypatch.setattr(row_diff, "MAX_CELL_HASHES", 1)
    diff = only(changed(project, BEFORE, BEFORE | {"fee": BEFORE["fee"][::-1]}).diffs)
    assert [(column.name, column.changed) for column in diff.columns] == [("fee", 4)]
