import contextlib
import json
from datetime import datetime, timedelta
from functools import reduce

import numpy as np
import pyarrow as pa
import pytest
from support import DATA, needs_data

from schemaops.checks.validation.duplicates import CountRows, RowCounts
from schemaops.data.readers.source import source_of
from schemaops.engine.local import LocalEngine
from schemaops.findings import to_json
from schemaops.reports.overview import render
from schemaops.run.describe import describe_files
from schemaops.schema.column import Column
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.tools.describe.table import describe_table

ROWS = 3000
SECRETS = ["777123", "555001", "ward-", "@example.org"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def overview_of(**columns):
    table, engine = pa.table(columns), LocalEngine()
    types = {"int64": "integer", "double": "number", "string": "string", "date32[day]": "date"}
    declared = {field.name: Column(type=types[str(field.type)]) for field in table.schema}
    opened = engine.open(source_of(table, declared))
    return engine.run(describe_table("data", opened, declared, in_git=True))


def anomalies(**columns):
    return [(a.kind, a.rows) for a in overview_of(**columns).anomalies]


def described(project, path):
    with contextlib.chdir(project.root):
        return describe_files(path, SnapshotSpec(path=""), ())


def patients(rng):
    return {
        "pay": [*rng.integers(555_001, 555_050, 298), 555_001, 777_123],
        "unit": ["ward-a"] * 200 + ["ward-b"] * 80 + ["Ward-B"] * 20,
        "age": [*rng.integers(18, 80, 299), 144],
    }


def test_a_column_has_its_nulls_range_common_values_and_histogram():
    (column,) = overview_of(stars=[1, 1, 1, 2, 2, 5, None]).columns
    assert (column.nulls, column.distinct, column.minimum, column.maximum) == (1, 3, 1, 5)
    assert column.common == [(1, 3), (2, 2)]
    assert column.histogram == [3, 2, 0, 0, 1]


def test_the_histogram_holds_every_finite_value():
    overview = overview_of(x=[-1.7e308, 0.0, 1.7e308, float("inf")])
    assert sum(overview.columns[0].histogram) == 3
    assert [(a.kind, a.rows) for a in overview.anomalies] == [("infinite", 1)]


def test_far_outliers_are_found_on_either_side(rng):
    ages = np.round(20 + rng.gamma(4, 4, ROWS).clip(max=60))
    assert anomalies(age=np.append(ages, [144, 144, 123])) == [("far-outlier", 3)]
    assert anomalies(height=np.append(rng.normal(170, 9, ROWS), 1.7)) == [("far-outlier", 1)]
    days = np.append(rng.integers(19_000, 20_000, ROWS), 9).astype("datetime64[D]")
    assert "reaches `1970-01-10`" in overview_of(day=days).anomalies[0].message


def test_one_step_is_no_gap():
    assert anomalies(count=[0] * 2600 + [1] * 380 + [2] * 12 + [3]) == []


def test_heavy_tails_are_seldom_called_outliers(rng):
    draws = (
        lambda: rng.lognormal(0, 2, ROWS),
        lambda: rng.pareto(1, ROWS),
        lambda: rng.standard_cauchy(ROWS),
        lambda: rng.zipf(2, ROWS),
        lambda: rng.poisson(0.5, ROWS),
        lambda: rng.lognormal(5, 1.5, ROWS) * (rng.random(ROWS) < 0.05),
    )
    assert len(anomalies(**{f"x{n}": draws[n % len(draws)]() for n in range(180)})) <= 1


@pytest.mark.parametrize("code", [-999, -1, -200, 9999])
def test_a_stand_in_is_found_and_is_no_outlier(rng, code):
    values = np.append(rng.integers(0, 500, ROWS), [code] * 60)
    assert anomalies(x=values, row=np.arange(len(values))) == [("stand-in", 60)]


def test_nines_and_minus_one_may_be_ordinary(rng):
    price, change = rng.integers(0, 1000, 9000), rng.integers(-1, 9, 9000)
    assert price.max() == 999
    assert anomalies(price=price, change=change, sign=rng.integers(-1, 2, 9000)) == []


@pytest.mark.parametrize(
    ("usual", "odd", "kind"),
    [
        (["red", "blue"], "?", "stand-in"),
        (["Yes", "No"], "NA", "stand-in"),
        (["New York", "Boston"], "new_york", "near-spelling"),
        (["female", "male"], "femal", "near-spelling"),
        (["married", "single"], "marreid", "near-spelling"),
        (["31.25", "40.0"], "2023-07-28", "wrong-type"),
        (["1999", "2001"], "2023-07-28", None),
        (["DE", "FR"], "NA", None),
        (["some", "all"], "none", None),
        (["female", "other"], "male", None),
        (["type a", "type b"], "type c", None),
        (["BBB", "AA"], "BBB-", None),
        (["store_12", "store_13"], "store_14", None),
        (["1.5 mg", "3 mg"], "15 mg", None),
    ],
)
def test_odd_categories(usual, odd, kind):
    assert anomalies(x=usual * 200 + [odd] * 3) == ([(kind, 3)] if kind else [])


def test_constant_and_empty_columns_but_not_flags():
    empty = pa.array([None] * 4, pa.string())
    assert anomalies(a=[7] * 4, b=empty, c=[1, 1, None, 1]) == [("constant", 4), ("empty", 4)]


def test_repeats_count_only_where_chance_would_not_make_them(rng):
    def with_copies(values):
        columns = rng.integers(0, values, (6, 30_000))
        return {f"x{n}": np.append(column, column[:165]) for n, column in enumerate(columns)}

    assert anomalies(**with_copies(200)) == [("repeated-rows", 165)]
    assert anomalies(**with_copies(12)) == []
    assert anomalies(x=rng.integers(0, 20_000, 30_000)) == []


def test_repeats_are_estimated_once_there_are_too_many_rows_to_hold(rng, monkeypatch):
    monkeypatch.setattr("schemaops.tools.describe.table.MAX_HASHES", 2000)
    a, b = np.tile(rng.random((2, 10_000)), 2)
    (found,) = overview_of(a=a, b=b).anomalies
    assert found.message.startswith("About 10,000 rows")


def test_merged_row_counts_equal_those_of_the_whole(rng):
    hashes = rng.integers(0, 500, 1000).astype(np.uint64)
    parts = [RowCounts(*np.unique(h, return_counts=True), 1) for h in np.split(hashes, [0, 300])]
    merged = reduce(CountRows((), 1000).merge, parts, parts[0])
    assert np.array_equal(merged[:2], np.unique(hashes, return_counts=True))


def test_every_format_gives_the_same_overview(project, rng):
    seen = []
    for path in ("a.csv", "a.jsonl", "a.parquet"):
        project.table(path, {n: np.array(c) for n, c in patients(np.random.default_rng(0)).items()})
        overview = described(project, path)
        seen.append((overview.columns, overview.anomalies))
    assert seen[0] == seen[1] == seen[2]


def test_sensitive_columns_show_nothing_however_they_are_reached(project, rng):
    for path in ("train.csv", "copy/other.csv"):
        project.table(path, patients(rng))
    hidden = {"sensitive": True}
    project.schema(
        {"pay": {"type": "integer"} | hidden, "unit": {"type": "string"} | hidden, "age": "integer"}
    )
    texts = [to_json(described(project, path)) for path in ("train.csv", "copy", "*.csv")]
    texts += [project.cli("describe", "data:training", code=0).stdout]
    texts += [project.cli("report", "--format", "html").stdout]
    for text in texts:
        assert "144" in text
        assert not [secret for secret in SECRETS if secret in text.lower().replace(",", "")]
    pay = described(project, "train.csv").columns[0]
    assert (pay.sensitive, pay.minimum, pay.common, pay.histogram) == (True, None, [], [])


def test_without_a_schema_personal_columns_and_rare_text_are_hidden(project):
    contact = [f"user{n % 4}@example.org" for n in range(100)]
    notes = ["fine"] * 40 + [f"ward-{n % 50}" for n in range(60)]
    project.table("a.csv", {"contact": contact, "note": notes})
    overview = described(project, "a.csv")
    assert [column.common for column in overview.columns] == [[], [("fine", 40)]]
    assert not [secret for secret in SECRETS if secret in to_json(overview)]


def test_a_short_row_does_not_show_a_sensitive_value_under_another_name(project):
    project.write("train.csv", "age,pay,city\n" + "30,555001,x\n" * 20 + "777123,2\n")
    pay, city = {"type": "integer", "sensitive": True}, {"type": "string", "nullable": True}
    project.schema({"age": "integer", "pay": pay, "city": city})
    assert "777123" not in to_json(described(project, "train.csv"))


def test_the_end_of_the_calendar_is_a_stand_in(project):
    moments = [datetime(2024, 1, 1) + timedelta(hours=n) for n in range(300)]
    project.table("a.parquet", {"until": [*moments, datetime.max]})
    assert [a.kind for a in described(project, "a.parquet").anomalies] == ["stand-in"]


def test_keys_are_hidden_outside_git(project):
    project.table("a.csv", {"patient_id": range(5000, 5100)})
    assert described(project, "a.csv").columns[0].minimum == 5000
    project.write(".gitignore", "*.csv")
    assert described(project, "a.csv").columns[0].minimum is None


def test_a_schema_says_how_its_file_is_read(project):
    project.write("train.csv", "a;b\n1;é\n-5;x\nbad;y\n".encode("cp1252"))
    snapshots = {"training": {"path": "train.csv", "encoding": "cp1252"}}
    project.schema({"a": {"type": "integer", "missing_values": ["-5"]}}, snapshots)
    overview = described(project, "train.csv")
    assert [(c.name, c.nulls) for c in overview.columns] == [("a", 1), ("b", 0)]
    assert [a.kind for a in overview.anomalies] == ["wrong-type"]


def test_a_profile_is_described(project, rng):
    project.table("a.csv", patients(rng))
    project.cli("profile", "a.csv", "--sensitive", "pay", "-o", "a.profile.json", code=0)
    pay, _, age = described(project, "a.profile.json").columns
    assert (pay.sensitive, age.maximum) == (True, 144)


def test_text_stays_text(project):
    hostile = "<b>\x1b[2J`##[error]"
    project.table("train.csv", {hostile: [hostile] * 20})
    project.schema({hostile: "string"})
    text = project.cli("describe", "data", code=0).stdout
    page = project.cli("report", "--format", "html").stdout
    assert "is always" in text
    assert "is always" in page
    assert not any(raw in text or raw in page for raw in ("\x1b", "##[error]"))
    assert "<b>\\x1b" not in page


def test_a_wide_table_is_cut_short_with_its_odd_columns_first(rng):
    columns = {f"x{n}": rng.random(50) for n in range(300)}
    overview = overview_of(**columns, **{f"zero{n}": [0] * 50 for n in range(20)})
    text = render(overview, everything=False)
    assert len(text.splitlines()) < 65
    assert "270 more columns" in text
    assert "  zero19 " in text
    assert "  x299 " in render(overview, everything=True)


def test_the_command_reads_datasets_and_says_what_it_cannot(project, rng):
    project.table("train.csv", patients(rng))
    project.schema({"age": "integer"}, {"training": "train.csv", "test": "absent.csv"})
    done = project.cli("describe", "data:training", "--format", "json", code=0)
    (table,) = json.loads(done.stdout)["tables"]
    assert (table["name"], table["rows"]) == ("data/training", 300)
    assert table["notes"] == ["Left out 2 columns that the schema lacks."]
    assert "Did you mean `training`" in project.cli("describe", "data:trainin", code=2).stderr
    assert "absent.csv" in project.cli("describe", "data:test", code=2).stderr
    assert "data/training" in project.cli("report", "--format", "html", code=2).stdout


def test_init_ends_with_what_looks_wrong(project, rng):
    project.table("train.csv", patients(rng))
    assert "it reaches `144`" in project.cli("init", "train.csv", code=0).stdout


@needs_data
@pytest.mark.parametrize("name", ["bike_hour", "default", "german_credit", "telco_churn", "wage"])
def test_honest_tables_are_quiet(project, name):
    found = described(project, str(DATA / "tables" / f"{name}.csv")).anomalies
    assert [a.message for a in found if a.kind != "constant"] == []


def test_it_says_that_it_does_not_look_inside_lists(project):
    project.table("chats.jsonl", {"messages": [[{"content": f"Hi {n}"}] for n in range(30)]})
    assert "lists and structs" in project.cli("describe", "chats.jsonl", code=0).stdout
