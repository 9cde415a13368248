import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import brief, lines, read, source, types

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import chunks, json_rows
from schemaops.data.readers.block import PART_SHIFT
from schemaops.data.readers.json_rows import JsonRows

AWKWARD = st.text('{}[],:"\\\né ', max_size=5)
OBJECTS = st.lists(st.dictionaries(st.sampled_from(["a", '}"', "\\"]), AWKWARD), max_size=12)


@settings(max_examples=80)
@given(OBJECTS, st.sampled_from([None, 1]), st.sampled_from(["\n", "\r\n"]), st.integers(8, 90))
def test_any_cut_of_an_array_gives_the_rows_and_their_lines(
    tmp_path_factory, objects, indent, ending, size
):
    rows = [json.dumps(row, indent=indent, ensure_ascii=False) for row in objects]
    path = tmp_path_factory.getbasetemp() / "cut.json"
    path.write_bytes(("[\n" + ",\n".join(rows) + " ]\n").replace("\n", ending).encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(chunks, "CHUNK_BYTES", size)
        patch.setattr(json_rows, "_FIRST_SAMPLE", 1)
        names = {name for row in objects for name in row}
        for name, cells in read(path, dict.fromkeys(names, "string")).items():
            assert [cell for cell in cells if cell] == [r[name] for r in objects if r.get(name)]
        assert lines(path) == [
            2 + sum(row.count("\n") + 1 for row in rows[:number]) for number in range(len(rows))
        ]


@pytest.mark.parametrize("size", [64, 2**20])
@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ('{"a":"secret},', "invalid control character at column 15"),
        ('{"a":1,"a":2},', "same key twice"),
        ('{"a":1} {"a":2},', "array of objects"),
        ('{"a":1},,', "array of objects"),
        ('{"a":1}},', "array of objects"),
        ('{"a":[1},', "not valid JSON"),
        ("null,", "array of objects"),
        ("1," * 99, "array of objects"),
        ('{"a":1}][', "array of objects"),
        ("<<<<<<< HEAD", "conflict"),
    ],
)
def test_a_fault_in_an_array_is_named_but_not_quoted(project, monkeypatch, size, fault, cause):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", size)
    good = '{"a":1},\n' * 40
    with pytest.raises(SchemaopsError, match=cause) as raised:
        read(project.write("a.json", f'[\n{good}{fault}\n{good}{{"a":1}}]'), {"a": "integer"})
    assert raised.value.line == 42
    assert "secret" not in raised.value.message


@pytest.mark.parametrize("end", ["", ",", ",\n"])
def test_an_array_that_ends_after_a_row_is_cut_short(project, end):
    with pytest.raises(SchemaopsError, match="not closed"):
        read(project.write("a.json", '[{"a":1},{"a":2}' + end))


def test_a_comma_after_the_last_row_is_named(project):
    with pytest.raises(SchemaopsError, match=r"a.json:3: .*comma after the last"):
        read(project.write("a.json", '[\n{"a":1},\n]'))


@pytest.mark.parametrize("size", [1001, 2000])
def test_the_limit_on_a_row_of_an_array_is_exact(project, monkeypatch, size):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 96)
    monkeypatch.setattr(chunks, "MAX_ROW_BYTES", 1000)

    def write(row_bytes):
        row = '{"a":"' + "x" * (row_bytes - 8) + '"}'
        return project.write("a.json", "[\n" + row + ',\n{"a": "b"}' * 200 + "]")

    assert len(read(write(1000))["a"]) == 201
    with pytest.raises(SchemaopsError, match="row is over") as raised:
        read(write(size))
    assert raised.value.line == 2


@pytest.mark.parametrize(
    ("type_", "usual", "rare"),
    [
        ("decimal", "1.10", "12345678901234567890.123456789"),
        ("integer", "3.0", "NaN"),
        ("integer", "3", "1.5"),
        ("integer", "3", '"n/a"'),
        ("number", "NaN", "0.5"),
        ("string", '"x"', "1.10"),
        ("string", '", \\"x\\": 1"', "true"),
        ("string", '"x"', "NaN"),
        ("any", "null", '"x"'),
    ],
)
def test_untidy_values_stay_on_the_fast_path(project, monkeypatch, type_, usual, rare):
    cells = [usual] * 900 + [rare] + [usual] * 99
    path = project.write("a.jsonl", "".join(f'{{"n": 1, "x": {cell}}}\n' for cell in cells))
    with monkeypatch.context() as patch:
        patch.setattr(JsonRows, "_by_arrow", lambda *_: None)
        expected = read(path, {"x": type_}), types(path)
    monkeypatch.delattr(JsonRows, "records")
    assert (read(path, {"x": type_}), types(path)) == expected


@pytest.mark.parametrize("repeats", [1, 40])
def test_json_keys_may_vary_and_types_may_not(project, repeats):
    path = project.write("a.jsonl", '{"a":1,"x":null}\n' * repeats + '{"b":2,"a":"one","c":NaN}\n')
    assert list(types(path)) == ["a", "x", "b", "c"]
    nullable = {"type": "number", "nullable": True}
    columns = {"a": "integer", **dict.fromkeys(["b", "c", "x", "gone"], nullable)}
    project.schema(columns, {"training": "a.jsonl"})
    assert sorted(brief(project.findings("validation"))) == [
        ("missing-column", "gone", None, [None]),
        ("wrong-type", "a", 1, [repeats + 1]),
    ]


@pytest.mark.parametrize("repeats", [1, 40])
@pytest.mark.parametrize(
    "line", ['{"a":"secret', "null", '{"a":1,"a":2}', '{"a":1}{"a":2}', "<<<<<<< x", '{"a":' * 9999]
)
def test_a_broken_json_line_is_named_but_not_quoted(project, repeats, line):
    path = project.write("a.jsonl", '{"a":1}\n' * repeats + line + '\n{"a":1}\n')
    with pytest.raises(SchemaopsError) as raised:
        read(path, {"a": "integer"})
    assert raised.value.line == repeats + 1
    assert "secret" not in raised.value.message


def test_a_key_that_whole_chunks_lack_is_missing_in_their_rows(project, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 64)
    project.write("a.jsonl", '{"n": 1}\n' * 50 + '{"n": 1, "x": 2}\n')
    project.schema({"n": "integer", "x": "integer"}, {"training": "a.jsonl"})
    assert [(f.rule, f.count) for f in project.findings("validation")] == [("null-value", 50)]


def test_an_array_on_one_line_is_located_by_row(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "CHUNK_BYTES", 64)
    path = tmp_path / "one.json"
    path.write_text(json.dumps([{"a": n} for n in range(1, 41)]) + "\n")
    assert lines(path) == list(range(1, 41))
    # As on Spark's driver, which has not read the earlier parts.
    opened = source(path)
    (block,) = list(opened.parts())[3](None)
    assert opened.locate([3 << PART_SHIFT])[0].row == block.stored("a")[0].as_py()
