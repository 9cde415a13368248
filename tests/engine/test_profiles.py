import datetime
import decimal
import json
from pathlib import Path

import numpy as np
import pytest
from engine.profiles import COLUMNS, PROFILED, profile, trips
from run.pull_requests import reported

import schemaops
from schemaops.core.errors import SchemaopsError
from schemaops.engine.profile.merge import merge_profiles
from schemaops.engine.profile.model import decode
from schemaops.engine.profile.restore import restore
from schemaops.git.trees import RefTree

VERSION_1 = Path(__file__).with_name("version-1.profile.json")


def test_the_order_and_format_of_the_rows_do_not_matter(project):
    rows = trips(1)
    backwards = {name: cells[::-1] for name, cells in rows.items()}
    written = profile(project, rows).encode()
    assert written == profile(project, backwards, suffix="parquet").encode()
    assert written == decode(written, "").encode()


def test_size_does_not_grow_with_the_rows(project):
    made = profile(project, trips(1, 60_000))
    assert len(made.columns["change"].bins) <= 256
    assert len(made.encode()) < 25_000


def test_merged_equals_whole(project):
    parts = [trips(seed) for seed in (1, 2, 3)]
    whole = profile(project, {n: [c for part in parts for c in part[n]] for n in COLUMNS})
    profiles = [profile(project, part) for part in parts]
    merged = merge_profiles(profiles)
    assert merged == merge_profiles(profiles[::-1])
    assert merged.rows == whole.rows
    for name, column in whole.columns.items():
        other = merged.columns[name]
        assert (other.missing, other.minimum, other.maximum, other.values) == (
            column.missing, column.minimum, column.maximum, column.values,
        )  # fmt: skip
        assert (other.mean, other.deviation) == pytest.approx((column.mean, column.deviation))
        if column.bins:
            ours, theirs = (restore(c, whole.rows, c.type).histogram for c in (column, other))
            ours, theirs = ours.coarsened(theirs.shift), theirs.coarsened(ours.shift)
            assert (ours.keys.tolist(), ours.counts.tolist()) == (
                theirs.keys.tolist(), theirs.counts.tolist(),
            )  # fmt: skip


def test_counts_stay_within_the_stated_error(project):
    random = np.random.default_rng(5)
    parts = [[f"w{n}" for n in random.zipf(1.2, 30_000)] for _ in range(3)]
    word = merge_profiles([profile(project, {"word": part}) for part in parts]).columns["word"]
    listed = dict(word.values)
    values, counts = np.unique(np.concatenate(parts), return_counts=True)
    short = [count - listed.get(value, 0) for value, count in zip(values, counts, strict=True)]
    assert min(short) >= 0
    assert 0 < max(short) <= word.values_error <= 90_000 / 256


def test_merging_widens_types_and_keeps_secrets(project):
    first = profile(project, {"x": [1, 2] * 20, "y": [None] * 40, "z": ["a"] * 40})
    second = profile(project, {"x": [0.5] * 40, "y": ["b"] * 40, "z": ["a"] * 40}, sensitive=["z"])
    merged = merge_profiles([first, second]).columns
    assert (merged["x"].type, merged["x"].values) == ("number", [(0.5, 40), (1, 20), (2, 20)])
    assert (merged["y"].type, merged["y"].missing) == ("string", 40)
    assert merged["z"].sensitive and not merged["z"].values
    with pytest.raises(SchemaopsError, match="read `x` as `integer` and `string`"):
        merge_profiles([first, profile(project, {"x": ["a"] * 40})])


def test_every_type_survives_the_file(project):
    day = datetime.datetime(2024, 2, 29, 1, 2, 3, 4)
    rows = {
        "number": [float("inf"), -1.5] * 20,
        "integer": [2**62 + 1, -3] * 20,
        "decimal": [decimal.Decimal("1.10"), decimal.Decimal("-2")] * 20,
        "boolean": [True, False] * 20,
        "date": [day.date(), datetime.date(1969, 1, 1)] * 20,
        "timestamp": [day] * 40,
        "string": ['a "b"\n\u202e', "é"] * 20,
    }
    project.schema({name: name for name in rows} | {"list": "list", "binary": "binary"}, PROFILED)
    made = profile(project, rows | {"list": [[1]] * 40, "binary": [b"x"] * 40}, suffix="parquet")
    assert "\u202e" not in made.encode().decode()
    for name, cells in rows.items():
        stored = decode(made.encode(), "").columns[name]
        assert restore(stored, 40, name).frequent.as_dict() == {c: cells.count(c) for c in cells}
    assert [(f.rule, f.count) for f in project.findings()] == [("infinite-value", 20)]


def test_validation_says_what_the_profile_proves(project):
    rows = trips(1)
    rows["city"][:12], rows["seats"][:3], rows["age"][:2] = ["Olso"] * 12, [9] * 3, ["old", None]
    rows["fare"][:40] = [-5.0 - n for n in range(40)]
    project.schema(COLUMNS, PROFILED)
    profile(project, rows)
    found = {(f.rule, *f.columns): f for f in project.findings("validation")}
    assert {key: finding.count for key, finding in found.items()} == {
        ("unknown-value", "city"): 12,
        ("out-of-range", "seats"): 3,
        ("wrong-type", "age"): 1,
        ("null-value", "age"): 1,
        ("out-of-range", "fare"): None,
    }
    assert "at least 40 rows" in found["out-of-range", "fare"].message
    assert found["unknown-value", "city"].values == ["Olso"]
    assert {f.locations[0].path for f in found.values()} == {"train.profile.json"}


def test_a_clean_profile_passes_the_schema_that_it_was_taken_with(project):
    project.schema(COLUMNS, PROFILED)
    profile(project, trips(1))
    result = project.check("validation")
    assert (result.findings, result.unchecked) == ([], [])

    rows = trips(1) | {"id": list(range(3000))}
    rows["city"][0] = "Bern"
    city = {"type": "string", "enum": ["Bern", "Lima", "Oslo", "Pune"]}
    columns = COLUMNS | {"id": {"type": "integer", "unique": True, "role": "id"}, "city": city}
    project.schema(columns, PROFILED, assertions={"a": "fare < 900", "b": "age > 0"})
    profile(project, rows)
    result = project.check("validation")
    assert (result.findings, result.unchecked) == ([], [])


KEYED = {"id": {"type": "integer", "unique": True}, "code": {"type": "string", "pattern": "c.+"}}
ASSERTIONS = {"small": "id < 100", "mean": "mean(id) < 60"}


def verdicts(project):
    return {(f.rule, f.severity, f.count) for f in project.findings("validation")}


def test_a_profile_answers_for_keys_assertions_and_values_that_it_does_not_hold(project):
    project.schema(KEYED, PROFILED, assertions=ASSERTIONS)
    profile(project, {"id": [*range(50, 103), 50], "code": ["x", *(f"c{n}" for n in range(53))]})
    assert verdicts(project) == {
        ("pattern-mismatch", "error", None),
        ("duplicate-key", "error", 1),
        ("failed-assertion", "error", 3),
        ("failed-assertion", "error", None),
    }


def test_a_profile_that_changes_is_not_excused_by_an_old_gap(project):
    profile(project, {"id": range(50)})
    project.schema({"id": "integer"}, PROFILED, assertions={"small": "id < 100"})
    project.commit()
    assert reported(project, only=("validation",)).exit_code() == 0
    project.write("train.profile.json", project.read("train.profile.json") + "\n")
    assert reported(project, only=("validation",)).exit_code() == 1


def test_what_a_profile_cannot_answer_does_not_pass(project):
    rows = {"id": range(50), "code": [f"c{n}" for n in range(50)]}
    profile(project, rows)
    project.schema(KEYED, PROFILED, assertions=ASSERTIONS)
    found = [(f.rule, f.severity) for f in project.findings("validation")]
    assert found == [("unchecked-constraint", "error")] * 4

    merged = merge_profiles([profile(project, rows), profile(project, rows)])
    project.write("train.profile.json", merged.encode())
    assert {f.subject: f.severity for f in project.findings("validation")} == {
        "The assertion `mean`": "error",
        "The uniqueness of `id` across the merged parts": "warning",
    }


@pytest.mark.parametrize("profiled", ["training", "serving"])
@pytest.mark.parametrize("rows", [400, 5000])
def test_skew_is_judged_against_a_profile(project, profiled, rows):
    def skewed(serving):
        both = {"training": trips(1, rows), "serving": serving}
        snapshots = {n: f"{n}.profile.json" if n == profiled else f"{n}.csv" for n in both}
        project.schema(COLUMNS, snapshots)
        for name, table in both.items():
            profile(project, table, name) if name == profiled else project.table(
                f"{name}.csv", table
            )
        result = project.check("skew", "leakage")
        assert result.exit_code() != 2
        assert len(result.unchecked) <= 2
        return {c for f in result.findings if f.severity != "note" for c in f.columns}

    serving = trips(2, rows)
    assert skewed(serving) == set()
    serving["fare"] = [fare * 1.6 for fare in serving["fare"]]
    serving["age"] = [min(89, age + 20) for age in serving["age"]]
    serving["city"] = [city.replace("Lima", "Oslo") for city in serving["city"]]
    serving["change"][: rows // 2] = [None] * (rows // 2)
    assert skewed(serving) == {"fare", "age", "city", "change"}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kinds", [("training", "test"), ("test", "training")])
def test_rows_are_not_looked_up_in_a_profile(project, kinds):
    project.schema(COLUMNS, dict(zip(kinds, ["train.profile.json", "test.csv"], strict=True)))
    profile(project, trips(1))
    project.table("test.csv", trips(1))
    result = project.check("leakage")
    assert result.exit_code() == 0
    assert [(item.cause, "profile" in item.message) for item in result.unchecked] == [
        ("skipped", True)
    ]


def test_a_profile_read_with_other_types_is_no_pass(project):
    profile(project, {"age": ["old", "31"] * 20})
    project.schema({"age": "integer"}, PROFILED)
    result = project.check()
    assert result.exit_code() == 2
    assert "disagree on the type of `age`" in result.unchecked[0].message


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"schemaops_profile": 1', '"schemaops_profile": 2', "version 2. Upgrade"),
        ('"rows": 200', '"rows": 20', "do not add up"),
        ('"rows": 200', '"rows": 300', "do not add up"),
        ('"rows": 200', "<<<<<<< HEAD", "not JSON"),
        ('"rows": 200', '"lines": 200', "not a profile"),
        ('"minimum": "2024-01-01"', '"minimum": "soon"', "does not fit its type"),
    ],
)
def test_a_damaged_profile_is_refused(project, old, new, cause):
    project.write("train.profile.json", VERSION_1.read_text().replace(old, new))
    project.schema({"fare": "number"}, PROFILED)
    result = project.check()
    assert result.exit_code() == 2
    assert cause in result.unchecked[0].message
    assert result.unchecked[0].location.path == "train.profile.json"


def test_the_command_profiles_and_merges(project):
    for day in (1, 2):
        project.table(
            f"{day}.csv", trips(day, 500) | {"id": range(500), "email": ["a@b.org"] * 500}
        )
        said = project.cli("profile", f"{day}.csv", "-o", f"days/{day}.profile.json", code=0).stdout
    assert "500 rows and 8 columns" in said and "no values of `id` and `email`" in said
    project.cli("profile", "days", "-o", "all.profile.json", "--sensitive", "age", code=0)
    merged = json.loads(project.read("all.profile.json"))
    assert (merged["rows"], "minimum" in merged["columns"]["age"]) == (1000, False)
    project.cli(
        "init", "all.profile.json", "--id", "id", "--serving", "days/*.profile.json", code=0
    )
    result = project.check()
    assert not result.failing() and result.datasets[0].rows == {"training": 1000, "serving": 1000}
    assert "holds values of `age`" in str(result.unchecked)

    before = project.read("1.csv")
    assert "NAME.profile.json" in project.cli("profile", "2.csv", "-o", "1.csv", code=2).stderr
    assert project.read("1.csv") == before


@pytest.mark.parametrize("profiled", ["training", "serving"])
def test_of_a_withheld_column_only_the_nulls_are_compared(project, profiled):
    both = {"training": trips(1), "serving": trips(2)}
    both["serving"]["change"][:1500] = [None] * 1500
    snapshots = {n: f"{n}.profile.json" if n == profiled else f"{n}.csv" for n in both}
    project.schema(COLUMNS, snapshots)
    for name, rows in both.items():
        project.table(f"{name}.csv", rows)
    profile(project, both[profiled], profiled, sensitive=["fare", "city", "change", "late"])
    result = project.check()
    assert [(f.rule, f.columns) for f in result.findings] == [("null-rate-skew", ["change"])]
    assert result.exit_code() != 2
    assert any("holds no values of `fare`" in item.message for item in result.unchecked)


@pytest.mark.parametrize(
    ("parts", "fewest"),
    [
        ([["Olso"] * 3], 3),
        ([[f"Oslo {n}" for n in range(900)]], 900),
        ([["Olso"] * 3, ["Lmia"] * 2], 5),
        # The second part does not list `Bern`, whose rows must not be taken for unknown ones.
        ([["Bern"] * 20, ["Bern"] * 9], None),
    ],
)
def test_values_too_rare_to_list_still_break_an_enum(project, parts, fewest):
    cities = ["Lima", "Oslo"] if fewest else ["Lima", "Oslo", "Bern"]
    project.schema({"city": {"type": "string", "enum": cities}}, PROFILED)
    made = [profile(project, {"city": ["Lima", "Oslo"] * 50 + part}) for part in parts]
    project.write("train.profile.json", merge_profiles(made).encode())
    found = project.findings("validation")
    assert [f.rule for f in found] == (["unknown-value"] if fewest else [])
    assert all(f"at least {fewest} rows" in f.message for f in found)


@pytest.mark.parametrize(
    ("cells", "markers", "code"),
    [(["NA", 3], [], 2), (["NA", 3], ["NA"], 0), ([-999, 3], ["-999"], 2), ([2, 3], ["NA"], 0)],
)
def test_a_profile_read_with_other_markers_is_no_pass(project, cells, markers, code):
    profile(project, {"n": cells * 20})
    column = {"type": "integer", "nullable": True, "missing_values": markers}
    project.schema({"n": column}, PROFILED)
    assert project.check().exit_code() == code


def test_a_new_column_is_proposed_from_a_profile(project):
    project.schema(COLUMNS, PROFILED)
    profile(project, trips(1) | {"class": ["first", "second"] * 1500, "email": ["a@b.org"] * 3000})
    patch = project.cli("propose").stdout
    assert '["first", "second"]' in patch and '"sensitive": true' in patch
    project.cli("propose", "--write")
    assert project.findings("validation") == []


def test_a_folder_is_read_without_the_output_in_it(project):
    project.write("days/1.profile.json", VERSION_1.read_bytes())
    project.write("days/all.profile.json", VERSION_1.read_bytes())
    project.cli("profile", "days", "-o", "days/all.profile.json", "--force", code=0)
    assert json.loads(project.read("days/all.profile.json"))["rows"] == 200


def test_a_schema_inferred_from_merged_profiles_accepts_the_fields_of_each(project):
    cells = {"old": {"x": 1, "y": 1, "z": 1}, "new": {"x": 0.5, "y": [1], "email": "a@b.org"}}
    made = [profile(project, {"p": [c] * 40}, name, suffix="jsonl") for name, c in cells.items()]
    schema = schemaops.infer(project.write("all.profile.json", merge_profiles(made).encode()))
    assert schema.file.schema.columns["p"].columns["email"].sensitive
    for name in cells:
        assert (
            schemaops.check(schema, training=project.root.parent / f"{name}.jsonl").findings == []
        )


def test_a_refreshed_profile_is_compared_with_its_earlier_version(project):
    project.schema(COLUMNS, PROFILED)
    profile(project, trips(1))
    project.commit()
    rows = trips(2)
    profile(project, rows | {"fare": [100 * fare for fare in rows["fare"]]})
    found = project.findings("skew", base=RefTree(project.tree(), "HEAD"))
    assert [(f.rule, f.columns) for f in found] == [("unusual-change", ["fare"])]
