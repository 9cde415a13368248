"""The published hooks, through the real git and pre-commit, and the ways to install them."""

import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

import pytest
import yaml
from support import ROOT, Project

PRE_COMMIT = [sys.executable, "-m", "pre_commit"]
COLUMNS = {"a": {"type": "integer", "minimum": 0}}
UNSEEDED = "import numpy as np\n\ntrain = np.random.permutation(9)\n"


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """This checkout as a repository of its own, with a pre-commit home that lasts."""
    folder = tmp_path_factory.mktemp("published")
    copy = Project(folder / "schemaops")
    for name in ("schemaops", "templates"):
        shutil.copytree(ROOT / name, copy.root / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, copy.root)
    copy.commit()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PRE_COMMIT_HOME", str(folder / "home"))
        yield copy.root.as_uri(), copy.git("rev-parse", "HEAD").strip()


def run(folder, *command):
    done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    return done.returncode, done.stdout.decode()


def commit(folder):
    run(folder, "git", "add", "-A")
    return run(folder, "git", "commit", "-m", "change")


def install(project, published, *flags):
    return project.cli("install", "--repo", published[0], "--rev", published[1], *flags, code=0)


@pytest.fixture
def hooked(project, published):
    install(project, published)
    assert run(project.root, *PRE_COMMIT, "install", "--install-hooks")[0] == 0
    project.table("ml/train.csv", {"a": [1]})
    project.schema(COLUMNS, name="ml/data")
    return project


def test_the_first_commit_is_checked_and_a_clean_one_is_quiet(hooked):
    hooked.table("ml/train.csv", {"a": [-1]})
    code, said = commit(hooked.root / "ml")
    assert (code, "ml/train.csv:2" in said) == (1, True)
    hooked.table("ml/train.csv", {"a": [1]})
    code, said = commit(hooked.root)
    lines = said.partition("[main")[0].split("\n")
    assert (code, [line for line in lines[1:] if line and not line.startswith("- ")]) == (0, [])


def test_a_commit_is_judged_by_what_it_touches(hooked):
    hooked.table("ml/train.csv", {"a": [-1]})
    hooked.commit()
    hooked.write("mkdocs.yml", "site_name: x\n")
    assert commit(hooked.root)[0] == 0
    assert run(hooked.root, *PRE_COMMIT, "run", "--all-files")[0] == 1
    hooked.git("rm", "ml/train.csv")
    code, said = commit(hooked.root)
    assert (code, "ml/train.csv" in said) == (1, True)


def test_a_linked_worktree_is_checked(hooked, tmp_path):
    hooked.commit()
    hooked.git("worktree", "add", "-q", tmp_path / "linked")
    (tmp_path / "linked/ml/train.csv").write_text("a\n-1\n")
    code, said = commit(tmp_path / "linked/ml")
    assert (code, "out-of-range" in said) == (1, True)


def test_warnings_are_visible_and_warn_only_never_blocks(hooked, published):
    hooked.write("broken.py", "import random\ndef (:\n")
    code, said = commit(hooked.root)
    assert (code, "warning" in said) == (0, True)
    install(hooked, published, "--warn-only")
    hooked.write("train.py", UNSEEDED)
    code, said = commit(hooked.root)
    assert (code, "unseeded-random" in said) == (0, True)


def test_each_published_hook_runs_its_own_check(hooked, published):
    shutil.copytree(ROOT / "examples/churn", hooked.root, dirs_exist_ok=True)
    snapshots = ["data/train.csv", "--test=data/test.csv", "--serving=data/serving.csv"]
    hooked.cli("init", *snapshots, "--label=churned", "--id=customer_id", code=0)
    rules = {
        "schemaops-validation": "out-of-range",
        "schemaops-skew": "distribution-skew",
        "schemaops-leakage": "label-leak",
        "schemaops-determinism": "unstable-hash",
    }
    code, said = commit(hooked.root)
    assert (code, [rule for rule in rules.values() if rule not in said]) == (1, [])
    entry = {"repo": published[0], "rev": published[1], "hooks": [{"id": name} for name in rules]}
    hooked.write(".pre-commit-config.yaml", yaml.dump({"repos": [entry]}))
    hooked.git("add", "-A")
    for name, rule in rules.items():
        code, said = run(hooked.root, *PRE_COMMIT, "run", name)
        assert (code, [other for other in rules.values() if f"[{other}]" in said]) == (1, [rule])


def test_the_plain_hook_judges_what_is_staged(project, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    (project.root / ".git/hooks").mkdir(exist_ok=True)
    shutil.copy(ROOT / "hooks/pre-commit", project.root / ".git/hooks")
    project.schema(COLUMNS)
    for staged, edited, expected in ((-1, 1, 1), (1, -1, 0)):
        project.table("train.csv", {"a": [staged]})
        project.git("add", "-A")
        project.table("train.csv", {"a": [edited]})
        assert run(project.root, "git", "commit", "-m", "change")[0] == expected
    assert run(project.root, "git", "commit", "-am", "change")[0] == 1


def test_ignored_data_counts_as_changed_until_it_passes(project):
    project.write(".gitignore", "*.csv\n")
    project.table("train.csv", {"a": [1]})
    project.schema(COLUMNS)
    project.git("add", "-A")
    project.cli("hook", code=0)
    project.commit()
    project.table("train.csv", {"a": [-1]})
    assert [project.cli("hook").returncode for _ in range(2)] == [1, 1]


def test_a_teammate_without_the_data_can_commit(project):
    project.write(".gitignore", "*.csv\n")
    project.schema(COLUMNS)
    project.git("add", "-A")
    assert "train.csv" in project.cli("hook", env={"CI": ""}, code=0).stdout
    project.cli("hook", env={"CI": "true"}, code=2)
    project.cli("check", code=2)


def test_an_untouched_dataset_is_not_read(project):
    project.write("train.csv", b"\xff not even text")
    project.schema(COLUMNS)
    project.commit()
    project.write("mkdocs.yml", "site_name: x\n")
    project.git("add", "-A")
    done = project.cli("hook", "--staged", env={"PYTHONPROFILEIMPORTTIME": "1"}, code=0)
    assert (done.stdout, "pyarrow" in done.stderr) == ("", False)


def test_install_keeps_the_configuration_and_is_safe_to_repeat(project):
    before = (
        "# Ours.\nrepos:\n-   repo: meta\n    hooks: &x\n    -   id: identity\nci: {skip: *x}\n"
    )
    project.write(".pre-commit-config.yaml", before.encode())
    files = [".pre-commit-config.yaml", ".github/workflows/schemaops.yml"]
    origin = "https://user:token@github.com/team/schemaops.git", "v1"
    install(project, origin)
    first = [project.read(name) for name in files]
    added = (
        "- repo: https://github.com/team/schemaops.git\n  rev: v1\n  hooks:\n    - id: schemaops\n"
    )
    types = "default_install_hook_types:\n  - pre-commit\n  - pre-merge-commit\n"
    assert first[0] == before.replace("ci:", f"{added}ci:") + types
    assert "team/schemaops@v1" in first[1]
    project.cli("install", "--warn-only", code=0)
    assert all("warn-only" in project.read(name) for name in files)
    project.cli("install", code=0)
    assert [project.read(name) for name in files] == first
    project.write(files[1], first[1] + "# Ours.\n")
    assert "left as it is" in project.cli("install", "--warn-only", code=0).stdout


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_installs_and_works_outside_the_checkout(
    project, published, tmp_path, monkeypatch, source
):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    venv.create(tmp_path / "env", symlinks=os.name != "nt")
    programs = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    pip, wanted = [sys.executable, "-m", "pip"], f"git+{published[0]}"
    if source == "wheel":
        assert run(tmp_path, *pip, "wheel", "--no-deps", "--wheel-dir=dist", wanted)[0] == 0
        (wanted,) = (tmp_path / "dist").iterdir()
    code, said = run(
        tmp_path, *pip, "--python", programs / "python", "install", "--no-compile", wanted
    )
    assert code == 0, said
    shutil.copytree(ROOT / "examples/churn", project.root, dirs_exist_ok=True)
    program = programs / "schemaops"
    assert (
        run(project.root, program, "init", "data/train.csv", "--serving=data/serving.csv")[0] == 0
    )
    code, said = run(project.root, program, "report")
    assert (code, "+      - student" in said) == (1, True)
    code, said = run(project.root, program, "install")
    if source == "git":
        (entry,) = yaml.safe_load(project.read(".pre-commit-config.yaml"))["repos"]
        assert (entry["repo"], entry["rev"]) == published
    else:
        assert (code, "--repo URL" in said) == (2, True)


def test_the_replay_hook_runs_the_users_python(project, published, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    # The hook's own environment has no pytest.
    project.write("job.py", "import pytest\n\nopen('out.txt', 'w').write(str(hash('a')))\n")
    hook = {"id": "schemaops-replay", "args": ["--output", "out.txt", "--", "python", "job.py"]}
    entry = {"repo": published[0], "rev": published[1], "hooks": [hook]}
    project.write(".pre-commit-config.yaml", yaml.dump({"repos": [entry]}))
    project.git("add", "-A")
    code, said = run(project.root, *PRE_COMMIT, "run", "--hook-stage", "manual")
    assert (code, "It depends on the hash seed." in said) == (1, True), said


def test_data_that_stays_out_of_its_schemas_commit_is_pointed_out(project):
    project.table("train.csv", {"a": [1]})
    project.schema(COLUMNS)
    project.git("add", "data.schemaops.yaml")
    assert "`train.csv`, which git neither tracks" in project.cli("hook", code=0).stderr
    project.git("add", "-A")
    assert project.cli("hook", code=0).stderr == ""


def test_a_deleted_schema_is_pointed_out_but_a_moved_one_is_not(project):
    project.schema(COLUMNS, snapshots={}, name="old/data")
    project.commit()
    project.git("mv", "old", "new")
    assert project.cli("hook", code=0).stderr == ""
    project.git("mv", "new/data.schemaops.yaml", "new/other.schemaops.yaml")
    assert "deletes" not in project.cli("hook", code=0).stderr
    project.git("rm", "-rf", "new")
    assert "deletes the schema of `data`" in project.cli("hook", code=0).stderr


def test_ctrl_c_during_start_up_is_no_crash(project):
    project.write("site/click.py", "raise KeyboardInterrupt\n")
    path = os.pathsep.join([str(project.root / "site"), str(ROOT)])
    assert project.cli("hook", env={"PYTHONPATH": path}, code=130).stderr == "error: Interrupted.\n"


def test_what_a_schema_leaves_unchecked_is_told_when_it_is_committed(project):
    project.table("train.csv", {"a": [1]})
    project.write("m.json", '{"auc": 0.9}')
    budget = {"file": "m.json", "limits": {"auc": {"max_decrease": "1%"}}}
    project.schema(COLUMNS, model={"budgets": [budget]})
    project.git("add", "-A")
    said = project.cli("hook", "--staged", code=0).stderr
    assert "Not checked in `data`: `max_decrease` and `max_increase` need an earlier" in said
    project.commit()
    project.table("train.csv", {"a": [2]})
    project.git("add", "-A")
    done = project.cli("hook", "--staged", code=0)
    assert done.stdout + done.stderr == ""


def test_the_staged_schema_counts_and_not_the_edited_one(project):
    project.table("ml/train.csv", {"a": [-1]})
    project.schema(COLUMNS, name="ml/data")
    project.git("add", "-A")
    project.schema({"a": "integer"}, name="ml/data")
    assert [project.cli("hook", *flags).returncode for flags in ([], ["--staged"])] == [0, 1]


def test_the_hook_can_leave_the_cache_alone(project):
    project.table("train.csv", {"a": [-1]})
    project.schema(COLUMNS)
    project.git("add", "-A")
    project.write("untracked.txt", "")
    uncached = project.cli("hook", "--staged", "--no-cache", code=1).stdout
    assert not (project.root / ".git/schemaops").exists()
    assert project.cli("hook", "--staged", code=1).stdout == uncached
    assert (project.root / ".git/schemaops").exists()
