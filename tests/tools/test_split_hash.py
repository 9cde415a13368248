import re
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import pyarrow as pa
import pytest
from support import ROOT

from schemaops.engine.stats.split_hash import key_text, part_numbers, positions

PAGE = (ROOT / "docs/split-hash.md").read_text(encoding="utf-8")
# From `md5sum`. Users' splits depend on these, so they never change.
VECTORS = [
    ("sample", "tips", ["42"], "8c38c50b1d116"),
    ("split", "tips", ["42"], "35598ddcd8186"),
    ("split", "", ["t-00000007"], "0212356c9f512"),
    ("split", "tips", ["café", "2024-01-31"], "3d193752cd7f2"),
]
SPELLINGS = [
    ("3", [3, 3.0, "3.0", " 3", Decimal("3.00")]),
    ("100", [100, "100.0", 100.0]),
    ("12345678901234", [12345678901234.0]),
    ("-1.5", [-1.5, "-1.50", Decimal("-1.500")]),
    ("0.00001", [1e-05, "1e-05", "1e-5", "0.00001", "1.000E-05"]),
    ("-1315" + "0" * 20, [-1.315e23, "-1.315e+23"]),
    ("12.5", ["1.250000000000000000e+01"]),
    ("0", [0.0, "0.000e+00"]),
    ("1e5", ["1e5"]),
    ("007", ["007"]),
    ("v1.0", ["v1.0"]),
    ("true", [True, "True", "TRUE"]),
    ("", [None, ""]),
    ("2024-01-30", [date(2024, 1, 30), datetime(2024, 1, 30), "2024-01-30T00:00:00Z"]),
    (
        "2024-01-31 09:30:00",
        [datetime(2024, 1, 31, 9, 30, tzinfo=UTC), "2024-01-31T09:30", "2024-01-31 11:30:00+02:00"],
    ),
    ("2024-01-31 09:30:00.25", [datetime(2024, 1, 31, 9, 30, 0, 250_000)]),
]


@pytest.mark.parametrize(("purpose", "salt", "key", "digits"), VECTORS)
def test_the_hash_is_frozen(purpose, salt, key, digits):
    texts = [key_text(pa.array([cell])) for cell in key]
    assert positions(texts, salt, purpose)[0] * 2**52 == int(digits, 16)
    assert digits in PAGE


@pytest.fixture
def database():
    database = duckdb.connect()
    definitions, query = re.search(r"```sql\n(.*?)\n\n(.*?)```", PAGE, re.DOTALL).groups()
    database.execute(definitions)
    return database, query


def test_a_value_has_one_text_here_and_in_sql(database):
    for text, cells in SPELLINGS:
        for cell in cells:
            given = pa.table({"cell": [cell]})
            assert key_text(given["cell"].combine_chunks()).to_pylist() == [text]
            database[0].register("given", given)
            assert database[0].sql("SELECT key_text(cell) FROM given").fetchall() == [(text,)]


def test_the_documented_query_chooses_the_same_rows(database):
    connection, query = database
    days = [date(2024, 1, 1 + n % 28) for n in range(2000)]
    trips = pa.table({"trip_id": range(2000), "day": days})
    connection.register("trips", trips)
    keys = [column.combine_chunks() for column in trips.columns]
    sampled = positions([*map(key_text, keys)], "tips", "sample") < 0.5
    parts = part_numbers(keys, "tips", {"training": 0.8, "test": 0.2})
    expected = [(n, days[n], ["test", "training"][parts[n]]) for n in range(2000) if sampled[n]]
    assert sorted(connection.sql(query).fetchall()) == expected
    # One salt, yet the sample is split like the whole.
    assert 0.17 < (parts[sampled] == 0).mean() < 0.23
