import os

from schemaops.git.repo import Repo
from schemaops.git.trees import RefTree, Tree


def test_only_a_schemas_edited_files_are_unpacked_ahead(project, monkeypatch):
    for name in ("data/a.csv", "data/same.csv", "other.csv"):
        project.write(name, "x\n1\n")
    project.commit()
    for name in ("data/a.csv", "data/new.csv", "other.csv"):
        project.write(name, "x\n2\n")
    base = RefTree(Tree(Repo(str(project.root))), "HEAD")
    with base.unpacking("schemas/a.schemaops.yaml", ["../data"]):
        pass
    assert [name for _, _, names in os.walk(base._scratch.name) for name in names] == ["a.csv"]
    monkeypatch.delattr(Repo, "run")
    assert base.read("data/a.csv") == b"x\n1\n"
