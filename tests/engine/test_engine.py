import gc
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemaops.data.readers import batches
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.source import Source, source_of
from schemaops.engine import keys, local, scan
from schemaops.engine.stats import tally
from schemaops.engine.stats.arrays import group_codes
from schemaops.engine.stats.hashing import hash_rows
from schemaops.engine.stats.summary import Summary
from schemaops.engine.tasks import drive, gather
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec

COLUMNS = {"k": Column(type="string"), "n": Column(type="integer")}


@pytest.fixture(params=["sound hash", "colliding hash"])
def engine(request, monkeypatch):
    monkeypatch.setattr(scan, "KEPT_BYTES", 0)
    if request.param == "colliding hash":
        monkeypatch.setattr(keys, "hash_rows", lambda *given: hash_rows(*given) % np.uint64(3))
    return local.LocalEngine()


def table(engine, path, k):
    pq.write_table(
        pa.table({"k": pa.array(k, pa.string()), "n": range(len(k))}), path, row_group_size=3
    )
    return engine.open(Source([DataFile(path.name, str(path))], SnapshotSpec(path=""), COLUMNS))


def test_key_operations_are_exact(engine, tmp_path):
    ours = table(engine, tmp_path / "a.parquet", ["a", "b", None, "c", "a", None, "d", "a", "e"])
    theirs = table(engine, tmp_path / "b.parquet", ["e", "a", None, "x", "c"])
    repeats, matches = engine.run(
        gather(ours.repeats(["k"]), ours.matches(["k"], theirs, ["k"], list_missing=True))
    )
    assert [position.row for position in ours.locate(repeats.positions)] == [5, 8]
    assert (matches.found.counts(), matches.missing.counts()) == (
        {"a": 3, "c": 1, "e": 1},
        {"b": 1, "d": 1},
    )
    join = engine.run(ours.join(["k"], theirs, ["k", "n"], 10))
    pairs = zip(join.ours.table["n"].to_pylist(), join.theirs.table["n"].to_pylist(), strict=True)
    assert (sorted(pairs), join.unmatched, join.repeated) == ([(3, 4), (8, 0)], (4, 2), (3, 1))


def test_a_sample_keeps_identical_rows_and_ignores_order(tmp_path):
    engine, k = local.LocalEngine(), ["common"] * 800 + [str(n) for n in range(200)]
    samples = [
        engine.run(table(engine, tmp_path / f"{step}.parquet", k[::step]).sample(["k"], 200))
        for step in (1, -1)
    ]
    assert samples[0].table == samples[1].table
    assert 140 < samples[0].table["k"].to_pylist().count("common") < 180


@given(
    st.lists(st.none() | st.text(max_size=9) | st.just("x" * 300), min_size=1), st.integers(0, 3)
)
def test_equal_text_and_only_that_has_equal_hashes(texts, offset):
    plain = pa.array(["pad"] * offset + texts, pa.string())[offset:]
    hashes = hash_rows([plain], len(texts))
    assert len(set(hashes)) == len(set(texts)) == len(set(zip(texts, hashes, strict=True)))
    assert (hashes == hash_rows([plain.dictionary_encode()], len(texts))).all()


def test_every_byte_of_a_long_text_counts_in_its_hash_and_no_other():
    texts = [
        "a" * at + "b" + "a" * (size - at) for size in range(190, 210) for at in range(size + 1)
    ]
    hashes = hash_rows([pa.array(texts)], len(texts))
    assert len(set(hashes)) == len(texts)
    assert (hash_rows([pa.array(texts[::-1])], len(texts)) == hashes[::-1]).all()


@given(st.lists(st.none() | st.floats(-1e9, 1e9)), st.integers(0, 20))
def test_merged_summaries_equal_the_whole(numbers, cut):
    values = pa.array(numbers, pa.float64())
    whole, merged = Summary.of(values), Summary.of(values[:cut]).merge(Summary.of(values[cut:]))
    assert (merged.rows, merged.nulls, merged.minimum) == (whole.rows, whole.nulls, whole.minimum)
    assert merged.frequent.as_dict() == whole.frequent.as_dict()
    assert merged.histogram.counts.tolist() == whole.histogram.counts.tolist()
    assert [*merged.moments] == pytest.approx([*whole.moments], rel=1e-9, abs=1e-3)


@given(st.lists(st.integers(0, 9)), st.integers(0, 20))
def test_merged_tallies_equal_the_whole_even_when_full(numbers, cut):
    values, positions = pa.array(numbers, pa.int64()), np.arange(len(numbers))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tally, "MAX_TALLIED", 4)
        first, second = (
            tally.Tally.of(positions[:cut], values[:cut]),
            tally.Tally.of(positions[cut:], values[cut:]),
        )
        assert first.merge(second) == tally.Tally.of(positions, values)


@given(st.lists(st.none() | st.lists(st.none() | st.integers(0, 2), max_size=3), min_size=1))
def test_equal_lists_and_only_those_have_equal_hashes(lists):
    records = [None if items is None else {"items": items} for items in lists]
    for values in (pa.array([[7], *lists])[1:], pa.array([{"items": [7]}, *records])[1:]):
        hashes, texts = hash_rows([values], len(lists)), list(map(repr, lists))
        assert len(set(hashes)) == len(set(texts)) == len(set(zip(texts, hashes, strict=True)))


EXTREMES = st.sampled_from([-(2**63), 2**63 - 1, 2**70, 300, 70_000, None])


@given(st.lists(st.integers(0, 40) | EXTREMES), st.booleans())
def test_the_repeats_of_an_integer_key_are_exact(numbers, is_sorted):
    numbers = sorted(numbers, key=lambda n: n or 0) if is_sorted else numbers
    texts = pa.array([n if n is None else str(n) for n in numbers], pa.string())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(batches, "BLOCK_ROWS", 4)
        engine = local.LocalEngine()
        ours = engine.open(source_of(pa.table({"n": texts}), COLUMNS))
        found = engine.run(ours.repeats(["n"]))
    rows = [row for row, n in enumerate(numbers) if n is not None and n in numbers[:row]]
    assert (found.rows, found.counts()) == (len(rows), Counter(numbers[row] for row in rows))
    located = [place.row - 1 for place in ours.locate(found.positions)]
    assert located == rows[: len(located)]


def test_long_vectors_hash_alike_whatever_rows_are_beside_them():
    vectors = np.random.default_rng(0).random((300, 500)).tolist()
    together = hash_rows([pa.array(vectors)], 300)
    assert (hash_rows([pa.array([[1.0], *vectors[:2]])], 3)[1:] == together[:2]).all()
    assert len(set(together)) == 300


FIELDS = {
    "a": st.none() | st.text("1:", max_size=2),
    "b": st.none() | st.sampled_from([0.0, -0.0, 1.5]),
}


@given(st.lists(st.none() | st.fixed_dictionaries(FIELDS), min_size=1))
def test_structs_are_grouped_by_their_values(structs):
    column = pa.array(structs, pa.struct({"a": pa.string(), "b": pa.float64()}))
    codes = group_codes(pa.table({"x": column})).tolist()
    assert [codes.index(code) for code in codes] == [structs.index(value) for value in structs]


def test_a_failed_task_leaves_no_other_unstarted(recwarn):
    async def fail():
        raise ValueError

    async def succeed():
        return 1

    with pytest.raises(ValueError):
        drive(gather(fail(), gather(succeed())), lambda: None)
    gc.collect()
    assert not recwarn.list
