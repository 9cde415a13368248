"""One definition for all the columns that match a pattern."""

import contextlib
import json

import pyarrow as pa
import pytest

import schemaops
from schemaops.run.options import Options
from schemaops.run.propose import propose
from schemaops.run.review import base_tree, diff

PATH = "data.schemaops.yaml"
SCHEMA = """\
schemaops: 1
snapshots:
  training: train.csv
  serving: log.csv
column_patterns:
  flag_*:
    type: integer
    maximum: 1
columns:
  id: {type: integer, role: id}
  flag_note: {type: string}
"""
ROWS = {"id": range(40), "flag_note": ["ok"] * 40, "flag_a": [0, 1] * 20, "flag_b": [1, 0] * 20}


def write(project, *paths, **changes):
    for path in paths or ("train.csv", "log.csv"):
        project.table(path, {name: cells for name, cells in (ROWS | changes).items() if cells})


@pytest.fixture
def flags(project):
    project.write(PATH, SCHEMA)
    write(project)
    project.commit()
    return project


def found(project, **options):
    return [(f.rule, f.snapshot, *f.columns) for f in project.findings("validation", **options)]


def fit(project):
    with contextlib.chdir(project.root):
        propose(project.tree(), Options(cache=False, only=("validation",)), True).write(
            project.tree()
        )
    assert not found(project)


def changes(project):
    tree = project.tree()
    result = diff(tree, base_tree(tree, "HEAD", pytest.fail))
    return [(c.rule, *c.keys[1:]) for c in result.changes if c.keys[0] == "columns"]


def test_matched_columns_are_checked_and_an_exact_name_wins(flags):
    assert not found(flags, cache=True)
    write(flags, flag_c=[0, 1] * 19 + [0, 2])
    finding, _ = flags.findings("validation", cache=True)
    assert (finding.columns, str(finding.schema)) == (["flag_c"], f"{PATH}:8")


def test_a_name_with_wildcards_is_still_a_name(project):
    project.schema({"a*": "integer", "b[0]": "integer"})
    project.table("train.csv", {"a*": [1, 2], "b[0]": [1, 2], "ab": [1, 2]})
    assert found(project) == [("unexpected-column", "training", "ab")]


def test_a_column_that_serving_lacks_is_reported(flags):
    write(flags, "log.csv", flag_b=None)
    assert found(flags) == [("missing-column", "serving", "flag_b")]
    fit(flags)
    assert flags.read(PATH).startswith(SCHEMA)
    frame = pa.table({name: [*ROWS[name]] for name in ("id", "flag_note", "flag_b")})
    for alone in (True, False):
        result = schemaops.check(
            flags.root / PATH, serving=frame.to_reader(), only="validation", alone=alone
        )
        assert [f.columns for f in result.findings if f.rule == "missing-column"] == [["flag_a"]]


def test_a_pattern_that_defines_nothing_is_reported(flags):
    write(flags, flag_a=None, flag_b=None)
    assert found(flags) == [("missing-column", None)]
    assert "`flag_*`" in flags.cli("export", PATH, "--to", "odcs", code=2).stderr


def test_other_keys_may_name_matched_columns(flags):
    flags.write(PATH, SCHEMA + "one_hot: {f: [flag_a, flag_b]}\nassertions: {x: flag_a < 1}\n")
    assert {rule for rule, *_ in found(flags)} == {"failed-assertion"}


def test_a_pipe_is_read_once(flags):
    piped = flags.read("log.csv").replace("\n0,ok,0", "\n0,ok,7").encode()
    done = flags.cli("check", "--only", "validation", "--data", "serving=-", input=piped, code=1)
    assert "flag_a" in done.stdout


def test_a_limit_moves_once_for_all_matches_but_a_type_for_one(flags):
    wider = {f"flag_{n}": [0, n] * 20 for n in range(2, 14)}
    write(flags, **wider)
    fit(flags)
    before = flags.read(PATH)
    assert before.endswith("  flag_note: {type: string}\n")
    write(flags, flag_b=["x", "y"] * 20)
    fit(flags)
    assert flags.read(PATH).startswith(before + "  flag_b:")


def test_a_diff_shows_ordinary_columns(flags):
    flags.write(PATH, SCHEMA + "  flag_a: {type: integer, maximum: 1}\n")
    assert changes(flags) == []
    flags.write(PATH, SCHEMA.replace("maximum: 1", "maximum: 0"))
    assert changes(flags) == [("constraint-tightened", n, "maximum") for n in ("flag_a", "flag_b")]
    (flags.root / "train.csv").unlink()
    assert changes(flags) == [("constraint-tightened", "flag_*", "maximum")]
    flags.write(PATH, SCHEMA)
    write(flags, flag_b=None)
    assert changes(flags) == [("column-removed", "flag_b")]


def test_tools_see_ordinary_columns(flags):
    assert schemaops.load(flags.root / PATH).features == ["flag_note", "flag_a", "flag_b"]
    exported = json.loads(flags.cli("export", PATH, "--to", "jsonschema", code=0).stdout)
    assert exported["properties"]["flag_b"] == {"type": "integer", "maximum": 1}
    flags.cli("synth", PATH, "-o", "made.csv", code=0)
    assert flags.read("made.csv").startswith("id,flag_note,flag_a,flag_b\n")
    flags.cli("log", "data", code=0)
    write(flags, "log.csv", flag_a=[0, 1] * 19 + [0, 7])
    flags.cli("filter", "serving", "-o", "kept.csv", code=0)
    assert len(flags.read("kept.csv").splitlines()) == 40


def test_a_pattern_does_not_disclose_a_name_that_is_a_private_value(project):
    project.schema({}, column_patterns={"*": {"type": "integer"}})
    project.table("train.csv", {"a": [1, 2], "ann@example.com": [1, "x"]})
    said = project.cli("check", code=1).stdout
    assert "unexpected-column" in said
    assert "ann@" not in said


def test_a_sensitive_pattern_guards_samples_and_profiles(flags):
    flags.write(PATH, SCHEMA.replace("integer\n    maximum: 1", "string\n    sensitive: true"))
    write(flags, "../dump.csv", flag_c=["secret"] * 40)
    done = flags.cli("sample", "../dump.csv", "-o", "log.csv", "--rows", "9", "--force", code=2)
    assert "flag_c" in done.stderr
    flags.cli("profile", "../dump.csv", "-o", "p.profile.json", code=0)
    assert "secret" not in flags.read("p.profile.json")


def test_init_marks_a_column_that_another_schemas_pattern_calls_sensitive(flags):
    flags.write(PATH, SCHEMA.replace("maximum: 1", "sensitive: true"))
    write(flags, "new.csv", flag_c=[0, 1] * 20)
    flags.cli("init", "new.csv", code=0)
    columns = schemaops.load(flags.root / "schemas/new.schemaops.yaml").file.schema.columns
    assert (columns["flag_c"].sensitive, columns["id"].sensitive) == (True, False)
