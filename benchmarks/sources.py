"""The rules for code, beside `ast.parse` on the same files. Usage: [FOLDER ...]

With no folder it measures seeded, generated training scripts and the installed scikit-learn.
"""

import importlib.util
import os
import random
import shutil
import sys
from pathlib import Path

from harness import SCHEMAOPS, heading, race, row, scratch_repository

CHECK = [SCHEMAOPS, "check", "--only", "determinism", "--format", "json"]
PARSE = """
import ast, pathlib, warnings
warnings.simplefilter("ignore")
for path in pathlib.Path().rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except SyntaxError:
        pass
"""
HEAD = """import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler

from common import load
"""
STEP = """

def step_{n}(frame, seed={seed}):
    columns = [name for name in sorted(frame.columns) if name != "label_{n}"]
    train, test = train_test_split(frame[columns], test_size=0.2, random_state=seed)
    scaler = StandardScaler().fit(train)
    noise = np.random.default_rng(seed).normal(size=len(test))
    if len(train) > {seed}:
        print(f"step {n}: {{len(train)}} rows, {{noise.mean():.2f}}")
    return pd.DataFrame(scaler.transform(test), columns=columns)
"""


def generate(folder: Path) -> None:
    chance = random.Random(0)
    (folder / "common.py").write_text(
        "import pandas\ndef load(p):\n    return pandas.read_csv(p)\n"
    )
    for number in range(500):
        steps = range(chance.randint(3, 30))
        body = "".join(STEP.format(n=n, seed=chance.randrange(1000)) for n in steps)
        calls = "".join(f"    step_{n}(load('rows.csv'))\n" for n in steps)
        main = f'\n\nif __name__ == "__main__":\n{calls}'
        (folder / f"job_{number}.py").write_text(HEAD + body + main)


def measure(source: Path | None) -> None:
    commands = {
        "parse": [sys.executable, "-I", "-c", PARSE],
        "uncached": [*CHECK, "--no-cache"],
        "cached": CHECK,
    }
    with scratch_repository() as folder:
        (folder / "empty.py").write_text("import random\n")
        start_up = race(folder, commands, runs=3)
        if source is None:
            generate(folder)
        for path in source.rglob("*.py") if source else ():
            target = folder / "src" / path.relative_to(source.parent)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
        lines = sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))
        times = race(folder, commands, runs=3)
    net = {name: times[name].seconds - start_up[name].seconds for name in commands}
    row(
        source.name if source else "generated scripts",
        f"{lines:,}",
        *(f"{seconds:.2f} s" for seconds in net.values()),
        f"{net['uncached'] / net['parse']:.1f}x",
    )


if __name__ == "__main__":
    # One core, as `ast.parse` has.
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    installed = importlib.util.find_spec("sklearn")
    default = [None, *([Path(installed.origin).parent] if installed else [])]
    columns = ("Code", "Lines", "ast.parse", "Uncached", "Cached", "Ratio")
    heading("Rules for code, on one core, start-up aside", *columns)
    for source in [Path(name).resolve() for name in sys.argv[1:]] or default:
        measure(source)
