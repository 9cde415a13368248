from datetime import date

import pytest

from schemaops.findings import Finding
from schemaops.schema.waivers import Waiver

COLUMNS = {"a": {"type": "string", "enum": ["x"]}}
WAIVER = {"rule": "unknown-value", "columns": ["a"], "reason": "Known."}


@pytest.mark.parametrize(
    ("terms", "rules"),
    [
        ({}, []),
        ({"values": ["y", "z"], "up_to": 3, "snapshot": "training", "until": "2030-01-01"}, []),
        ({"values": ["y"]}, ["unknown-value"]),
        ({"up_to": 2}, ["unknown-value"]),
        ({"until": "2029-12-31"}, ["unknown-value", "expired-waiver"]),
        ({"snapshot": "test"}, ["unknown-value", "unused-waiver"]),
        ({"rule": "split-overlap"}, ["unknown-value"]),
    ],
)
def test_a_waiver_covers_only_what_it_names(project, terms, rules):
    project.table("train.csv", {"a": ["x", "y", "y", "z"]})
    project.schema(COLUMNS, waivers=[WAIVER | terms])
    assert [f.rule for f in project.findings("validation", as_of=date(2030, 1, 1))] == rules


def test_a_cached_result_does_not_keep_a_waiver_alive(project):
    project.table("train.csv", {"a": ["y"]})
    project.schema(COLUMNS, waivers=[WAIVER | {"until": "2030-01-01"}])
    codes = [project.check(cache=True, as_of=date(2030, 1, day)).exit_code() for day in (1, 2)]
    assert codes == [0, 1]


def test_after_adoption_only_new_or_worse_findings_block(project):
    project.table("train.csv", {"a": ["x", "y"], "n": ["", "1"]})
    project.schema(COLUMNS | {"n": "integer"})
    project.write("train.py", "import numpy as np\nrng = np.random.default_rng()\nrng.random()\n")
    project.cli("check", code=1)
    project.cli("waive", code=0)
    assert project.cli("check", "--strict", code=0).stdout.startswith("Passed: 3 waived")
    assert "nothing to waive" in project.cli("waive", code=0).stdout
    project.table("train.csv", {"a": ["x", "z"], "n": ["", ""]})
    assert {f.rule for f in project.findings()} == {"unknown-value", "null-value"}


def test_the_same_rows_in_a_smaller_snapshot_are_worse_and_waiving_again_widens(project):
    project.table("train.csv", {"a": ["x"] * 8 + ["y"] * 2})
    project.schema(COLUMNS)
    project.cli("waive", "--reason=First.", code=0)
    for cells in (["y"] * 2, ["x"] * 90 + ["y", "z", "z"]):
        project.table("train.csv", {"a": cells})
        assert len(project.findings()) == 1
        project.cli("waive", code=0)
        assert [finding.waived for finding in project.check().findings] == ["First."]
    assert project.read("data.schemaops.yaml").count("unknown-value") == 1


def test_a_waived_skew_does_not_cover_one_the_other_way(project):
    project.schema({"a": "number"}, {"training": "train.csv", "serving": "live.csv"})
    fees = [20 + n % 97 / 4 for n in range(500)]
    project.table("train.csv", {"a": fees})
    project.table("live.csv", {"a": [fee * 100 for fee in fees]})
    assert "waived 1" in project.cli("waive", code=0).stdout
    project.table("live.csv", {"a": [fee / 1000 for fee in fees]})
    assert [f.rule for f in project.findings("skew")] == ["distribution-skew", "unused-waiver"]


def test_what_the_model_check_skips_hides_no_unused_waiver(project):
    project.table("live.csv", {"a": ["x"] * 50, "p": range(50)})
    outputs = {
        "p": {"type": "number", "role": "prediction"},
        "y": {"type": "number", "role": "label"},
    }
    model = {"task": "regression", "metrics": {"mae": {}}}
    project.schema(COLUMNS | outputs, {"serving": "live.csv"}, model=model, waivers=[WAIVER])
    assert project.check().unchecked
    assert [finding.rule for finding in project.findings()] == ["unused-waiver"]


@pytest.mark.parametrize(
    ("size", "later", "is_outgrown"),
    [(0.64, 0.65, False), (0.64, 0.7, True), (1, 1.01, True), (200, 205, False), (200, 215, True)],
)
def test_a_statistic_may_waver_without_outgrowing_its_waiver(size, later, is_outgrown):
    first, second = (
        Finding(rule="order-leak", check="leakage", severity="warning", message="", size=each)
        for each in (size, later)
    )
    assert Waiver.fitting(first, "Known.").is_outgrown_by(second) == is_outgrown


@pytest.mark.parametrize(("sound", "advice"), [(16, "remove its `up_to`"), (6, "can widen")])
def test_an_outgrown_waiver_says_whether_the_share_grew_too(project, sound, advice):
    project.table("train.csv", {"a": ["x"] * sound + ["y"] * 4})
    project.schema(COLUMNS, waivers=[WAIVER | {"up_to": 2, "up_to_share": 0.25}])
    (finding,) = project.findings("validation")
    assert advice in finding.hint


@pytest.mark.parametrize(
    ("text", "rule"), [("a,n\n", "empty-snapshot"), ("n\n1\n", "missing-column")]
)
def test_a_broken_export_proves_no_waiver_unused(project, text, rule):
    project.write("train.csv", text)
    project.schema(COLUMNS | {"n": "integer"}, waivers=[WAIVER])
    assert [finding.rule for finding in project.findings("validation")] == [rule]


def test_a_new_fault_in_its_column_proves_no_waiver_unused(project):
    project.table("train.csv", {"a": ["x", None], "n": [1, 2]})
    project.schema(COLUMNS | {"n": "integer"}, waivers=[WAIVER])
    assert [finding.rule for finding in project.findings("validation")] == ["null-value"]


def test_an_outgrown_waiver_names_the_new_value(project):
    project.table("train.csv", {"a": ["x", "y", "z"]})
    project.schema(COLUMNS, waivers=[WAIVER | {"values": ["y"]}])
    (finding,) = project.findings("validation")
    assert "does not list `z`." in finding.hint


def test_widening_a_waiver_is_one_change_to_review(project):
    project.table("train.csv", {"a": ["x"] * 9 + ["y"]})
    project.schema(COLUMNS)
    project.cli("waive", code=0)
    project.commit()
    project.table("train.csv", {"a": ["x"] * 7 + ["y"] * 3})
    project.cli("waive", code=0)
    said = project.cli("diff", code=0).stdout
    assert said.count("warning[check-weakened]") == 1
    assert "from `1` to `3`. Its `up_to_share` went from `0.13` to `0.38`." in said


def test_waive_claims_nothing_that_it_does_not_cover(project):
    project.write("train.py", "x = 1  # schemaops: ignore[unseeded-random]\n")
    assert "nothing to waive" in project.cli("waive", code=0).stdout
    assert "in the past" in project.cli("waive", "--until", "2020-01-01", code=2).stderr
