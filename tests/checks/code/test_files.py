"""Source files as they are really saved, and findings as the user gets them."""

import ast
import json
import subprocess
import sys
from datetime import date

import pytest
from support import notebook

from schemaops.checks.code.add_ignores import add_ignore_comments
from schemaops.checks.code.flow import expressions
from schemaops.core.errors import SchemaopsError

DRAW = "import numpy as np\nrows = np.random.permutation(9)"


def found(project, **options):
    findings = project.findings("determinism", "leakage", **options)
    return [(finding.rule, str(finding.locations[0])) for finding in findings]


def test_a_finding_shows_the_line_and_the_fix(project):
    project.write("a.py", "import pandas as pd\nfew = pd.read_csv('a').sample(9)\n")
    result = project.check("determinism")
    [finding] = result.findings
    assert (finding.severity, result.source_files) == ("warning", 1)
    assert finding.excerpt == "few = pd.read_csv('a').sample(9)"
    assert "`random_state=0`" in finding.hint


def test_fingerprints_are_distinct_and_survive_moved_lines(project):
    code = f"{DRAW}\nrows = np.random.permutation(9)\n"
    project.write("a.py", code)
    before = [finding.fingerprint for finding in project.findings("determinism")]
    project.write("a.py", f"# moved\n\n{code}")
    assert [finding.fingerprint for finding in project.findings("determinism")] == before
    assert len(set(before)) == 2


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + DRAW.encode(),
        DRAW.replace("\n", "\r\n").encode(),
        DRAW.replace("\n", "\r").encode(),
        DRAW.replace("\n", " # \x0c\u2028\n").encode(),
        b"# coding: latin-1\n" + DRAW.replace("\n", ";").encode() + b" # \xe9",
    ],
)
def test_encodings_and_line_ends(project, content):
    project.write("a.py", content)
    assert found(project) == [("unseeded-random", "a.py:2")]


@pytest.mark.parametrize("content", [b"def f(:\n", b"a = '\xff'\n", b"\0", b"x" + b"+x" * 9000])
def test_a_file_that_does_not_parse_is_a_warning_and_the_run_goes_on(project, content):
    project.write("a.py", content)
    project.write("b.py", DRAW)
    assert found(project) == [("unparsed-source", "a.py:1"), ("unseeded-random", "b.py:2")]
    assert project.findings("determinism")[0].severity == "warning"


def test_notebooks(project):
    cells = [
        "¶np.random.rand()",
        "%matplotlib inline\n!pip install a \\\n  b\nnames = !ls\nimport numpy as np\nnp?\n;",
        "%%bash\nnot python (",
        "%%time\nfor i in range(2):\n    !echo $i\n    %time a = np.random.rand()",
        "b = (",
        "%%sql\nCREATE TABLE t AS\nSELECT random() FROM u",
        "np.random.seed(0)\nc = np.random.rand()",
    ]
    project.write("a.ipynb", notebook(*cells))
    project.write("b.ipynb", b"<<<<<<< ours")
    assert found(project) == [
        ("unseeded-random", "a.ipynb:cell 4:4"),
        ("unparsed-source", "a.ipynb:cell 5:1"),
        ("unseeded-random", "a.ipynb:cell 6:3"),
        ("unparsed-source", "b.ipynb:1"),
    ]


def test_ignore_comments(project):
    project.write(
        "a.py",
        """
        import numpy as np
        a = np.random.rand()  # schemaops: ignore[unseeded-random] a demo
        # schemaops: ignore[unseeded-random]
        b = np.random.rand(
            3)
        c = np.random.rand()  # schemaops: ignore[unseeded-randm]
        d = 1  # schemaops: ignore[unstable-hash]
        e = np.random.rand(), "# schemaops: ignore[unseeded-random]"
        """,
    )
    project.write("b.sql", "INSERT INTO t SELECT rand() -- schemaops: ignore[unseeded-random]\n")
    findings = project.check("determinism").findings
    assert [f.waived for f in findings if f.severity == "note"][0::2] == [
        "a demo",
        "Ignored by a comment.",
    ]
    assert found(project) == [
        ("unseeded-random", "a.py:6"),
        ("unused-ignore", "a.py:6"),
        ("unused-ignore", "a.py:7"),
        ("unseeded-random", "a.py:8"),
    ]
    assert any("Did you mean `unseeded-random`?" in f.message for f in findings)


def test_the_cache_notices_an_imported_module_that_appears_or_changes(project):
    project.write("a.py", f"import common\n{DRAW}\n")
    fault = [("unseeded-random", "a.py:3")]
    assert found(project, cache=True) == fault
    project.write("common.py", "import numpy\nnumpy.random.seed(0)\n")
    assert found(project, cache=True) == []
    project.write("common.py", "import random\nrandom.seed(0)\n")
    assert found(project, cache=True) == fault


def test_what_a_run_imports(project):
    project.write("a.py", DRAW)
    command = [sys.executable, "-X", "importtime", "-m", "schemaops", "check"]
    first, second = (
        subprocess.run(command, cwd=project.root, capture_output=True, text=True).stderr
        for _ in range(2)
    )
    assert "schemaops.checks.code.analyzer" in first
    assert not any(name in first for name in ("pyarrow", "pydantic", "numpy"))
    assert "schemaops.checks.code.analyzer" not in second


def test_many_files_give_the_same_findings_in_order(project):
    for number in range(210):
        project.write(f"{number:03}.py", DRAW)
    expected = [("unseeded-random", f"{number:03}.py:2") for number in range(210)]
    assert found(project, cache=True) == found(project, cache=True) == expected


@pytest.mark.parametrize(
    ("path", "content"),
    [
        ("a.py", b"\xef\xbb\xbf" + DRAW.replace("\n", "\r\n").encode() + b"  # noqa\r\n"),
        ("a.py", b"import numpy as np\nif np.random.rand() \\\n  > 1:\n  pass\n"),
        ("a.py", b'import numpy as np\na = np.random.rand(), """\n"""\n'),
        ("a.py", b"import numpy as np\na = np.random.rand(hash('a') % 2)\n"),
        ("a.py", b'import pandas\nq = """\nINSERT INTO t SELECT rand()\n"""\n'),
        ("a.py", b'def f(:\n  """\n  """\n'),
        ("a.sql", b"INSERT INTO t SELECT rand()\r\nFROM u LIMIT 9"),
        ("a.ipynb", notebook("¶é", 'a = "\\n"\n' + DRAW + "\nb = 1", DRAW, "c = (")),
        ("a.ipynb", notebook(DRAW, "%time " + DRAW.split("\n")[1], indent=None, joined=True)),
    ],
)
def test_written_comments_clear_the_findings_and_only_add_bytes(project, path, content):
    project.write(path, content)
    findings = project.findings("determinism")
    changed = add_ignore_comments(path, content, findings)
    project.write(path, changed)
    assert findings
    assert found(project) == []
    assert add_ignore_comments(path, changed, findings) == changed
    rules = ", ".join(dict.fromkeys(finding.rule for finding in findings))
    for written in (rules, *rules.split(", ")):
        for mark in ("#", "--"):
            changed = changed.replace(f"  {mark} schemaops: ignore[{written}]".encode(), b"")
    assert changed == content


def test_no_comment_is_written_into_a_broken_notebook(project):
    project.write("a.ipynb", b"{")
    with pytest.raises(SchemaopsError):
        add_ignore_comments("a.ipynb", b"{", project.findings("determinism"))


@pytest.mark.parametrize("path", ["a.py", "a.ipynb"])
def test_written_comments_keep_the_reason_and_run_out(project, path):
    code = "import numpy as np\na = np.random.rand(3)\n"
    cells = {"cells": [{"cell_type": "code", "source": code}]}
    content = (code if path == "a.py" else json.dumps(cells)).encode()
    project.write(path, content)
    findings = project.findings("determinism")
    project.write(path, add_ignore_comments(path, content, findings, 'a "b"\nc', date(2999, 1, 1)))
    assert [f.waived for f in project.check("determinism").findings] == [
        'until 2999-01-01: a "b" c'
    ]
    expired = add_ignore_comments(path, content, findings, "old", date(2001, 1, 1))
    project.write(path, expired)
    (finding,) = project.findings("determinism")
    assert "ran out on 2001-01-01" in finding.message
    with pytest.raises(SchemaopsError, match="last day"):
        add_ignore_comments(path, expired, [finding])


def test_a_seed_that_is_drawn_and_kept_is_only_a_warning(project):
    project.write("a.py", "import torch\nseed = given or torch.seed()\ntorch.seed()\nm.fit(X)\n")
    assert [f.severity for f in project.findings("determinism")] == ["warning", "error"]


def test_hundreds_of_elifs_are_followed(project):
    clauses = "".join(f"elif mode == {number}:\n    pass\n" for number in range(400))
    project.write("a.py", f"import numpy\nif mode:\n    pass\n{clauses}a = numpy.random.rand()\n")
    assert found(project) == [("unseeded-random", "a.py:804")]


def test_each_script_depends_on_what_a_shared_module_imports(project):
    """The module is judged once for both scripts, and the cache must still know that of each."""
    library = "import numpy, config\ndef draw(seed):\n    return numpy.random.default_rng(seed)\n"
    project.write("library.py", library + "if config.ON:\n    draw(None)\nelse:\n    draw(0)\n")
    for name in "ab":
        project.write(f"{name}.py", "from library import draw\nrng = draw(None)\n")
    project.write("config.py", "ON = True\n")
    assert found(project, cache=True) == [("unseeded-random", "library.py:3")]
    project.write("config.py", "ON = False\n")
    assert found(project, cache=True) == [("unseeded-random", f"{name}.py:2") for name in "ab"]


def test_a_hash_that_picks_rows_is_an_error(project):
    project.write("a.py", "import pandas\ntest = df[df.company.map(lambda c: hash(c) % 5 == 0)]\n")
    assert [f.severity for f in project.findings("determinism")] == ["error"]


@pytest.mark.parametrize(
    "name",
    [
        "set_seed",
        "setSeed",
        "seed_everything",
        "seedAll",
        "fix_all_seeds",
        "set_experiment_seed",
        "init_seeds",
        "reseed",
        "random_seed",
        "make_deterministic",
        "enable_reproducibility",
        "set_random_state",
        "_seed_torch",
    ],
)
def test_unread_code_is_trusted_when_its_name_says_that_it_sets_a_seed(project, name):
    script = "import ourlib, numpy as np\nourlib.{}(0)\nX = np.random.rand(9)\n"
    project.write("seeded.py", script.format(name))
    project.write("unseeded.py", script.format(f"log_{name}_counts"))
    assert [f.locations[0].path for f in project.findings("determinism")] == ["unseeded.py"]


def test_unknown_syntax_costs_only_its_file_and_is_reported(project, monkeypatch):
    monkeypatch.delitem(expressions.HANDLERS, ast.DictComp)
    project.write("new.py", "import numpy as np\nmerged = {k: k for k in np.arange(3)}\n")
    project.write("old.py", "import numpy as np\nX = np.random.rand(9)\n")
    found = {(f.locations[0].path, f.rule) for f in project.findings("determinism")}
    assert found == {("new.py", "unparsed-source"), ("old.py", "unseeded-random")}


@pytest.mark.skipif(sys.version_info < (3, 15), reason="needs Python 3.15")
def test_unpacking_in_comprehensions_and_lazy_imports(project):
    lines = ["lazy import numpy as np", "a = {**p for p in parts}", "b = [*p for p in parts]"]
    project.write("new.py", "\n".join([*lines, "X = np.random.rand(9)\n"]))
    assert [f.rule for f in project.findings("determinism")] == ["unseeded-random"]


def test_checkpoints_of_notebooks_are_skipped(project):
    project.write(".ipynb_checkpoints/a-checkpoint.ipynb", notebook(DRAW))
    assert found(project) == []


def test_a_notebooks_sample_is_an_error_once_it_is_saved_or_trained_on(project):
    cells = ["import pandas as pd\ndf = pd.read_csv('a')", "a = df.sample(99)", "b = df.sample(99)"]
    project.write("a.ipynb", notebook(*cells, "a.describe()", "b.to_csv('b')"))
    assert [f.severity for f in project.findings("determinism")] == ["warning", "error"]


def test_a_cell_that_cannot_be_read_may_set_the_seed(project):
    project.write("a.ipynb", notebook("np.random.seed(0)\nrows = (", DRAW))
    assert [f.rule for f in project.findings("determinism")] == ["unparsed-source"]
