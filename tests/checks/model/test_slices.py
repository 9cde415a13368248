import numpy as np
import pytest
from pyarrow import csv
from support import DATA, needs_data
from threadpoolctl import threadpool_limits

BINARY = {"task": "binary"}


def guesses(rng, error_rates, **features):
    y = rng.integers(0, 2, len(error_rates))
    return {"y": y, "guess": y ^ (rng.random(len(y)) < error_rates), **features}


def test_a_weak_declared_slice_is_reported_once_and_a_small_one_is_not_blamed(models):
    rng = np.random.default_rng(0)
    country = np.repeat(["US", "DE", "LI"], [3000, 400, 12])
    rates = np.repeat([0.1, 0.3, 0.4], [3000, 400, 12])
    result = models.check(BINARY, slices=["country"], test=guesses(rng, rates, country=country))
    (finding,) = result.findings
    assert (finding.rule, finding.slice) == ("weak-slice", {"country": "DE"})
    assert finding.size == pytest.approx(0.2, abs=0.05)
    (small,) = (m for m in result.measurements if m.name == "f1" and m.slice == {"country": "LI"})
    assert small.interval[1] - small.interval[0] > 0.3


@pytest.mark.parametrize("rate", [0.005, 0.2])
def test_many_slices_of_an_even_model_raise_nothing(models, rate):
    model = BINARY | {"metrics": {"accuracy": {}, "f1": {}, "recall": {}}}
    for seed in range(3):
        rng = np.random.default_rng(seed)
        features = {f"c{i}": rng.integers(0, 20, 2000) for i in range(6)}
        table = guesses(rng, np.full(2000, rate), **features)
        assert not models.check(model, slices=["c0", "c1"], test=table).findings


def test_search_finds_a_pair_of_columns(models):
    rng = np.random.default_rng(1)
    os, plan = rng.choice(["ios", "web", "tv"], 6000), rng.choice(["free", "pro", "team"], 6000)
    rates = np.where((os == "tv") & (plan == "pro"), 0.4, 0.08)
    models.check(BINARY, test=guesses(rng, rates, os=os, plan=plan, x=rng.random(6000)))
    assert [f.slice for f in models.found()] == [{"os": "tv", "plan": "pro"}]


def test_search_finds_a_range_in_a_regression(models):
    rng = np.random.default_rng(2)
    size, y = rng.random(4000) * 100, rng.normal(size=4000)
    guess = y + rng.normal(size=4000) * np.where(size > 75, 1, 0.2)
    models.check({"task": "regression"}, test={"y": y, "guess": guess, "size": size})
    (finding,) = models.found()
    assert finding.slice["size"].endswith("or more")


def test_rows_that_the_model_knows_to_be_hard_are_no_warning(models):
    table = models.calibrated(8000, sharpness=5)
    assert not models.check(BINARY, test=table).findings
    shop = np.arange(8000) % 25 == 0
    models.check(
        BINARY, test=table | {"shop": shop, "y": np.where(shop, np.arange(8000) % 2, table["y"])}
    )
    assert [f.slice for f in models.found()] == [{"shop": True}]


@pytest.mark.parametrize("output", ["classes", "margins", "overconfident"])
def test_the_boundary_of_a_sound_classifier_is_no_warning(models, output):
    table = models.calibrated(8000, sharpness=5)
    x = table["x"]
    del table["p"]
    scores = {"margins": {"p": x}, "overconfident": {"p": 1 / (1 + np.exp(-30 * x))}}
    models.check(BINARY, test=table | {"guess": (x > 0) * 1} | scores.get(output, {}))
    assert not models.result.findings


def test_a_slice_where_one_answer_beats_the_model_is_a_warning_without_scores(models):
    x, y = (models.calibrated(8000, sharpness=5)[name] for name in "xy")
    models.check(BINARY, test={"x": x, "y": y, "guess": ((x > 0) & (x < 0.8)) * 1})
    (finding,) = models.found("weak-slice")
    assert finding.slice["x"].endswith("or more")


def test_errors_that_grow_with_the_prediction_are_no_fault(models):
    rng = np.random.default_rng(5)
    size, shop = rng.lognormal(size=6000), rng.choice([*"abcdefghij"], 6000)
    table = {"size": size, "shop": shop, "y": size * rng.normal(1, 0.1, 6000)}
    assert not models.check({"task": "regression"}, test=table | {"guess": size}).findings
    models.check({"task": "regression"}, test=table | {"guess": size * (1 + 99 * (shop == "c"))})
    assert {f.slice["shop"] for f in models.found()} == {"c"}


def test_a_bias_of_the_whole_model_is_not_blamed_on_a_slice(models):
    rng = np.random.default_rng(9)
    size = rng.lognormal(size=6000)
    table = {"big": size * rng.lognormal(0, 0.5, 6000) > 3, "y": size * rng.normal(1, 0.05, 6000)}
    assert not models.check({"task": "regression"}, test=table | {"guess": 0.7 * size}).findings


@needs_data
@pytest.mark.parametrize("loss", ["squared_error", "poisson"])
def test_a_sound_model_of_bike_rentals_has_no_weak_slice_until_it_has_a_bug(models, loss):
    from sklearn.ensemble import HistGradientBoostingRegressor

    rentals = csv.read_csv(DATA / "tables/bike_hour.csv")
    x = rentals.drop_columns(["instant", "dteday", "casual", "registered", "cnt"])
    matrix, y = np.column_stack(x.columns), np.array(rentals["cnt"])
    held = np.random.default_rng(0).random(len(y)) < 0.3
    with threadpool_limits(1):
        model = HistGradientBoostingRegressor(loss=loss, random_state=0)
        guess = model.fit(matrix[~held], y[~held]).predict(matrix[held])
    table = x.filter(held).to_pydict() | {"y": y[held]}
    assert not models.check({"task": "regression"}, test=table | {"guess": guess}).findings
    guess[np.array(table["mnth"]) == 7] *= 0.6
    models.check({"task": "regression"}, test=table | {"guess": guess})
    assert [finding.slice["mnth"] for finding in models.found()] == [7]


def test_columns_that_go_together_give_one_slice(models):
    rng = np.random.default_rng(6)
    length = rng.random(8000)
    width = length + rng.normal(0, 0.05, 8000)
    rates = np.where(length + width > 1.4, 0.4, 0.02)
    assert len(models.check(BINARY, test=guesses(rng, rates, a=length, b=width)).findings) == 1


def test_a_slice_whose_labels_vary_little_is_not_weak_by_r2(models):
    rng = np.random.default_rng(7)
    tier = rng.integers(0, 3, 3000)
    guess = 5 * tier + rng.normal(size=3000)
    table = {"tier": tier, "guess": guess, "y": guess + rng.normal(size=3000)}
    model = {"task": "regression", "metrics": {"r2": {}}}
    assert not models.check(model, slices=["tier"], test=table).findings
    table["y"] += (tier == 1) * rng.normal(size=3000)
    models.check(model, slices=["tier"], test=table)
    assert [f.slice for f in models.found()] == [{"tier": 1}]


def test_rankings_are_sliced_only_by_whole_queries(models):
    rng = np.random.default_rng(8)
    query, y = np.arange(4000) // 10, rng.integers(0, 3, 4000)
    table = {"q": query, "y": y, "p": y + rng.normal(size=4000) * np.where(query < 100, 5, 0.1)}
    table |= {"mobile": query < 100, "new_item": rng.random(4000) < 0.1}
    models.check({"task": "ranking", "query": "q"}, slices=["mobile", "new_item"], test=table)
    assert [f.slice for f in models.found()] == [{"mobile": True}]
    assert "not sliced by `new_item`" in models.skips()


def test_a_limit_can_hold_in_every_slice(models):
    rng = np.random.default_rng(3)
    part, rates = np.repeat(["a", "b", "c"], [5000, 500, 30]), [0.02, 0.2, 0.12]
    model = BINARY | {"metrics": {"accuracy": {"minimum": 0.9, "in_slices": True}}}
    table = guesses(rng, np.repeat(rates, [5000, 500, 30]), part=part)
    models.check(model, slices=["part"], test=table)
    assert [f.slice for f in models.found() if f.severity == "error"] == [{"part": "b"}]


def served(versions, revenue):
    rng = np.random.default_rng(4)
    means = np.array([revenue[version] for version in versions])
    return {"at": np.arange(len(means)), "version": versions, "revenue": rng.normal(means)}


TRACKING = {"track": {"revenue": {}}, "version_column": "version"}


@pytest.mark.parametrize(
    ("versions", "revenue", "blamed"),
    [
        ((["v1"] * 9 + ["v2"]) * 300, {"v1": 10, "v2": 9}, ["v2"]),
        ((["v1"] * 9 + ["v2"]) * 300, {"v1": 10, "v2": 10}, []),
        ((["v1"] * 9 + ["v2"]) * 300, {"v1": 9, "v2": 10}, []),
        (["v1"] * 500 + ["v1", "v2", "v2"] * 800, {"v1": 9, "v2": 10}, []),
        (["v1"] * 500 + ["v2"] * 2500, {"v1": 9, "v2": 10}, []),
        (["v1"] * 500 + ["v2"] * 2500, {"v1": 10, "v2": 9}, ["v2"]),
    ],
)
def test_a_worse_canary_is_told_and_a_worse_predecessor_is_not(models, versions, revenue, blamed):
    models.check(TRACKING, serving=served(versions, revenue))
    assert [f.slice["version"] for f in models.found("worse-version")] == blamed
    for version, mean in revenue.items():
        measured = models.values("serving", version=version)["mean.revenue"]
        assert measured == pytest.approx(mean, abs=0.2)


def test_a_tracked_column_by_slice_where_less_is_better(models):
    table = served(["a", "b"] * 500, {"a": 5, "b": 8})
    models.check({"track": {"revenue": {"better": "lower"}}}, slices=["version"], serving=table)
    assert [f.slice for f in models.found()] == [{"version": "b"}]
