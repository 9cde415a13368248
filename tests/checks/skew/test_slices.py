import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")


def test_a_valid_value_on_an_undeclared_slice(compare, orders):
    after = orders(300, 2)
    after["age"] = np.where(after["country"] == "DE", 40, after["age"])
    (finding,) = compare(orders(3000, 1), after).findings
    assert (finding.rule, finding.columns) == ("slice-skew", ["age"])
    assert (finding.slice, finding.values) == ({"country": "DE"}, [40])


def test_a_declared_cross_with_a_range(compare, orders):
    after = orders(3000, 2)
    hit = (after["channel"] == "app") & (after["age"] >= 80)
    after["price"] = np.where(hit, after["price"] * 10, after["price"])
    (finding,) = compare(orders(3000, 1), after, slices=[["channel", {"age": [30, 80]}]]).findings
    assert finding.slice == {"channel": "app", "age": "80 or more"}
    assert "times larger" in finding.message


def test_slices_that_change_while_the_totals_do_not(compare):
    def table(a, b):
        plans = [*["paid"] * a, *["free"] * (500 - a), *["paid"] * b, *["free"] * (500 - b)]
        return {"region": ["north"] * 500 + ["south"] * 500, "plan": plans}

    result = compare(table(250, 250), table(400, 100), slices=["region"])
    (finding,) = result.findings
    assert (finding.rule, finding.columns) == ("slice-skew", ["plan"])
    assert list(finding.slice) == ["region"]
    assert not any(m.value for m in result.measurements if m.name == "l-infinity")


@pytest.mark.parametrize(("column", "partner"), [("postage", "weight"), ("tax", "country")])
def test_a_column_shuffled_apart_from_its_rows(compare, orders, column, partner):
    after = orders(500, 2)
    np.random.default_rng(0).shuffle(after[column])
    (finding,) = compare(orders(2000, 1), after).findings
    assert finding.rule == "relation-skew"
    assert set(finding.columns) == {column, partner}


@pytest.mark.parametrize(
    ("spec", "words"), [({"country": [1]}, "not a number"), ({"age": [5, 1]}, "ascend")]
)
def test_slices_that_cannot_be_made_are_refused(project, spec, words):
    project.schema({"country": "string", "age": "number"}, {}, slices=[spec])
    (fault,) = project.check("skew").unchecked
    assert words in fault.message


def test_one_column_that_left_many_others_is_one_finding(compare):
    def table(seed):
        rng = np.random.default_rng(seed)
        common = rng.normal(size=800)
        return {f"x{number}": common + rng.normal(size=800) for number in range(12)}

    after = table(2)
    np.random.default_rng(0).shuffle(after["x7"])
    (finding,) = compare(table(1), after).findings
    assert (finding.rule, finding.columns[0]) == ("relation-skew", "x7")
