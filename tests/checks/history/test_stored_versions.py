"""History whose versions are kept by the real git-lfs and DVC, or whose schema moves."""

import shutil
import subprocess

import pytest
from checks.history.test_unusual_change import COLUMNS, batch, commit, write

from schemaops.git.repo import Repo
from schemaops.run.commit import check_commit
from schemaops.run.options import Options


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def hook(project, monkeypatch):
    """Return the unusual changes that the hook finds, and its warnings."""
    monkeypatch.chdir(project.root)
    project.git("add", "-A")
    result, warnings = check_commit(Repo(), [], True, Options(only=("skew",)))
    assert result.exit_code() != 2, result.unchecked
    return [f.message for f in result.findings if f.rule == "unusual-change"], warnings


@pytest.fixture
def dvc(project, tmp_path, monkeypatch):
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "site"))

    def run(*arguments):
        subprocess.run(["dvc", *arguments], cwd=project.root, check=True)

    run("init")
    return run


@needs("git-lfs")
def test_lfs_versions_are_read_from_the_local_store(project, monkeypatch):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.csv")
    commit(project, *map(batch, range(5)))
    write(project, batch(9, scale=3))
    (message,), warnings = hook(project, monkeypatch)
    assert "in the last 5 versions" in message
    assert not warnings


@needs("dvc")
@pytest.mark.parametrize(
    ("pattern", "tracked"),
    [("raw/0.csv", "raw/{}.csv"), ("raw/*.csv", "raw"), ("raw", "raw/{}.csv"), ("link", "raw")],
)
def test_dvc_versions_are_read_from_its_cache(project, monkeypatch, dvc, pattern, tracked):
    def add(number, scale=1):
        # In a folder, each version has a file of another name.
        name = 0 if pattern == "raw/0.csv" else number
        for old in project.root.glob("raw/*.csv*"):
            old.unlink()
        write(project, batch(number, scale=scale), f"raw/{name}.csv")
        dvc("add", tracked.format(name))

    project.schema(COLUMNS, {"training": pattern})
    (project.root / "link").symlink_to("raw")
    for number in range(4):
        add(number)
        project.commit()
    add(9, scale=3)
    (message,), warnings = hook(project, monkeypatch)
    assert "3 times larger; in the last 4 versions" in message
    assert not warnings

    dvc("gc", "--workspace", "--rev", "HEAD", "--force")
    shutil.rmtree(project.root / ".git/schemaops")
    _, (warning,) = hook(project, monkeypatch)
    assert "not pulled" in warning


@pytest.mark.parametrize("name", ["schemas/data", "renamed"])
def test_the_hook_follows_a_schema_that_moves(project, monkeypatch, name):
    commit(project, *map(batch, range(5)))
    (project.root / "data.schemaops.yaml").unlink()
    project.schema(COLUMNS, {"training": "../" * name.count("/") + "train.csv"}, name=name)
    write(project, batch(9, scale=3))
    (message,), _ = hook(project, monkeypatch)
    assert "in the last 5 versions" in message
