import os
import pickle
import time
from collections import Counter
from datetime import date, datetime
from decimal import Decimal

import numpy as np
import pyarrow as pa
import pytest
from msgspec import msgpack

from schemaops.data.readers import chunks, source
from schemaops.data.readers.csv import CsvReader
from schemaops.engine import checkpoints, scan
from schemaops.engine.encoding import decode, encode
from schemaops.engine.measures import Summarise
from schemaops.engine.stats.tally import Tallied, Tally
from schemaops.findings import Location
from schemaops.git import cache
from schemaops.git.trees import IndexTree, RefTree
from schemaops.run import run
from schemaops.run.options import Options

COLUMNS = {
    "id": {"type": "integer", "unique": True},
    "amount": {"type": "number", "minimum": 0},
    "plan": {"type": "string", "enum": ["a", "b", "c"]},
    "note": {"type": "string"},
    "day": {"type": "date"},
    "label": {"type": "boolean", "role": "label"},
}
SNAPSHOTS = {"training": "train", "test": "test.csv", "serving": "serving.csv"}


@pytest.fixture(autouse=True)
def small_parts(monkeypatch):
    """Scale the engine down, so that a few hundred rows make many parts and a partial sample."""
    monkeypatch.setattr(checkpoints, "MIN_BYTES", 0)
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 6000)
    monkeypatch.setattr(source, "SMALL_FILE_BYTES", 3000)
    monkeypatch.setattr(source, "_SHARED_PART_BYTES", 4000)
    monkeypatch.setattr("schemaops.checks.sample._MAX_ROWS", 150)


@pytest.fixture
def files_read(monkeypatch):
    paths, blocks = set(), source._blocks

    def noting(piece, *rest):
        paths.add(piece.reader.file.path)
        return blocks(piece, *rest)

    monkeypatch.setattr(source, "_blocks", noting)
    return paths


def rows(rng, count, faults=0):
    table = {
        "id": rng.integers(10**9, size=count).tolist(),
        "amount": rng.gamma(2, 10, count).tolist(),
        "plan": rng.choice(["a", "b", "c"], count).tolist(),
        "note": [f"zq{n}" for n in rng.integers(10**6, size=count)],
        "day": [date(2024, 1, 1 + int(n)) for n in rng.integers(28, size=count)],
        "label": (rng.random(count) < 0.4).tolist(),
    }
    for _ in range(faults):
        name, value = [("id", 7), ("amount", -1.5), ("plan", "x"), ("day", None)][rng.integers(4)]
        table[name][rng.integers(count)] = value
    return table


@pytest.fixture
def folder(project):
    rng = np.random.default_rng(0)
    for number, count in enumerate([30, 30, 30, 30, 300, 30, 30, 30, 30]):
        project.table(f"train/{number}.csv", rows(rng, count, faults=1))
    project.table("test.csv", rows(rng, 100))
    project.table("serving.csv", rows(rng, 100))
    project.schema(COLUMNS, SNAPSHOTS)
    project.commit()
    return project


def entries(project):
    return list((project.root / ".git/schemaops").glob("*-*"))


def stored(project):
    return b"".join(entry.read_bytes() for entry in entries(project))


def change_something(project, rng):
    files = sorted((project.root / "train").iterdir())
    chosen, last = files[rng.integers(len(files))], files[-1]
    new = rows(rng, rng.choice([20, 40, 300]), faults=rng.integers(3))
    suffix = rng.choice([".csv", ".csv", ".jsonl", ".parquet"])
    match rng.integers(9):
        case 0 | 1:
            project.table(f"train/{last.stem}x{suffix}", new)
        case 2:
            project.table(f"train/{chosen.stem}-{suffix}", new)
        case 3:
            project.table(f"train/{rng.choice([chosen.name, last.name])}", new)
        case 4 if len(files) > 1:
            chosen.unlink()
        case 5:
            chosen.rename(chosen.with_stem(str(rng.integers(100))))
        case 6:
            edit = [{"type": "integer"}, {"maximum": 30}, {"sensitive": True}, {}][rng.integers(4)]
            assertions = {"small": "amount < 4 * mean(amount)"} if rng.integers(2) else {}
            columns = COLUMNS | {"amount": COLUMNS["amount"] | edit}
            project.schema(columns, SNAPSHOTS, assertions=assertions)
        case _:
            project.table(rng.choice(["serving.csv", "test.csv"]), new)


@pytest.mark.parametrize("seed", range(2))
def test_cached_equals_uncached(folder, monkeypatch, seed):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(scan, "KEPT_BYTES", seed % 2 * 2**20)
    for _ in range(8):
        change_something(folder, rng)
        if rng.random() < 0.8:
            folder.git("add", "-A")
        tree = IndexTree(folder.tree().repo) if rng.integers(2) else folder.tree()
        options = {"base": RefTree(folder.tree(), "HEAD"), "data_diff": bool(rng.integers(2))}
        options |= {"only": ("validation",)} if rng.random() < 0.2 else {}
        cached, uncached = (run(tree, Options(cache=c, **options)) for c in (True, False))
        assert cached.to_json() == uncached.to_json()
        folder.commit()
    assert entries(folder)


def test_only_what_changed_is_read(folder, files_read):
    rng = np.random.default_rng(1)
    folder.table("train/9.csv", rows(rng, 300))
    folder.schema(COLUMNS, {"training": "train", "serving": "serving.csv"})
    folder.commit()
    folder.check(cache=True)
    for path in ("serving.csv", "train/9a.csv"):
        files_read.clear()
        folder.table(path, rows(rng, 100))
        folder.commit()
        assert any(
            f.snapshot == "training" and f.locations for f in folder.check(cache=True).findings
        )
        assert files_read == {path}


def test_an_unchanged_file_is_not_read(folder, files_read):
    folder.schema(COLUMNS, {"training": "train/4.csv", "serving": "serving.csv"})
    folder.check(cache=True)
    files_read.clear()
    folder.table("serving.csv", rows(np.random.default_rng(1), 100))
    cached = folder.check(cache=True).to_json()
    assert files_read == {"serving.csv"}
    assert cached == folder.check().to_json()


def test_only_the_edited_rows_of_a_cached_earlier_version_are_parsed(project, monkeypatch):
    table = rows(np.random.default_rng(2), 1000)
    project.schema(COLUMNS | {"id": {"type": "integer", "role": "id"}}, {"training": "train.csv"})
    project.commit()
    parsed, parse = [], CsvReader.parse

    def noting(reader, data, columns):
        found = parse(reader, data, columns)
        parsed.extend([found.block.rows] * (not reader.file.local.startswith(str(project.root))))
        return found

    monkeypatch.setattr(CsvReader, "parse", noting)
    for edit in range(3):
        table["amount"][edit::50] = [1.01 * amount for amount in table["amount"][edit::50]]
        project.table("train.csv", table)
        project.git("add", "-A")
        parsed.clear()
        options = {"base": RefTree(project.tree(), "HEAD"), "data_diff": True}
        result = run(IndexTree(project.tree().repo), Options(**options))
        project.commit()
    assert result.diffs[0].changed == 20
    assert 20 <= sum(parsed) <= 100


@pytest.mark.parametrize("how", ["sensitive", "pattern", "ignored", "untracked", "edited", "typed"])
def test_private_rows_are_not_stored(folder, how):
    private, options = rows(np.random.default_rng(1), 300) | {"note": ["secret"] * 300}, {}
    if how == "sensitive":
        folder.schema(COLUMNS | {"note": {"type": "string", "sensitive": True}}, SNAPSHOTS)
    if how == "pattern":
        columns = {name: column for name, column in COLUMNS.items() if name != "note"}
        patterns = {"no*": {"type": "string", "sensitive": True}}
        folder.schema(columns, SNAPSHOTS, column_patterns=patterns)
    if how == "ignored":
        folder.write(".gitignore", "train/7a.csv")
    folder.table("train/7.csv" if how == "edited" else "train/7a.csv", private)
    if how in ("sensitive", "pattern", "ignored", "typed"):
        folder.commit()
    if how == "typed":
        options = {"data": {(None, "training"): "train"}}
    folder.check(cache=True, **options)
    assert entries(folder)
    assert b"secret" not in stored(folder)


def test_marking_a_column_sensitive_removes_its_values(folder):
    folder.check(cache=True)
    assert b"zq" in stored(folder)
    folder.schema(COLUMNS | {"note": {"type": "string", "sensitive": True}}, SNAPSHOTS)
    folder.check(cache=True)
    run(RefTree(folder.tree(), "HEAD"), Options())
    assert b"zq" not in stored(folder)


def test_marking_a_column_sensitive_removes_the_findings_that_quote_it(folder):
    folder.table("test.csv", rows(np.random.default_rng(1), 100) | {"note": ["secret"] * 100})
    note = {"type": "string", "pattern": "zq.*"}
    folder.schema(COLUMNS | {"note": note}, SNAPSHOTS)
    folder.commit()

    def is_cached():
        return any(b"secret" in each.read_bytes() for each in folder.root.glob(".git/schemaops/*"))

    folder.check(cache=True, only=("validation",))
    assert is_cached()
    folder.schema(COLUMNS | {"note": note | {"sensitive": True}}, SNAPSHOTS)
    folder.check(cache=True)
    assert not is_cached()
    run(RefTree(folder.tree(), "HEAD"), Options())
    assert not is_cached()


@pytest.mark.parametrize("name_on_branch", ["data", "older"])
def test_values_cached_on_a_branch_without_the_mark_go_on_return(folder, name_on_branch):
    folder.git("switch", "-c", "unmarked")
    (folder.root / "data.schemaops.yaml").rename(folder.root / f"{name_on_branch}.schemaops.yaml")
    folder.commit()
    folder.git("switch", "main")
    folder.schema(COLUMNS | {"note": {"type": "string", "sensitive": True}}, SNAPSHOTS)
    folder.commit()
    folder.check("validation", cache=True)
    folder.git("switch", "unmarked")
    # Another kind of run, so that it does not replace the marked schema's cached result.
    folder.check(cache=True)
    assert b"zq" in stored(folder)
    folder.git("switch", "main")
    folder.check("validation", cache=True)
    assert b"zq" not in stored(folder)


@pytest.mark.parametrize("checksum", [lambda _: b"", cache._checksum])
def test_a_damaged_entry_is_a_miss(folder, checksum):
    folder.check(cache=True)
    for entry in entries(folder):
        content = entry.read_bytes().partition(b"\n")[2][:-3]
        entry.write_bytes(checksum(content) + content)
    folder.table("serving.csv", rows(np.random.default_rng(1), 100))
    assert folder.check(cache=True).to_json() == folder.check().to_json()


def test_the_cache_is_pruned_by_age_and_size(folder, monkeypatch):
    folder.check(cache=True)
    old = folder.write(".git/schemaops/old", "")
    os.utime(old, (0, time.time() - (cache.MAX_IDLE_DAYS + 1) * 86_400))
    tomorrow = cache.Cache(str(folder.root / ".git"))
    tomorrow.store("pruned", date.min)
    tomorrow.close()
    assert entries(folder)
    assert not old.exists()
    limit = len(stored(folder)) // 2
    monkeypatch.setattr(cache, "MAX_BYTES", limit)
    tomorrow.store("pruned", date.min)
    tomorrow.close()
    assert 0 < len(stored(folder)) <= limit


def test_a_measure_that_holds_a_users_code_has_no_identity():
    assert checkpoints.identity(Summarise("a")) not in (
        None,
        checkpoints.identity(Summarise("b")),
    )
    for code in (rows, lambda: None, type("Own", (), {})()):
        assert checkpoints.identity(Summarise(code)) is None


def test_states_come_back_exactly():
    values = {date(2024, 1, 2): Tallied(1, 2), Decimal("1.50"): Tallied(2**70, 1)}
    state = [Tally(2, (1, 2), values), Counter("aab"), datetime(2024, 1, 2, 3), Location("a", 1)]
    state += [
        np.float32(0.1),
        np.eye(2),
        np.empty(0),
        pa.array([["a"], None]),
        pa.table({"a": [1]}),
    ]
    assert repr(decode(encode(state))[:-2]) == repr(state[:-2])
    assert decode(encode(state))[-2:] == state[-2:]


@pytest.mark.parametrize(
    "content",
    [
        pickle.dumps(print),
        msgpack.encode(["record", "os", "system", "true"]),
        msgpack.encode(["record", "schemaops.git.cache", "Cache", "folder"]),
        msgpack.encode(["ndarray", "O", ["tuple", 1], b"12345678"]),
    ],
)
def test_decoding_builds_only_plain_data(content):
    with pytest.raises((TypeError, ValueError)):
        decode(content)
