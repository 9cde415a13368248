"""Shared column definitions, from loading to patches, hooks and diffs."""

import contextlib
import json
import os
import shutil

import jsonschema
import pytest
import yaml

import schemaops
from schemaops.run.options import Options
from schemaops.run.propose import propose
from schemaops.run.review import base_tree, diff, report
from schemaops.schema.json_schema import json_schema
from schemaops.schema.load import load_schema

SHARED = "common/columns.yaml"
COLUMNS = """\
columns:
  plan:
    type: string
    enum:
      - basic
      - plus
  age:
    type: integer  # in years
    maximum: 99
"""


def dataset(project, name, own="", plan="plus", extends=f"../{SHARED}", **more):
    columns = {"plan": ["basic", plan] * 15, "age": range(20, 50)} | more
    project.table(f"{name}.csv", {n: cells for n, cells in columns.items() if cells})
    text = f"schemaops: 1\nextends: {extends}\nsnapshots:\n  training: ../{name}.csv\n{own}"
    project.write(f"schemas/{name}.schemaops.yaml", text)


@pytest.fixture
def shop(project):
    project.write(SHARED, COLUMNS)
    dataset(project, "a")
    dataset(project, "b", "columns:\n  spend: {type: number}\n", spend=range(30))
    project.schema({"x": "integer"}, name="other")
    project.table("train.csv", {"x": range(30)})
    project.commit()
    return project


def tighten(project):
    project.write(SHARED, COLUMNS.replace("99", "40"))


def proposed(project, everything=True):
    with contextlib.chdir(project.root):
        proposal = propose(project.tree(), Options(cache=False), everything)
    if proposal.patch:
        project.git("apply", input=proposal.patch)
    return proposal


def test_findings_point_to_the_shared_file_and_the_cache_follows_it(shop):
    assert not shop.findings("validation", cache=True)
    assert [info.name for info in shop.check().datasets] == ["other", "a", "b"]
    tighten(shop)
    found = [(f.dataset, str(f.schema)) for f in shop.findings("validation", cache=True)]
    assert found == [("a", f"{SHARED}:9"), ("b", f"{SHARED}:9")]


def test_a_cached_schema_needs_no_pydantic(shop):
    shop.cli("check", "--only", "validation", code=0)
    shop.table("a.csv", {"plan": ["basic"], "age": [1]})
    done = shop.cli("check", "--only", "validation", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "pyarrow" in done.stderr
    assert "pydantic" not in done.stderr


def test_an_entry_replaces_a_definition_or_adds_keys_to_it(shop):
    shop.write("common/more.yaml", "extends: columns.yaml\ncolumns:\n  age: {minimum: 1}\n")
    shop.write("common/pics.yaml", "columns:\n  pic: {type: string, files_in: ../img/x}\n")
    own = "columns:\n  age: {role: label}\n  plan: {type: any}\n"
    dataset(shop, "a", own, extends=f"[../{SHARED}, ../common/more.yaml, ../common/pics.yaml]")
    file = load_schema(shop.tree(), "schemas/a.schemaops.yaml")
    plan, age, pic = file.schema.columns.values()
    assert (plan.enum, age.minimum, age.maximum, age.role) == (None, 1, 99, "label")
    assert pic.files_in == "../img/x"
    paths = [file.location("columns", "age", key).path for key in ("role", "minimum", "maximum")]
    assert paths == [file.path, "common/more.yaml", SHARED]
    document = yaml.safe_load(file.document.text)
    jsonschema.validate(document, json_schema())
    del document["extends"]
    assert not jsonschema.Draft202012Validator(json_schema()).is_valid(document)


@pytest.mark.parametrize(
    ("content", "message", "line"),
    [
        ("extends: columns.yaml", "makes a cycle", 1),
        ("extends: gone.yaml", "looked for `common/gone.yaml`", 1),
        ("extends: ../../outside.yaml", "outside the repository", 1),
        ("extends: ../.git/config", "into .git", 1),
        ("extends: ../other.schemaops.yaml", "is a dataset", 1),
        ("extends: {a: b}", "takes a path", 1),
        ("age: {type: integer}", "go under `columns`", 1),
        ("", "needs `columns`", 1),
        ("columns: [age]", "takes keys with values", 1),
        ("columns:\n  age:\n    type: int", "Did you mean `integer`", 3),
        ("columns:\n  age: {minimum: 1}", "needs `type`", 2),
    ],
)
def test_a_faulty_shared_file_is_explained(shop, content, message, line):
    shop.write("../outside.yaml", COLUMNS)
    shop.write(SHARED, content)
    result = shop.check(paths=[SHARED])
    assert result.exit_code() == 2
    assert message in result.unchecked[0].message
    assert str(result.unchecked[0].location) == f"{SHARED}:{line}"


def test_no_link_leads_outside_the_repository(shop):
    (shop.root / SHARED).unlink()
    os.symlink(shop.write("../outside.yaml", COLUMNS), shop.root / SHARED)
    assert "outside the repository" in shop.check().unchecked[0].message
    with pytest.raises(schemaops.SchemaopsError, match="outside the repository"):
        schemaops.load(shop.root / "schemas/a.schemaops.yaml")


def test_the_hook_reads_the_staged_shared_file(shop):
    tighten(shop)
    shop.git("add", SHARED)
    shop.write(SHARED, COLUMNS)
    said = shop.cli("hook", "--staged", code=1).stdout
    assert "a/training" in said
    assert "b/training" in said
    shop.git("rm", "-qf", "--cached", SHARED)
    assert "is not a file" in shop.cli("hook", "--staged", code=2).stdout


def test_a_commit_cannot_rest_on_an_untracked_shared_file(shop):
    shop.write("common/new.yaml", COLUMNS)
    dataset(shop, "a", extends="../common/new.yaml")
    shop.git("add", "schemas")
    assert "is not in git" in shop.cli("hook", "--staged", code=2).stdout


def test_ignored_data_is_checked_again_when_the_shared_file_changed(shop):
    shop.write(".gitignore", "a.csv\n")
    shop.git("rm", "-q", "--cached", "a.csv")
    shop.commit()
    shop.cli("hook", "--staged", code=0)
    tighten(shop)
    shop.commit()
    assert "a/training" in shop.cli("hook", "--staged", code=1).stdout


def test_a_change_to_the_shared_file_is_a_change_of_each_dataset(shop):
    shop.write(SHARED, COLUMNS.split("  age")[0])
    dataset(shop, "b", "version: 2\ncolumns:\n  spend: {type: number}\n", spend=range(30))
    tree = shop.tree()
    result = diff(tree, base_tree(tree, "HEAD", pytest.fail))
    removed = [f for f in result.findings if f.rule == "column-removed"]
    found = [(f.dataset, f.severity, f.schema.path) for f in removed]
    assert found == [("a", "error", SHARED), ("b", "note", SHARED)]


def test_moving_columns_to_a_shared_file_affects_nobody(shop):
    shop.write("x.yaml", "columns:\n  x: {type: integer}\n")
    shop.schema({}, name="other", extends="x.yaml")
    tree = shop.tree()
    (change,) = diff(tree, base_tree(tree, "HEAD", pytest.fail)).changes
    assert (change.keys, change.affects) == (("extends",), None)


def test_a_pull_request_judges_the_base_by_its_own_shared_file(shop):
    tighten(shop)
    tree = shop.tree()
    with contextlib.chdir(shop.root):
        result = report(tree, Options(base=base_tree(tree, "HEAD", pytest.fail), cache=False))
    found = [(f.dataset, f.status) for f in result.findings if f.check == "validation"]
    assert found == [("a", "new"), ("b", "new")]
    assert [fix.path for fix in result.fixes] == [SHARED]


def test_two_datasets_give_one_edit_and_keep_each_others(shop):
    dataset(shop, "a", plan="gold")
    dataset(shop, "b", plan="gold")
    dataset(shop, "c", plan="max")
    proposal = proposed(shop)
    assert [(path, edit.value) for path, edit in proposal.applied] == [
        (SHARED, ["gold"]),
        (SHARED, ["max"]),
    ]
    assert shop.read(SHARED) == COLUMNS.replace("- plus", "- gold\n      - max\n      - plus")
    assert not shop.findings("validation")


def test_what_concerns_one_dataset_goes_in_its_own_file(shop):
    dataset(shop, "a", "  serving: ../log.csv\n", extra=range(30))
    shop.table("log.csv", {"plan": ["basic", "plus"] * 15, "extra": range(30)})
    assert [*proposed(shop).files] == ["schemas/a.schemaops.yaml"]
    assert not shop.findings("validation")


def test_a_shared_column_is_dropped_only_if_every_dataset_lacks_it(shop):
    dataset(shop, "a", age=None)
    proposal = proposed(shop)
    assert (proposal.files, len(proposal.impossible)) == ({}, 1)
    dataset(shop, "b", age=None)
    assert [*proposed(shop).files] == [SHARED]
    assert not shop.findings("validation")


def test_the_waive_command_names_the_dataset(shop):
    tighten(shop)
    shop.cli("waive", "--reason", "Known", "schemas/a.schemaops.yaml", code=0)
    assert [f.dataset for f in shop.findings("validation")] == ["b"]


def test_tools_see_the_shared_columns_with_or_without_a_repository(shop):
    path = "schemas/b.schemaops.yaml"
    done = shop.cli("export", "b.schemaops.yaml", "--to", "jsonschema", cwd="schemas", code=0)
    assert [*json.loads(done.stdout)["properties"]] == ["plan", "age", "spend"]
    assert "extends" not in done.stderr
    shop.cli("synth", path, "-o", "made.csv", code=0)
    assert shop.read("made.csv").startswith("plan,age,spend\n")
    shutil.rmtree(shop.root / ".git")
    assert schemaops.load(shop.root / path).columns == ["plan", "age", "spend"]


def test_each_files_changes_come_under_one_heading(shop):
    shop.write(SHARED, COLUMNS.replace("99", "98").replace("enum:", "max_length: 9\n    enum:"))
    dataset(shop, "a", "columns:\n  age: {nullable: true}\n")
    headings = [line for line in shop.cli("diff", "HEAD").stdout.split("\n") if "whom" in line]
    assert len(headings) == len({*headings}) == 3
