"""Data that the real DVC tracks, with a folder for its remote."""

import os
import shutil
import subprocess

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("dvc"), reason="dvc is not installed")
COLUMNS = {"a": {"type": "integer", "minimum": 0}}


def dvc(project, *arguments):
    environment = os.environ | {"DVC_NO_ANALYTICS": "1", "DVC_TEST": "1"}
    environment["DVC_SITE_CACHE_DIR"] = str(project.root.parent / "site")
    subprocess.run(["dvc", *map(str, arguments)], cwd=project.root, env=environment, check=True)


def outcome(project):
    result = project.check("validation", cache=True)
    return [finding.rule for finding in result.findings] + [u.cause for u in result.unchecked]


def test_a_stages_outputs_lie_in_its_working_folder(project):
    project.write(
        "dvc.yaml",
        """
        vars: [{folders: {main: ml}}]
        stages:
          plain: &make {wdir: one, cmd: cp ../source t.csv, outs: [t.csv]}
          merged: {<<: *make, wdir: "${folders.main}"}
          each: {foreach: [two], do: {<<: *make, wdir: "${item}"}}
          named: {foreach: {x: {folder: three}}, do: {<<: *make, wdir: "${item.folder}"}}
          crossed: {matrix: {folder: [four-a], size: [1]}, <<: *make, wdir: "${item.folder}"}
        """,
    )
    project.write("source", "a\n1\n")
    folders = ["one", "ml", "two", "three", "four-a"]
    for folder in folders:
        project.schema(COLUMNS, {"training": "t.csv"}, name=f"{folder}/{folder}")
    dvc(project, "init")
    dvc(project, "repro")
    assert outcome(project) == []
    for folder in folders:
        project.write(f"{folder}/t.csv", "a\n2\n")
    assert outcome(project) == ["not-pulled"] * len(folders)


def test_part_of_a_folder_is_enough_in_a_project_below_the_root(project, tmp_path):
    project.write("ml/data/train.csv", "a\n-1\n")
    project.write("ml/data/other.csv", "a\n1\n")
    project.write("ml/data/notes.tmp", "not DVC's")
    project.write("ml/.dvcignore", "*.tmp\n")
    project.schema(COLUMNS, {"training": "ml/data/train.csv"})
    dvc(project, "--cd", "ml", "init", "--subdir")
    dvc(project, "--cd", "ml", "add", "data")
    dvc(project, "--cd", "ml", "remote", "add", "--default", "store", tmp_path / "store")
    dvc(project, "--cd", "ml", "push")
    assert outcome(project) == ["out-of-range"]
    shutil.rmtree(project.root / "ml/.dvc/cache")
    assert [finding.rule for finding in project.findings("validation")] == ["out-of-range"]

    shutil.rmtree(project.root / "ml/data")
    (absent,) = project.check("validation").unchecked
    assert "`dvc --cd ml pull data`" in absent.message
    dvc(project, "--cd", "ml", "pull", "data/train.csv")
    assert outcome(project) == ["out-of-range"]
    project.git("add", "-A")
    project.cli("hook", "--staged", code=1)

    project.schema(COLUMNS, {"training": "ml/data/*.csv"})
    assert outcome(project) == ["not-pulled"]
    (project.root / "latest.csv").symlink_to("ml/data/train.csv")
    project.schema(COLUMNS, {"training": "latest.csv"})
    project.write("ml/data/train.csv", "a\n11\n")
    assert outcome(project) == ["not-pulled"]
