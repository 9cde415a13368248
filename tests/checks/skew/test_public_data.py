import csv
import json
import shutil

import pytest
from support import DATA, needs_data

pytestmark = needs_data


def read(path):
    with path.open(newline="", encoding="utf-8") as file:
        return [row for row in csv.reader(file, skipinitialspace=True) if row]


def columns_of(header, rows):
    return dict(zip(header, map(list, zip(*rows, strict=True)), strict=True))


def test_l_infinity_is_tfdvs(project):
    for name in ("train", "eval", "serving"):
        shutil.copy(DATA / f"taxi/{name}.csv", project.root)
    others = "--test", "eval.csv", "--serving", "serving.csv"
    project.cli("init", "train.csv", *others, "--label", "tips", code=0)
    result = project.check("skew")
    assert not result.failing(strict=True)
    ours = {
        m.columns[0]: m
        for m in result.measurements
        if (m.name, m.snapshot) == ("l-infinity", "test")
    }
    answers = json.loads((DATA / "taxi/tfdv_answers.json").read_text())
    for answer in answers["l_infinity_train_vs_eval"]:
        assert ours[answer["column"]].value == pytest.approx(answer["value"], abs=1e-9)
        assert ours[answer["column"]].culprit == answer["culprit"]


def test_a_random_split_of_adult_has_no_skew(project):
    for name in ("train", "test"):
        rows = [row[:14] for row in read(DATA / f"drift/adult_{name}.csv") if len(row) == 15]
        project.table(f"{name}.csv", columns_of([f"c{i}" for i in range(14)], rows))
    project.cli("init", "train.csv", "--test", "test.csv", code=0)
    assert not project.check("skew").findings


def test_car_loans_drift_in_four_features(project):
    for name in ("reference", "analysis"):
        shutil.copy(DATA / f"drift/car_loan_{name}.csv", project.root / f"{name}.csv")
    project.cli("init", "reference.csv", "--serving", "analysis.csv", "--label", "repaid", code=0)
    named = {name for finding in project.findings("skew") for name in finding.columns}
    assert named - {"y_pred", "y_pred_proba"} == {
        # The top band falls from 10% to 5.4% of 15,000 rows.
        "salary_range",
        "car_value",
        "repaid_loan_on_prev_car",
        "loan_length",
    }


@pytest.mark.parametrize("month", [1, 3, 7])
def test_each_month_of_bike_hires_against_all_before_it(project, month):
    header, *rows = read(DATA / "tables/bike_hour.csv")
    start = f"2012-{month:02}"
    test = columns_of(header, [row for row in rows if row[1].startswith(start)])
    project.table("train.csv", columns_of(header, [row for row in rows if row[1] < start]))
    project.table("test.csv", test)
    roles = "--time", "dteday", "--label", "cnt"
    project.cli("init", "train.csv", "--test", "test.csv", *roles, code=0)
    assert [f.rule for f in project.check("validation", "skew").findings] == ["usual-variation"]
    test["hum"][::25] = ["-1"] * len(test["hum"][::25])
    test["temp"] = [float(cell) * 1.6 for cell in test["temp"]]
    project.table("test.csv", test)
    assert sorted(f.columns[0] for f in project.findings("skew")) == ["hum", "temp"]


def bike_year(first):
    """Twelve months of bike hires, from this many months after the first."""
    header, *rows = read(DATA / "tables/bike_hour.csv")
    months = sorted({row[1][:7] for row in rows})[first : first + 12]
    return columns_of(header, [row for row in rows if row[1][:7] in months])


def since_head(project):
    result = json.loads(project.cli("check", "--base", "HEAD", "--format", "json").stdout)
    return [f for f in result["findings"] if f["severity"] != "note" and f["status"] != "old"]


def test_a_year_of_bike_hires_rolls_forward_quietly(project):
    project.table("hires.csv", bike_year(0))
    project.cli("init", "hires.csv", "--id", "instant", code=0)
    for first in range(1, 13):
        project.commit()
        project.table("hires.csv", bike_year(first))
        assert [f["message"] for f in since_head(project)] == []
    project.commit()
    table = bike_year(12)
    project.table("hires.csv", table | {"hr": [(int(hour) + 5) % 24 for hour in table["hr"]]})
    assert [(f["severity"], f["columns"]) for f in since_head(project)] == [("error", ["hr"])]


def test_banking77_is_balanced_on_purpose(project):
    for name in ("train", "test"):
        shutil.copy(DATA / f"text/banking77_{name}.csv", project.root / f"{name}.csv")
    project.cli("init", "train.csv", "--test", "test.csv", "--label", "category", code=0)
    assert [(f.columns[0], f.severity) for f in project.findings("skew")] == [
        ("category", "warning")
    ]
