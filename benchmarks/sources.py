"""The rules for code, beside `ast.parse` on the same files. Usage: [SHAPE | FOLDER | hook ...]

With no argument it measures each generated shape at two sizes, the installed scikit-learn, and a
hook's run on one changed file. Times are CPU time on one core.
"""

import importlib.util
import json
import os
import random
import resource
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import SCHEMAOPS, Command, git, heading, once, row, scratch_repository

# Each file's path and text.
Files = Iterator[tuple[str, str]]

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
COMMANDS = {
    "parse": [sys.executable, "-I", "-c", PARSE],
    "uncached": [*CHECK, "--no-cache"],
    "cached": CHECK,
}
IMPORTS = """import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import StandardScaler
"""
STEP = """

def step_{n}(frame, seed={n}):
    columns = [name for name in sorted(frame.columns) if name != "label_{n}"]
    train, test = train_test_split(frame[columns], test_size=0.2, random_state=seed)
    scaler = StandardScaler().fit(train)
    noise = np.random.default_rng(seed).normal(size=len(test))
    if len(train) > {n}:
        print(f"step {n}: {{len(train)}} rows, {{noise.mean():.2f}}")
    return pd.DataFrame(scaler.transform(test), columns=columns)
"""
JOB = """import argparse

import pandas as pd

from library import {names}


def main():
    parser = argparse.ArgumentParser(description="Job {number}")
    parser.add_argument("--source", default="rows_{number}.csv")
    parser.add_argument("--seed", type=int, default={number})
    options = parser.parse_args()
    frame = pd.read_csv(options.source)
{calls}    frame.to_csv("out_{number}.csv", index=False)


if __name__ == "__main__":
    main()
"""


def steps(count: int) -> str:
    return IMPORTS + "".join(STEP.format(n=n) for n in range(count))


def script(count: int) -> str:
    calls = "".join(f"    step_{n}(pd.read_csv('rows.csv'))\n" for n in range(count))
    return f'{steps(count)}\n\nif __name__ == "__main__":\n{calls}'


def scripts(scale: int) -> Files:
    chance = random.Random(0)
    for number in range(200 * scale):
        yield f"job_{number}.py", script(chance.randint(3, 12))


def jobs(scale: int, calls_each: int) -> Files:
    chance = random.Random(0)
    yield "library.py", steps(50)
    for number in range(200 * scale):
        names = [f"step_{n}" for n in chance.sample(range(50), calls_each)]
        calls = "".join(f"    frame = {name}(frame, options.seed)\n" for name in names)
        yield f"job_{number}.py", JOB.format(number=number, names=", ".join(names), calls=calls)


def long_file(scale: int) -> Files:
    yield "job.py", script(500 * scale)


def notebook(scale: int) -> Files:
    picture = {"output_type": "display_data", "data": {"image/png": "A" * 20_000}}
    codes = [IMPORTS, *(f"%matplotlib inline{STEP.format(n=n)}" for n in range(300 * scale))]
    cells = [{"cell_type": "code", "source": code, "outputs": [picture]} for code in codes]
    yield "job.ipynb", json.dumps({"cells": cells})


def import_chain(scale: int) -> Files:
    for number in range(50 * scale):
        link = f"from link_{number + 1} import run as following\n"
        run = "\n\ndef run(frame):\n    return following(step_0(frame))\n"
        main = '\n\nif __name__ == "__main__":\n    run(pd.read_csv("rows.csv"))\n'
        yield f"link_{number}.py", link + steps(5) + run + main


def long_query(scale: int) -> Files:
    parts = (f"SELECT id, now() AS seen FROM part_{n} WHERE n > {n}" for n in range(2000 * scale))
    yield "rows.sql", "CREATE TABLE rows AS\n" + "\nUNION ALL ".join(parts)


SHAPES: dict[str, Callable[[int], Files]] = {
    "scripts": scripts,
    "library-2-calls": lambda scale: jobs(scale, calls_each=2),
    "library-8-calls": lambda scale: jobs(scale, calls_each=8),
    "long-file": long_file,
    "notebook": notebook,
    "import-chain": import_chain,
    "long-query": long_query,
}


def cpu_seconds(folder: Path, command: Command, edited: Path | None = None) -> float:
    """Return the least of three runs, after a warm-up. `edited` is changed before each."""
    times = []
    for _ in range(4):
        if edited:
            edited.write_text(edited.read_text() + "# edited\n")
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        once(folder, command)
        times.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start)
    return min(times[1:])


def write(folder: Path, files: Files) -> None:
    for path, text in files:
        (folder / path).write_text(text)


def copy_python(source: Path, folder: Path) -> None:
    for path in source.rglob("*.py"):
        target = folder / "src" / path.relative_to(source.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, target)


def start_up_times() -> dict[str, float]:
    with scratch_repository() as folder:
        (folder / "empty.py").write_text("import random\n")
        return {name: cpu_seconds(folder, command) for name, command in COMMANDS.items()}


def measure(title: str, folder: Path, start_up: dict[str, float]) -> None:
    files = [path for path in folder.rglob("*") if path.suffix in (".py", ".ipynb", ".sql")]
    size = sum(path.stat().st_size for path in files)
    net = {name: cpu_seconds(folder, COMMANDS[name]) - start_up[name] for name in COMMANDS}
    is_python = files[0].suffix == ".py"
    ratio = f"{net['uncached'] / net['parse']:.1f}x" if is_python else ""
    times = (f"{max(seconds, 0):.2f} s" for seconds in net.values())
    row(title, f"{len(files):,}", f"{size / 1e6:.2f} MB", *times, ratio)


def measure_hook(scale: int) -> None:
    """One changed file among many, with a warm cache. This is the whole process."""
    with scratch_repository() as folder:
        write(folder, jobs(scale, calls_each=2))
        git(folder, "add", ".")
        git(folder, "commit", "-qm", "Add the jobs")
        changed = folder / "job_0.py"
        named, whole = (cpu_seconds(folder, c, changed) for c in ([*CHECK, changed.name], CHECK))
        row(f"{len(list(folder.glob('*.py'))):,}", f"{named:.2f} s", f"{whole:.2f} s")


def main(targets: list[str]) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    start_up = start_up_times()
    columns = ("Code", "Files", "Size", "ast.parse", "Uncached", "Cached", "Ratio")
    heading("Rules for code, on one core, start-up aside", *columns)
    for target in targets:
        if target in SHAPES:
            for scale in (1, 10):
                with scratch_repository() as folder:
                    write(folder, SHAPES[target](scale))
                    measure(target, folder, start_up)
        elif target != "hook":
            with scratch_repository() as folder:
                copy_python(Path(target).resolve(), folder)
                measure(Path(target).name, folder, start_up)
    if "hook" in targets:
        heading("One changed source file, whole process", "Files", "Named", "Whole repository")
        for scale in (2, 20):
            measure_hook(scale)


if __name__ == "__main__":
    installed = importlib.util.find_spec("sklearn")
    folders = installed.submodule_search_locations if installed else []
    main(sys.argv[1:] or [*SHAPES, *folders, "hook"])
