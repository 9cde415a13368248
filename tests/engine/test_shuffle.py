"""The executors' side of a shuffle, run in this process with runs and hashes made to be awkward."""

from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

from schemaops.data.readers.batches import block_of
from schemaops.data.readers.source import source_of
from schemaops.engine import keys as local_keys
from schemaops.engine.keys import HashKeys
from schemaops.engine.local import LocalEngine
from schemaops.engine.spark import keys, shuffle
from schemaops.schema.column import Column

DECLARED = {"k": Column(type="string")}
BLOCK_ROWS, BUCKETS = 100, 3


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    monkeypatch.setattr(shuffle, "CHUNK_BYTES", 10_000)
    monkeypatch.setattr(keys, "_RANKING_BATCH_ROWS", 200)


def skewed_keys(seed, rows):
    random = np.random.default_rng(seed)
    numbers = pa.array(random.zipf(1.3, rows), mask=random.random(rows) < 0.05)
    return pa.table({"k": numbers.cast(pa.string())})


def reader_of(table, nulls=False, exact=True):
    def blocks(_):
        for start in range(0, len(table), BLOCK_ROWS):
            yield block_of(table[start : start + BLOCK_ROWS].to_batches()[0], DECLARED, "", start)

    return shuffle.KeyReader(blocks, HashKeys(("k",), nulls), exact)


def buckets_of(*readers):
    sent = [
        p
        for side, r in enumerate(readers)
        for p in shuffle._bucket_messages(r, side, BUCKETS, None)
    ]
    parcels = pa.Table.from_batches(sent[::-1])
    groups = (parcels.filter(pc.field("bucket") == number) for number in range(BUCKETS))
    return [shuffle._read_bucket(group) for group in groups if len(group)]


def measured(measure, *readers):
    return reduce(measure.merge, map(measure.scan, buckets_of(*readers)))


def locally(ask, *tables):
    engine = LocalEngine()
    return engine.run(ask(*(engine.open(source_of(table, DECLARED)) for table in tables)))


@pytest.mark.parametrize("colliding", [False, True])
def test_counts_are_exact_even_where_hashes_collide(monkeypatch, colliding):
    ours, theirs = skewed_keys(1, 3000), skewed_keys(2, 1000)
    repeats = locally(lambda table: table.repeats(["k"]), ours)
    matches = locally(lambda a, b: a.matches(["k"], b, ["k"], list_missing=True), ours, theirs)
    if colliding:
        hash_rows = local_keys.hash_rows
        monkeypatch.setattr(local_keys, "hash_rows", lambda *given: hash_rows(*given) % 7)
    assert measured(keys.FindRepeats(), reader_of(ours)) == repeats
    assert measured(keys.FindMatches(True), reader_of(ours), reader_of(theirs)) == matches


def test_a_sample_of_identical_rows_is_the_local_one():
    table = skewed_keys(3, 3000)
    reader = reader_of(table, nulls=True, exact=False)
    chosen = measured(keys.DrawSample(500), reader).pairs
    positions = sum(keys.sampled_positions(reader, chosen, None))
    assert positions.tolist() == locally(lambda t: t.sample(["k"], 500), table).positions.tolist()


def test_a_common_key_does_not_swamp_its_bucket():
    (bucket,) = buckets_of(reader_of(pa.table({"k": ["same"] * 5000})))
    assert bucket.rows.sum() == 5000
    assert len(bucket.rows) < 500
