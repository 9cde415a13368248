from datetime import date, datetime

import numpy as np
import pytest


def told(findings):
    return [(f.rule, f.severity, f.columns) for f in findings]


def without(table, *names):
    return {name: cells for name, cells in table.items() if name not in names}


@pytest.mark.parametrize("declared", [{}, {"c": {"absent_in": ["serving"]}}])
@pytest.mark.parametrize("only", [("leakage",), ("validation", "leakage")])
def test_a_feature_that_serving_lacks_is_one_finding(leakage, honest, declared, only):
    findings = leakage(honest(), declared, only, serving=without(honest(100), "y", "c"))
    rule = "missing-column" if "validation" in only and not declared else "unavailable-at-serving"
    assert told(findings) == [(rule, "error", ["c"])]


def test_a_misspelt_column_is_left_to_validation(leakage, honest):
    serving = honest(100)
    serving["Kind"] = serving.pop("kind")
    findings = leakage(honest(), only=("validation", "leakage"), serving=serving)
    assert told(findings) == [("missing-column", "error", ["kind", "Kind"])]


@pytest.mark.parametrize(
    ("cells", "severity"),
    [([None] * 100, "error"), ([None] * 85 + [*range(15)], "warning"), ([0] * 100, "warning")],
)
def test_a_feature_that_is_empty_or_constant_in_serving(leakage, honest, cells, severity):
    findings = leakage(honest(), serving=honest(100) | {"c": cells})
    assert told(findings) == [("unavailable-at-serving", severity, ["c"])]


@pytest.mark.parametrize(
    ("cells", "nullable", "check", "rule"),
    [
        ([None] * 300, True, "skew", "null-rate-skew"),
        ([None] * 300, False, "validation", "null-value"),
        ([0.0] * 300, True, "skew", "distribution-skew"),
    ],
)
def test_one_cause_is_one_finding_and_still_blocks(leakage, honest, cells, nullable, check, rule):
    table, declared, serving = honest(), {"c": {"nullable": nullable}}, honest(300) | {"c": cells}
    findings = leakage(table, declared, ("validation", "skew", "leakage"), serving=serving)
    assert told(findings) == [(rule, "error", ["c"])]
    assert told(leakage(table, declared, (check,), serving=serving)) == [(rule, "error", ["c"])]


def test_unreadable_values_are_left_to_validation(leakage, honest):
    serving = honest(100) | {"c": [f"{number} kg" for number in range(100)]}
    findings = leakage(honest(), only=("validation", "leakage"), suffix="csv", serving=serving)
    assert told(findings) == [("wrong-type", "error", ["c"])]


def test_what_serving_may_lack_or_repeat(leakage, honest):
    training = honest() | {"pickupMonth": np.arange(2000) % 12, "rare": [1] * 20 + [None] * 1980}
    serving = {name: cells[100:200] for name, cells in without(training, "y", "c").items()}
    serving["pickupMonth"] = [3] * 100
    columns = {"c": {"role": "metadata"}, "pickupMonth": {"advances": True}}
    assert leakage(training, columns, serving=serving) == []


def test_a_column_known_with_the_outcome_may_not_be_a_feature(leakage, honest):
    findings = leakage(honest(), {"c": {"known_at": "outcome"}})
    assert told(findings) == [("label-leak", "error", ["c"])]
    assert leakage(honest(), {"c": {"known_at": "outcome", "role": "metadata"}}) == []


def test_known_at_is_compared_row_by_row(leakage):
    table = {
        "at": [date(2024, 1, 5)] * 5,
        "as_of": [datetime(2024, 1, day, 12) for day in (4, 5, 6, 7, 8)],
        "balance": [1, 2, 3, None, 5],
    }
    declared = {
        "at": {"role": "time"},
        "as_of": {"type": "timestamp", "role": "metadata"},
        "balance": {"known_at": "as_of"},
    }
    [finding] = leakage(table, declared, suffix="csv")
    assert (finding.rule, finding.count) == ("future-value", 2)
    assert [location.line for location in finding.locations] == [4, 6]


@pytest.mark.parametrize(("role", "words"), [("metadata", "role: time"), ("time", "compared")])
def test_known_at_needs_a_time_that_it_can_be_compared_with(project, role, words):
    project.table("train.csv", {"at": [1], "as_of": ["2024-01-01"], "x": [1]})
    x = {"type": "integer", "known_at": "as_of"}
    project.schema({"at": {"type": "integer", "role": role}, "as_of": "date", "x": x})
    result = project.check("leakage")
    assert result.exit_code() == 2
    assert words in result.unchecked[0].message


def test_a_dead_flag_of_a_one_hot_group_is_one_finding(leakage, rng):
    def flags(rows):
        category = rng.integers(0, 3, rows)
        return {name: (category == number).astype(int) for number, name in enumerate("pqr")}

    [finding] = leakage(
        flags(500),
        only=("validation", "leakage"),
        schema={"one_hot": {"colour": list("pqr")}},
        serving=flags(200) | {"q": [0] * 200},
    )
    assert (finding.rule, finding.severity) == ("not-one-hot", "error")


def test_serving_without_labels_leaves_nothing_unchecked(leakage, honest, project):
    assert leakage(honest(), test=honest(300), serving=without(honest(300), "y")) == []
    result = project.check("leakage")
    assert (result.findings, result.unchecked) == ([], [])
