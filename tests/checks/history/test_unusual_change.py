"""A change to a snapshot, judged against the changes before it."""

import random

import pytest
from support import DATA, Project, needs_data

from schemaops.git.repo import Repo
from schemaops.git.trees import base_or_none
from schemaops.run.commit import check_commit
from schemaops.run.options import Options

NULLABLE = {"type": "number", "nullable": True}
COLUMNS = {"rate": NULLABLE, "visits": "integer", "plan": "string"}


def batch(seed, rows=100, scale=1):
    rng = random.Random(seed)
    return [
        {
            "rate": round(scale * rng.gauss(50, 5), 4),
            "visits": rng.randrange(100_000, 900_000),
            "plan": rng.choice(["basic", "plus"]),
        }
        for _ in range(rows)
    ]


def write(project, rows, path="train.csv"):
    project.table(path, {name: [row[name] for row in rows] for name in rows[0]})


def commit(project, *versions, path="train.csv", columns=COLUMNS):
    project.schema(columns, {"training": path})
    for rows in versions:
        write(project, rows, path)
        project.commit()


def growing(count, first=1000):
    """Versions of a file that gains a batch each time."""
    versions = [batch(0, first)]
    for seed in range(1, count):
        versions.append(versions[-1] + batch(seed))
    return versions


def changes(project, rows=None, **options):
    if rows:
        write(project, rows)
    base = base_or_none(Repo(str(project.root)), "HEAD")
    found = project.check("skew", base=base, **options).findings
    return [f for f in found if f.rule == "unusual-change"]


def errors(project, rows=None):
    return [(f.subject, *f.columns) for f in changes(project, rows) if f.severity == "error"]


def with_rate(rows, change, every=1):
    return [r | {"rate": change(r["rate"])} if i % every == 0 else r for i, r in enumerate(rows)]


BUGS = {
    ("repeats",): lambda rows: rows + rows,
    ("nulls", "rate"): lambda rows: with_rate(rows, lambda _: None, every=2),
    ("zeros", "rate"): lambda rows: with_rate(rows, lambda _: 0, every=2),
    ("median", "rate"): lambda rows: with_rate(rows, lambda rate: rate / 100),
    ("outliers", "rate"): lambda rows: with_rate(rows, lambda _: -999, every=5),
    ("spelling", "plan"): lambda rows: [r | {"plan": r["plan"].title()} for r in rows],
}
WHOLE_FILE_BUGS = BUGS | {
    ("rows-lost",): lambda rows: rows[: len(rows) // 2],
    ("mode", "rate"): lambda rows: with_rate(rows, lambda _: 50),
}


@pytest.mark.parametrize("history", [1, 5])
@pytest.mark.parametrize("expected", WHOLE_FILE_BUGS, ids=lambda key: key[0])
def test_a_gross_change_is_an_error_and_undoing_it_is_not(project, history, expected):
    *_, good = versions = growing(history)
    commit(project, *versions)
    bad = WHOLE_FILE_BUGS[expected](good)
    assert errors(project, bad) == [expected]
    project.commit()
    assert errors(project, good) == []
    project.commit()
    # Neither the bad version nor its undoing is a precedent.
    assert errors(project, bad) == [expected]


@pytest.mark.parametrize("expected", BUGS, ids=lambda key: key[0])
def test_a_small_bad_load_is_found_in_a_large_file(project, expected):
    rows = batch(0, 20_000)
    commit(project, rows)
    assert errors(project, rows + batch(1, 50)) == []
    (finding,) = changes(project, rows + BUGS[expected](batch(1, 50)))
    assert (finding.subject, *finding.columns) == expected
    assert finding.locations[0].line == 20_002


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize(
    ("scale", "statistic"), [(100, "outliers"), (0.01, "outliers"), (0, "zeros")]
)
def test_a_daily_append_in_the_wrong_unit_is_found(project, count, scale, statistic):
    commit(project, good := batch(0, 2000))
    assert errors(project, good + batch(1, count)) == []
    assert errors(project, good + batch(1, count, scale)) == [(statistic, "rate")]


def test_a_new_record_in_a_short_table_is_chance(project):
    commit(project, good := batch(0, 30))
    assert errors(project, good + batch(1, 1, scale=8)) == []
    assert errors(project, good + batch(1, 1, scale=0)) == []


def test_a_small_loss_is_an_error_only_where_rows_were_always_kept(tmp_path):
    log, window = Project(tmp_path / "log"), Project(tmp_path / "window")
    *_, last = versions = growing(5)
    commit(log, *versions)
    assert errors(log, last[:-5]) == []
    (found,) = changes(log, last[:-70])
    assert "1,400 to 1,330; in the last 5 versions no row was removed or edited" in found.message
    log.commit()
    assert errors(log, last) == []
    commit(window, *(rows[50 * day :] for day, rows in enumerate(versions)))
    assert errors(window, last[270:]) == []


def test_the_message_says_what_is_usual(project):
    commit(project, *(batch(0, 500, scale) for scale in (1, 1.02, 1.04, 1, 1.01)))
    (finding,) = changes(project, batch(0, 500, 0.0101))
    assert finding.message == (
        "`rate` is about 100 times smaller; in the last 5 versions it moved by at most 4%."
    )


def test_the_same_change_is_an_error_in_steady_data_and_silent_in_volatile_data(tmp_path):
    steady, volatile = Project(tmp_path / "steady"), Project(tmp_path / "volatile")
    commit(steady, *(batch(seed, 500) for seed in range(5)))
    commit(volatile, *(batch(i, 500, scale) for i, scale in enumerate((1, 3, 1.2, 0.5, 1))))
    assert errors(steady, batch(9, 500, 2)) == [("median", "rate")]
    assert changes(volatile, batch(9, 500, 2)) == []


def test_a_bad_version_can_be_undone_some_commits_later(project):
    versions = growing(8)
    spoilt = [with_rate(rows, lambda rate: rate * 100) for rows in versions[4:7]]
    commit(project, *versions[:4], *spoilt)
    assert errors(project, versions[7]) == []


def test_the_message_owns_up_to_a_jump_that_it_does_not_count(project):
    *_, rows = versions = growing(4)
    commit(project, *versions, versions[0][:50], rows)
    write(project, rows[:50])
    (message,) = [f.message for f in changes(project) if "number of rows" in f.message]
    assert message.endswith("in the last 6 versions it never fell, apart from 1 jump.")


def test_growth_and_dropping_repeats_are_no_errors(project):
    commit(project, batch(0) * 2)
    assert errors(project, batch(0)) == []
    assert errors(project, batch(0) + batch(1, 5000)) == []


def test_raising_the_version_accepts_a_change_for_good(project):
    rows = batch(0, 500)
    commit(project, rows)
    write(project, with_rate(rows, lambda rate: rate / 100))
    assert "version" not in project.cli("propose", code=0).stdout
    project.cli("propose", "--all", "--write", code=0)
    assert [f.severity for f in changes(project)] == ["note"]
    project.commit()
    # The old unit is now the fault.
    assert errors(project, rows) == [("median", "rate")]


def test_the_hook_blocks_what_the_pull_request_does(project):
    *_, rows = versions = growing(4)
    commit(project, *versions)
    write(project, rows[:1100])
    project.git("add", "-A")
    for arguments in (["hook", "--staged"], ["check", "--base", "HEAD"]):
        said = project.cli(*arguments, code=1).stdout
        assert "The number of rows fell from 1,300 to 1,100" in said


def test_history_follows_a_renamed_file_into_a_folder(project):
    commit(project, *(batch(seed, 500) for seed in range(4)), path="old.csv")
    project.git("rm", "-q", "data.schemaops.yaml")
    project.git("mv", "old.csv", "train.csv")
    project.commit()
    commit(project, batch(4, 500))
    (project.root / "train.csv").unlink()
    project.schema(COLUMNS, {"training": "parts/*.csv"})
    write(project, batch(5, 500), "parts/a.csv")
    project.commit()
    write(project, batch(6, 500, 2), "parts/a.csv")
    (finding,) = changes(project)
    assert "in the last 6 versions" in finding.message


def test_profiles_have_a_history(project, tmp_path):
    project.schema(COLUMNS, {"training": "train.profile.json"})
    outside = Project(tmp_path / "outside")
    for seed, scale in enumerate((1, 100)):
        project.commit()
        write(outside, batch(seed, 500, scale))
        project.cli("profile", outside.root / "train.csv", "-o", "train.profile.json", code=0)
    assert errors(project) == [("median", "rate")]


def test_a_shallow_clone_says_what_it_lacked(project, tmp_path):
    commit(project, *(batch(seed, 500) for seed in range(5)))
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    write(clone, batch(9, 500, 2))
    clone.git("add", "-A")
    result, warnings = check_commit(Repo(str(clone.root)), [], True, Options())
    assert not result.failing() and "shallow" in warnings[0]
    clone.git("fetch", "-q", "--unshallow")
    result, warnings = check_commit(Repo(str(clone.root)), [], True, Options())
    assert result.failing() and not warnings


def test_cached_history_gives_the_same_findings_and_holds_no_value(project):
    columns = COLUMNS | {"rate": {"type": "number", "sensitive": True}}
    commit(project, *(batch(seed, 500, 1e6) for seed in range(5)), columns=columns)
    assert changes(project, batch(8, 500), cache=True)
    assert changes(project, batch(9, 500), cache=True) == changes(project)
    stored = b"".join(path.read_bytes() for path in (project.root / ".git/schemaops").iterdir())
    assert b"upper-decile" in stored
    assert not any(str(int(row["rate"])).encode() in stored for row in batch(3, 500, 1e6))


@needs_data
def test_a_rolling_year_is_quiet_and_a_shift_under_the_same_ids_is_not(project):
    header, *lines = (DATA / "tables/bike_hour.csv").read_text().splitlines(keepends=True)
    months = sorted({line.split(",")[1][:7] for line in lines})

    def year(start):
        return [line for line in lines if line.split(",")[1][:7] in months[start : start + 12]]

    def shifted(rows):
        cells = (line.split(",") for line in rows)
        return [",".join([*c[:5], str((int(c[5]) + 5) % 24), *c[6:]]) for c in cells]

    project.write("train.csv", "".join([header, *year(0)]))
    project.cli("init", "train.csv", "--id", "instant", code=0)
    for start in range(13):
        project.write("train.csv", "".join([header, *year(start)]))
        assert not start or changes(project) == []
        project.commit()
        if start in (0, 12):
            project.write("train.csv", "".join([header, *shifted(year(start))]))
            assert errors(project) == [("offset", "hr")]


@pytest.mark.parametrize("notation", ["${:,.2f}", "{:.2f}%"])
def test_money_and_percentages_are_judged_by_their_amounts(project, notation):
    def written(rows):
        return with_rate(rows, notation.format)

    *versions, latest = growing(6)
    commit(project, *map(written, versions), columns=COLUMNS | {"rate": "string"})
    assert not changes(project, written(latest))
    assert errors(project, written(with_rate(latest, lambda rate: rate * 5))) == [
        ("median", "rate")
    ]
    (finding,) = changes(project, written(versions[-1] + batch(9, scale=0.1)))
    assert "about 10 times smaller in the 100 new or edited rows" in finding.message
    assert errors(project, written(versions[-1]) + batch(9)) == [("notation", "rate")]


def test_an_offset_in_amounts_that_kept_their_id(project):
    rows = [row | {"id": number} for number, row in enumerate(batch(0))]
    columns = COLUMNS | {"rate": "string", "id": {"type": "integer", "role": "id"}}
    commit(project, with_rate(rows, "${:.0f}".format), columns=columns)
    assert errors(project, with_rate(rows, lambda r: f"${round(r) + 3}")) == [("offset", "rate")]


def test_renaming_a_snapshot_keeps_its_history(project):
    *_, rows = versions = growing(5)
    commit(project, *versions)
    project.schema(COLUMNS, {"main": {"path": "train.csv", "kind": "training"}})
    assert not changes(project, rows + batch(9))
    (finding,) = changes(project, with_rate(rows, lambda rate: rate * 100))
    assert finding.snapshot == "main"
    assert "in the last 5 versions" in finding.message


@pytest.mark.parametrize(
    "added", [range(3), range(200), range(10**9, 10**9 + 3), range(90_000, 90_200)]
)
def test_ids_from_another_range_are_no_change_of_scale(project, added):
    def numbered(seed, ids):
        return [row | {"id": n} for n, row in zip(ids, batch(seed, len(ids)), strict=True)]

    rows = numbered(0, range(5000, 6000))
    commit(project, rows, columns=COLUMNS | {"id": {"type": "integer", "role": "id"}})
    assert not changes(project, rows + numbered(1, added))


def test_filling_in_short_cells_is_usual_and_padding_them_is_not(project):
    def filled(rows, count, text):
        return [r | {"plan": text} if n % 100 < count else r for n, r in enumerate(rows)]

    rows = filled(filled(batch(0, 1000), 100, "{}"), 40, "{'city': ['Oslo', 'Lima']}")
    commit(project, rows)
    assert not changes(project, filled(rows, 42, "{'city': ['Oslo', 'Lima']}"))
    padded = [r | {"plan": f"{n:x<200}"} if n % 100 > 97 else r for n, r in enumerate(rows)]
    assert errors(project, padded) == [("length", "plan")]


def test_text_saved_in_the_wrong_encoding_is_an_error_and_mending_it_is_not(project):
    def named(rows, name):
        return [r | {"plan": f"{'Ann' if n % 20 else name} {n}"} for n, r in enumerate(rows)]

    old, new = batch(0, 1000), batch(1, 1000)
    commit(project, named(old, "José"))
    assert not changes(project, named(old, "José") + named(new, "«\u00a0été\u00a0» Åsa"))
    (finding,) = changes(project, named(old, "JosÃ©"))
    assert "`plan` has characters garbled by a wrong encoding in 5% of the rows" in finding.message
    project.commit()
    assert not changes(project, named(old, "José"))


def test_a_few_new_rows_whose_group_is_zero_are_an_error(project):
    rows = [row | {"user": 5000 + n // 2} for n, row in enumerate(batch(0, 1000))]
    commit(project, rows, columns=COLUMNS | {"user": {"type": "integer", "role": "group"}})
    assert errors(project, rows + [row | {"user": 0} for row in batch(1, 5)]) == [("zeros", "user")]
