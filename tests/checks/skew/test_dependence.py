"""Rows that are not independent: copies, and several rows of one user."""

import numpy as np


def taken(table, rows):
    return {name: cells[rows] for name, cells in table.items()}


def test_copies_of_rows_are_no_evidence_but_hide_no_bug(compare, orders):
    before, after = orders(3000, 1), taken(orders(300, 2), np.arange(3000) % 300)
    assert not compare(before, after).findings
    assert not compare(after, before).findings
    (finding,) = compare(before, after | {"price": after["price"] * 2}).findings
    assert finding.columns == ["price"]


def test_copies_of_vectors_are_no_evidence(compare, orders):
    vectors = np.random.default_rng(1).normal(size=(2200, 16))
    copied = np.arange(2000) % 200
    before = orders(2000, 1) | {"vector": vectors[200:].tolist()}
    after = taken(orders(200, 2), copied) | {"vector": vectors[copied].tolist()}
    assert not compare(before, after).findings
    turned = vectors[copied] + np.eye(16)[0]
    assert compare(before, after | {"vector": turned.tolist()}).findings[0].columns == ["vector"]


def test_a_few_rows_copied_often_are_too_few(compare, orders):
    (note,) = compare(orders(3000, 1), taken(orders(30, 2), np.arange(900) % 30)).findings
    assert note.rule == "too-few-rows"
    assert "copies" in note.message


def test_a_default_that_fills_whole_rows_is_no_copy(compare, orders):
    rows = np.where(np.arange(1000) < 40, 0, np.arange(1000))
    findings = compare(orders(3000, 1), taken(orders(1000, 2), rows)).findings
    assert "error" in {finding.severity for finding in findings}


def test_rows_of_few_values_are_equal_by_chance(compare, orders):
    before, after = (
        {name: orders(600, seed)[name] for name in ("country", "channel")} for seed in (1, 2)
    )
    after["channel"] = np.array([channel.upper() for channel in after["channel"]], object)
    assert [finding.severity for finding in compare(before, after).findings] == ["error"]


def test_an_open_ended_column_makes_groups(compare, orders):
    def visits(rows, users, seed):
        user = np.random.default_rng(seed).integers(0, users, rows)
        own = taken(orders(users, seed + 10), user)
        fixed = {name: own[name] for name in ("country", "tax", "age")}
        return orders(rows, seed) | fixed | {"user_id": user + 1000 * (seed - 1)}

    before, after = visits(3000, 150, 1), visits(1000, 50, 2)
    users = {"user_id": {"open_ended": True}}
    assert [f.rule for f in compare(before, after, users).findings] == ["usual-variation"]
    findings = compare(before, after | {"price": after["price"] * 1.6}, users).findings
    assert [f.columns for f in findings if f.severity == "error"] == [["price"]]


def test_a_standardised_feature_of_the_group_is_judged_by_groups(compare):
    def visits(users, mean, first):
        scores = np.random.default_rng(first).normal(size=users)
        scores = (scores - scores.mean()) / scores.std() + mean
        return {"z": scores.repeat(40), "user": np.arange(users).repeat(40) + first}

    columns = {"z": {"standardised": True}, "user": {"role": "group"}}
    for mean, rules in ((0.25, []), (1.5, ["not-standardised"])):
        result = compare(visits(100, 0, 0), visits(30, mean, 100), columns, ["validation"])
        assert [finding.rule for finding in result.findings] == rules


def test_init_finds_clusters_whatever_their_name(project, orders):
    def visits(rows, people, seed):
        who = np.random.default_rng(seed).integers(0, people, rows)
        own = taken(orders(people, seed + 10), who)
        fixed = {name: own[name] for name in ("country", "tax", "age")}
        return orders(rows, seed) | fixed | {"who": [f"p{seed}-{n}" for n in who]}

    serving = visits(1000, 50, 2)
    project.table("train.csv", visits(3000, 150, 1))
    project.table("serve.csv", serving)
    project.cli("init", "train.csv", "--serving", "serve.csv", code=0)
    assert not project.findings("validation", "skew")
    project.table("serve.csv", serving | {"price": serving["price"] * 1.6})
    assert [f.columns for f in project.check("skew").failing()] == [["price"]]
