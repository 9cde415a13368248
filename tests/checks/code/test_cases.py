"""Each case is a small file. A line that ends in `!rule` is at fault, and no other line is.

`!rule:severity` also states the severity. The cases are synthetic and model-labelled.
"""

import json
import re
from pathlib import Path

import pytest

from schemaops.checks.code.analyzer import Analyzer
from schemaops.checks.code.fixes.patch import patched
from schemaops.checks.code.syntax import parse

RULES = {
    "unseeded": "unseeded-random",
    "volatile": "volatile-seed",
    "hash": "unstable-hash",
    "order": "unstable-order",
    "fit": "fit-before-split",
    "reuse": "test-set-reuse",
    "ahead": "lookahead",
}
# What a case whose title starts with `(table)` begins with.
TABLE = """import numpy as np, pandas as pd
from sklearn import *
df = pd.read_csv('rows.csv')
X, y = df.drop(columns='churn'), df['churn']
"""


class Files:
    def __init__(self, files):
        self._files = files

    def read(self, path):
        return self._files[path].encode()

    def is_file(self, path):
        return path in self._files

    def ending_in(self, suffix):
        return [path for path in self._files if path.endswith(suffix)]


def cases():
    for file in sorted((Path(__file__).parent / "cases").iterdir()):
        for case in re.split(r"^=== ", file.read_text(), flags=re.MULTILINE)[1:]:
            title, _, text = case.partition("\n")
            yield pytest.param(title, text, id=f"{file.stem}: {title}")


def files_of(title, text):
    name = title.split()[-1] if title.endswith(".sql") else "main.py"
    first, *others = re.split(r"^--- (\S+)\n", text, flags=re.MULTILINE)
    if title.startswith("(table)"):
        first = TABLE + first
    return {name: first} | dict(zip(others[::2], others[1::2], strict=True))


def without_marks(files):
    return {path: re.sub(r" +![a-z:]+", "", content) for path, content in files.items()}


@pytest.mark.parametrize(("title", "text"), list(cases()))
def test_case(title, text):
    files = files_of(title, text)
    expected = {
        (path, number, RULES[word]): severity
        for path, content in files.items()
        for number, line in enumerate(content.split("\n"), 1)
        for word, severity in re.findall(r" !([a-z]+):?([a-z]*)", line)
    }
    inputs = Files(without_marks(files))
    analyze = Analyzer().analyze
    found = {
        (p, f.locations[0].line, f.rule): f.severity for p in files for f in analyze(p, inputs)
    }
    assert found == {key: severity or found.get(key) for key, severity in expected.items()}


@pytest.mark.parametrize(("title", "text"), list(cases()))
def test_a_patch_clears_its_findings_and_changes_no_other_byte(title, text):
    files, analyzer = without_marks(files_of(title, text)), Analyzer()
    for path in (path for path in files if path.endswith(".py")):
        inputs = Files(files)
        content, made, failed = patched(path, inputs, analyzer, lambda _: True)
        before, after = (analyzer.analyze(path, inputs, c) for c in (None, content))
        assert failed == []
        assert not any(finding.edits for finding in after)
        if not made:
            assert content == files[path].encode() and not any(f.edits for f in before)
            continue
        parse(content.decode())
        # Text is only added, but for a `None` that becomes a seed and a `list` that is sorted.
        replaced = [edit for edit in made if edit.keys[2] != edit.keys[3]]
        assert all(edit.keys[3] - edit.keys[2] == len("None") for edit in replaced)
        added = sum(len(edit.value.encode()) for edit in made) - len("None") * len(replaced)
        assert len(content) == len(files[path].encode()) + added
        rest = iter(content.decode())
        assert all(c in rest for c in re.sub("None|list", "", files[path]))
        # A notebook with the same code gets the same edits.
        cell = {"cell_type": "code", "source": files[path].splitlines(keepends=True)}
        notebook = Files(files | {"a.ipynb": json.dumps({"cells": [cell]}, indent=1)})
        if [f.edits != [] for f in analyzer.analyze("a.ipynb", notebook)] == [
            f.edits != [] for f in before
        ]:
            cell["source"] = content.decode().splitlines(keepends=True)
            saved = json.dumps({"cells": [cell]}, indent=1).encode()
            assert patched("a.ipynb", notebook, analyzer, lambda _: True)[0] == saved


@pytest.mark.parametrize(("column", "source"), [("age", "rows"), ("churn", "the labels of rows")])
def test_a_leak_says_what_is_learned_and_where_rows_are_held_out(column, source):
    code = f"""{TABLE}df["a"] = df["a"].fillna(df.groupby("g")["{column}"].transform("mean"))
model_selection.train_test_split(df, y, random_state=0)
"""
    (finding,) = Analyzer().analyze("main.py", Files({"main.py": code}))
    assert f"learns from {source} that" in finding.message
    assert finding.message.endswith("held out on line 6.")
    assert [location.line for location in finding.locations] == [5, 6]


def test_each_leak_that_one_call_reaches_is_named():
    steps = """from sklearn.preprocessing import scale
def prepare(table):
    table = table.fillna(table.median())
    return scale(table)
"""
    main = f"{TABLE}import steps\nmodel_selection.train_test_split(steps.prepare(X), shuffle=False)"
    findings = Analyzer().analyze("main.py", Files({"main.py": main, "steps.py": steps}))
    assert [finding.locations[1].line for finding in findings] == [3, 4]


def test_a_listing_that_is_never_used_matters_only_where_it_can_be_imported():
    code = "import os, pandas\nimages = os.listdir('images')\n"
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": code}]})
    files = Files({"a.py": code, "a.ipynb": notebook})
    assert [finding.rule for finding in Analyzer().analyze("a.py", files)] == ["unstable-order"]
    assert Analyzer().analyze("a.ipynb", files) == []
