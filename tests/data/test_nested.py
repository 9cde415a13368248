import json
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import init, read, settle

from schemaops.data.readers.nested import _decoded
from schemaops.schema.column import Column

LINE = {"type": "struct", "columns": {"sku": {"type": "string"}, "n": {"type": "integer"}}}


def write(project, name, cells):
    if name.endswith(".csv"):
        cells = [cell if cell is None else json.dumps(cell) for cell in cells]
    project.table(name, {"id": range(len(cells)), "x": cells})


def found(project):
    findings = project.findings("validation")
    return sorted((f.subject or "", f.rule, f.count, f.values) for f in findings)


@pytest.mark.parametrize("name", ["a.parquet", "a.jsonl", "a.csv"])
@pytest.mark.parametrize("repeats", [1, 20])
def test_faults_inside_lists_and_structs_are_counted_by_row(project, name, repeats):
    good, bad = {"sku": "a", "n": 1}, {"sku": None, "n": -1}
    write(project, name, [[good], [bad, bad], [], None, [good | {"extra": 1}, None]] * repeats)
    fields = LINE["columns"] | {"n": {"type": "integer", "minimum": 0}}
    column = {"type": "list", "min_length": 1, "items": {"type": "struct", "columns": fields}}
    project.schema({"id": "integer", "x": column}, {"training": name})
    assert found(project) == [
        ("", "null-value", repeats, []),
        ("", "wrong-length", repeats, []),
        ("x[]", "null-value", repeats, []),
        ("x[]", "unexpected-column", repeats, []),
        ("x[].n", "out-of-range", repeats, [-1]),
        ("x[].sku", "null-value", repeats, []),
    ]


def test_a_wrong_type_is_found_at_its_own_depth(project):
    project.table("a.jsonl", {"x": [[[1]], [[2, "two"]], [3], "four"]})
    inner = {"type": "list", "items": {"type": "integer"}}
    project.schema({"x": {"type": "list", "items": inner}}, {"training": "a.jsonl"})
    assert [row[:3] for row in found(project)] == [
        (subject, "wrong-type", 1) for subject in ("", "x[]", "x[][]")
    ]


@pytest.mark.parametrize("where", ["outside", "inside"])
def test_sensitive_covers_what_lies_inside_and_around_it(project, where):
    project.table("a.jsonl", {"x": [{"pin": 987654}, [{"pin": 987654}]] * 20})
    pin = {"type": "integer", "maximum": 9, "sensitive": where == "inside"}
    column = {"type": "struct", "columns": {"pin": pin}, "sensitive": where == "outside"}
    project.schema({"x": column}, {"training": "a.jsonl"})
    result = project.check("validation")
    assert len(result.findings) == 2
    assert "987654" not in result.to_json()


def test_maps_vectors_and_personal_fields_are_inferred(project):
    table = {
        "map": pa.array([[("k", 1)], None], pa.map_(pa.string(), pa.int32())),
        "vector": pa.array([[0.1, 0.2]] * 2, pa.list_(pa.float32(), 2)),
        "user": [{"email": "a@example.org", "age": 3}, {"email": "b@example.org"}],
    }
    pq.write_table(pa.table(table), project.root / "a.parquet")
    columns = settle(project.root / "a.parquet")[1]
    assert list(columns["map"].items.columns) == ["key", "value"]
    assert (columns["vector"].min_length, columns["vector"].max_length) == (2, 2)
    email, age = map(columns["user"].columns.get, ["email", "age"])
    assert (email.sensitive, email.nullable, age.sensitive, age.nullable) == (
        True,
        False,
        False,
        True,
    )
    user = {"email": "c@example.org"}
    project.table("b.jsonl", {"map": [{"any": 2}], "vector": [[1, 2, 3]], "user": [user]})
    init(project, "a.parquet", "b.jsonl")
    assert found(project) == [("", "wrong-length", 1, [])]


def test_lists_as_pandas_prints_them(project):
    project.table("train.csv", {"x": ["['a', 'b']", "['c']", "[oops"]})
    project.schema({"x": {"type": "list", "items": {"type": "string", "enum": ["a", "b"]}}})
    assert found(project) == [("", "wrong-type", 1, []), ("x[]", "unknown-value", 1, ["c"])]


@pytest.mark.parametrize(("key", "rows"), [("u{}@example.org", 3), ("user{}", 30)])
def test_the_keys_of_a_map_are_not_written_into_the_schema(project, key, rows):
    lines = (json.dumps({"seen": {key.format(n): 1}}) + "\n" for n in range(rows))
    project.write("a.jsonl", "".join(lines))
    seen = settle(project.root / "a.jsonl")[1]["seen"]
    assert (seen.type, seen.columns) == ("struct", None)
    init(project, "a.jsonl")
    assert not project.findings("validation")


def test_json_in_a_cell_keeps_its_point_in_a_file_of_decimal_commas(project):
    project.write("a.csv", "price;sizes\n2,5;[1.234]\n")
    sizes = Column(type="list", items=Column(type="decimal"))
    found = read(project.root / "a.csv", {"price": "number", "sizes": sizes})
    assert found == {"price": [2.5], "sizes": [[Decimal("1.234")]]}


KEYS = st.text("'\"\\(),:é\n\0 1.Nonea", max_size=6)
SINGLE_VALUES = st.none() | st.booleans() | st.integers() | st.floats() | KEYS
PYTHON_VALUES = st.recursive(
    SINGLE_VALUES,
    lambda inner: (
        st.lists(inner)
        | st.tuples(inner)
        | st.dictionaries(KEYS, inner)
        | st.dictionaries(st.integers() | st.none(), inner)
    ),
    max_leaves=8,
)


@settings(max_examples=200)
@given(st.lists(PYTHON_VALUES, max_size=3))
def test_what_python_prints_is_read_as_its_json_is(value):
    assert _decoded(repr(value)) == _decoded(json.dumps(value)) is not None


@pytest.mark.parametrize("cell", ["[5in, 6in]", r"['a\d']", "['open]", "{a: 1}", r"['\x']"])
def test_other_text_is_refused_without_a_warning(cell, recwarn):
    assert (_decoded(cell), len(recwarn)) == (None, 0)
