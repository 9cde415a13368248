import numpy as np
import pytest

ROWS, PAST = 1500, 5
DAYS = np.arange(ROWS + PAST)
SERIES = {
    "wave": lambda rng: 50 + 10 * np.sin(DAYS / 9),
    "walk": lambda rng: rng.normal(size=len(DAYS)).cumsum(),
    "trend": lambda rng: rng.normal(1, 1, len(DAYS)).cumsum(),
    "smooth walk": lambda rng: rng.normal(size=len(DAYS)).cumsum().cumsum(),
    "running total": lambda rng: rng.poisson(20, len(DAYS)).cumsum(),
    "rounded": lambda rng: rng.normal(15 + 10 * np.sin(DAYS / 58), 0.03).round(2),
}


def lagged(series, rng):
    lags = {f"x{lag}": series[PAST - lag : -lag] for lag in (1, 2, 3)}
    return lags | {"a": rng.normal(size=ROWS), "b": rng.normal(size=ROWS), "y": series[PAST:]}


def rows_of(table, rows):
    return {name: cells[rows] for name, cells in table.items()}


def leaks(findings):
    return [(f.severity, f.columns[:-1]) for f in findings if f.rule == "label-leak"]


@pytest.mark.parametrize("kind", SERIES)
def test_lags_are_no_leak_in_order_and_no_error_out_of_it(leakage, rng, kind):
    table = lagged(SERIES[kind](rng), rng)
    assert leaks(leakage(table)) == []
    shuffled = leaks(leakage(rows_of(table, rng.permutation(ROWS))))
    assert {severity for severity, _ in shuffled} == {"warning"}


@pytest.mark.parametrize("kind", ["walk", "trend", "running total"])
def test_a_mean_of_the_past_is_no_leak_even_with_rows_split_off(leakage, rng, kind):
    series = SERIES[kind](rng)
    table = lagged(series, rng) | {"mean": np.convolve(series, np.ones(PAST) / PAST, "valid")[:-1]}
    assert leaks(leakage(rows_of(table, rng.random(ROWS) < 0.85))) == []


def test_series_that_take_turns_in_the_rows(leakage, rng):
    shops = [lagged(SERIES["walk"](rng), rng) for _ in range(4)]
    table = {name: np.column_stack([shop[name] for shop in shops]).ravel() for name in shops[0]}
    assert leaks(leakage(table)) == []


def test_the_time_column_tells_a_lag_from_a_lead(leakage, rng):
    newest_first = rows_of(lagged(SERIES["walk"](rng), rng), slice(None, None, -1))
    declared = {"day": {"role": "time"}}
    assert leaks(leakage(newest_first | {"day": -DAYS[:ROWS]}, declared)) == []
    assert leaks(leakage(newest_first | {"day": DAYS[:ROWS]}, declared)) != []


@pytest.mark.parametrize(
    ("severity", "make"),
    [
        ("error", lambda table: table["y"] - table["x1"]),
        ("error", lambda table: np.exp(table["y"] / 10)),
        ("error", lambda table: table["y"]),
        ("warning", lambda table: (table["y"] + table["x1"] + table["x2"]) / 3),
    ],
    ids=["change", "transform", "copy", "mean with the present"],
)
def test_a_leak_beside_lags_is_named_alone(leakage, rng, severity, make):
    table = lagged(SERIES["walk"](rng), rng)
    assert leaks(leakage(table | {"leak": make(table)})) == [(severity, ["leak"])]


def test_two_running_totals_are_no_error(leakage, rng):
    cases, tests = rng.poisson([[20], [900]], (2, ROWS)).cumsum(axis=1)
    assert leaks(leakage({"tests": tests, "y": cases})) == [("warning", ["tests"])]
