"""Which findings a change brings."""

import random

import pytest
from run.pull_requests import SCHEMA, checkout, reported, start, write_data

from schemaops.run.review import base_tree, diff


def statuses(result):
    return {(f.rule, f.status) for f in result.findings if f.severity != "note"}


@pytest.mark.parametrize(
    ("ages", "status", "code"),
    [
        ([-1, -1], "old", 0),
        ([-1], "old", 0),
        ([-1] * 3, "worsened", 1),
        ([-9], "worsened", 1),
        ([], "fixed", 0),
    ],
)
def test_only_new_or_worsened_findings_fail(project, ages, status, code):
    start(project, ages=[-1, -1])
    write_data(project, ages=[5, *ages])
    result = reported(project)
    assert (statuses(result), result.exit_code()) == ({("out-of-range", status)}, code)


def test_an_untouched_datasets_findings_are_old(project):
    start(project, ages=[-1])
    project.write("notes.txt", "unrelated")
    assert statuses(reported(project)) == {("out-of-range", "old")}


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
@pytest.mark.parametrize(("before", "status"), [([], "new"), ([-1], "old")])
def test_an_edit_that_git_is_told_to_overlook_still_counts(project, mark, before, status):
    start(project, ages=before)
    project.git("update-index", mark, "train.csv")
    write_data(project, ages=[-1])
    assert statuses(reported(project)) == {("out-of-range", status)}


def test_findings_follow_a_renamed_dataset_file_and_column(project):
    start(project, ages=[-1])
    project.git("mv", "train.csv", "rows.csv")
    project.write("rows.csv", project.read("rows.csv").replace("age", "age_years"))
    (project.root / "data.schemaops.yaml").unlink()
    schema = SCHEMA.replace("train.csv", "rows.csv").replace("age:", "age_years:")
    project.write("plans.schemaops.yaml", schema + "version: 2\n")
    assert statuses(reported(project)) == {("out-of-range", "old")}


def test_code_findings_follow_a_renamed_file_and_are_counted(project):
    source = "import random\n\n" + "".join(f"a{n} = {n}\n" for n in range(30))
    project.write("a.py", source + "x = random.random()\n")
    project.commit()
    project.git("mv", "a.py", "b.py")
    project.write("b.py", "\n\n" + source + "y = 1\nx = random.random()\n")
    assert statuses(reported(project)) == {("unseeded-random", "old")}
    project.write("c.py", "import random\nx = random.random()\n")
    assert [f.locations[0].path for f in reported(project).failing(strict=True)] == ["c.py"]
    project.write("c.py", "")
    project.write("b.py", source + "x = random.random(\n")
    assert ("unseeded-random", "fixed") not in statuses(reported(project))
    project.write("b.py", source)
    assert statuses(reported(project)) == {("unseeded-random", "fixed")}


def test_later_work_on_the_base_branch_is_not_taken_for_undone(project):
    start(project)
    project.git("branch", "topic")
    project.write("data.schemaops.yaml", SCHEMA + "  later:\n    type: string\n")
    project.commit()
    project.git("checkout", "-q", "topic")
    assert reported(project, "main").changes == []


def test_what_is_no_longer_checked_is_not_called_fixed(project):
    start(project, ages=[-1])
    (project.root / "data.schemaops.yaml").unlink()
    assert statuses(reported(project)) == {("schema-removed", "new")}


def test_data_outside_git_has_no_old_findings(project):
    project.write(".gitignore", "train.csv\n")
    start(project)
    write_data(project, ages=[-1])
    result = reported(project)
    assert statuses(result) == {("out-of-range", "new")}
    assert any("earlier version is unknown" in item.message for item in result.unchecked)


def test_dvc_data_is_old_only_while_its_pointer_is_unchanged(project):
    import hashlib

    def pin():
        digest = hashlib.md5((project.root / "train.csv").read_bytes()).hexdigest()
        project.write("train.csv.dvc", f"outs:\n- md5: {digest}\n  hash: md5\n  path: train.csv\n")

    project.write(".gitignore", "train.csv\n")
    start(project, ages=[-1])
    pin(), project.commit()
    assert statuses(reported(project)) == {("out-of-range", "old")}
    write_data(project, ages=[-1] * 5)
    pin()
    assert reported(project).exit_code() == 1


def test_data_given_on_the_command_line_is_not_the_bases(project):
    start(project)
    project.table("other.csv", {"plan": ["basic"], "age": [-1]})
    result = reported(project, data={(None, "training"): "other.csv"}, only=("validation",))
    assert statuses(result) == {("out-of-range", "new")}


def test_a_column_that_became_sensitive_is_not_shown_from_the_base(project):
    start(project, ages=[-4321])
    write_data(project)
    project.write("data.schemaops.yaml", SCHEMA + "    sensitive: true\n")
    result = reported(project)
    assert statuses(result) == {("out-of-range", "fixed")} and "4321" not in result.to_json()


def test_diff_shows_what_a_binary_change_did(project):
    rng = random.Random(3)
    project.schema({"fee": "number"}, {"training": "train.parquet"})
    project.table("train.parquet", {"fee": [rng.gauss(50, 5) for _ in range(1000)]})
    project.commit()
    project.table("train.parquet", {"fee": [rng.gauss(5000, 500) for _ in range(1000)]})
    tree = project.tree()
    result = diff(tree, base_tree(tree, "HEAD", pytest.fail), cache=False)
    assert [(f.rule, f.severity) for f in result.findings] == [("unusual-change", "error")]
    assert [drawn.column for drawn in result.distributions] == ["fee"]


def test_a_skewed_snapshot_is_told_once_by_check_and_still_by_diff(project):
    rng = random.Random(4)
    project.schema({"fee": "number"}, {"training": "train.csv", "serving": "live.csv"})
    for path in ("train.csv", "live.csv"):
        project.table(path, {"fee": [rng.gauss(50, 5) for _ in range(1000)]})
    project.commit()
    project.table("live.csv", {"fee": [rng.gauss(5000, 500) for _ in range(1000)]})
    faults = [f for f in reported(project).failing(strict=True) if not f.caused_by]
    assert [(f.rule, f.severity) for f in faults] == [("unusual-change", "error")]
    tree = project.tree()
    faults = diff(tree, base_tree(tree, "HEAD", pytest.fail), cache=False).failing(strict=True)
    assert [(f.rule, f.severity) for f in faults] == [("unusual-change", "error")]


def test_an_edited_line_keeps_its_old_finding_and_a_second_call_is_new(project):
    project.write("a.py", "import random\nx = random.random()\n")
    project.commit()
    project.write("a.py", "import random\nshare = random.random()  # of rows\n")
    assert statuses(reported(project)) == {("unseeded-random", "old")}
    project.write("a.py", "import random\ny = random.random()\nx = random.random()\n")
    assert [f.locations[0].line for f in reported(project).failing(strict=True)] == [2]


def test_a_new_ignore_comment_weakens_the_checks_and_fixes_nothing(project):
    project.write("a.py", "import random\nx = random.random()\n")
    project.commit()
    project.write("a.py", project.read("a.py")[:-1] + "  # schemaops: ignore[unseeded-random]\n")
    assert statuses(reported(project)) == {("check-weakened", "new")}
    project.commit()
    project.write("a.py", "# Later work.\n" + project.read("a.py"))
    assert statuses(reported(project)) == set()


def test_an_untouched_datasets_notes_are_old_and_a_new_datasets_are_new(project):
    project.write("data.schemaops.yaml", schema := SCHEMA + "    tolerance: 0.5\n")
    write_data(project, ages=[-1])
    project.commit()
    project.write("more.schemaops.yaml", schema)
    notes = [f for f in reported(project).findings if f.rule == "out-of-range"]
    assert [(f.dataset, f.status) for f in notes] == [("data", "old"), ("more", "new")]


def test_a_fixed_finding_keeps_its_words_if_nothing_became_sensitive(project):
    start(project, ages=[-4321])
    project.write(
        "data.schemaops.yaml", schema := SCHEMA + "  mail: {type: any, sensitive: true}\n"
    )
    project.commit()
    write_data(project)
    project.write("data.schemaops.yaml", schema + "description: Plans\n")
    (fixed,) = (f for f in reported(project).findings if f.status == "fixed")
    assert "-4321" in fixed.message


def test_a_schema_that_git_now_ignores_is_removed_and_its_owner_named(project):
    start(project)
    project.write(".gitignore", "*.yaml\n")
    project.git("rm", "-q", "--cached", "data.schemaops.yaml")
    (finding,) = reported(project).failing(strict=True)
    assert finding.rule == "schema-removed" and "`@team/data`" in finding.message


def test_a_clone_without_the_fork_point_says_so(project, tmp_path):
    start(project)
    project.git("branch", "topic")
    project.commit()
    clone = checkout(project, tmp_path / "clone", "topic")
    clone.git("fetch", "-q", "--depth=1", "origin", "main:later")
    assert "git fetch --unshallow" in clone.cli("diff", "later", code=0).stderr
    clone.git("fetch", "-q", "--unshallow")
    assert clone.cli("diff", "later", code=0).stderr == ""
