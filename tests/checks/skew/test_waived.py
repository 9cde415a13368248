"""What `waive` records covers the finding as it is, and nothing worse."""

import numpy as np
import pytest
import yaml

from schemaops.run.adopt import waive_all

ID = {"id": {"type": "integer", "role": "id"}}


@pytest.fixture
def blocks(project, compare):
    """Waive what the first serving table gives, and return the rules that the second breaks."""

    def run(before, first, second, columns=None, only=("validation", "skew")):
        result = compare(before, first, columns, only)
        assert waive_all(project.tree(), result, "Known.", None)
        assert not project.findings(*only)
        project.table("serve.parquet", second)
        return [f.rule for f in project.findings(*only) if f.rule != "unused-waiver"]

    return run


@pytest.mark.parametrize(
    ("columns", "rule"),
    [
        ({}, "distribution-skew"),
        ({"age": {"skew": {"max_change": 0.1}}}, "distribution-skew"),
        (ID, "feature-skew"),
        ({"age": {"minimum": 18, "maximum": 90}}, "out-of-range"),
        ({"age": {"minimum": 18, "maximum": 90, "sensitive": True}}, "out-of-range"),
    ],
)
def test_values_that_are_all_off_can_get_worse(blocks, orders, columns, rule):
    table = orders(500, 1) | {"id": np.arange(500)}
    first, second = (table | {"age": table["age"] * factor} for factor in (8, 1000))
    assert blocks(table, first, second, columns) == [rule]


@pytest.mark.parametrize(("factor", "rules"), [(1 / 1000, 1), (1 / 7, 0), (8, 1)])
def test_values_that_shrank_are_worse_when_they_shrink_more(blocks, orders, factor, rules):
    first, second = orders(500, 2), orders(500, 3)
    first["age"], second["age"] = first["age"] / 8, second["age"] * factor
    assert blocks(orders(2000, 1), first, second) == ["distribution-skew"] * rules


def test_a_slice_can_get_worse(blocks, orders):
    table = orders(2000, 2)
    first, second = (
        table | {"age": table["age"] * np.where(table["country"] == "DE", factor, 1)}
        for factor in (8, 1000)
    )
    assert blocks(orders(2000, 1), first, second) == ["slice-skew"]


def test_vectors_can_get_worse(blocks):
    before, after = np.random.default_rng(1).normal(size=(2, 300, 8))
    tables = ({"v": vectors.tolist()} for vectors in (before, after * 8, after * 1000))
    assert blocks(*tables) == ["distribution-skew"]


def test_a_second_respelled_category_is_not_covered_by_the_first(blocks):
    def table(large, small):
        return {"plan": [large] * 400 + [small] * 200 + ["other"] * 400}

    tables = table("free", "paid"), table("Free", "paid"), table("Free", "Paid")
    assert blocks(*tables) == ["distribution-skew"]


@pytest.mark.parametrize("cells", [["??"] * 400, [None] * 400])
def test_a_feature_that_differed_in_case_may_not_be_lost(blocks, orders, cells):
    table = orders(400, 1) | {"id": np.arange(400)}
    lower = table | {"country": [country.lower() for country in table["country"]]}
    assert blocks(table, lower, table | {"country": cells}, ID) == ["feature-skew"]


@pytest.mark.parametrize(
    ("terms", "rule"),
    [
        ({"standardised": True}, "not-standardised"),
        ({"stats": {"deviation": {"maximum": 2}}}, "statistic-out-of-range"),
    ],
)
def test_a_sensitive_statistic_can_get_worse(blocks, terms, rule):
    z = np.random.default_rng(1).normal(size=500)
    columns = {"z": terms | {"sensitive": True}}
    assert blocks({"z": z}, {"z": z * 8}, {"z": z * 1000}, columns, ["validation"]) == [rule]


def test_a_waived_warning_does_not_cover_an_error(blocks, orders):
    table = orders(500, 2)
    first, second = table | {"age": [40.0] * 500}, table | {"age": [None] * 500}
    assert blocks(orders(500, 1), first, second, only=["leakage"]) == ["unavailable-at-serving"]


def test_waiving_again_widens_the_distance(project, blocks, orders):
    table = orders(500, 1)
    blocks(table, *(table | {"age": table["age"] * factor} for factor in (8, 1000)))
    waive_all(project.tree(), project.check("skew"), "Again.", None)
    assert not project.findings("skew")
    (waiver,) = yaml.safe_load(project.read("data.schemaops.yaml"))["waivers"]
    assert waiver["up_to_distance"] > 1000


@pytest.mark.parametrize("nullable", [True, False])
def test_waived_nulls_hide_no_error_code(blocks, orders, nullable):
    first = orders(1000, 2)
    first["price"][::5] = np.nan
    second = first | {"price": np.where(np.arange(1000) % 25 == 1, -1, first["price"])}
    columns = {"price": {"nullable": nullable}}
    assert blocks(orders(2000, 1), first, second, columns) == ["distribution-skew"]
