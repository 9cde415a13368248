"""What a commit affects is checked, as it is staged, through the real git and pre-commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from support import ROOT, Project

from schemaops.run.options import Options
from schemaops.run.review import base_tree, review

COLUMNS = {"a": {"type": "integer", "minimum": 0}}
GOOD, BAD = "a\n1\n", "a\n-1\n"
RULE_OFF = '[tool.schemaops.severity]\nout-of-range = "off"\n'
SEEDS = "import numpy as np\n\ndef prepare():\n    np.random.seed(0)\n"
DOES_NOT_SEED = "def prepare():\n    pass\n"
DRAWS = "import numpy as np\n{}\nprepare()\ntrain = np.random.permutation(10)\n"


@pytest.fixture(autouse=True)
def _environment(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "pre-commit"))
    monkeypatch.delenv("CI", raising=False)


@pytest.fixture
def hooked(project):
    (project.root / ".git/hooks").mkdir(exist_ok=True)
    shutil.copy(ROOT / "hooks/pre-commit", project.root / ".git/hooks")
    return project


def attempt(project, *command):
    done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
    assert "Traceback" not in done.stdout + done.stderr, done.stdout + done.stderr
    return done.returncode, done.stdout + done.stderr


def commit(project, *arguments):
    return attempt(project, "git", "commit", "-q", "--allow-empty", "-m", "change", *arguments)


def assert_blocked(project, rule, *arguments):
    code, said = commit(project, *arguments)
    assert (code, rule in said) == (1, True), said


def link(project, path, target):
    (project.root / path).parent.mkdir(parents=True, exist_ok=True)
    (project.root / path).unlink(missing_ok=True)
    (project.root / path).symlink_to(target)


def use_pre_commit(project, *hook_types):
    hook = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())[0] | {"language": "system"}
    config = {"repos": [{"repo": "local", "hooks": [hook]}]}
    project.write(".pre-commit-config.yaml", yaml.dump(config))
    project.cli("install", "--repo", "https://example.invalid/a/b", "--rev", "v1", code=0)
    project.commit()
    assert attempt(project, sys.executable, "-m", "pre_commit", "install", *hook_types)[0] == 0


@pytest.mark.parametrize(
    ("snapshot", "links"),
    [
        ("latest.csv", {"latest.csv": "b.csv", "b.csv": "store/v1/t.csv"}),
        ("current/t.csv", {"current": "store/v1"}),
        ("current", {"current": "all/v1", "all": "store"}),
        ("parts/*/t.csv", {"parts/one": "../store/v1"}),
        ("parts", {"parts/t.csv": "../current/t.csv", "current": "store/v1", "loop": "."}),
    ],
)
def test_data_is_followed_through_links_as_staged(hooked, snapshot, links):
    hooked.write("store/v1/t.csv", GOOD)
    hooked.write("store/v2/t.csv", BAD)
    for path, target in links.items():
        link(hooked, path, target)
    hooked.schema(COLUMNS, {"training": snapshot})
    hooked.commit()
    hooked.write("store/v1/t.csv", BAD)
    hooked.git("add", "-A")
    hooked.write("store/v1/t.csv", GOOD)
    assert_blocked(hooked, "out-of-range")
    hooked.git("reset", "-q", "--hard")
    path, target = next(item for item in links.items() if "v1" in item[1])
    link(hooked, path, target.replace("v1", "v2"))
    hooked.git("add", "-A")
    link(hooked, path, target)
    assert_blocked(hooked, "out-of-range")


def test_a_linked_schema_is_checked_when_its_target_changes(hooked):
    hooked.write("train.csv", BAD)
    hooked.schema({"a": "integer"}).rename(hooked.root / "shared.yaml")
    link(hooked, "data.schemaops.yaml", "shared.yaml")
    hooked.commit()
    hooked.schema(COLUMNS, name="new").rename(hooked.root / "shared.yaml")
    assert_blocked(hooked, "out-of-range", "-a")


@pytest.mark.parametrize("how", ["untracked", "ignored", "unstaged", "assumed", "intended"])
def test_settings_that_are_not_staged_do_not_count(hooked, how):
    hooked.schema(COLUMNS)
    if how in ("unstaged", "assumed"):
        hooked.write("pyproject.toml", "")
    hooked.write(".gitignore", "pyproject.toml\n" * (how == "ignored"))
    hooked.write("train.csv", BAD)
    hooked.git("add", "-A")
    hooked.write("pyproject.toml", RULE_OFF)
    if how == "assumed":
        hooked.git("update-index", "--assume-unchanged", "pyproject.toml")
    if how == "intended":
        hooked.git("add", "--intent-to-add", "pyproject.toml")
    assert_blocked(hooked, "out-of-range")


def test_untracked_files_neither_block_a_commit_nor_hide_its_faults(hooked):
    hooked.write("parts/1.csv", GOOD)
    hooked.schema(COLUMNS, {"training": "parts"})
    hooked.git("add", "-A")
    hooked.write("parts/scratch.csv", BAD)
    hooked.schema({"b": "integer"}, {"training": "parts/1.csv"}, name="draft")
    assert commit(hooked)[0] == 0
    hooked.write("parts/1.csv", BAD)
    hooked.write("parts/2.csv", GOOD)
    hooked.git("add", "parts/2.csv")
    assert commit(hooked, "parts/2.csv")[0] == 0
    assert_blocked(hooked, "out-of-range", "parts/1.csv")
    assert_blocked(hooked, "out-of-range", "--amend", "-a")


def test_a_stricter_setting_is_checked_and_a_looser_one_blocks_nothing(hooked):
    hooked.write("train.csv", BAD)
    hooked.schema(COLUMNS)
    hooked.write("pyproject.toml", "")
    hooked.commit()
    hooked.write("pyproject.toml", '[tool.schemaops]\nexclude = ["vendor"]\n')
    assert commit(hooked, "-a") == (0, "")
    hooked.write("pyproject.toml", RULE_OFF)
    assert commit(hooked, "-a") == (0, "")
    hooked.write("pyproject.toml", "")
    assert_blocked(hooked, "out-of-range", "-a")


@pytest.mark.parametrize(
    ("helper", "others"),
    [
        ("util.py", {"train.py": DRAWS.format("from util import prepare")}),
        ("pkg/__init__.py", {"pkg/train.py": DRAWS.format("from . import prepare")}),
        (
            "pkg/util.py",
            {
                "pkg/__init__.py": "",
                "steps.py": "from pkg import (\n    util,\n)\ndef prepare():\n    util.prepare()\n",
                "train.py": DRAWS.format("from steps import prepare"),
            },
        ),
    ],
)
def test_the_importers_of_a_changed_module_are_checked(hooked, helper, others):
    for path, source in {helper: SEEDS, **others}.items():
        hooked.write(path, source)
    hooked.commit()
    assert hooked.findings() == []
    hooked.write(helper, DOES_NOT_SEED)
    assert_blocked(hooked, "unseeded-random", "-a")
    hooked.commit()
    hooked.write(helper, DOES_NOT_SEED + "# The importer's fault is now an old one.\n")
    assert commit(hooked, "-a") == (0, "")


@pytest.mark.parametrize("command", [["rm", "-q", "setup_rng.py"], ["mv", "setup_rng.py", "x.py"]])
def test_the_importers_of_a_deleted_or_renamed_module_are_checked(hooked, command):
    hooked.write("setup_rng.py", "import numpy as np\nnp.random.seed(0)\n")
    hooked.write(
        "train.py", "import numpy as np\nimport setup_rng\ntrain = np.random.permutation(3)\n"
    )
    hooked.commit()
    hooked.git(*command)
    assert_blocked(hooked, "unseeded-random")


def test_ignored_data_has_passed_only_the_hooks_that_passed_it(project):
    project.write(".gitignore", "*.csv\n")
    project.schema(COLUMNS)
    project.commit()
    project.write("train.csv", BAD)
    project.cli("hook", "--only", "skew", code=0)
    assert [project.cli("hook", "--only", "validation").returncode for _ in range(2)] == [1, 1]
    project.schema({"a": "integer"})
    project.cli("hook", code=0)
    project.git("checkout", ".")
    project.cli("hook", code=1)


def test_a_dataset_stays_blocked_by_the_ignored_data_that_it_refers_to(project):
    project.write(".gitignore", "users.csv\n")
    project.write("train.csv", GOOD)
    project.schema({"a": {"type": "integer", "references": "users.a"}})
    project.schema({"a": "integer"}, {"training": "users.csv"}, name="users")
    project.commit()
    project.write("users.csv", "a\n2\n")
    assert [project.cli("hook").returncode for _ in range(2)] == [1, 1]


def test_a_clean_merge_and_a_rehearsal_are_checked_by_pre_commit(project):
    project.write("train.csv", GOOD)
    project.schema({"a": "integer"})
    use_pre_commit(project)
    project.git("checkout", "-qb", "topic")
    project.write("train.csv", BAD)
    project.commit()
    project.git("checkout", "-q", "main")
    project.schema(COLUMNS)
    project.commit()
    project.write("pyproject.toml", RULE_OFF)
    for command in (["git", "merge", "--no-edit", "topic"], ["pre-commit", "run"]):
        code, said = attempt(project, *command)
        assert (code, "out-of-range" in said) == (1, True), said


def test_a_push_is_judged_by_what_is_pushed(project, tmp_path):
    project.write("train.csv", GOOD)
    project.schema(COLUMNS)
    use_pre_commit(project, "--hook-type", "pre-push")
    project.git("init", "-q", "--bare", tmp_path / "remote")
    project.git("remote", "add", "origin", tmp_path / "remote")
    project.git("checkout", "-qb", "topic")
    project.write("train.csv", BAD)
    project.commit()
    project.git("checkout", "-q", "main")
    for branch, expected in (("topic", 1), ("main", 0), ("topic", 1)):
        code, said = attempt(project, "git", "push", "origin", branch)
        assert (code, "out-of-range" in said) == (expected, bool(expected)), said


def test_a_range_without_a_merge_base_is_compared_directly(project):
    project.write("train.csv", GOOD)
    project.schema(COLUMNS)
    project.commit()
    project.git("checkout", "-q", "--orphan", "other")
    project.write("train.csv", BAD)
    project.commit()
    project.cli("hook", env={"PRE_COMMIT_FROM_REF": "main", "PRE_COMMIT_TO_REF": "other"}, code=1)


@pytest.mark.parametrize("snapshot", ["../data/t.csv", "../data", "../data/*.csv"])
def test_a_sparse_checkout_keeps_its_schemas_and_lacks_only_data(hooked, snapshot):
    hooked.write("data/t.csv", GOOD)
    hooked.schema(COLUMNS, {"training": snapshot}, name="schemas/data")
    hooked.commit()
    assert hooked.findings(cache=True) == []
    hooked.git("sparse-checkout", "set", "--sparse-index", "schemas")
    assert [item.cause for item in hooked.check(cache=True).unchecked] == ["not-pulled"]
    hooked.schema(COLUMNS, {"training": snapshot}, name="schemas/data", owner="us")
    code, said = commit(hooked, "-a")
    assert (code, "git sparse-checkout" in said) == (0, True)
    hooked.git("sparse-checkout", "set", "data")
    hooked.write("data/t.csv", BAD)
    assert [finding.rule for finding in hooked.findings(cache=True)] == ["out-of-range"]
    assert_blocked(hooked, "out-of-range", "-a")


@pytest.mark.parametrize("snapshot", ["sub/t.csv", "s*/*.csv"])
def test_data_in_a_submodule_has_versions(hooked, tmp_path, snapshot):
    def statuses():
        tree = hooked.tree()
        result = review(tree, Options(base=base_tree(tree, "HEAD", pytest.fail)))
        return [finding.status for finding in result.findings if finding.rule == "out-of-range"]

    data = Project(tmp_path / "data")
    for content in (GOOD, BAD):
        data.write("t.csv", content)
        data.commit()
    hooked.git("-c", "protocol.file.allow=always", "submodule", "add", data.root, "sub")
    hooked.git("config", "submodule.sub.ignore", "all")
    hooked.schema(COLUMNS, {"training": snapshot})
    hooked.commit()
    assert (commit(hooked), statuses()) == ((0, ""), ["old"])

    hooked.git("-C", "sub", "checkout", "-q", "HEAD~")
    hooked.git("update-index", "sub")
    hooked.git("commit", "-q", "--allow-empty", "-m", "good data")
    hooked.git("-C", "sub", "checkout", "-q", "main")
    assert statuses() == ["new"]
    hooked.git("update-index", "sub")
    hooked.git("-C", "sub", "checkout", "-q", "HEAD~")
    assert_blocked(hooked, "out-of-range")

    hooked.git("submodule", "deinit", "-f", "sub")
    assert [item.cause for item in hooked.check(cache=True).unchecked] == ["not-pulled"]
    code, said = commit(hooked)
    assert (code, "git submodule update --init sub" in said) == (0, True)


@pytest.mark.parametrize("snapshots", ["{training: data/t.csv}", "\n  training:\n    path: 'data'"])
def test_a_broken_schema_blocks_its_own_data_and_nothing_else(hooked, snapshots):
    hooked.write("data/t.csv", GOOD)
    hooked.write("data.schemaops.yaml", f"snapshots: {snapshots}\ncolumns: [\n".encode())
    hooked.commit()
    hooked.write("notes.txt", "")
    hooked.git("add", "-A")
    assert commit(hooked) == (0, "")
    hooked.write("data/t.csv", BAD)
    assert_blocked(hooked, "data.schemaops.yaml", "-a")
