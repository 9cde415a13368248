"""One cause is shown as one finding, and the result keeps them all."""

import random
import re

import pytest
from run.pull_requests import reported

from schemaops.findings import Finding, Location, Result
from schemaops.reports import render

SIZES = {"training": 1000, "test": 300, "serving": 400}
COLUMNS = {"fee": "number", "plan": {"type": "string", "enum": [*"abcde"]}}
SNAPSHOTS = {name: f"{name}.csv" for name in SIZES}


def rows(size):
    rng = random.Random(size)
    fees = [round(rng.gauss(50, 5), 2) for _ in range(size)]
    return {"fee": fees, "plan": rng.choices("abcde", k=size)}


@pytest.fixture
def training(project):
    for name, size in SIZES.items():
        project.table(SNAPSHOTS[name], rows(size))
    project.schema(COLUMNS, SNAPSHOTS)
    project.commit()
    return rows(SIZES["training"])


def staged(project, training):
    """Return the rules that the hook shows, and all that it says."""
    project.table("training.csv", training)
    project.git("add", "-A")
    said = project.cli("hook", "--staged", code=1).stdout
    return re.findall(r"error\[(.+?)\]", said), said


def test_a_change_of_unit_leads_the_skew_that_it_causes(project, training):
    training["fee"][700:] = [fee * 100 for fee in training["fee"][700:]]
    rules, said = staged(project, training)
    assert rules == ["unusual-change"] and "703, 704, 705 and 296 more" in said
    assert "also causes `distribution-skew` in `test` and `serving`." in said
    assert {f.snapshot for f in reported(project).failing()} == {*SIZES}
    # Accepting the change does not accept the skew.
    project.schema(COLUMNS, SNAPSHOTS, version=2)
    rules, said = staged(project, training)
    assert rules == ["distribution-skew"] and "Likewise in" in said


def test_a_blanked_category_is_one_finding_and_its_waiver_hides_no_other(project, training):
    training["plan"] = [None if plan == "a" else plan for plan in training["plan"]]
    rules, said = staged(project, training)
    assert rules == ["null-value"] and "Failed: 1 error" in said
    assert len(reported(project).failing()) == 6
    project.schema(COLUMNS, SNAPSHOTS, waivers=[{"rule": "null-value", "reason": "Known."}])
    assert staged(project, training)[0] == ["unusual-change"]
    assert len(reported(project).failing()) >= 5


def test_nulls_do_not_explain_a_change_of_unit_in_the_other_rows(project, training):
    training["fee"] = [fee * 100 if row % 3 else None for row, fee in enumerate(training["fee"])]
    rules, said = staged(project, training)
    assert rules[:2] == ["null-value", "distribution-skew"] and "100 times" in said


def test_swapped_columns_lead_the_change_in_each(project):
    def table(size, names):
        fees = rows(size)["fee"]
        return dict(zip(names, (fees, [fee * 100 for fee in reversed(fees)]), strict=True))

    for name, size in SIZES.items():
        project.table(SNAPSHOTS[name], table(size, "xy"))
    project.schema({"x": "number", "y": "number"}, SNAPSHOTS)
    project.commit()
    rules, said = staged(project, table(1000, "yx"))
    assert rules == ["distribution-skew"] and "look swapped" in said


@pytest.mark.parametrize("format_", ["text", "markdown"])
def test_a_reshape_reads_as_one_finding(project, format_):
    years = [f"y{year}" for year in range(2000, 2020)]
    project.schema({"site": "string"} | dict.fromkeys(years, "number"))
    project.table("train.csv", {"site": ["a", "b"], "year": [2000, 2001], "value": [1, 2]})
    result = project.check()
    page = render(result, format_)
    assert len(result.failing()) == 22 and "1 error" in page
    assert page.count("is in the schema but not") == 1 and "`y2012` and 7 more." in page
    assert "The data has `year` and `value` instead." in page


def test_columns_that_different_snapshots_lack_stay_apart(project):
    project.schema(dict.fromkeys("abc", "integer"), {"training": "train.csv", "test": "test.csv"})
    project.table("train.csv", {"c": [1]})
    project.table("test.csv", {"b": [1], "c": [2]})
    first, second = re.findall(r"error\[.*", render(project.check("validation")))
    assert "`a`" in first and "Likewise in `test`" in first
    assert "`b`" in second and "`test`" not in second


def test_columns_that_the_same_rows_lack_read_as_one_finding(project):
    project.schema(dict.fromkeys("abcd", "integer"))
    project.table("train.csv", {"a": [1, None], "b": [None, 2], "c": [3, None], "d": [4, 5]})
    first, second = re.findall(r"error\[.*", render(project.check("validation")))
    assert "`a`" in first and "The same goes for `c`." in first and "`b`" in second


def test_a_list_of_places_that_may_be_cut_short_claims_no_total():
    places = [Location(f"{number}.csv") for number in range(20)]
    finding = Finding(rule="x", check="x", severity="error", message="", locations=places)
    assert "and at least 19 other places" in render(Result(findings=[finding]))
