import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")


def measured(result, name):
    return next(m for m in result.measurements if m.name == name)


def some(values, share, value):
    return np.where(np.random.default_rng(9).random(len(values)) < share, value, values)


@pytest.mark.parametrize(
    ("column", "bug", "words"),
    [
        ("price", lambda x: some(x, 0.04, -1), "`-1` rose from 0% to "),
        ("price", lambda x: x * 1.6, "values are about 1.6 times larger"),
        ("price", lambda x: x / 100, "times smaller"),
        ("price", lambda x: np.minimum(x, 500), "capped at 500"),
        ("price", lambda x: -x, "the opposite sign"),
        ("price", lambda x: x.round(-1), "rounded: multiples of 10"),
        ("age", lambda x: x + 20, "values are about 20 higher"),
        ("channel", lambda x: np.where(x == "web", "Web", x), "and `web` is gone"),
    ],
)
def test_a_bug_is_told_in_the_datas_own_terms(compare, orders, column, bug, words):
    after = orders(3000, 2)
    (finding,) = compare(orders(3000, 1), after | {column: bug(after[column])}).findings
    assert (finding.rule, finding.severity) == ("distribution-skew", "error")
    assert finding.columns == [column]
    assert words in finding.message
    assert finding.size > 0.02


def test_random_samples_of_one_table_are_quiet(compare, orders):
    for seed in range(12):
        assert not compare(orders(2000, seed), orders(200, 100 + seed)).findings


def test_swapped_columns_are_one_finding(compare, orders):
    after = orders(500, 2)
    swapped = after | {"age": after["price"], "price": after["age"]}
    (finding,) = compare(orders(2000, 1), swapped).findings
    assert sorted(finding.columns) == ["age", "price"]
    assert "swapped" in finding.message


def test_a_shifted_column_that_drags_another_is_one_finding(compare, orders):
    after = orders(3000, 2)
    kept = (after["country"] != "JP") | (np.arange(3000) % 5 == 0)
    (finding,) = compare(orders(3000, 1), {n: c[kept] for n, c in after.items()}).findings
    assert finding.columns == ["country"]
    assert "`tax` changed with it" in finding.message


def test_the_order_of_rows_changes_nothing(compare, orders):
    before, after = orders(1500, 1), orders(600, 2)
    after["price"] = np.where(after["country"] == "DE", 99, after["price"])
    after["age"] = some(after["age"], 0.05, -1)
    first = compare(before, after)
    rng = np.random.default_rng(0)
    orderings = [(before, rng.permutation(1500)), (after, rng.permutation(600))]
    second = compare(*({n: c[order] for n, c in t.items()} for t, order in orderings))
    assert len(first.findings) == 2
    assert first.to_json() == second.to_json()


def test_too_few_rows_is_a_note(compare, orders):
    before = orders(2000, 1)
    (note,) = compare(before, {n: c[:8] for n, c in before.items()}).findings
    assert (note.rule, note.severity) == ("too-few-rows", "note")
    assert "percentage points" in note.message


def test_a_significant_but_slight_change_is_only_measured(compare):
    rows = np.arange(1_000_000)
    result = compare({"x": (rows < 500_000).tolist()}, {"x": (rows < 503_000).tolist()})
    assert not result.findings
    assert measured(result, "l-infinity").value == pytest.approx(0.003)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (["a"] * 300 + ["b"] * 100, ["a"] * 75 + ["b"] * 25),
        ([1, 2, np.nan, np.nan] * 200, [1, 2, np.nan, np.nan] * 200),
        ([0.1, 0.7] * 200, np.float32([0.1, 0.7] * 200).astype(float)),
    ],
)
def test_equal_shares_are_at_distance_zero(compare, before, after):
    result = compare({"x": before}, {"x": after})
    assert not result.findings
    for name in ("l-infinity", "jensen-shannon", "psi", "null-rate-change"):
        assert measured(result, name).value == pytest.approx(0, abs=1e-12)


def test_distances_agree_with_scipy(compare):
    from scipy import stats

    rng = np.random.default_rng(0)
    before, after = rng.normal(0, 2, 900), rng.normal(1, 3, 700)
    result = compare({"x": before}, {"x": after})
    gap, moved = stats.ks_2samp(before, after).statistic, stats.wasserstein_distance(before, after)
    assert measured(result, "cumulative-gap").value == pytest.approx(gap)
    assert measured(result, "wasserstein").value == pytest.approx(moved / before.std())


def test_one_outlier_is_no_skew(compare):
    digits = list(range(10)) * 100
    assert not compare({"x": digits}, {"x": [*digits, 10000]}).findings


def test_null_rate(compare):
    before, after = [1.0] * 990 + [None] * 10, [1.0] * 10 + [None] * 990
    (finding,) = compare({"x": before}, {"x": after}).findings
    assert finding.rule == "null-rate-skew"
    assert "from 1% to 99%" in finding.message


@pytest.mark.parametrize("rows", [500, 5000])
def test_ids_and_times_do_not_skew_by_being_new(compare, rows):
    def table(first):
        serials = np.arange(first, first + rows)
        return {
            "token": [f"t{n}" for n in serials],
            "session": [f"s{n // 8}" for n in serials],
            "serial": serials,
            "seen": 1_700_000_000 + 60 * serials,
            "day": [
                str(np.datetime64("2024-01-01") + np.timedelta64(n // 100, "D")) for n in serials
            ],
        }

    result = compare(table(5000), table(5000 + rows), {"day": {"type": "date"}})
    assert not result.findings
    broken = table(5000 + rows)
    broken["day"][::10] = ["1970-01-01"] * (rows // 10)
    (finding,) = compare(table(5000), broken, {"day": {"type": "date"}}).findings
    assert finding.values == ["1970-01-01"]


def test_hundreds_of_categories_that_were_all_respelled(compare):
    stores = [f"store_{n % 240}" for n in range(3000)]
    (finding,) = compare({"store": stores}, {"store": [f"{s}_v2" for s in stores[:300]]}).findings
    assert "100% of rows hold values that the baseline lacks" in finding.message


def test_a_declared_threshold_decides_and_can_be_raised(compare):
    before, after = {"x": ["a"] * 500 + ["b"] * 500}, {"x": ["a"] * 520 + ["b"] * 480}
    (finding,) = compare(before, after, {"x": {"skew": {"max_change": 0.01}}}).findings
    (edit,) = finding.edits
    assert finding.size == 0.02
    assert edit.risk
    assert not compare(before, after, {"x": {"skew": {"max_change": edit.value}}}).findings
    far = {"x": ["a"] * 700 + ["b"] * 300}
    assert not compare(before, far, {"x": {"skew": {"max_change": 0.25}}}).findings
    assert not compare(before, far, {"x": {"skew": {"ignore": True}}}).findings
    (finding,) = compare(before, far, {"x": {"skew": {"max_psi": 0.1}}}).findings
    assert "`max_psi` is 0.1" in finding.message


def test_row_ratio(compare):
    bounds = {"row_ratio": {"serving": {"minimum": 0.5}}}
    (finding,) = compare({"x": [1, 2] * 500}, {"x": [1, 2] * 100}, skew=bounds).findings
    assert finding.rule == "row-count-skew"
    assert "a ratio of 0.2" in finding.message


def test_the_labels_balance_is_compared_only_where_it_is_present(compare):
    before, label = {"x": [1, 2] * 500, "y": [0, 0, 1, 1] * 250}, {"y": {"role": "label"}}
    assert not compare(before, {"x": [1, 2] * 200}, label).findings
    (finding,) = compare(before, {"x": [1, 2] * 200, "y": [0] * 360 + [1] * 40}, label).findings
    assert finding.message.startswith("The label `y`")


def test_what_validation_says_is_not_repeated(compare, orders):
    before, after = orders(2000, 1), orders(500, 2)
    after["channel"] = np.where(after["channel"] == "web", "www", after["channel"])
    after["age"], after["price"] = some(after["age"], 0.1, -1), some(after["price"], 0.2, np.nan)
    columns = {
        "channel": {"enum": ["app", "web"]},
        "age": {"minimum": 0},
        "price": {"nullable": False},
    }
    found = compare(before, after, columns, only=("validation", "skew")).findings
    assert sorted(f.rule for f in found if not f.caused_by) == [
        "null-value",
        "out-of-range",
        "unknown-value",
    ]


def test_nothing_of_a_sensitive_column_is_shown(compare, orders):
    after = orders(1000, 2)
    after["price"] = np.where(after["country"] == "JP", 777.77, after["price"])
    after["age"] = np.minimum(after["age"], 61.125)
    hidden = {name: {"sensitive": True} for name in ("country", "price", "age")}
    result = compare(orders(2000, 1), after, hidden)
    assert {f.columns[0] for f in result.findings} == {"price", "age"}
    assert not any(secret in result.to_json() for secret in ("JP", "777.77", "61.125"))


@pytest.mark.parametrize(
    "after",
    [[np.inf, -np.inf, 1.0], [None, None, None], [1e308, -1e308, 5e-324], [0.0, -0.0, 0.0]],
)
def test_extreme_values_are_a_finding_and_no_crash(compare, orders, after):
    before = orders(600, 1)
    odd = orders(600, 2) | {"price": after * 200}
    assert [f.columns for f in compare(before, odd).findings] == [["price"]]
    assert [f.columns for f in compare(odd, before).findings] == [["price"]]


def test_a_few_rows_of_a_new_listed_category_only_warn(compare):
    before, listed = {"plan": ["free", "paid"] * 1000}, {"plan": {"enum": ["free", "paid", "edu"]}}
    for rows, severity in ((25, "warning"), (300, "error")):
        after = {"plan": ["free", "paid"] * 500 + ["edu"] * rows}
        assert [f.severity for f in compare(before, after, listed).findings] == [severity]


def test_a_common_value_among_many_cannot_vanish_unseen(compare):
    cities = [f"c{n}" for n in np.random.default_rng(1).zipf(1.3, 3000)]
    (finding,) = compare({"city": cities}, {"city": [f"d{c[1:]}" for c in cities]}).findings
    assert "`c1` fell from" in finding.message


def test_a_fault_in_the_baseline_is_skew_too_in_case_it_is_waived(compare, orders):
    before = orders(2000, 1)
    before["age"] = some(before["age"], 0.1, -1)
    result = compare(before, orders(500, 2), {"age": {"minimum": 0}}, ("validation", "skew"))
    assert [(f.rule, f.snapshot) for f in result.findings] == [
        ("out-of-range", "training"),
        ("distribution-skew", "serving"),
    ]


def test_the_models_output_is_not_to_be_retrained_on(compare):
    columns = {"guess": {"role": "prediction"}}
    (finding,) = compare({"guess": [0, 1] * 200}, {"guess": [0, 1, 1, 1] * 100}, columns).findings
    assert finding.hint.startswith("The model's output moved.")


def test_profiles_say_which_rare_values_they_could_not_compare(project, compare, orders):
    after = orders(5000, 2)
    after["price"] = some(after["price"], 0.009, 150)
    assert compare(orders(5000, 1), after).failing()
    snapshots = {"training": "train.profile.json", "serving": "serve.profile.json"}
    for name in ("train", "serve"):
        project.cli("profile", f"{name}.parquet", "-o", f"{name}.profile.json", code=0)
    project.schema({"price": "number", "country": "string"}, snapshots)
    (skipped,) = project.check("skew").unchecked
    assert "the values of `price` that a profile leaves out" in skipped.message


def test_losing_the_largest_values_is_one_finding(compare, orders):
    after = orders(1000, 2)
    after["price"] = np.where(after["price"] > 250, np.nan, after["price"])
    assert [f.rule for f in compare(orders(2000, 1), after).findings] == ["null-rate-skew"]
