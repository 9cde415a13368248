"""The edits that `propose` makes in code."""

import json

import pytest
from support import notebook

IMPORTS = "import os, numpy as np, pandas as pd\ndf = pd.read_csv('a')\n"
SORTABLE = "names = set(open('a').read().split())\nopen('b', 'w').write(' '.join({}))\n"


def fixed(project, content, path="a.py"):
    project.write(path, content)
    project.cli("propose", "--all", "--write")
    assert project.findings("determinism") == []
    return (project.root / path).read_bytes()


# Text between « and » is what the patch adds.
@pytest.mark.parametrize(
    "code",
    [
        "a = df.sample(frac=1«, random_state=0»)  # ünchanged",
        "a = df.sample(\n    frac=1,  # all (of them)\n«    random_state=0,\n»)",
        "a = df.sample(frac=(1)«, random_state=0»,)",
        "SEED = 7\na = df.sample(99«, random_state=SEED»)",
        "a = df.sample(99«, random_state=0»)\nb = df.sample(99«, random_state=1»)",
        "for run in range(3):\n    a = df.sample(99«, random_state=run»)",
        "seed = 7\na = [df.sample(99«, random_state=seed + i») for i in range(3)]",
        "for i in range(3):\n for j in [1, 2]:\n  a = df.sample(99«, random_state=1000 * i + j»)",
        "«np.random.seed(0)\n»for _ in range(3):\n    a = df.sample(99)",
        "def f():\n    return df.sample(99)\n«np.random.seed(0)\n»for i in range(3):\n    f()",
        "def f():\n    return np.random.rand(9)\n«np.random.seed(0)\n»a = f()\nb = f()",
        "from tensorflow import keras\n«keras.utils.set_random_seed(0)\n»"
        "keras.Sequential([keras.layers.Dense(1)]).fit(df, df.y)",
        "def noise(seed=None):\n    return np.random.default_rng(«seed=seed»)",
        "def f(seed=None):\n    return [np.random.default_rng(«seed=i») for i in range(3)]",
        "import argparse\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('-s', '--seed', default=1)\n"
        "def main():\n\targs = parser.parse_args()\n«\tnp.random.seed(args.seed)\n»"
        "\ta = np.random.rand(3)\n\tb = np.random.rand(3)\n"
        "if __name__ == '__main__':\n\tmain()",
        "import torch\ntorch.manual_seed(cfg.seed)\na = df.sample(99«, random_state=cfg.seed»)",
        "import keras\n«keras.utils.set_random_seed(0)\n»model = keras.Sequential()\n"
        "model.add(Unknown())\nmodel.add(keras.layers.Dense(1))\nmodel.fit(df, df.y)",
        "import torch\nname = 'small'\n«torch.manual_seed(0)\n»net = ZOO[name]()\n"
        "def step(batch):\n    net(batch).backward()\norder = torch.randperm(99)",
        "import torch\nlog()\nSEED = 7\n«torch.manual_seed(SEED)\n»net = build()\n"
        "order = torch.randperm(99)",
        "os.putenv('KERAS_BACKEND', 'jax')\n«import keras\n»import json\n"
        "from keras.layers import Dense\n«keras.utils.set_random_seed(0)\n»Dense(1).fit(df, df.y)",
        "import torch\ncfg = dict(lr=1)\nnp.random.seed(cfg.setdefault('seed', 7))\n"
        "np.random.seed(cfg['seed'])\n«torch.manual_seed(cfg['seed'])\n»net = build()\n"
        "order = torch.randperm(99)",
        "import torch\ndef setup():\n    global SEED\n    SEED = 7\nsetup()\n"
        "«torch.manual_seed(SEED)\n»order = torch.randperm(99)",
        "if cfg.seed« is not None»:\n    np.random.seed(cfg.seed)",
        "ids = {n: i for i, n in enumerate(«sorted(»os.listdir('é')«)»)}",
        "from tqdm import tqdm\na = pd.Series([c for c in tqdm(«sorted(»set(df.city)«)»)])",
    ],
)
def test_an_edit_adds_only_what_is_needed(project, code):
    before = "".join(part.partition("«")[0] for part in code.split("»"))
    after = code.replace("«", "").replace("»", "")
    assert fixed(project, IMPORTS + before).decode() == IMPORTS + after


def test_none_and_list_are_replaced(project):
    code = IMPORTS + "a = df.sample(99, random_state={})\nb = {}(set(df.city))[:99]\n"
    assert fixed(project, code.format("None", "list")).decode() == code.format("0", "sorted")


def test_a_global_seed_brings_its_import(project):
    code = (
        "{}import sys\nfrom numpy.random import rand\nif __name__ == '__main__':\n{}  a = rand()\n"
    )
    after = code.format("import numpy as np\n", "  np.random.seed(0)\n")
    assert fixed(project, code.format("", "")).decode() == after


def test_an_import_joins_the_others_and_follows_future_imports(project):
    code = "from __future__ import annotations\n{}from numpy.random import rand\n\n{}a = rand(9)\n"
    after = code.format("import numpy as np\n", "np.random.seed(0)\n")
    assert fixed(project, code.format("", "")).decode() == after


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\r"), ("utf-8-sig", "\r\n"), ("latin-1", "\n")]
)
def test_a_file_keeps_its_encoding_and_line_endings(project, encoding, newline):
    code = "import random; a = 'é', random.Random({}).random()\n{}b = random.random()"
    if encoding == "latin-1":
        code = "# coding: latin-1\n" + code
    before, after = (
        code.format(*parts).replace("\n", newline).encode(encoding)
        for parts in (("", ""), ("0", "random.seed(0)\n"))
    )
    assert fixed(project, before) == after


@pytest.mark.parametrize("layout", [{}, {"indent": 4}, {"joined": True}])
@pytest.mark.parametrize("escaped", [True, False])
def test_a_notebook_keeps_its_layout(project, layout, escaped):
    def saved(argument, line):
        timed = f'%time a = "é😀\\\\", df.sample(99{argument})'
        content = notebook("¶ é", IMPORTS, f"!ls\n{timed}", f"{line}np.random.shuffle(a)", **layout)
        indent = layout.get("indent", 1)
        return json.dumps(json.loads(content), indent=indent, ensure_ascii=escaped).encode()

    after = saved(", random_state=0", "np.random.seed(0)\n")
    assert fixed(project, saved("", ""), "a.ipynb") == after


def test_the_hint_names_the_loops_variable(project):
    project.write("a.py", IMPORTS + "for repeat in range(3):\n    a = df.sample(99)\n")
    assert [f.hint for f in project.findings("determinism")] == ["Pass `random_state=repeat`."]


def test_an_edit_that_may_change_results_needs_all(project):
    code = f"{IMPORTS}a = df.sample(99)\n{SORTABLE}"
    project.write("a.py", code.format("names"))
    said = project.cli("propose", "--write").stderr
    assert (project.root / "a.py").read_text() == code.format("sorted(names)")
    assert "`--all` includes them" in said and "Pass `random_state=0` to `df.sample()`" in said


def test_ignored_findings_and_previews_are_left_alone(project):
    code = (
        f"{IMPORTS}a = df.sample(99)  # schemaops: ignore[unseeded-random]\ndf.sample(99).plot()\n"
    )
    project.write("a.py", code)
    assert project.cli("propose", "--all").stdout == ""


def test_a_report_proposes_edits_for_new_findings_only(project):
    project.write("old.py", SORTABLE.format("names") + "import random\nrandom.shuffle(names)\n")
    project.commit()
    project.write("new.py", f"{IMPORTS}a = df.sample(99)\n{SORTABLE.format('names')}")
    project.commit()
    result = json.loads(project.cli("report", "--base", "HEAD~1", "--format", "json").stdout)
    assert [(fix["path"], bool(fix["risk"])) for fix in result["fixes"]] == [
        ("new.py", False),
        ("new.py", True),
    ]
    assert "+open('b', 'w').write(' '.join(sorted(names)))\n" in result["patch"]
    assert "+++ b/old.py" in project.cli("propose").stdout


def test_a_risk_that_edits_share_is_stated_once(project):
    project.write("a.py", f"{IMPORTS}a = df.sample(99)\n")
    project.write("b.py", f"{IMPORTS}b = df.sample(99)\n")
    said = project.cli("propose", "--all").stderr
    assert "a.py: " in said and "b.py: " in said
    assert said.count("the results will differ") == 1


@pytest.mark.parametrize(
    ("use", "is_patched"),
    [("bags = [sm.fit_resample(df, y) for _ in range(9)]", True), ("def bag():\n    {}", False)],
)
def test_a_sampler_that_is_drawn_from_again_gets_no_fixed_integer(project, use, is_patched):
    code = "from imblearn.combine import SMOTEENN\nsm = SMOTEENN()\n"
    code += use.format("return sm.fit_resample(df, y)")
    project.write("a.py", f"{IMPORTS}{code}\n")
    assert "RandomState(0)" in project.findings("determinism")[0].hint
    project.cli("propose", "--all", "--write")
    patched = (project.root / "a.py").read_text()
    assert "SMOTEENN()" in patched and is_patched == ("random.seed(0)" in patched)


def test_an_edit_that_leaves_its_finding_is_undone_and_explained(project):
    code = f"{IMPORTS}for _ in range(3):\n    np.random.seed()\n    a = df.sample(99)\n"
    project.write("a.py", code)
    said = project.cli("propose", "--all", "--write").stderr
    assert (project.root / "a.py").read_text() == code
    assert "left the finding in place" in said and "depend" not in said
