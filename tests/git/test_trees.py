import os

from schemaops.git.repo import Repo
from schemaops.git.trees import RefTree, Tree
from schemaops.run import run
from schemaops.run.options import Options


def test_only_a_schemas_edited_files_are_unpacked_ahead(project, monkeypatch):
    for name in ("data/a.csv", "data/same.csv", "other.csv"):
        project.write(name, "x\n1\n")
    project.commit()
    for name in ("data/a.csv", "data/new.csv", "other.csv"):
        project.write(name, "x\n2\n")
    base = RefTree(Tree(Repo(str(project.root))), "HEAD")
    with base.unpacking("schemas/a.schemaops.yaml", ["../data"]):
        pass
    assert [name for _, _, names in os.walk(base._scratch) for name in names] == ["a.csv"]
    monkeypatch.delattr(Repo, "run")
    assert base.read("data/a.csv") == b"x\n1\n"


def test_validation_alone_unpacks_no_earlier_version(project):
    project.write("a.csv", "x\n1\n")
    project.schema({"x": {"type": "integer"}}, {"training": "a.csv"})
    project.commit()
    project.write("a.csv", "x\n2\n")
    for check, unpacked in (("validation", []), ("skew", ["a.csv"])):
        base = RefTree(project.tree(), "HEAD")
        assert run(project.tree(), Options(only=(check,), base=base)).exit_code() == 0
        assert [name for _, _, names in os.walk(base._scratch) for name in names] == unpacked
