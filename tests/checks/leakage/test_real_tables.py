import json
import shutil

import numpy as np
import pytest
from sklearn import datasets
from support import DATA, needs_data

CASES = json.loads((DATA / "leakage.json").read_bytes()) if DATA.is_dir() else []


@needs_data
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["file"])
def test_documented_leaks_are_named_and_clean_tables_left_alone(project, case):
    shutil.copyfile(DATA / case["file"], project.root / "train.csv")
    ids = [word for name in case["ids"] for word in ("--id", name)]
    project.cli("init", "train.csv", "--label", case["label"], *ids, code=0)
    findings = [f for f in project.findings("leakage") if f.rule == "label-leak"]
    named = {name for f in findings for name in f.columns} - {case["label"], *case["debatable"]}
    assert named <= set(case["leaks"])
    # A call's duration looks ordinary: only a declaration can catch it.
    assert bool(named) == (case["leaks"] not in ([], ["duration"]))


@needs_data
def test_the_taxi_data_is_quiet(project):
    shutil.copytree(DATA / "taxi", project.root, dirs_exist_ok=True)
    others = "--test", "eval.csv", "--serving", "serving.csv"
    project.cli("init", "train.csv", *others, "--label", "tips", code=0)
    assert project.check("leakage").findings == []


@pytest.mark.parametrize("name", ["wine", "breast_cancer", "digits", "diabetes"])
def test_easy_problems_are_no_leaks(leakage, rng, name):
    x, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    training, test = (
        {f"x{number}": cells for number, cells in enumerate(x[rows].T)} | {"y": y[rows]}
        for rows in np.split(rng.permutation(len(y)), [-50])
    )
    assert leakage(training, test=test) == []
