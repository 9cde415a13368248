import contextlib
import itertools
import re

import numpy as np
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Project

from schemaops.core.errors import SchemaopsError
from schemaops.schema.column import Column
from schemaops.tools.synth import rows as drawing
from schemaops.tools.synth.arrays import Random
from schemaops.tools.synth.patterns import parse_pattern
from schemaops.tools.synth.ranges import OrderedRange
from schemaops.tools.synth.write import synthesise

COLUMNS = [
    {"type": "integer"},
    {"type": "integer", "minimum": -3, "maximum": 3, "missing_values": ["-1"]},
    {"type": "integer", "minimum": 2**62},
    {"type": "integer", "enum": [1, 5, 500], "maximum": 10},
    {"type": "number"},
    {"type": "number", "minimum": 0, "maximum": 1e-9},
    {"type": "number", "maximum": -1e12},
    {"type": "number", "minimum": 2.5, "maximum": 2.5},
    {"type": "decimal", "minimum": "0.10", "maximum": "99.99"},
    {"type": "boolean"},
    {"type": "string"},
    {"type": "string", "enum": ["NA", "a,b", 'say "x"', "007", "é"]},
    {"type": "string", "pattern": r"[A-Z]{2}-\d+(x|yz)?", "min_length": 8, "max_length": 9},
    {"type": "string", "pattern": r"(?i)\p{Greek}+ [[:alpha:]]\.[^a-z]*\z"},
    {"type": "string", "pattern": r"[^@\s]+@\w+\.(com|org)"},
    {"type": "string", "min_length": 2, "max_length": 2},
    {"type": "date"},
    {"type": "date", "format": "%d/%m/%Y", "minimum": "2020-02-27", "maximum": "2020-03-02"},
    {"type": "timestamp", "minimum": "2024-01-01T00:00:00.5"},
    {"type": "timestamp", "format": "%d.%m.%Y %H:%M"},
    {"type": "binary", "max_length": 4},
    {"type": "any"},
    {"type": "list", "items": {"type": "number", "minimum": 0, "nullable": True}, "max_length": 3},
    {"type": "list", "min_length": 1},
    {"type": "list", "one_hot": True, "items": {"type": "integer"}},
    {
        "type": "struct",
        "columns": {
            "on": {"type": "date"},
            "price": {"type": "decimal"},
            "tags": {"type": "list", "items": {"type": "string", "enum": ["a", "b"]}},
        },
    },
]
NULLS = [{}, {"nullable": True}, {"max_null_share": 0.05}]
SUFFIXES = ["csv", "tsv", "jsonl", "parquet", "arrow", "csv.gz"]


def synth(project, columns, rows=200, seed=0, suffix="parquet", snapshot=None, **keys):
    """Write rows, and insist that they validate."""
    path = f"train.{suffix}"
    project.schema(columns, {"training": path}, **keys)
    with contextlib.chdir(project.root):
        assert synthesise("data.schemaops.yaml", path, rows, seed, snapshot, force=True) == []
    assert project.findings("validation") == []
    return pq.read_table(project.root / path).to_pydict() if suffix == "parquet" else None


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_every_kind_of_column_validates_in_every_format(project, suffix):
    kinds = itertools.product(COLUMNS, NULLS[:2])
    synth(project, {f"c {n}": a | b for n, (a, b) in enumerate(kinds)}, 60, suffix=suffix)


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
def test_a_single_column(project, suffix):
    synth(project, {"text": {"type": "string", "nullable": True}}, 30, suffix=suffix)


@given(
    st.lists(st.tuples(st.sampled_from(COLUMNS), st.sampled_from(NULLS)), min_size=1, max_size=4),
    st.integers(1, 60),
    st.integers(),
    st.sampled_from(SUFFIXES),
)
def test_synthetic_rows_validate(tmp_path_factory, kinds, rows, seed, suffix):
    project = Project(tmp_path_factory.mktemp("law"))
    synth(project, {f"c{n}": a | b for n, (a, b) in enumerate(kinds)}, rows, seed, suffix)
    assert project.check("validation").datasets[0].rows == {"training": rows}


@pytest.mark.parametrize(
    "assertions",
    [
        ["total == a + b"],
        ["total == a + b", "b == round(a * 0.2, 2)", "n < m <= n + 3"],
        ["a + b + total == 1"],
        ["abs(total - n * a) < 0.001", "n % 7 == 3"],
        ["n + m == 100", "n == 3 * m"],
        ["a * a == total + 2", "log(b) < -3"],
        ["0 < seconds(end - start) <= 60", "start >= '2030-01-01'"],
        ["days(end - day) == 30"],
        ["(note is None) == (kind == 'x')"],
        ["note.startswith('id-') and len(note) == n", "kind in ['y', 'z']"],
        ["`unit price` == cost * n"],
        ["n in [m, m + 1]"],
        ["n + m == 1000", "n - m == 30"],
        ["flag == (a > 50)", "a == 0 if kind == 'x' else a > 0"],
    ],
)
def test_assertions_hold(project, assertions):
    amount = {"type": "number", "minimum": 0}
    columns = {"a": amount, "b": amount, "total": amount, "n": "integer", "m": "integer"}
    columns |= {"start": "timestamp", "end": "timestamp", "day": "date", "flag": "boolean"}
    columns |= {"unit price": "decimal", "cost": "number"}
    columns |= {"kind": {"type": "string", "enum": ["x", "y", "z"]}}
    columns |= {"note": {"type": "string", "nullable": True}}
    rows = synth(project, columns, 100, assertions={f"a{n}": a for n, a in enumerate(assertions)})
    assert len(set(rows["a"])) > 20
    assert rows["note"].count(None) < 60


def test_the_edges_are_there(project):
    columns = {
        "x": {"type": "number", "minimum": -5, "maximum": 7, "nullable": True},
        "kind": {"type": "integer", "enum": list(range(90))},
        "items": {"type": "list", "items": {"type": "integer"}},
    }
    rows = synth(project, columns, 100)
    assert {-5, -1, 0, 7, None} <= {*rows["x"]}
    assert {*rows["kind"]} == {*range(90)}
    assert [] in rows["items"]


def test_keys_use_up_a_small_domain(project):
    columns = {
        "n": {"type": "integer", "minimum": 1, "maximum": 100, "unique": True},
        "code": {"type": "string", "pattern": "[0-9]{2}", "unique": True},
        "shop": {"type": "integer", "enum": list(range(10)), "role": "id"},
        "day": {"type": "date", "minimum": "2024-01-01", "maximum": "2024-01-10", "role": "time"},
    }
    assert len(synth(project, columns, 100)["n"]) == 100


def test_references_and_one_hot_groups(project):
    project.table("shops.csv", {"id": [7, 11, 13]})
    project.schema({"id": "integer"}, {"training": "shops.csv"}, "shops")
    columns = {
        "id": {"type": "integer", "unique": True},
        "parent": {"type": "integer", "references": "data.id", "nullable": True},
        "shop": {"type": "integer", "references": "shops.id"},
        "red": "integer",
        "blue": "boolean",
    }
    rows = synth(project, columns, one_hot={"colour": ["red", "blue"]})
    assert {*rows["shop"]} == {7, 11, 13}
    assert {*zip(rows["red"], rows["blue"], strict=True)} == {(0, True), (1, False)}


def test_keys_come_from_the_snapshot_that_check_looks_in(project):
    project.table("old.csv", {"id": [7]})
    project.table("live.csv", {"id": [11]})
    snapshots = {"training": "old.csv", "live": {"path": "live.csv", "kind": "serving"}}
    project.schema({"id": "integer"}, snapshots, "shops")
    project.schema({"shop": {"type": "integer", "references": "shops.id"}})
    done = project.cli("synth", "data.schemaops.yaml", "--snapshot", "serving", code=0)
    assert {*done.stdout.split()} == {"shop", "11"}


def test_sensitive_keys_are_not_copied(project):
    project.table("people.csv", {"email": ["ann@example.org"]})
    project.schema(
        {"email": {"type": "string", "sensitive": True}}, {"training": "people.csv"}, "people"
    )
    project.schema({"who": {"type": "string", "references": "people.email"}})
    done = project.cli("synth", "data.schemaops.yaml", code=0)
    assert "ann@" not in done.stdout and "may not occur in `people.email`" in done.stderr


def test_a_snapshot_gets_its_side_of_the_split(project):
    split = {"by": "hash", "key": ["id"], "salt": "s", "shares": {"training": 0.3, "test": 0.7}}
    synth(project, {"id": {"type": "integer", "unique": True}}, snapshot="training", split=split)
    assert project.findings("leakage") == []


@pytest.mark.parametrize(
    ("column", "assertions", "words"),
    [
        ({"type": "boolean", "unique": True}, {}, "only 2 of 50 rows in which `x` is unique"),
        (
            {"type": "string", "pattern": "a{5}", "max_length": 3},
            {},
            "match `a{5}` and have at most 3",
        ),
        ({"type": "integer", "enum": [1], "minimum": 2}, {}, "no value for `x`"),
        ({"type": "integer", "maximum": 0}, {"positive": "x > 0"}, "the assertion `positive`"),
    ],
)
def test_says_what_it_cannot_meet(project, column, assertions, words):
    with pytest.raises(SchemaopsError, match=re.escape(words)) as raised:
        synth(project, {"x": column}, 50, assertions=assertions)
    assert raised.value.line
    assert not (project.root / "train.parquet").exists()


def test_a_seed_fixes_the_bytes(project):
    project.schema(
        {f"c{n}": column for n, column in enumerate(COLUMNS)}, assertions={"a": "c0 < c4"}
    )
    one, again, other = (
        project.cli("synth", "data.schemaops.yaml", "--seed", seed, env=env, code=0).stdout
        for seed, env in [
            (1, {"PYTHONHASHSEED": "1"}),
            (1, {"PYTHONHASHSEED": "2", "TZ": "GMT-9"}),
            (2, {}),
        ]
    )
    assert one == again != other


def test_a_real_snapshot_is_not_replaced(project):
    project.table("train.csv", {"x": [1]})
    project.schema({"x": "integer"})
    assert (
        "--force" in project.cli("synth", "data.schemaops.yaml", "-o", "train.csv", code=2).stderr
    )
    assert project.read("train.csv") == "x\n1\n"


@pytest.mark.parametrize(
    "pattern", [r"(ab|c)*d{2,}", r"[]a-]\[\x41{3}", r"(?P<n>a+?|)b{,2}", r"^\(\d\)$"]
)
def test_patterns_match(pattern):
    for text in parse_pattern(pattern).draw(Random(0), np.arange(12)).to_pylist():
        assert re.fullmatch(pattern.replace("{,", r"\{,"), text)


def between(minimum, maximum):
    return {"minimum": minimum, "maximum": maximum}


SHAPED = [
    {"type": "number", "standardised": True, "nullable": True},
    {"type": "number", "stats": {"mean": between(9, 11), "deviation": between(2, 3)}},
    {"type": "number", **between(0, 500), "stats": {"mean": between(10, 15), "max_z_score": 4}},
    {"type": "integer", "stats": {"percentiles": {"50": between(30, 40), "99": {"maximum": 90}}}},
    {"type": "integer", "unique": True, "stats": {"mean": between(5000, 6000)}},
    {"type": "integer", "stats": {"distinct": between(3, 5)}},
    {"type": "decimal", "minimum": 0, "stats": {"deviation": {"maximum": 5}}},
    {"type": "boolean", "stats": {"shares": {"true": between(0.01, 0.05)}}},
    {"type": "string", "enum": [*"abcdef"], "stats": {"most_frequent": "e"}},
    {"type": "string", "stats": {"shares": {"n/a": between(0.4, 0.5)}}},
    {"type": "string", "stats": {"most_frequent_word": "The"}},
]


@pytest.mark.parametrize(("rows", "seed"), [(30, 0), (100, 1), (1000, 2)])
def test_statistics_are_met(project, rows, seed):
    synth(project, {f"c{n}": column for n, column in enumerate(SHAPED)}, rows, seed)


def test_statistics_are_met_beside_assertions_and_encodings(project):
    flag = {"type": "integer", "enum": [0, 1]}
    columns = {
        "fare": {"type": "number", **between(0, 500), "stats": {"mean": between(10, 15)}},
        "tip": {"type": "number", "minimum": 0, "stats": {"mean": between(1, 3)}},
        "cash": flag | {"stats": {"mean": between(0.8, 0.9)}},
        "card": flag,
    }
    synth(project, columns, assertions={"modest": "tip <= fare"}, one_hot={"by": ["cash", "card"]})


def test_one_flag_of_many_gets_its_share(project):
    flags = {f"f{n}": {"type": "integer", "enum": [0, 1]} for n in range(10)}
    flags["f0"] |= {"stats": {"mean": between(0.6, 0.65)}}
    flags["f1"] |= {"stats": {"mean": between(0.2, 0.25)}}
    synth(project, flags, one_hot={"kind": [*flags]})


def test_a_statistic_that_cannot_be_met_is_named(project):
    column = {"type": "number", "maximum": 5, "stats": {"mean": {"minimum": 6}}}
    with pytest.raises(SchemaopsError, match=r"`stats\.mean` of `x`"):
        synth(project, {"x": column})
    assert not (project.root / "train.parquet").exists()


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_integers_beyond_64_bits(project, suffix):
    columns = {
        "hash": {"type": "integer", **between(0, 2**64 - 1)},
        "iccid": {"type": "integer", "minimum": 89 * 10**18, "unique": True},
        "debt": {"type": "integer", "maximum": -(10**30), "nullable": True},
        "code": {"type": "integer", "enum": [1, 10**25]},
    }
    drawn = synth(project, columns, suffix=suffix, assertions={"apart": "hash < iccid"})
    assert drawn is None or (max(drawn["hash"]), max(drawn["code"])) == (2**64 - 1, 10**25)


def test_snapshots_do_not_copy_each_other(project):
    columns = {name: {"type": "number"} for name in "abcd"}
    training, test = (
        {*zip(*synth(project, columns, snapshot=name).values(), strict=True)}
        for name in ("training", "test")
    )
    assert not training & test


@pytest.mark.parametrize(
    "column", [c for c in COLUMNS if c["type"] in ("integer", "number", "date", "timestamp")]
)
def test_many_positions_give_the_values_that_each_gives_alone(column):
    scale = OrderedRange(Column(**column))
    positions = np.array(
        [scale.low, scale.high, -0.0, 0.5, 1.5, -3.2, 19_000.4, 1.7e9, 1e12], float
    )
    assert scale.values(positions).to_pylist() == list(map(scale.value, positions.tolist()))


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(drawing, "_MAX_CHUNK_ROWS", 100)
    monkeypatch.setattr(drawing, "_FITTED_CHUNK_ROWS", 700)


def test_rows_drawn_in_pieces_are_valid_as_a_whole(project, small_pieces):
    columns = {
        "id": {"type": "integer", **between(1, 3000), "unique": True},
        "parent": {"type": "integer", "references": "data.id"},
        "rare": {"type": "string", "max_null_share": 0.01},
    }
    piecewise = {f"c{n}": SHAPED[n] for n in (0, 3, 7, 8, 9, 10)}
    assert len(synth(project, columns | piecewise, 3000)["id"]) == 3000


@pytest.mark.parametrize("number", [1, 2, 4, 5])
def test_statistics_that_need_the_whole_table_get_it(project, small_pieces, number):
    synth(project, {"x": SHAPED[number]}, 1500)


def test_keys_that_run_out_in_a_later_piece_are_counted_from_the_start(project, small_pieces):
    with pytest.raises(SchemaopsError, match="only 250 of 400 rows"):
        synth(project, {"x": {"type": "integer", **between(1, 250), "unique": True}}, 400)


def test_an_assertion_gives_way_to_a_statistic(project):
    columns = {"x": {"type": "number", "stats": {"mean": between(1, 2)}}, "y": "integer"}
    synth(project, columns, 1000, assertions={"below": "x < y"})


@pytest.mark.parametrize(("stride", "count"), [(2, 150), (1, 60)], ids=["pairs", "chain"])
def test_many_assertions(project, stride, count):
    columns = {f"c{n}": "number" for n in range(stride * count + 1)}
    ordered = {f"a{n}": f"c{stride * n} < c{stride * n + 1}" for n in range(count)}
    synth(project, columns, 20, assertions=ordered)


def test_a_chain_of_equations(project):
    columns = {f"c{n}": "integer" for n in range(51)}
    synth(project, columns, 20, assertions={f"a{n}": f"c{n + 1} == c{n} + 1" for n in range(50)})


def test_what_is_ignored_is_named(project):
    day = {"type": "date", "role": "time", "frequency": "1 day", "max_age": "7 days"}
    project.schema({"day": day, "x": "number"}, assertions={"small": "mean(x) < 1"})
    said = project.cli("synth", "data.schemaops.yaml", code=0).stderr
    for words in ("`frequency` of `day`", "`max_age` of `day`", "the totals in `small`"):
        assert f"ignore {words}" in said


def test_a_column_that_many_assertions_share(project):
    columns = {f"c{n}": "integer" for n in range(41)}
    offsets = {f"a{n}": f"c{n} == c0 + {n}" for n in range(1, 41)}
    synth(project, columns, 20, assertions=offsets | {"positive": "c0 > 0"})


def test_a_shared_column_moves_when_no_other_can(project):
    columns = {f"c{n}": {"type": "number", **between(2e7, 3e7)} for n in range(20)}
    below = {name: f"{name} < top" for name in columns}
    synth(project, columns | {"top": "number"}, 20, assertions=below)


def test_an_assertion_sets_a_length(project):
    synth(project, {"digest": "string"}, 20, assertions={"whole": "len(digest) == 64"})


def nested(depth, **keys):
    return (
        {"type": "list", "items": nested(depth - 1, **keys), **keys}
        if depth
        else {"type": "number"}
    )


@pytest.mark.parametrize("keys", [{}, {"max_length": 1000}, {"min_length": 1}])
def test_nested_lists_stay_small(project, keys):
    project.schema({"n": nested(12, **keys)}, {"training": "s.jsonl"})
    project.cli("synth", "data.schemaops.yaml", "--rows", 20, "-o", "s.jsonl", code=0)
    assert len(project.read("s.jsonl")) < 5_000_000
    assert project.findings("validation") == []


def test_a_value_that_must_be_huge_is_refused(project):
    project.schema({"n": nested(4, min_length=1000)})
    assert "too large" in project.cli("synth", "data.schemaops.yaml", code=2).stderr


def test_csv_holds_no_formula(project):
    columns = {
        "a": {"type": "string", "enum": ["=1+1", "@SUM(1)", "-2+3", "ok"]},
        "b": {"type": "string", "pattern": "[=+@x-][a-z]{3}"},
        "phone": {"type": "string", "pattern": r"\+1-555-\d{4}"},
    }
    project.schema(columns)
    done = project.cli("synth", "data.schemaops.yaml", code=0)
    assert all(line.startswith("ok,x") for line in done.stdout.splitlines()[1:])
    assert "`=1+1`" in done.stderr
    for columns in ({"=a()": "integer"}, {"a": {"type": "string", "enum": ["=1"]}}):
        project.schema(columns)
        assert "formula" in project.cli("synth", "data.schemaops.yaml", code=2).stderr
        project.cli("synth", "data.schemaops.yaml", "-o", "s.jsonl", code=0)
