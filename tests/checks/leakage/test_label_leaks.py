import re
from decimal import Decimal

import numpy as np
import pytest

from schemaops.schema.section import to_plain
from schemaops.schema.waivers import Waiver


def told(findings):
    return [(f.rule, f.severity, f.columns[:-1]) for f in findings]


def flipped(y, rng, share):
    return np.where(rng.random(len(y)) < share, 1 - y, y)


def where(mask, values, otherwise=None):
    return np.where(mask, values.astype(object), otherwise)


SHAPES = {
    "copy": ("binary", "error", "a copy", lambda y, rng: y),
    "recoding": ("binary", "error", "recoding", lambda y, rng: np.array(["no", "yes"])[y]),
    "noisy copy": ("binary", "warning", "a copy", lambda y, rng: flipped(y, rng, 0.01)),
    "decision of a model": ("binary", "warning", "alone", lambda y, rng: flipped(y, rng, 0.07)),
    "rare copy": ("rare", "error", "a copy", lambda y, rng: y),
    "finer": (
        "multiclass",
        "error",
        "finer-grained",
        lambda y, rng: np.char.add(y, rng.choice(list("abc"), len(y))),
    ),
    "threshold": ("binary", "error", "threshold", lambda y, rng: y + rng.random(len(y))),
    "bands": (
        "multiclass",
        "error",
        "band of",
        lambda y, rng: (y == "mid") + 2 * (y == "high") + rng.random(len(y)),
    ),
    "band of the label": (
        "regression",
        "error",
        "band of",
        lambda y, rng: np.array(list("dacb"))[np.digitize(y, [30, 55, 90])],
    ),
    "logarithm": ("regression", "error", "rises", lambda y, rng: np.log(y)),
    "rounded inverse": ("regression", "error", "falls", lambda y, rng: (1000 / y).round()),
    "copy with gaps": (
        "regression",
        "error",
        "a copy",
        lambda y, rng: where(rng.random(len(y)) < 0.7, y),
    ),
    "copy with noise": (
        "regression",
        "warning",
        "own units",
        lambda y, rng: y * rng.normal(1, 0.02, len(y)),
    ),
    "estimate": (
        "regression",
        "warning",
        "own units",
        lambda y, rng: y * rng.normal(1, 0.15, len(y)),
    ),
    "fee": ("regression", "warning", "alone", lambda y, rng: y * rng.normal(0.1, 0.015, len(y))),
    "partial copy": (
        "regression",
        "warning",
        "equals",
        lambda y, rng: np.where(rng.random(len(y)) < 0.6, y, y[::-1]),
    ),
    "recoding with gaps": (
        "multiclass",
        "warning",
        "Where it is filled",
        lambda y, rng: where(rng.random(len(y)) < 0.4, np.char.upper(y)),
    ),
    "status still pending": (
        "binary",
        "warning",
        "not `pending`",
        lambda y, rng: np.where(rng.random(len(y)) < 0.6, "pending", np.array(["paid", "lost"])[y]),
    ),
    "set with strays": (
        "binary",
        "warning",
        "other than `0`",
        lambda y, rng: rng.random(len(y)) * (rng.random(len(y)) < np.where(y, 0.6, 0.02)),
    ),
    "score": ("binary", "warning", "alone", lambda y, rng: y + rng.normal(0, 0.3, len(y))),
    "filled": ("binary", "error", "is filled", lambda y, rng: where(y, rng.random(len(y)))),
    "missing": ("rare", "warning", "missingness", lambda y, rng: where(1 - y, rng.random(len(y)))),
    "non-zero": ("binary", "error", "other than `0`", lambda y, rng: y * rng.normal(size=len(y))),
    "default": ("binary", "error", "`-1`", lambda y, rng: where(y, rng.normal(size=len(y)), -1.0)),
    "partly filled": (
        "binary",
        "warning",
        "is filled",
        lambda y, rng: where(y & (rng.random(len(y)) < 0.2), rng.random(len(y))),
    ),
    "mostly filled": (
        "binary",
        "warning",
        "missingness",
        lambda y, rng: where(flipped(y, rng, 0.1), rng.random(len(y))),
    ),
    "often filled": (
        "binary",
        "warning",
        "missingness",
        lambda y, rng: where(rng.random(len(y)) < np.where(y, 0.45, 0.03), rng.random(len(y))),
    ),
    "follow-up to the end": (
        "binary",
        "warning",
        "is `365`",
        lambda y, rng: np.where(y | (rng.random(len(y)) < 0.3), rng.integers(1, 365, len(y)), 365),
    ),
    "partly set": ("binary", "warning", "none", lambda y, rng: y & (rng.random(len(y)) < 0.3)),
    "filled for one class": (
        "multiclass",
        "warning",
        "is filled",
        lambda y, rng: where(y == "mid", rng.random(len(y))),
    ),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_is_found_and_named(leakage, honest, rng, shape):
    label, severity, words, make = SHAPES[shape]
    table = honest(label=label)
    findings = leakage(table | {"leak": make(table["y"], rng)})
    assert told(findings) == [("label-leak", severity, ["leak"])]
    assert words in findings[0].message


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_missingness_is_named_as_the_cause(leakage, honest, rng, suffix):
    table = honest(200)
    [finding] = leakage(table | {"refund": where(table["y"], rng.random(200))}, suffix=suffix)
    assert finding.message == (
        "`refund` is filled in 100% of rows where `y` is `1`, and none of the others. "
        "Its missingness gives the label away."
    )


@pytest.mark.parametrize(
    ("formula", "words"),
    [
        (lambda p, q: p + q, "`y` equals `p` + `q` in all 2,000 rows"),
        (lambda p, q: p - q, "`y` equals `p` - `q`"),
        (lambda p, q: (0.3 * p - 2 * q + 7).round(2), "linear function of `p` and `q`"),
        (lambda p, q: (p * q).round(2), "`y` equals `p` * `q`"),
        (lambda p, q: p + q + 50 * (np.arange(2000) % 50 == 0), "in 1,960 of 2,000 rows"),
    ],
)
def test_a_label_computed_from_columns(leakage, honest, rng, formula, words):
    p, q = rng.uniform(1, 100, (2, 2000))
    findings = leakage(honest() | {"p": p, "q": q, "y": formula(p, q)})
    assert told(findings) == [("label-leak", "error", ["p", "q"])]
    assert words in findings[0].message


def test_a_label_that_is_a_rounded_mean(leakage, honest, rng):
    p, q = rng.integers(0, 50, (2, 2000))
    findings = leakage(honest() | {"p": p, "q": q, "y": (p + q) // 2})
    assert told(findings) == [("label-leak", "warning", ["p", "q"])]


def test_a_difference_of_large_numbers_among_many_columns(leakage, rng):
    table = {f"x{number}": rng.normal(size=1000) for number in range(150)}
    start, y = rng.integers(1.6e9, 1.7e9, 1000), rng.integers(60, 90_000, 1000)
    findings = leakage(table | {"start": start, "end": start + y, "y": y})
    assert told(findings) == [("label-leak", "error", ["start", "end"])]


def test_a_label_that_is_an_or_of_flags(leakage, honest, rng):
    flags = {name: rng.random(2000) < 0.05 for name in "pqr"}
    findings = leakage(honest() | flags | {"y": np.any(list(flags.values()), axis=0)})
    assert told(findings) == [("label-leak", "error", ["p", "q", "r"])]


def test_a_label_that_is_an_and_of_flags(leakage, honest, rng):
    flags = {name: rng.random(2000) < 0.9 for name in "pqr"}
    findings = leakage(honest() | flags | {"y": np.all(list(flags.values()), axis=0)})
    assert told(findings) == [("label-leak", "error", ["p", "q", "r"])]


def test_a_value_that_is_there_only_when_a_quantity_is_not_zero(leakage, honest, rng):
    table, claimed = honest(label="regression"), rng.random(2000) < 0.2
    table |= {"y": table["y"] * claimed, "adjuster": where(claimed, table["kind"])}
    assert told(leakage(table)) == [("label-leak", "warning", ["adjuster"])]


@pytest.mark.parametrize(
    "name", ["risk_index", "user_id", "y_pred", "y_score", "day_charge", "a_1"]
)
def test_renaming_a_column_changes_no_verdict(leakage, honest, rng, name):
    table = honest()
    threshold = table["y"] * 70 + rng.integers(0, 70, 2000)
    assert told(leakage(table | {name: threshold})) == [("label-leak", "error", [name])]
    assert leakage(table | {name: table["y"] + rng.normal(0, 0.6, 2000)}) == []


def test_an_amount_of_one_outcome_is_named_in_an_easy_problem(leakage, honest, rng):
    table = honest()
    table |= {name: table["y"] * 10 + rng.normal(0, 4, 2000) for name in "pqrs"}
    table["recovered"] = table["y"] * (rng.random(2000) < 0.6) * rng.lognormal(size=2000)
    assert told(leakage(table)) == [("label-leak", "warning", ["recovered"])]


def test_two_leaks_do_not_hide_each_other(leakage, honest, rng):
    table = honest()
    table |= {name: table["y"] * 10 + rng.normal(0, 3, 2000) for name in "pq"}
    [finding] = leakage(table)
    assert sorted(finding.columns) == ["p", "q", "y"]


def test_a_strong_honest_feature_does_not_hide_a_far_closer_one(leakage, honest, rng):
    table = honest()
    table |= {
        name: table["y"] * 10 + rng.normal(0, sd, 2000) for name, sd in (("p", 5.5), ("q", 2))
    }
    assert told(leakage(table)) == [("label-leak", "warning", ["q"])]


@pytest.mark.parametrize("classes", [2, 4])
def test_a_models_probabilities(leakage, honest, rng, classes):
    shares = rng.dirichlet([0.3] * classes, 2000)
    y = (shares.cumsum(axis=1) < rng.random((2000, 1))).sum(axis=1)
    # For two classes, one column says all.
    columns = dict(zip("pqrs", shares.T[classes == 2 :], strict=False))
    table = honest() | columns | {"y": y, "a": y + rng.normal(0, 0.6, 2000)}
    assert told(leakage(table)) == [("label-leak", "warning", [*columns])]
    assert leakage(table | {"y": rng.permutation(y)}) == []


@pytest.mark.parametrize("compare", [np.greater, np.less_equal])
def test_a_label_that_compares_two_columns(leakage, honest, rng, compare):
    home, away = rng.poisson(2, (2, 2000))
    findings = leakage(honest() | {"away": away, "home": home, "y": compare(home, away)})
    assert told(findings) == [("label-leak", "error", ["home", "away"])]


def test_stages_that_lie_apart_are_not_certainly_bands_of_the_label(leakage, rng):
    age = np.repeat([3, 5, 10, 15, 20], 18)
    findings = leakage({"age": age, "y": age * 3 + rng.random(90)})
    assert {finding.severity for finding in findings} == {"warning"}


def test_doses_with_gaps_between_their_effects_are_no_error(leakage, rng):
    dose = rng.permutation(np.repeat(np.arange(8), 20))
    findings = leakage({"dose": dose, "y": dose + 0.7 * rng.random(160)})
    assert told(findings) == [("label-leak", "warning", ["dose"])]


def test_a_trend_and_numbered_subjects_are_no_errors(leakage, rng):
    trend = {"year": np.arange(1900.0, 2000), "y": rng.random(100).cumsum()}
    subject = rng.permutation(np.repeat(np.arange(60), 8))
    trial = {"subject": subject, "dose": rng.random(480), "y": subject >= 30}
    assert told(leakage(trend))[1:] == [("label-leak", "warning", ["year"])]
    assert told(leakage(trial)) == [("label-leak", "warning", ["subject"])]


def test_signs_that_cover_an_illness_in_an_easy_problem_are_no_error(leakage, honest, rng):
    table = honest()
    table |= {name: table["y"] & (rng.random(2000) < 0.7) for name in "pqr"}
    table["a"] = table["y"] * 10 + rng.normal(0, 3.5, 2000)
    assert {finding.severity for finding in leakage(table)} == {"warning"}


def test_what_is_left_of_one_trait_is_not_named_beside_a_formula(leakage, honest, rng):
    size = rng.lognormal(size=2000)
    table = honest() | {name: size * rng.normal(1, 0.1, 2000) for name in "pqrs"}
    table["y"] = 50 * size * rng.lognormal(0, 0.3, 2000)
    table["unit price"] = table["y"] / table["p"]
    assert told(leakage(table)) == [("label-leak", "error", ["p", "unit price"])]


def test_claims_are_counted_over_all_rows(leakage, honest):
    table = honest(30_000)
    copy = np.concatenate([1 - table["y"][:7], table["y"][7:]])
    [finding] = leakage(table | {"leak": copy})
    assert "in 29,993 of 30,000 rows" in finding.message


@pytest.mark.parametrize("label", ["binary", "regression"])
def test_a_target_encoding_fitted_on_its_own_rows(leakage, honest, rng, label):
    training, test = honest(3000, label), honest(1000, label)
    ours, theirs = rng.integers(0, 700, 3000), rng.integers(0, 700, 1000)
    means = np.bincount(ours, training["y"], 700) / np.maximum(np.bincount(ours, None, 700), 1)
    findings = leakage(training | {"shop": means[ours]}, test=test | {"shop": means[theirs]})
    assert told(findings) == [("label-leak", "warning", ["shop"])]
    assert "target encoding" in findings[0].message


@pytest.mark.parametrize("declared", [{}, {"id": {"role": "id"}}])
def test_a_sorted_file_is_about_order_not_a_leaking_feature(leakage, honest, declared):
    table = honest(200) | {"id": range(1, 201), "y": [0] * 100 + [1] * 100}
    findings = leakage(table, declared)
    assert told(findings) == [("order-leak", "warning", ["id"])]
    assert "order of the rows" in findings[0].message


def test_an_entity_that_keeps_its_label_is_an_identifier(leakage, honest, rng):
    patient = rng.integers(0, 400, 2000)
    table = honest() | {
        "patient": [f"p{n}" for n in patient],
        "y": rng.integers(0, 2, 400)[patient],
    }
    assert told(leakage(table)) == [("order-leak", "warning", ["patient"])]


@pytest.mark.parametrize("label", ["binary", "rare", "multiclass", "regression"])
@pytest.mark.parametrize("rows", [40, 150, 3000])
def test_noise_of_every_kind_is_no_leak(leakage, honest, rng, label, rows):
    table = honest(rows, label) | {"token": [f"t{n}" for n in rng.permutation(rows)]}
    table["shop"] = [f"s{n}" for n in rng.integers(0, rows // 3, rows)]
    for number in range(20):
        table[f"flag{number}"] = rng.random(rows) < 0.03
        table[f"sparse{number}"] = where(rng.random(rows) < 0.1, rng.random(rows))
        table[f"count{number}"] = rng.poisson(0.3, rows)
    assert leakage(table) == []


def test_oversampled_rows_do_not_vouch_for_each_other(leakage, honest, rng):
    table = honest(label="rare") | {"shop": rng.integers(0, 1500, 2000).astype(str)}
    rows = rng.permutation([*range(2000), *np.repeat(np.flatnonzero(table["y"]), 40)])
    assert leakage({name: cells[rows] for name, cells in table.items()}) == []


def test_one_hot_columns_of_an_honest_category_are_quiet(leakage, honest, rng):
    category = rng.integers(0, 5, 2000)
    y = rng.random(2000) < np.array([1, 0, 0.5, 0.4, 0.6])[category]
    columns = {name: (category == number).astype(int) for number, name in enumerate("pqrst")}
    assert leakage(honest() | columns | {"y": y}) == []


def test_awkward_columns_are_searched_without_fault(leakage, honest):
    table = honest(300, "regression")
    table["a"][:3] = np.inf, -np.inf, 1e308
    table |= {"empty": [None] * 300, "tags": [[n % 3] for n in range(300)], "one": [1] * 300}
    assert leakage(table, {"tags": {"type": "list"}}) == []


def test_too_few_rows_is_a_note(leakage, project):
    assert leakage({"leak": [0, 1] * 4, "y": [0, 1] * 4}) == []
    assert [finding.rule for finding in project.check("leakage").findings] == ["too-few-labels"]


def test_both_ways_out_clear_the_finding(leakage, honest):
    table = honest()
    table["paid: in, full"] = table["y"]
    [finding] = leakage(table)
    waivers = [to_plain(Waiver.fitting(finding, "Known"))]
    assert leakage(table, schema={"waivers": waivers}) == []
    [edit] = finding.edits
    assert leakage(table, {edit.keys[1]: {edit.keys[2]: edit.value}}) == []


def test_sensitive_values_stay_out_of_the_evidence(leakage, honest, rng, project):
    table = honest()
    y = table["y"]
    table |= {"income": 77_000 + y * 900 + rng.integers(0, 900, 2000)}
    table |= {"dose": where(y, rng.random(2000), 4242.0), "y": np.array(["well", "ill"])[y]}
    findings = leakage(table, {name: {"sensitive": True} for name in ("income", "dose", "y")})
    assert len(findings) == 2
    assert not re.search(r"`77\d\d\d|4242|`well|`ill", project.check("leakage").to_json())


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_dates_decimals_and_booleans_leak_like_any_other(leakage, honest, rng, suffix):
    table = honest(500)
    y, days = table["y"], rng.integers(0, 300, 500)
    table["closed"] = (np.datetime64("2024-01-01") + (days + 300 * y).astype("m8[D]")).astype(
        object
    )
    table["fee"] = [Decimal(int(cents)) / 100 for cents in y * (days + 1)]
    table["y"] = y.astype(bool)
    findings = leakage(table, {"fee": {"type": "decimal"}}, suffix=suffix)
    assert sorted(told(findings)) == [("label-leak", "error", [n]) for n in ("closed", "fee")]


def test_the_order_of_the_rows_changes_no_finding(leakage, honest, rng):
    table = honest(22_000)
    table["score"] = table["y"] + rng.normal(0, 0.3, 22_000)
    [first], [second] = leakage(table), leakage({n: cells[::-1] for n, cells in table.items()})
    assert first == second


def test_labels_flipped_in_test_are_not_blamed_on_an_encoding(leakage, honest):
    training, test = honest(3000), honest(1000)
    for table in (training, test):
        table |= {f"{name}_band": np.where(table[name] > 0, "high", "low") for name in "ab"}
    assert told(leakage(training, test=test | {"y": 1 - test["y"]})) == []


def test_a_waiver_does_not_cover_another_kind_of_leak(leakage, honest, rng):
    table = honest()
    [finding] = leakage(table | {"leak": table["y"]})
    waivers = [to_plain(Waiver.fitting(finding, "Known"))]
    filled = where(table["y"], rng.random(2000))
    findings = leakage(table | {"leak": filled}, schema={"waivers": waivers})
    assert [f.subject for f in findings if f.rule == "label-leak"] == ["missingness"]


def test_text_is_never_called_an_identifier(leakage, honest, rng):
    table = honest()
    openings = np.array(["play the song", "book a table"])[table["y"]]
    assert leakage(table | {"text": [f"{o} {n}" for n, o in enumerate(openings)]}) == []
    question = rng.integers(0, 400, 2000)
    table |= {"text": [f"what is {n}?" for n in question], "y": rng.integers(0, 2, 400)[question]}
    [finding] = leakage(table)
    assert finding.rule == "order-leak"
    assert not re.search("identifier|role: id|do not train", finding.message + finding.hint)


def test_a_column_declared_open_ended_is_judged_as_an_identifier(leakage, honest, rng):
    user = rng.integers(0, 100, 2000) ** 2
    table = honest() | {"user": user, "y": user > 2500}
    assert told(leakage(table)) == [("label-leak", "error", ["user"])]
    findings = leakage(table, {"user": {"open_ended": True}})
    assert told(findings) == [("order-leak", "warning", ["user"])]


def test_a_formula_is_an_error_though_its_parts_are_zero_with_the_label(leakage, honest, rng):
    p, q = rng.integers(1, 100, (2, 2000)) * (rng.random(2000) < 0.5)
    findings = leakage(honest() | {"p": p, "q": q, "y": p + q})
    assert told(findings) == [("label-leak", "error", ["p", "q"])]
