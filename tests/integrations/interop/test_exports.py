import json
import re
from importlib.resources import files

import cmarkgfm
import jsonschema
import pytest
import yaml
from open_data_contract_standard.model import OpenDataContractStandard

from schemaops.integrations.interop.patterns import anchored, to_full_match
from schemaops.schema.load import parse_schema

STANDARD = json.loads(files("open_data_contract_standard").joinpath("schema.json").read_bytes())
COLUMNS = {
    "id": {"type": "string", "role": "id", "unique": True, "pattern": "t-[0-9]{2}|none"},
    "fare": {"type": "number", "minimum": 0, "maximum": 99.5, "description": "In | <b>$</b> @team"},
    "price": {"type": "decimal", "minimum": 1.5, "nullable": True},
    "seats": {"type": "integer", "enum": [1, 2], "nullable": True, "missing_values": ["NA"]},
    "depth": {"type": "number", "minimum": 0, "nullable": True, "missing_values": ["-9.5"]},
    "firm": {"type": "string", "enum": ["no", "007", "a|b"], "nullable": True},
    "note": {"type": "string", "max_length": 3, "sensitive": True},
    "paid": {"type": "boolean", "absent_in": ["serving"]},
    "day": {"type": "date"},
    "at": {"type": "timestamp"},
    "stops": {"type": "list", "min_length": 1, "items": {"type": "integer", "minimum": 0}},
    "place": {
        "type": "struct",
        "columns": {"x": {"type": "number"}, "y": {"type": "number", "nullable": True}},
    },
    "tips": {"type": "number", "role": "label"},
}
RICH = {
    "description": "Trips",
    "owner": "pricing",
    "version": 3,
    "snapshots": {"training": "train.csv"},
    "columns": COLUMNS
    | {
        "since": {"type": "date", "minimum": "2020-01-01", "format": "%d/%m/%Y"},
        "kind": {"type": "string", "enum": ["a"], "tolerance": 0.01, "skew": {"max_change": 0.1}},
        "word": {"type": "string", "pattern": r"(?i)\pL+", "max_null_share": 0.2, "nullable": True},
        "user": {"type": "integer", "references": "users.id"},
        "blob": {"type": "binary", "max_length": 9},
        "rest": {"type": "any", "deprecated": True},
    },
    "assertions": {"plausible": "tips <= fare"},
    "waivers": [{"rule": "label-leak", "reason": "Known", "until": "2030-01-01"}],
}
ROW = {
    "id": "t-01",
    "fare": 1.5,
    "price": 2,
    "seats": 1,
    "depth": 1,
    "firm": "007",
    "note": "abc",
    "day": "2024-02-29",
    "at": "2024-01-01T10:00:00Z",
    "stops": [1],
    "place": {"x": 1, "y": 2},
}
OTHER_VALUES = {
    "id": ["none", "t-012", "xt-01", "nonesuch", None, ""],
    "fare": [0, 99.5, -0.1, 100, None, "x"],
    "price": [None, 1.5, 1.25],
    "seats": [None, "NA", 3, 1.5],
    "depth": [-9.5, -9, None],
    "firm": [None, "", "a|b", "7"],
    "note": ["äöü", "abcd", "", None],
    "paid": [True, None],
    "day": ["2023-02-29", "2024-13-01"],
    "at": ["2024-01-01 10:00", "2024-01-01T10:00:00.5+02:00", "2024-01-01T25:00:00", "noon"],
    "stops": [[], [-1], [None], [0, 2]],
    "place": [{"x": 1, "y": None}, {"x": 1}, {"y": 1}, None, {"x": 1, "y": 1, "z": 1}],
    "tips": [1],
    "unknown": [1],
}


def test_the_json_schema_accepts_the_same_rows(exported, accepts):
    document = json.loads(exported("jsonschema", {"columns": COLUMNS})[0])
    jsonschema.Draft202012Validator.check_schema(document)
    validator = jsonschema.Draft202012Validator(document, format_checker=jsonschema.FormatChecker())
    rows = [ROW | {name: value} for name, values in OTHER_VALUES.items() for value in values]
    rows += [ROW, *({k: v for k, v in ROW.items() if k != gone} for gone in ("fare", "firm"))]
    assert validator.is_valid(ROW)
    differing = [
        {name: value for name, value in row.items() if ROW.get(name, ...) != value}
        for row in rows
        if validator.is_valid(row) != accepts({"columns": COLUMNS}, [row], "serving")
    ]
    assert not differing, str(differing)


def test_the_json_schema_lists_what_it_cannot_say(exported):
    text, lost = exported("jsonschema", RICH)
    jsonschema.Draft202012Validator.check_schema(json.loads(text))
    assert json.loads(text)["$comment"] == lost.strip()
    for words in ("`unique` of `id`", "`minimum` of `since`", "`pattern` of `word`", "assertions"):
        assert words in lost


def test_a_contract_is_valid_and_comes_back_unchanged(exported, convert):
    text, lost = exported("odcs", RICH)
    jsonschema.validate(yaml.safe_load(text), STANDARD)
    identifier, fare, price, *_ = OpenDataContractStandard.from_string(text).schema_[0].properties
    assert (identifier.primaryKey, fare.required, price.required) == (True, True, None)
    assert identifier.logicalTypeOptions == {"pattern": "^(?:t-[0-9]{2}|none)$"}
    assert "`assertions`" in lost
    assert "`pattern` of `word`" in lost
    back = convert("import", "contract.yaml", text, "--from", "odcs")
    assert parse_schema(back.stdout_bytes, "a").schema == loaded(RICH)
    assert back.stderr == ""


def loaded(keys):
    return parse_schema(json.dumps({"schemaops": 1, **keys}).encode(), "a").schema


ID, TIME = {"type": "integer", "role": "id"}, {"type": "date", "role": "time"}
EXACT = "0.123456789012345678"


@pytest.mark.parametrize(
    ("columns", "primary_key"),
    [
        ({"a": ID, "b": ID}, ["a", "b"]),
        ({"a": ID, "b": ID | {"nullable": True}}, []),
        ({"a": ID, "at": TIME}, ["a", "at"]),
        ({"a": ID | {"unique": True}, "at": TIME}, ["a"]),
        ({"a": {"type": "decimal", "minimum": EXACT, "enum": [EXACT, 1]}}, []),
        ({"a": {"type": "string", "enum": ["a"], "max_length": 1, "tolerance": 0.1}}, []),
    ],
)
def test_keys_and_exact_values_survive_a_contract(exported, convert, columns, primary_key):
    text, _ = exported("odcs", {"columns": columns})
    properties = OpenDataContractStandard.from_string(text).schema_[0].properties
    assert [column.name for column in properties if column.primaryKey] == primary_key
    back = convert("import", "contract.yaml", text, "--from", "odcs")
    assert parse_schema(back.stdout_bytes, "a").schema == loaded({"columns": columns})
    assert "Not carried" not in back.stderr


def test_joint_keys_are_rules_of_a_contract(exported, convert):
    columns = {"row": ID, "a": {"type": "integer"}, "b": {"type": "date"}}
    keys = {"columns": columns, "unique": [["a", "b"]]}
    text, lost = exported("odcs", keys)
    jsonschema.validate(yaml.safe_load(text), STANDARD)
    (rule,) = OpenDataContractStandard.from_string(text).schema_[0].quality
    assert (rule.metric, rule.arguments, lost) == (
        "duplicateValues",
        {"properties": ["a", "b"]},
        "",
    )
    back = convert("import", "contract.yaml", text, "--from", "odcs")
    assert parse_schema(back.stdout_bytes, "a").schema == loaded(keys)


def test_nothing_in_a_contracts_rules_is_dropped_in_silence(imported):
    ours, lost = imported(
        "odcs",
        """
apiVersion: v3.1.0
version: spring
schema:
  - name: t
    properties:
      - name: n
        logicalType: integer
        logicalTypeOptions: {minimum: 1}
        quality:
          - {metric: missingValues, arguments: {missingValues: [0]}, mustBe: 0, schedule: daily}
          - metric: invalidValues
            arguments: {validValues: [1, 2]}
            mustBeLessOrEqualTo: 5
            unit: percent
""",
    )
    assert ours["columns"]["n"]["missing_values"] == ["0"]
    for words in ("`version`", "schedule", "covers all of its constraints"):
        assert words in lost


def test_a_contract_written_by_the_standards_library_is_imported(imported):
    invalid = {"metric": "invalidValues", "arguments": {"validValues": ["a", "b"]}, "mustBe": 0}
    properties = [
        {"name": "n", "logicalType": "integer", "logicalTypeOptions": {"exclusiveMinimum": 0}},
        {"name": "s", "logicalType": "string", "logicalTypeOptions": {"pattern": "^a"}},
        {"name": "k", "logicalType": "string", "required": True, "quality": [invalid]},
        {"name": "t", "logicalType": "time", "tags": ["x"]},
    ]
    query = {"type": "sql", "query": "select 1", "mustBe": 1}
    table = {"name": "t", "properties": properties, "quality": [query]}
    heading = {"apiVersion": "v3.1.0", "kind": "DataContract", "id": "c", "version": "2.1.0"}
    text = OpenDataContractStandard(**heading, schema=[table]).to_yaml()
    jsonschema.validate(yaml.safe_load(text), STANDARD)
    ours, lost = imported("odcs", text)
    assert ours["version"] == 2
    assert ours["columns"] == {
        "n": {"type": "integer", "nullable": True, "minimum": 1},
        "s": {"type": "string", "nullable": True, "pattern": "a(?s:.*)"},
        "k": {"type": "string", "enum": ["a", "b"]},
        "t": {"type": "any", "nullable": True},
    }
    for words in ("`time`", "`tags` of `t`", "`sql`"):
        assert words in lost


def test_the_dictionary_renders_whole_and_text_stays_text(exported):
    text, lost = exported("markdown", RICH)
    page = cmarkgfm.github_flavored_markdown_to_html(text)
    rows = [row.count("<td>") for row in page.split("<tr>")[2:]]
    assert rows == [6] * (len(RICH["columns"]) + 3)
    assert "<code>a|b</code>" in page
    assert "&lt;b&gt;" in page
    assert "@team" not in page
    assert "tips &lt;= fare" in page
    assert not lost


@pytest.mark.parametrize(
    "pattern", ["a", "^a", "a$", "^a$", "^a|b$", "^(a|b)$", "^(?:a)(?:b)$", r"a\$", "[$|^]", "^a*"]
)
def test_a_searched_pattern_keeps_its_meaning_there_and_back(pattern):
    for text in ("a", "b", "ab", "ba", "xax", "a$", "|", "x\na"):
        found = bool(re.search(pattern, text))
        assert bool(re.fullmatch(to_full_match(pattern), text)) == found
        assert bool(re.search(anchored(to_full_match(pattern)), text)) == found
