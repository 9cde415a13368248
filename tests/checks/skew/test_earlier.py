"""What the base adds: thresholds on drift, and which snapshot changed."""

import json


def since_head(project):
    return json.loads(project.cli("check", "--base", "HEAD", "--format", "json").stdout)["findings"]


def test_a_threshold_also_bounds_the_drift_since_the_base(project, compare):
    before, after = ({"x": ["a"] * rows + ["b"] * (1000 - rows)} for rows in (500, 550))
    limit = {"x": {"skew": {"max_change": 0.02}}}
    compare(before, before, limit)
    project.commit()
    assert not compare(after, after, limit).findings
    assert [(f["snapshot"], f["severity"], f["subject"]) for f in since_head(project)] == [
        ("training", "warning", "earlier"),
        ("serving", "warning", "earlier"),
    ]


def test_a_change_to_the_baseline_is_not_blamed_on_serving(project, compare, orders):
    before, after = orders(2000, 1), orders(1000, 2)
    compare(before, after)
    project.commit()
    compare(before | {"price": before["price"] * 1.6}, after)
    (finding,) = [f for f in since_head(project) if f["rule"] == "distribution-skew"]
    assert finding["message"].startswith("`training` changed and `serving` did not.")
    compare(before, after | {"price": after["price"] * 1.6})
    (finding,) = [f for f in since_head(project) if f["rule"] == "distribution-skew"]
    assert finding["message"].startswith("`price` differs from `training`")
