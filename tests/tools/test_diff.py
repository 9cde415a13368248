"""What a change to a schema means."""

import copy
import json

import pytest
from run.pull_requests import SCHEMA, since_head, start

from schemaops.schema.load import parse_schema
from schemaops.schema.section import Section, as_dict
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.diff.schemas import Comparison

BEFORE = {
    "schemaops": 1,
    "snapshots": {"training": "train.csv", "test": {"path": "test.csv", "min_rows": 10}},
    "columns": {
        "id": {"type": "string", "unique": True, "pattern": "[a-z]+", "sensitive": True},
        "age": {"type": "integer", "minimum": 0, "skew": {"max_change": 0.1}},
        "plan": {"type": "string", "enum": ["a", "b"], "tolerance": 0.01},
        "home": {"type": "struct", "columns": {"zip": {"type": "string"}}},
        "y": {"type": "boolean", "role": "label"},
    },
    "assertions": {"adult": "age >= 18"},
    "slices": ["plan", ["age", "y"]],
    "split": {
        "by": "hash",
        "key": ["id", "age"],
        "salt": "s",
        "shares": {"training": 0.8, "test": 0.2},
    },
    "model": {
        "task": "binary",
        "metrics": {"f1": {"minimum": 0.5, "max_decrease": "5%"}},
        "budgets": [{"file": "run.json", "limits": {"seconds": {"maximum": 60}}}],
    },
    "waivers": [{"rule": "null-value", "up_to": 3, "values": ["x"], "reason": "known"}],
}


def file_of(schema):
    return parse_schema(json.dumps(schema, indent=1).encode(), "data.schemaops.yaml")


def edited(schema, **edits):
    """`columns__age__minimum=None` removes that key."""
    schema = copy.deepcopy(schema)
    for path, value in edits.items():
        *parents, last = (int(key) if key.isdigit() else key for key in path.split("__"))
        section = schema
        for key in parents:
            section = section[key]
        section.pop(last) if value is None else section.update({last: value})
    return schema


def changes(old, new):
    return list(Comparison(file_of(old), file_of(new)).changes())


@pytest.mark.parametrize(
    ("path", "value", "rule", "affects", "words"),
    [
        ("columns__new", {"type": "date"}, "column-added", "producers", "`new` was added"),
        ("columns__home", None, "column-removed", "consumers", "`home` was removed"),
        ("columns__home__columns__zip__type", "integer", "type-changed", "consumers", "`home.zip`"),
        ("columns__age__minimum", 5, "constraint-tightened", "producers", "from `0` to `5`"),
        ("columns__age__minimum", None, "constraint-loosened", "consumers", "it was `0`"),
        ("columns__age__nullable", True, "constraint-loosened", "consumers", "`false` to `true`"),
        ("columns__age__max_null_share", 0.1, "constraint-loosened", "consumers", "`0.1`"),
        ("columns__plan__enum", ["b", "a", "c"], "constraint-loosened", "consumers", "gained `c`"),
        ("columns__plan__enum", ["a"], "constraint-tightened", "producers", "lost `b`"),
        ("columns__id__unique", None, "constraint-loosened", "consumers", "`unique` of `id`"),
        ("assertions__adult", None, "constraint-loosened", "consumers", "`age >= 18`"),
        ("columns__plan__tolerance", 0.5, "check-weakened", "checks", "`0.01` to `0.5`"),
        ("columns__plan__tolerance", None, "schema-changed", "checks", "`0.01` to `0`"),
        ("columns__age__skew", None, "check-weakened", "checks", "`skew.max_change` of `age`"),
        ("columns__plan__skew", {"ignore": True}, "check-weakened", "checks", "`skew.ignore`"),
        ("columns__plan__skew", {"max_change": 1}, "check-weakened", "checks", "was added"),
        ("columns__plan__skew", {"max_change": 0.01}, "schema-changed", "checks", "was added"),
        ("columns__id__sensitive", None, "check-weakened", "checks", "`sensitive` of `id`"),
        ("columns__age__deprecated", True, "check-weakened", "checks", "`deprecated`"),
        ("columns__age__role", "metadata", "check-weakened", "checks", "to `metadata`"),
        ("snapshots__test", None, "check-weakened", "checks", "`test` was dropped"),
        ("snapshots__test__min_rows", 1, "check-weakened", "checks", "`10` to `1`"),
        ("model__metrics__f1__minimum", 0.4, "check-weakened", "checks", "`0.5` to `0.4`"),
        ("model__metrics__f1__max_decrease", "10%", "check-weakened", "checks", "`5%` to `10%`"),
        ("model__min_gap", 0.5, "check-weakened", "checks", "`0.05` to `0.5`"),
        ("model__concept_drift", False, "check-weakened", "checks", "`true` to `false`"),
        ("model__budgets__0__limits__seconds__maximum", 9, "schema-changed", "checks", "to `9`"),
        ("slices", ["plan"], "check-weakened", "checks", "lost `[age, y]`"),
        ("split", None, "check-weakened", "checks", "`split` was removed"),
        ("split__key", ["age", "id"], "schema-changed", "checks", "to `[age, id]`"),
        ("waivers__0__up_to", 9, "check-weakened", "checks", "`3` to `9`"),
        ("waivers__0__values", None, "check-weakened", "checks", "`values` of the waiver"),
        ("waivers__0__reason", "other", "schema-changed", None, "`known` to `other`"),
        ("waivers", None, "schema-changed", "checks", "was removed"),
        ("owner", "team", "schema-changed", None, "`owner` was added"),
    ],
)
def test_each_change_says_what_and_whom(path, value, rule, affects, words):
    (change,) = changes(BEFORE, edited(BEFORE, **{path: value}))
    assert (change.rule, change.affects) == (rule, affects)
    assert words in change.message


def test_order_spelling_and_defaults_are_no_change():
    after = edited(
        BEFORE,
        columns__plan__enum=["b", "a"],
        columns__plan__nullable=False,
        assertions__adult="(age>=18)",
        slices=[["y", "age"], "plan"],
        snapshots__training={"path": "./train.csv", "kind": "training"},
    )
    after["columns"] = dict(reversed(after["columns"].items()))
    assert changes(BEFORE, after) == []
    headless = [edited(schema, snapshots__test__header=False) for schema in (BEFORE, after)]
    assert ["reordered" in change.message for change in changes(*headless)] == [True]


_OF_SECTIONS = ("waivers", "slices", "items", "columns", "budgets")


def sections(value):
    if isinstance(value, Section):
        yield value
        value = as_dict(value)
    if isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from sections(child)


def test_no_key_of_the_model_can_change_unreported():
    old, new, tried = file_of(BEFORE), file_of(BEFORE), 0
    for section in sections(new.schema):
        for key, was in as_dict(section).items():
            if isinstance(was, dict | Section) or key in _OF_SECTIONS:
                continue
            if isinstance(was, list) or key == "enum":
                now = [*(was or []), "other"]
            else:
                now = not was if isinstance(was, bool) else "other" if isinstance(was, str) else 7
            special = {"kind": "serving", "labels": "y.csv", "serving_log": SnapshotSpec(path="a")}
            setattr(section, key, special.get(key, now))
            assert list(Comparison(old, new).changes()), (type(section).__name__, key)
            setattr(section, key, was)
            tried += 1
    assert tried > 100


def test_a_sensitive_columns_values_are_not_repeated():
    old = edited(BEFORE, columns__plan__enum=["alice", "bob"])
    found = changes(old, edited(BEFORE, columns__plan__enum=None, columns__plan__sensitive=True))
    assert len(found) == 2 and "alice" not in repr(found)


@pytest.mark.parametrize(
    ("was", "now", "definition", "renamed"),
    [
        ("fare", "fare_usd", {"type": "number"}, True),
        ("tripMiles", "trip_miles", {"type": "number"}, True),
        ("plan", "tier", {"type": "string", "enum": ["a"]}, True),
        ("x1", "x2", {"type": "number"}, False),
        ("age", "height", {"type": "number"}, False),
    ],
)
def test_likely_renames(was, now, definition, renamed):
    old, new = ({"schemaops": 1, "columns": {name: definition}} for name in (was, now))
    expected = (
        [("column-removed", now)] if renamed else [("column-removed", None), ("column-added", now)]
    )
    assert [(change.rule, change.new) for change in changes(old, new)] == expected


def test_a_breaking_change_fails_until_the_version_is_raised(project):
    start(project)
    project.table("train.csv", {"plan": ["basic", "plus"] * 10})
    project.write("data.schemaops.yaml", schema := SCHEMA[: SCHEMA.index("  age:")])
    assert not project.findings("validation")
    for command in (["diff"], ["check", "--base", "HEAD"]):
        assert "`version: 2`" in project.cli(*command, code=1).stdout
    project.write("data.schemaops.yaml", schema + "version: 2\n")
    result = since_head(project)
    assert result.exit_code(strict=True) == 0 and result.changes[0].rule == "column-removed"


def test_added_moved_and_deleted_schemas(project):
    project.commit()
    project.write("data.schemaops.yaml", SCHEMA)
    project.table("train.csv", {"plan": ["basic"], "age": [1]})
    added = since_head(project)
    assert [f.rule for f in added.findings] == ["schema-added"] and added.exit_code() == 0
    project.commit()
    (project.root / "data.schemaops.yaml").unlink()
    assert [(f.rule, f.severity) for f in since_head(project).findings] == [
        ("schema-removed", "warning")
    ]
    project.git("mv", "train.csv", "rows.csv")
    moved = SCHEMA.replace("train.csv", "../rows.csv").replace("integer", "number")
    project.write("schemas/plans.schemaops.yaml", moved)
    assert [change.message for change in since_head(project).changes] == [
        "The schema was renamed from `data.schemaops.yaml` to `schemas/plans.schemaops.yaml`.",
        "`type` of `age` went from `integer` to `number`.",
        "The file of snapshot `training` was renamed from `train.csv` to `rows.csv`.",
    ]


def test_settings_cannot_silence_the_report_of_their_own_change(project):
    start(project)
    settings = 'exclude = ["old/"]\nseverity = {check-weakened = "off", null-value = "error"}'
    project.write("pyproject.toml", f"[tool.schemaops]\n{settings}\n")
    assert [(f.severity, f.schema.line) for f in since_head(project).findings] == [
        ("warning", 2),
        ("warning", 3),
        ("note", 3),
    ]


def test_a_broken_schema_fails_now_but_not_at_the_base(project):
    start(project)
    project.write("data.schemaops.yaml", "schemaops: 1\ncolumns: [")
    broken = since_head(project)
    assert broken.exit_code() == 2 and len(broken.unchecked) == 1
    project.commit()
    project.write("data.schemaops.yaml", SCHEMA)
    mended = since_head(project)
    assert mended.exit_code() == 0 and "not compared" in mended.unchecked[-1].message


@pytest.mark.parametrize("command", [["diff"], ["check", "--base"], ["report", "--base"]])
def test_a_missing_base_gives_the_fetch_command(project, command):
    start(project)
    assert "git fetch origin main:" in project.cli(*command, "origin/main", code=2).stderr


@pytest.mark.parametrize("rename", ["feature_{}_mean", "Feature{}"])
def test_hundreds_of_renames_are_recognised(rename):
    old, new = (
        {"schemaops": 1, "columns": {name.format(n): {"type": "number"} for n in order}}
        for name, order in [
            ("feature_{}", range(300)),
            (rename, range(300) if "mean" in rename else reversed(range(300))),
        ]
    )
    assert [change.new for change in changes(old, new)] == [*map(rename.format, range(300))]


@pytest.mark.parametrize(
    ("now", "rules"),
    [
        ({"type": "date", "minimum": "2020-01-01"}, ["constraint-tightened"]),
        ({"type": "string"}, ["constraint-loosened"]),
        ({"type": "number", "minimum": -0.5}, ["constraint-loosened"]),
        ({"type": "decimal", "minimum": 0}, []),
    ],
)
def test_a_retyped_columns_limits_are_told_as_constraints(now, rules):
    was = {"type": "integer", "minimum": 0}
    old, new = ({"schemaops": 1, "columns": {"start": column}} for column in (was, now))
    assert [change.rule for change in changes(old, new)] == ["type-changed", *rules]
