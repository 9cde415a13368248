import hashlib
import json

import pytest

from schemaops.git.trees import IndexTree, RefTree
from schemaops.run import run
from schemaops.run.options import Options

CONTENT = b"a\n1\n2\n"
MD5, OID = hashlib.md5(CONTENT).hexdigest(), hashlib.sha256(CONTENT).hexdigest()
POINTER = f"version https://git-lfs.github.com/spec/v1\noid sha256:{OID}\nsize {len(CONTENT)}\n"


def unchecked(project, **options):
    return [(item.cause, item.message) for item in project.check("validation", **options).unchecked]


def assert_not_pulled(project, command, **options):
    ((cause, message),) = unchecked(project, **options)
    assert cause == "not-pulled"
    assert command in message


def test_an_lfs_pointer_is_never_read_as_data(project):
    path = project.write("train.csv", POINTER)
    project.schema({"a": "integer"})
    assert_not_pulled(project, "git lfs pull")
    assert_not_pulled(project, "git lfs pull", data={(None, "training"): str(path)})


def test_a_staged_or_committed_pointer_leads_to_the_local_object(project):
    project.write("train.csv", POINTER)
    project.schema({"a": "integer"})
    project.commit()
    project.write("train.csv", CONTENT + b"3\n")
    assert project.check(base=RefTree(project.tree(), "HEAD")).exit_code() == 0
    project.write(f".git/lfs/objects/{OID[:2]}/{OID[2:4]}/{OID}", CONTENT)
    staged = run(IndexTree(project.tree().repo), Options(cache=False))
    assert staged.datasets[0].rows == {"training": 2}


@pytest.mark.parametrize("record", ["data/train.csv.dvc", "dvc.lock", "data.dvc"])
def test_dvc_data_must_be_there_and_current(project, record):
    listing = json.dumps([{"md5": MD5, "relpath": "train.csv"}]).encode()
    out = {"md5": MD5, "size": len(CONTENT), "hash": "md5"}
    recorded = {
        "data/train.csv.dvc": {"outs": [out | {"path": "train.csv"}]},
        "dvc.lock": {"stages": {"get": {"outs": [out | {"path": "data/train.csv"}]}}},
        "data.dvc": {
            "outs": [out | {"path": "data", "md5": hashlib.md5(listing).hexdigest() + ".dir"}]
        },
    }
    project.write(record, json.dumps(recorded[record]))
    project.write(".gitignore", "train.csv\n")
    project.schema({"a": "integer"}, {"training": "data/train.csv"})
    assert_not_pulled(project, "dvc pull data", cache=True)
    project.write("data/train.csv", CONTENT)
    assert unchecked(project, cache=True) == []
    project.write("data/train.csv", CONTENT.replace(b"1", b"9"))
    assert_not_pulled(project, "dvc pull data", cache=True)


@pytest.mark.parametrize("path", ["data/train.csv", "data/*.csv", "data"])
def test_absent_data_is_not_pulled_only_if_git_ignores_it(project, path):
    project.schema({"a": "integer"}, {"training": path})
    assert [cause for cause, _ in unchecked(project)] == ["failed"]
    project.write(".gitignore", "data/\n")
    assert_not_pulled(project, "Git ignores")


def test_the_hook_passes_without_the_data_and_check_does_not(project):
    project.write("train.csv", POINTER)
    project.schema({"a": "integer"})
    project.git("add", "-A")
    done = project.cli("hook", code=0, env={"CI": ""})
    assert "git lfs pull" in done.stdout + done.stderr
    project.cli("check", code=2)
