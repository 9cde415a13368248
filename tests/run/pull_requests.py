"""A small dataset, and a pull request on it as a runner would check it out."""

import contextlib

import pytest
from support import Project

from schemaops.run.options import Options
from schemaops.run.review import base_tree, diff, report

SCHEMA = """\
schemaops: 1
owner: '@team/data'
snapshots:
  training: train.csv
columns:
  plan:
    type: string
    enum:
      - basic
      - plus
  age:
    type: integer
    minimum: 0
"""


def write_data(project, plans=(), ages=()):
    rows = [("basic", 30), ("plus", 40)] * 10
    rows += [(plan, 30) for plan in plans] + [("plus", age) for age in ages]
    project.table("train.csv", dict(zip(["plan", "age"], zip(*rows, strict=True), strict=True)))


def start(project, **faults):
    project.write("data.schemaops.yaml", SCHEMA)
    write_data(project, **faults)
    project.commit()


def reported(project, ref="HEAD", **options):
    tree = project.tree()
    with contextlib.chdir(project.root):
        return report(tree, Options(base=base_tree(tree, ref, pytest.fail), cache=False, **options))


def since_head(project):
    tree = project.tree()
    return diff(tree, base_tree(tree, "HEAD", pytest.fail), cache=False)


def sha(project, ref="HEAD"):
    return project.git("rev-parse", ref).strip()


def checkout(origin, folder, ref):
    """One commit, detached, as actions/checkout leaves it."""
    clone = Project(folder)
    clone.git("remote", "add", "origin", origin.root.as_uri())
    clone.git("fetch", "-q", "--depth=1", "origin", f"{ref}:refs/remotes/checked")
    clone.git("checkout", "-q", "--detach", "FETCH_HEAD")
    return clone


def merge_for_testing(origin, branch="topic"):
    """Make the test merge of the branch into main, and return the event."""
    stale = origin.git("merge-base", "main", branch).strip()
    origin.git("checkout", "-q", "--detach", "main")
    origin.git("merge", "-q", "--no-ff", "-m", "test merge", branch)
    origin.git("update-ref", "refs/pull/7/merge", "HEAD")
    origin.git("checkout", "-q", branch)
    head, base = {"sha": sha(origin, branch), "ref": branch}, {"sha": stale, "ref": "main"}
    return {"number": 7, "pull_request": {"number": 7, "head": head, "base": base}}
