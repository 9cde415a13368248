import os

import jsonschema
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from schemaops.core.errors import SchemaopsError
from schemaops.git.cache import Cache
from schemaops.schema.json_schema import json_schema
from schemaops.schema.load import parse_schema, schema_text

SCHEMA = """\
schemaops: 1
owner: pricing
snapshots:
  training: train.csv
  last_week: {path: week.csv, kind: serving, min_rows: 10}
columns:
  country:
    type: string
    tolerance: .01
    enum: [NO, 010, 12:30, 1e3, ~, null]
  fare:
    type: number
    nullable: yes
    maximum: 1e3
  at:
    type: timestamp
    minimum: 2024-01-01T01:00:00+01:00
  tags:
    type: list
    items: {type: integer, minimum: 99999999999999999999}
assertions:
  cheap: fare < 100
slices: [country]
waivers:
  - rule: out-of-range
    reason: Known.
    until: 2030-01-01
"""


def load(text):
    return parse_schema(text.encode(), "s.schemaops.yaml").schema


def test_values_take_the_type_of_their_column():
    columns = load(SCHEMA).columns
    assert columns["country"].enum == ["NO", "010", "12:30", "1e3", "~", "null"]
    assert columns["fare"].maximum == 1000
    assert columns["at"].minimum.isoformat() == "2024-01-01T00:00:00"
    assert columns["tags"].items.minimum == 99999999999999999999


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"---\n{text}...\n",
        lambda text: text.replace("\n", "  \n\n").rstrip(),
        lambda text: schema_text(load(text)),
    ],
)
def test_however_it_is_saved_it_means_the_same(saved):
    assert load(saved(SCHEMA)) == load(SCHEMA)


def test_a_cached_schema_equals_the_validated_one(tmp_path, monkeypatch):
    exact = "  price: {type: decimal, enum: [1.10]}\n  x: {type: number, maximum: inf}\nassertions"
    content = SCHEMA.replace("assertions", exact).encode()
    validated = parse_schema(content, "a", Cache(str(tmp_path))).schema
    monkeypatch.delattr("schemaops.schema.validation.validate")
    assert repr(parse_schema(content, "a", Cache(str(tmp_path))).schema) == repr(validated)


@pytest.mark.parametrize(
    ("old", "new", "line", "words"),
    [
        ("min_rows: 10", "min_rows: ten", 5, "`min_rows` cannot be `ten`"),
        ("min_rows: 10", "min_row: 10", 5, "Did you mean `min_rows`?"),
        ("maximum: 1e3", "maximum: [1]", 14, "`maximum` takes a single value, not a list"),
        ("[country]", "\n  - country\n  -", 25, "`slices` has an empty item"),
        ("[country]", "\n  - fare: [1, x]", 24, "`fare` cannot be `x`"),
        ("train.csv", "[a, b]", 4, "a single value or keys with values, not a list"),
        ("nullable", "nulable", 13, "Did you mean `nullable`?"),
        ("type: number", "type: nubmer", 12, "Did you mean `number`?"),
        ("type: number", "type: float", 12, "Did you mean `number`?"),
        ("  fare:", "  country:", 11, "also on line 7"),
        ("    type: number\n", "", 11, "needs `type`"),
        ("maximum: 1e3", "maximum: lots", 14, "not a valid number"),
        ("maximum: 1e3", "pattern: x", 14, "does not apply"),
        ("nullable: yes", "minimum: 2000", 13, "above `maximum`"),
        ("tolerance: .01", "tolerance: 5", 9, "less than or equal to 1"),
        ("    nullable", "\tnullable", 13, "tabs"),
        ("pricing", "*other", 2, "aliases"),
        ("pricing", "[" * 100, 2, "limit"),
        ("owner", "<<<<<<< HEAD\nowner", 2, "merge conflict"),
        ("schemaops: 1", "schemaops: 2", 1, "Upgrade"),
        ("training:", "trainig:", 4, "Did you mean `training`?"),
        ("[country]", "[contry]", 23, "Did you mean `country`?"),
        ("    reason: Known.\n", "", 25, "needs `reason`"),
        ("2030-01-01", "2030-13-01", 27, "`until`"),
        ("out-of-range", "out-of-rang", 25, "Did you mean `out-of-range`?"),
    ],
)
def test_a_fault_is_told_with_its_line(old, new, line, words):
    with pytest.raises(SchemaopsError) as raised:
        load(SCHEMA.replace(old, new))
    assert raised.value.line == line
    assert words in raised.value.message


fragments = st.sampled_from(
    [
        *SCHEMA.split(),
        *"\n\t:-[]{},'\"#&*!|>%?",
        "\n  ",
        "\n    ",
        "nan",
        "-inf",
        "1e999",
        "9" * 5000,
    ]
) | st.text(max_size=3)


@given(st.lists(st.tuples(st.integers(0, len(SCHEMA)), st.integers(0, 12), fragments), max_size=4))
def test_a_mangled_schema_loads_or_gets_a_message(changes):
    text = SCHEMA
    for at, length, fragment in changes:
        text = text[:at] + fragment + text[at + length :]
    try:
        schema = load(text)
    except SchemaopsError as error:
        assert error.line >= 1
    else:
        assert load(schema_text(schema)) == schema


@pytest.mark.parametrize(
    "path", ["../secret.csv", "{outside}", ".git/config", "link.csv", "up/*.csv"]
)
def test_a_schema_reads_nothing_outside_the_repository(project, tmp_path, path):
    outside = tmp_path / "secret.csv"
    outside.write_text("hunter2\n1\n")
    os.symlink(outside, project.root / "link.csv")
    os.symlink(tmp_path, project.root / "up")
    project.schema({"a": "integer"}, {"training": path.format(outside=outside)})
    result = project.check()
    assert result.exit_code() == 2
    assert "outside the repository" in result.unchecked[0].message
    assert "hunter2" not in result.to_json()


def test_a_pattern_cannot_hang(project):
    project.table("train.csv", {"a": ["a" * 5000 + "!"]})
    project.schema({"a": {"type": "string", "pattern": "(a+)+"}})
    assert [finding.rule for finding in project.findings("validation")] == ["pattern-mismatch"]


def test_dataset_names_are_unique(project):
    project.table("a/train.csv", {"a": [1]})
    for name in ("a/data", "b/data"):
        project.schema({"a": "integer"}, name=name)
    assert "names are unique" in project.check().unchecked[0].message


def test_the_json_schema_knows_every_key():
    validator = jsonschema.Draft202012Validator(json_schema())
    document = yaml.safe_load(SCHEMA.replace("2030-01-01", "'2030-01-01'"))
    validator.validate(document)
    document["columns"]["fare"]["nulable"] = True
    assert not validator.is_valid(document)
    for section in json_schema()["$defs"].values():
        assert all("description" in key for key in section["properties"].values()), section["title"]


def test_only_an_ignored_link_may_lead_to_a_dvc_cache(project, tmp_path):
    cached = tmp_path / "cache/files/md5/ab/cdef"
    cached.parent.mkdir(parents=True)
    cached.write_text("a\n1\n")
    os.symlink(cached, project.root / "train.csv")
    project.schema({"a": "integer"})
    assert project.check().exit_code() == 2
    project.write(".gitignore", "train.csv\n")
    assert project.check().exit_code() == 0
