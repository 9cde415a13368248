"""The Action downloads only the data that the schemas name, with the real git-lfs and DVC."""

import json
import shutil
import subprocess

import pytest
from integrations import stand_in
from run.pull_requests import checkout, merge_for_testing

from schemaops.core.rules import CHECKS
from schemaops.integrations.github import steps

COLUMNS = {"age": {"type": "integer", "minimum": 0}}


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def review(project, tmp_path, monkeypatch):
    """Check the project's `topic` branch in a fresh checkout. Return that, and the JSON result."""
    for name in ("DVC_NO_ANALYTICS", "DVC_TEST", "CI"):
        monkeypatch.setenv(name, "1")
    monkeypatch.setenv("DVC_SITE_CACHE_DIR", str(tmp_path / "dvc-site"))

    def run():
        project.commit()
        (tmp_path / "event.json").write_text(json.dumps(merge_for_testing(project)))
        clone = checkout(project, tmp_path / "clone", "refs/pull/7/merge")
        job = {"EVENT_NAME": "pull_request", "EVENT_PATH": tmp_path / "event.json"}
        monkeypatch.chdir(clone.root)
        monkeypatch.setenv("SCHEMAOPS_TOKEN", stand_in.TOKEN)
        # The repository is private, and the checkout has left no credentials.
        with stand_in.serving(stand_in.new_state(repository=str(project.root))) as api:
            server = api.removesuffix("/api/v3")
            clone.git("remote", "set-url", "origin", f"{server}/git")
            clone.git("config", "lfs.url", f"{server}/git/info/lfs")
            job |= {"REPOSITORY": "team/data", "SERVER_URL": server, "API_URL": api}
            for name, value in job.items():
                monkeypatch.setenv(f"GITHUB_{name}", str(value))
            steps.review(tmp_path / "artifact", "", CHECKS, False, "schemaops")
        return clone, json.loads((tmp_path / "artifact/result.json").read_text())

    return run


def branch(project):
    project.commit()
    project.git("checkout", "-q", "-b", "topic")


def statuses(result, rule="out-of-range"):
    return {f["snapshot"]: f["status"] for f in result["findings"] if f["rule"] == rule}


def stored(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


@needs("git-lfs")
def test_lfs_objects_are_fetched_for_the_head_and_the_base(project, review):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.csv", "*.ipynb")
    project.schema(COLUMNS, {"training": "days", "test": "a, b [1].csv"})
    for path in ("days/1.csv", "a, b [1].csv"):
        project.table(path, {"age": [-1, 30]})
    project.write("other/days/1.csv", "unnamed at the base")
    branch(project)
    project.table("days/1.csv", {"age": [-1, 30, 40]})
    project.write("other/days/1.csv", "unnamed at the head")
    cell = {"cell_type": "code", "source": "import random\nrandom.random()"}
    project.write("job.ipynb", json.dumps({"nbformat": 4, "metadata": {}, "cells": [cell]}))

    clone, result = review()
    assert statuses(result) == {"training": "old", "test": "old"}, result["unchecked"]
    assert statuses(result, "unseeded-random") == {None: "new"}
    assert b"unnamed" not in stored(clone.root / ".git/lfs/objects")
    assert not clone.git("status", "--porcelain")


@needs("dvc")
@pytest.mark.parametrize("has_remote", [True, False])
def test_dvc_data_is_pulled_in_a_subfolder_for_the_head_and_the_base(
    project, review, tmp_path, capsys, has_remote
):
    def dvc(*arguments):
        subprocess.run(["dvc", *arguments], cwd=project.root / "ml", check=True)

    project.schema(COLUMNS, {"training": "ml/raw/days/*.csv", "test": "ml/test.csv"})
    project.table("ml/raw/days/removed.csv", {"age": [-1, 30]})
    project.table("ml/test.csv", {"age": [-1, 50]})
    project.write("ml/raw/images/1.png", "unnamed in a folder")
    project.write("ml/model.bin", "unnamed file")
    dvc("init", "--subdir")
    dvc("remote", "add", "--default", "store", str(tmp_path / "store"))
    dvc("add", "raw", "test.csv", "model.bin")
    branch(project)
    (project.root / "ml/raw/days/removed.csv").unlink()
    project.table("ml/raw/days/added.csv", {"age": [-1, 30, 40]})
    project.table("ml/test.csv", {"age": [-1, -2, -3, 50]})
    dvc("add", "raw", "test.csv")
    if has_remote:
        dvc("push", "--all-branches")

    clone, result = review()
    if has_remote:
        assert statuses(result) == {"training": "old", "test": "worsened"}, result["unchecked"]
        assert b"unnamed" not in stored(clone.root / "ml/.dvc/cache")
    else:
        assert {item["cause"] for item in result["unchecked"]} >= {"not-pulled"}
        assert "Could not fetch data from DVC" in capsys.readouterr().out
    assert not clone.git("status", "--porcelain")


@pytest.mark.parametrize(
    "store", ["git", *(pytest.param(name, marks=needs(name)) for name in ("git-lfs", "dvc"))]
)
@pytest.mark.parametrize("scale", [1, 3])
def test_history_is_fetched_only_for_a_suspect_change(project, review, tmp_path, store, scale):
    def dvc(*arguments):
        if store == "dvc":
            subprocess.run(["dvc", *arguments], cwd=project.root, check=True)

    def save(number, scale=1):
        ages = [scale * (100 + row) + number for row in range(100)]
        project.table("train.csv", {"age": ages, "note": [f"version {number}"] * 100})
        dvc("add", "train.csv")

    project.git("config", "uploadpack.allowFilter", "true")
    if store == "git-lfs":
        project.git("lfs", "install", "--local")
        project.git("lfs", "track", "*.csv")
    dvc("init")
    dvc("remote", "add", "--default", "store", str(tmp_path / "store"))
    project.schema(COLUMNS | {"note": "string"})
    for number in range(4):
        save(number)
        project.commit()
    project.git("checkout", "-q", "-b", "topic")
    save(4, scale)
    dvc("push", "--all-commits")

    clone, result = review()
    found = [f["message"] for f in result["findings"] if f["rule"] == "unusual-change"]
    assert not result["unchecked"]
    assert ["in the last 4 versions" in message for message in found] == [True] * (scale > 1)
    downloads = stored(clone.root / ".git/lfs/objects") + stored(clone.root / ".dvc/cache")
    assert (b"version 0" in downloads) == (scale > 1 and store != "git")
    assert not clone.git("status", "--porcelain")
