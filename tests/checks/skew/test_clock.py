import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")
COLUMNS = {"at": {"type": "timestamp", "role": "time"}}
HOUR = np.timedelta64(3600, "s")


def visits(rows, first_day, days, seed=0):
    """Most come in the afternoon."""
    rng = np.random.default_rng(seed + first_day)
    hours = 24 * (first_day + rng.integers(0, 100, rows * 200))
    hours = hours + rng.normal(14, 4, len(hours)) % 24
    kept = hours[hours < 24 * (first_day + days)][:rows]
    return np.datetime64("2024-01-01T00:00:00") + (kept * 3600).astype("timedelta64[s]")


def table(times):
    return {"at": times.astype(str)}


@pytest.mark.parametrize(
    ("hours", "rows", "severity", "words"),
    [
        (-8, 300, "error", "h earlier"),
        (5.5, 5000, "error", "about 5.5 h later"),
        (1, 5000, "warning", "about 1 h later"),
    ],
)
def test_a_wrong_time_zone(compare, hours, rows, severity, words):
    after = visits(rows, 60, 14) + hours * HOUR
    (finding,) = compare(table(visits(5000, 0, 60)), table(after), COLUMNS).findings
    assert (finding.rule, finding.severity) == ("distribution-skew", severity)
    assert words in finding.message


def test_times_that_were_cut_down_to_dates(compare):
    after = visits(300, 60, 14).astype("datetime64[D]").astype("datetime64[s]")
    (finding,) = compare(table(visits(3000, 0, 60)), table(after), COLUMNS).findings
    assert "times at midnight rose" in finding.message


@pytest.mark.parametrize("days", [0.5, 1.6, 2.6, 7])
def test_a_log_that_starts_and_ends_at_any_hour_is_quiet(compare, days):
    for seed in range(3):
        before, after = visits(3000, 0, 60, seed), visits(1000, 60, days, seed)
        assert not compare(table(before), table(after), COLUMNS).failing(strict=True)


def test_a_change_in_the_days_traffic_is_no_shift(compare):
    after = visits(3000, 60, 14)
    after[::3] -= 10 * HOUR
    assert not compare(table(visits(3000, 0, 60)), table(after), COLUMNS).findings
