import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")
ID = {"id": {"type": "integer", "role": "id"}}


@pytest.fixture
def table(orders):
    return orders(400, 1) | {"id": np.arange(400)}


@pytest.mark.parametrize(
    ("column", "bug", "words"),
    [
        ("price", lambda x: x * 1.6, "multiplied by 1.6"),
        ("price", lambda x: x + 3, "3 higher"),
        ("price", lambda x: x.round(), "rounded to whole numbers"),
        ("price", np.floor, "cut down to whole numbers"),
        ("price", lambda x: np.where(np.arange(400) % 8, x, np.nan), "50 of 400 joined rows"),
        ("country", lambda x: [c.lower() for c in x], "only in letter case"),
        ("country", lambda x: [None] * 400, "null here"),
    ],
)
def test_feature_skew_names_its_pattern_once(compare, table, column, bug, words):
    result = compare(table, table | {column: bug(table[column])}, ID)
    (finding,) = [f for f in result.findings if not f.caused_by]
    assert (finding.rule, finding.columns) == ("feature-skew", [column])
    assert words in finding.message
    assert "For example" in finding.message
    assert len(finding.locations) == 20
    assert [m.value for m in result.measurements if m.name == "skewed-features"] == [1]


def test_a_flag_that_turned_to_zero_is_not_called_rounded(compare, table):
    result = compare(table | {"flag": [0, 1] * 200}, table | {"flag": [0] * 400}, ID)
    by_id, as_a_whole = (finding.message for finding in result.findings)
    assert "multiples" not in by_id
    assert "`0` rose from 50% to 100% of rows" in as_a_whole


def test_float32_and_a_rounding_boundary_are_forgiven(compare, table):
    table["vector"] = np.column_stack([table["price"], table["tax"]]).tolist()
    narrow = {"price": table["price"].astype(np.float32).astype(float)}
    narrow["vector"] = np.float32(table["vector"]).astype(float).tolist()
    before = table | {"edge": [0.12499999] * 400}
    assert not compare(before, table | narrow | {"edge": [0.12500001] * 400}, ID).findings
    narrow["vector"][7][1] += 1
    (finding,) = compare(table, table | narrow, ID).findings
    assert (finding.columns, finding.count, finding.locations[0].row) == (["vector"], 1, 8)


def test_repeated_and_unmatched_keys_are_reported(compare, table):
    ids = np.concatenate([np.arange(390), [0, 0, 0], np.arange(1000, 1007)])
    (note,) = compare(table, table | {"id": ids}, ID).findings
    assert (note.rule, note.count) == ("unjoined-rows", 11)
    assert "7 rows here and 10 there had no partner" in note.message
    assert "4 rows here and 1 there had a key that repeats" in note.message


def test_ids_that_only_number_the_rows_are_one_warning(compare, table, orders):
    (finding,) = compare(table, orders(400, 2) | {"id": table["id"]}, ID).findings
    assert (finding.severity, finding.columns) == ("warning", ["id"])


def test_shown_rows_and_labels_of_rows_never_shown(compare, table):
    shown = (table["price"] > 150).tolist()
    clicks = {"click": [0] * 400}
    columns = ID | {"shown": {"role": "metadata"}, "click": {"role": "label"}}
    logged = table | {"shown": shown}
    error, note = compare(logged | clicks, logged, columns, skew={"shown": "shown"}).findings
    assert (error.rule, error.count) == ("unshown-label", shown.count(False))
    assert (note.rule, note.columns) == ("selection-skew", ["price"])
    honest = {"click": [0 if was else None for was in shown]}
    assert compare(logged | honest, logged, columns, skew={"shown": "shown"}).findings == [note]


def test_training_may_hold_only_the_rows_that_were_shown(compare, table):
    before, after = table | {"shown": [True] * 400}, table | {"shown": [True, False] * 200}
    assert not compare(before, after, ID, skew={"shown": "shown"}).findings


def test_serving_logs_say_what_was_shown_when_training_does_not(project):
    project.table("train.csv", {"id": [1, 2, 3], "click": [0, 1, 0]})
    project.table("log.csv", {"id": [3, 2, 1], "shown": [0, 1, 1]})
    columns = ID | {"shown": "integer", "click": {"type": "integer", "role": "label"}}
    project.schema(
        columns, {"training": "train.csv", "serving": "log.csv"}, skew={"shown": "shown"}
    )
    (finding,) = project.findings("skew")
    assert (finding.rule, finding.locations[0].line) == ("unshown-label", 4)


def test_ids_that_are_all_new_are_noted_only_where_a_join_is_expected(compare, table):
    fresh = table | {"id": table["id"] + 1000}
    assert not compare(table, fresh, ID).findings
    (note,) = compare(table, fresh, ID | {"price": {"skew": {"max_mismatch": 0}}}).findings
    assert note.rule == "unjoined-rows"


@pytest.mark.parametrize(
    ("column", "terms", "bug", "rule"),
    [
        (
            "channel",
            {"enum": ["app", "web"]},
            lambda x: np.where(x == "web", "www", x),
            "unknown-value",
        ),
        ("age", {"maximum": 100}, lambda x: x * 100, "out-of-range"),
        ("age", {"nullable": False}, lambda x: np.where(x > 60, np.nan, x), "null-value"),
    ],
)
def test_cells_that_validation_refuses_are_one_finding(compare, table, column, terms, bug, rule):
    after = table | {column: bug(table[column])}
    finding, *effects = compare(table, after, ID | {column: terms}, ("validation", "skew")).findings
    assert finding.rule == rule
    assert {effect.caused_by for effect in effects} == {finding.fingerprint}


def test_an_unknown_value_hides_no_other_difference(compare, table):
    channel = table["channel"].copy()
    channel[:50], channel[50] = "www", {"app": "web", "web": "app"}[channel[50]]
    columns = ID | {"channel": {"enum": ["app", "web"]}}
    result = compare(table, table | {"channel": channel}, columns, ("validation", "skew"))
    assert {f.rule: f.count for f in result.findings}["feature-skew"] == 51
