"""Each case is a small file. A line that ends in `!rule` is at fault, and no other line is.

`!rule:severity` also states the severity. The cases are synthetic and model-labelled.
"""

import re
from pathlib import Path

import pytest

from schemaops.checks.code.analyzer import Analyzer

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


def cases():
    for file in sorted((Path(__file__).parent / "cases").iterdir()):
        for case in re.split(r"^=== ", file.read_text(), flags=re.MULTILINE)[1:]:
            title, _, text = case.partition("\n")
            yield pytest.param(title, text, id=f"{file.stem}: {title}")


@pytest.mark.parametrize(("title", "text"), list(cases()))
def test_case(title, text):
    name = title.split()[-1] if title.endswith(".sql") else "main.py"
    first, *others = re.split(r"^--- (\S+)\n", text, flags=re.MULTILINE)
    if title.startswith("(table)"):
        first = TABLE + first
    files = {name: first} | dict(zip(others[::2], others[1::2], strict=True))
    expected = {
        (path, number, RULES[word]): severity
        for path, content in files.items()
        for number, line in enumerate(content.split("\n"), 1)
        for word, severity in re.findall(r" !([a-z]+):?([a-z]*)", line)
    }
    inputs = Files({path: re.sub(r" +![a-z:]+", "", content) for path, content in files.items()})
    analyze = Analyzer().analyze
    found = {
        (p, f.locations[0].line, f.rule): f.severity for p in files for f in analyze(p, inputs)
    }
    assert found == {key: severity or found.get(key) for key, severity in expected.items()}
