import json

import numpy as np
import pytest


def looking_back(project):
    result = json.loads(project.cli("diff", "HEAD", "--format", "json").stdout)
    return [f for f in result["findings"] if f["check"] == "skew"], result["distributions"]


def test_a_bug_that_reached_both_snapshots_is_caught_against_the_base(project, compare, orders):
    before, after = orders(2000, 1), orders(1000, 2)
    compare(before, after)
    project.commit()
    assert looking_back(project) == ([], [])
    for table in (before, after):
        table["price"] = np.where(np.arange(len(table["price"])) % 10, table["price"], -1)
    assert not compare(before, after).findings
    findings, drawn = looking_back(project)
    assert [(f["snapshot"], f["severity"], f["values"]) for f in findings] == [
        ("training", "warning", [-1]),
        ("serving", "warning", [-1]),
    ]
    assert (drawn[0]["column"], drawn[0]["baseline"]) == ("price", "earlier")
    assert len(drawn[0]["bins"]) <= 9
    assert sum(drawn[0]["after"]) == pytest.approx(1, abs=1e-3)


def test_a_snapshot_that_lost_most_rows(project, compare, orders):
    compare(orders(2000, 1), orders(1000, 2))
    project.commit()
    compare(orders(2000, 1), orders(300, 2))
    assert [f["rule"] for f in looking_back(project)[0]] == ["row-count-skew"]


def test_a_retrained_models_new_scores_are_no_change_but_a_fallback_is(project, compare):
    leaves = np.random.default_rng(0).beta(2, 5, 60)

    def score(seed, fallbacks=0):
        scores = np.tile(leaves + np.random.default_rng(seed).normal(0, 0.002, 60), 40).round(5)
        scores[:fallbacks] = 0.25
        compare({"p": scores}, {"p": scores}, {"p": {"role": "score"}})

    score(1)
    project.commit()
    score(2)
    assert looking_back(project)[0] == []
    score(2, fallbacks=240)
    assert [f["values"] for f in looking_back(project)[0]] == [[0.25], [0.25]]
