"""Gaps in time and stale data."""

import random
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pyarrow as pa
import pytest

import schemaops

DAYS = [date(2024, 1, 1) + timedelta(n) for n in range(731)]
WEEKDAYS = [day for day in DAYS if day.weekday() < 5]


def at(days, hour, zone):
    return [datetime(*day.timetuple()[:3], hour, tzinfo=ZoneInfo(zone)) for day in days]


def jittered(times):
    rng = random.Random(0)
    return [time + timedelta(seconds=rng.randint(-90, 90)) for time in times]


def schema(project, snapshots=None, type_="date", groups=False, **keys):
    store = {"store": {"type": "string", "role": "group"}} if groups else {}
    project.schema({"day": {"type": type_, "role": "time", **keys}, **store}, snapshots)


def found(project, **options):
    return project.findings("validation", **options)


SERIES = {
    "days": ("1 day", DAYS),
    "weekdays": ("business day", WEEKDAYS),
    "weeks that start on Sunday or Monday": ("1 week", [
        day + timedelta(n % 2) for n, day in enumerate(DAYS[6::7])
    ]),
    "fortnights": ("2 weeks", DAYS[3::14]),
    "month ends": ("1 month", [day - timedelta(1) for day in DAYS if day.day == 1]),
    "quarters": ("1 quarter", [day for day in DAYS if day.day == 1][::3]),
    "years": ("1 year", [date(year, 1, 1) for year in range(1960, 1980)]),
    "London's midnights": ("1 day", at(DAYS, 0, "Europe/London")),
    "London's months": ("month", at([d for d in DAYS if d.day == 1], 0, "Europe/London")),
    "Tokyo's weekdays": ("1 business day", at(WEEKDAYS, 0, "Asia/Tokyo")),
    "New York's closes": ("1 business day", at(WEEKDAYS, 16, "America/New_York")),
    "a job at midnight": ("1 day", jittered(at(DAYS, 0, "UTC"))),
    "quarter hours": ("15 minutes", jittered(
        datetime(2024, 3, 30, tzinfo=UTC) + timedelta(minutes=15 * n) for n in range(400)
    )),
}  # fmt: skip


@pytest.mark.parametrize("name", SERIES)
def test_a_whole_series_is_quiet_and_one_missing_period_is_found(project, name):
    frequency, times = SERIES[name]
    schema(project, None, "timestamp" if hasattr(times[0], "hour") else "date", frequency=frequency)
    project.table("train.csv", {"day": [time.isoformat() for time in times]})
    assert found(project) == []
    project.table("train.csv", {"day": [time.isoformat() for time in times[:4] + times[5:]]})
    (gap,) = found(project)
    assert (gap.rule, gap.size, gap.locations[0].line) == ("time-gap", 1, 6)


def test_a_day_without_events_is_a_gap(project):
    times = [datetime(2024, 1, 1) + timedelta(minutes=7 * n) for n in range(2000)]
    schema(project, type_="timestamp", frequency="1 day")
    project.table("train.csv", {"day": [time for time in times if time.day != 4]})
    (gap,) = found(project)
    assert "lacks 1 of 10 periods" in gap.message


@pytest.mark.parametrize("files", [1, 7])
def test_gaps_are_by_group_whatever_the_order_of_rows_and_files(project, files):
    rows = [(day, "north") for day in DAYS[:100]] + [(day, "south") for day in DAYS[50:90]]
    rows = [row for row in rows if row not in [(day, "south") for day in DAYS[60:63]]]
    random.Random(0).shuffle(rows)
    for number in range(files):
        days, stores = zip(*rows[number::files], strict=True)
        project.table(f"days/{number}.parquet", {"day": days, "store": stores})
    schema(project, {"training": "days"}, groups=True, frequency="1 day")
    assert [f.message for f in found(project)] == [
        "`day` should have rows every day, but lacks 3 of 140 periods, in 1 gap, for 1 of 2 values "
        "of `store`: `south`. It lies between `2024-02-29` and `2024-03-04`."
    ]
    schema(project, {"training": "days"}, groups=True, frequency="1 day", tolerance=0.03)
    assert found(project) == []


@pytest.mark.parametrize(
    ("max_age", "latest", "last_fresh_day"),
    [
        ("7 days", date(2024, 3, 1), date(2024, 3, 8)),
        ("1 business day", date(2024, 3, 1), date(2024, 3, 4)),
        ("1 month", date(2024, 2, 29), date(2024, 3, 31)),
    ],
)
def test_data_goes_stale_though_the_cache_saw_it_fresh(project, max_age, latest, last_fresh_day):
    schema(project, max_age=max_age)
    project.table("train.csv", {"day": [latest - timedelta(1), latest]})
    assert found(project, cache=True, as_of=last_fresh_day) == []
    (stale,) = found(project, cache=True, as_of=last_fresh_day + timedelta(1))
    assert (stale.rule, stale.severity) == ("stale-data", "error")
    assert str(latest) in stale.message


def test_age_concerns_serving_data_or_else_the_newest_snapshot(project):
    for name, days in {"train": DAYS[:50], "test": DAYS[50:60], "live": DAYS[:9]}.items():
        project.table(f"{name}.csv", {"day": days})
    snapshots = {"training": "train.csv", "test": "test.csv"}
    schema(project, snapshots, max_age="2 days")
    assert found(project, as_of=DAYS[60]) == []
    assert [f.snapshot for f in found(project, as_of=DAYS[70])] == ["test"]
    schema(project, snapshots | {"serving": "live.csv"}, max_age="2 days")
    assert [f.snapshot for f in found(project, as_of=DAYS[60])] == ["serving"]


def test_a_stale_group_is_named_and_a_placeholder_does_not_hide_it(project):
    schema(project, groups=True, max_age="2 days")
    days = [DAYS[19], *DAYS[:10], date(9999, 12, 31)]
    project.table("train.csv", {"day": days, "store": ["north"] + ["south"] * 11})
    (stale,) = (f for f in found(project, as_of=DAYS[20]) if f.rule == "stale-data")
    assert "1 of 2 values of `store`: `south`" in stale.message


def test_a_sensitive_time_is_not_shown(project):
    schema(project, frequency="1 day", max_age="2 days", sensitive=True)
    project.table("train.csv", {"day": [DAYS[0], DAYS[5]]})
    result = project.check("validation", as_of=DAYS[99])
    assert len(result.findings) == 2
    assert "2024" not in result.to_json()


def test_a_profile_has_an_age(project):
    schema(project, {"training": "train.profile.json"}, max_age="2 days")
    project.table("train.csv", {"day": DAYS[:50]})
    project.cli("profile", "train.csv", "-o", "train.profile.json", code=0)
    assert [f.rule for f in found(project, as_of=DAYS[60])] == ["stale-data"]


def test_a_frame_is_checked_without_a_repository(tmp_path):
    path = tmp_path / "sales.schemaops.yaml"
    path.write_text("schemaops: 1\ncolumns:\n  day: {type: date, max_age: 1 week}\n")
    frame = pa.table({"day": DAYS[:5]})
    assert not schemaops.check(path, serving=frame, as_of=DAYS[8]).findings
    assert schemaops.check(path, serving=frame, as_of=DAYS[20]).findings[0].rule == "stale-data"


@pytest.mark.parametrize("frequency", ["1D", "0 days", "1 hour"])
def test_a_period_that_cannot_apply_is_refused(project, frequency):
    schema(project, frequency=frequency)
    (error,) = project.check("validation").unchecked
    assert error.location.line
