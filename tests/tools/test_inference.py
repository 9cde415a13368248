import numpy as np
import pytest

import schemaops

RNG = np.random.default_rng(0)
ROWS = 2000


def inferred(project, cells, *options):
    project.table("train.csv", {"x": cells, "other": [1] * len(cells)})
    said = project.cli("init", "train.csv", *options, code=0).stdout
    assert project.findings("validation") == []
    return schemaops.load(project.root / "schemas/train.schemaops.yaml").file.schema.columns[
        "x"
    ], said


@pytest.mark.parametrize(
    ("cells", "bounds"),
    [
        (RNG.gamma(2, 10, ROWS), (0, None)),
        (-RNG.gamma(2, 10, ROWS), (None, 0)),
        (RNG.normal(size=ROWS), (None, None)),
        (RNG.random(ROWS), (0, 1)),
        (RNG.binomial(4, 0.6, ROWS) + 1, (1, 5)),
        (RNG.integers(0, 24, ROWS), (0, 23)),
        (RNG.integers(0, 73, ROWS), (0, None)),
        (RNG.poisson(1, ROWS), (0, None)),
        (RNG.integers(2015, 2018, ROWS), (0, None)),
    ],
    ids=["amount", "debt", "signed", "share", "rating", "hour", "tenure", "count", "year"],
)
def test_only_bounds_that_will_last_are_inferred(project, cells, bounds):
    column, _ = inferred(project, cells)
    assert (column.minimum, column.maximum) == bounds


def test_one_new_value_in_a_hundred_rows_passes_a_long_tail(project):
    column, _ = inferred(project, ["a"] * 1500 + ["b"] * 497 + ["c", "d", "e"])
    assert (column.enum, 0.01 <= column.tolerance < 0.04) == (list("abcde"), True)


def test_rare_values_of_ignored_data_enter_no_enum(project):
    project.write(".gitignore", "*.csv\n")
    column, _ = inferred(project, ["a"] * 1500 + ["b"] * 497 + ["c", "d", "e"])
    assert column.enum == ["a", "b"]


@pytest.mark.parametrize(("values", "has_enum"), [(5, True), (30, False)])
def test_many_different_amounts_are_no_categories(project, values, has_enum):
    column, _ = inferred(project, [f"{n % values}%" for n in range(ROWS)])
    assert (column.type, column.enum is not None) == ("string", has_enum)


def test_personal_columns_are_marked(project):
    column, said = inferred(project, ["one@example.com", "two@example.com"] * 50)
    assert (column.sensitive, column.enum, "`x`" in said) == (True, None, True)


def test_an_undeclared_key_is_pointed_out_and_a_schema_is_never_overwritten(project):
    _, said = inferred(project, range(100))
    assert "`x` never repeats" in said
    assert "exists" in project.cli("init", "train.csv", code=2).stderr


@pytest.mark.parametrize(
    ("days", "is_key"),
    [
        (np.busday_offset("2020-01-01", np.arange(200)), True),
        (np.datetime64("2001-01") + np.arange(200), True),
        (np.datetime64("2001-01-01") + RNG.geometric(0.01, 200).cumsum(), False),
    ],
    ids=["business days", "months", "events"],
)
def test_a_series_may_not_repeat_a_period(project, days, is_key):
    project.table("train.csv", {"date": days.astype(str), "price": np.arange(200) % 7})
    project.cli("init", "train.csv", code=0)
    project.table("train.csv", {"date": days.astype(str)[[*range(200), 199]], "price": [1] * 201})
    assert [f.rule for f in project.findings("validation")] == ["duplicate-key"] * is_key
