"""A change that takes a column away lists the code that still names it."""

import json

import pytest
from run.pull_requests import reported

START = 'import pandas as pd\ndf = pd.read_csv("train.csv")\n'
FIT = 'model.fit(X, df["y"])\n'


def write(project, leak="leak", role="feature"):
    roles = {"age": "feature", leak: role, "y": "label"}
    columns = {name: {"type": "integer", "role": role} for name, role in roles.items() if role}
    period = {"age": 37}
    project.table("train.csv", {c: [n % period.get(c, 2) for n in range(400)] for c in columns})
    project.schema(columns)


def named(result):
    return [str(place) for f in result.findings if f.check == "diff" for place in f.locations]


@pytest.mark.parametrize(
    ("code", "is_listed", "is_fixed"),
    [
        ('X = df[["age", "leak"]]', True, False),
        ('FEATURES = ("age", "leak")', True, False),
        ('X = smf.logit("y ~ age + leak", df)', True, False),
        ('print(df.groupby(["leak", "age"]).size(), df.leak)', True, True),
        ('df = df[df["leak"] != 0]', True, True),
        ('df = df.query("leak > 0")', True, True),
        ('X = df.drop(columns=["leak", "y"])', False, True),
        ('X = df[[c for c in df if c not in ("leak", "y")]]', False, True),
        ('X = df.drop(columns="y")', True, False),
        ("X = df.drop(TARGET, axis=1)", True, False),
        ("X, y = df.iloc[:, :-1].values, df.iloc[:, -1]", True, False),
        ("X = df[[c for c in df.columns if c != TARGET]]", True, False),
        ('y = df.pop("y")', True, False),
        ('df = df[["age", "y"]]; X = df.drop(columns="y")', False, True),
        ('del df["leak"]', False, True),
        ('X = df[["age"]]  # Not "leak".', False, True),
        ('print("no leak here")', False, True),
    ],
)
def test_a_leak_made_metadata(project, code, is_listed, is_fixed):
    write(project)
    project.write("train.py", f"{START}{code}\n{FIT}")
    project.commit()
    write(project, role="metadata")
    result = reported(project)
    assert named(result) == ["train.py:3"] * is_listed
    assert is_fixed == any(f.status == "fixed" and f.rule == "label-leak" for f in result.findings)


@pytest.mark.parametrize("change", [{"role": None}, {"leak": "leaked"}])
def test_a_column_that_is_gone_breaks_every_line_that_names_it(project, change):
    write(project)
    project.write("train.py", f'{START}X = df.drop(columns="leak")\n')
    project.write("other.py", 'pipes = {"leak": 1}\n')
    project.write("q.sql", "-- leak\nselect age,\n  LEAK\nfrom t where note = 'leak'")
    cell = {"cell_type": "code", "source": START + 'df["leak"].hist()'}
    project.write("look.ipynb", json.dumps({"cells": [cell]}))
    project.commit()
    write(project, **change)
    result = reported(project)
    assert named(result) == ["look.ipynb:cell 1:3", "q.sql:3", "train.py:3"]
    assert "`q.sql:3` and `train.py:3`" in result.changes[0].message


@pytest.mark.parametrize(("first_line", "is_listed"), [("import os", True), ("import prep", False)])
def test_a_drop_in_another_module_counts_only_if_it_is_imported(project, first_line, is_listed):
    write(project)
    project.write("prep.py", 'DROPPED = ["leak", "y"]\n')
    project.write("train.py", f"{first_line}\n{START}X = df.drop(columns=unwanted)\n{FIT}")
    project.commit()
    write(project, role="metadata")
    assert named(reported(project)) == ["train.py:4"] * is_listed
