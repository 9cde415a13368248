import numpy as np
import pytest
import yaml

pytestmark = pytest.mark.filterwarnings("error")


def weather(first_day, days):
    rng = np.random.default_rng(first_day)
    day = np.repeat(np.arange(first_day, first_day + days), 12)
    dates = np.datetime64("2023-01-01") + day.astype("timedelta64[D]")
    months = dates.astype("datetime64[M]").astype(int)
    warmth = 15 - 10 * np.cos(day / 58)
    return {
        "date": dates.astype(str),
        "month": months % 12 + 1,
        "term": np.array(["first", "second", "third"])[months % 12 // 4].astype(object),
        "temperature": (warmth + rng.normal(0, 2, len(day))).round(1),
        "wind": rng.gamma(4, 3, len(day)).round(1),
    }


def test_a_split_by_time_forgives_the_seasons_but_not_bugs(project):
    test = weather(243, 30)
    project.table("train.csv", weather(0, 243))
    project.table("test.csv", test)
    project.cli("init", "train.csv", "--test", "test.csv", "--time", "date", code=0)
    schema = yaml.safe_load(project.read("schemas/train.schemaops.yaml"))
    assert schema["split"] == {"by": "time"}
    (note,) = project.check("validation", "skew").findings
    assert (note.rule, note.severity) == ("usual-variation", "note")
    assert "temperature" in note.columns
    coded = np.where(np.arange(360) % 25, test["temperature"], -99)
    project.table("test.csv", test | {"temperature": coded, "wind": test["wind"] * 1.6})
    assert sorted(f.columns[0] for f in project.findings("skew")) == ["temperature", "wind"]


def test_a_random_split_is_not_taken_for_one_by_time(project):
    table = weather(0, 100)
    for name, half in (("train", 0), ("test", 1)):
        project.table(f"{name}.csv", {n: c[half::2] for n, c in table.items()})
    project.cli("init", "train.csv", "--test", "test.csv", "--time", "date", code=0)
    assert "split" not in yaml.safe_load(project.read("schemas/train.schemaops.yaml"))


def test_rows_of_one_group_do_not_count_as_independent(compare):
    def visits(first, patients):
        rng = np.random.default_rng(first)
        each = {
            "patient": np.arange(first, first + patients),
            "height": rng.normal(170, 10, patients).round(),
            "ward": rng.choice(list("abcd"), patients).astype(object),
        }
        rows = {name: np.repeat(cells, 20) for name, cells in each.items()}
        return rows | {"pulse": rng.normal(70, 8, 20 * patients).round()}

    group = {"patient": {"role": "group"}}
    for first in range(1000, 6000, 1000):
        assert not compare(visits(0, 160), visits(first, 40), group).failing()
    after = visits(1000, 40)
    (finding,) = compare(visits(0, 160), after | {"pulse": after["pulse"] + 6}, group).failing()
    assert finding.columns == ["pulse"]


def test_a_version_that_reads_as_a_number_may_move_on(compare):
    before = {"tick": list(range(1000)), "app_version": [1.0] * 600 + [1.1] * 400}
    after = {"tick": list(range(1000, 1300)), "app_version": [1.1] * 50 + [1.2] * 250}
    columns = {"tick": {"role": "time"}, "app_version": {"advances": True}}
    assert not compare(before, after, columns, split={"by": "time"}).findings


@pytest.mark.parametrize("name", ["day_charge", "time_on_site", "month", "user_id", "x"])
def test_a_name_changes_no_verdict(compare, name):
    rng = np.random.default_rng(0)
    before = {"tick": list(range(2000)), name: rng.normal(500, 100, 2000).round()}
    after = {"tick": list(range(2000, 2500)), name: rng.normal(50_000, 10_000, 500).round()}
    result = compare(before, after, {"tick": {"role": "time"}}, split={"by": "time"})
    assert [f.columns for f in result.failing()] == [[name]]


def test_init_writes_what_a_name_suggests(project):
    for name, first in (("train", 0), ("serve", 5000)):
        project.table(f"{name}.csv", {"user_id": [first + n % 200 for n in range(1000)]})
    project.cli("init", "train.csv", "--serving", "serve.csv", code=0)
    assert "open_ended: true" in project.read("schemas/train.schemaops.yaml")
    assert not project.findings("skew")


def test_propose_offers_the_key_that_an_older_schema_lacks(project, compare):
    before, after = ({"user_id": [first + n % 200 for n in range(1000)]} for first in (0, 5000))
    assert compare(before, after, {"user_id": {"type": "integer"}}).failing()
    project.cli("propose", "--all", "--write")
    assert not project.check("skew").failing()


def league(first_week, weeks):
    """Each week, a new team takes an old one's place, and prices drift."""
    rng = np.random.default_rng(first_week)
    week = np.repeat(np.arange(first_week, first_week + weeks), 120)
    return {
        "n": np.arange(len(week)) + 120 * first_week,
        "t": week,
        "team": [f"team {n}" for n in week + rng.integers(0, 12, len(week))],
        "side": rng.choice(["home", "away"], len(week)),
        "price": (rng.lognormal(3, 0.3, len(week)) * 1.03**week).round(2),
    }


def test_init_finds_the_time_order_by_itself(project):
    serving = league(21, 1)
    project.table("train.csv", league(1, 20))
    project.table("serve.csv", serving)
    project.cli("init", "train.csv", "--serving", "serve.csv", code=0)
    schema = yaml.safe_load(project.read("schemas/train.schemaops.yaml"))
    columns = schema["columns"]
    assert schema["ordered_by"] == ["t"]
    assert columns["n"]["advances"] and columns["t"]["advances"]
    assert columns["team"]["open_ended"] and "enum" not in columns["team"]
    assert columns["side"]["enum"] == ["away", "home"]
    assert not project.findings("validation", "skew")
    for name, factor in (("price", 0.1), ("price", 100), ("n", 100)):
        project.table("serve.csv", serving | {name: serving[name] * factor})
        assert [f.columns for f in project.check("skew").failing()] == [[name]]


def test_a_table_that_is_sorted_by_an_amount_is_in_no_time_order(project):
    prices = np.sort(np.random.default_rng(0).lognormal(3, 1, 1200).round(2))
    project.table("train.csv", {"price": prices[:1000]})
    project.table("test.csv", {"price": prices[1000:]})
    project.cli("init", "train.csv", "--test", "test.csv", code=0)
    assert project.check("skew").failing()
