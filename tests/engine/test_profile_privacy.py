"""What a profile must not store, and the marks that it must pass on."""

import datetime

import pytest
from engine.profiles import COLUMNS, PROFILED, profile, trips

import schemaops
from schemaops.engine.profile.merge import merge_profiles

SECRET = {"type": "integer", "sensitive": True}


def test_no_private_value_is_stored(project):
    rows = 400
    project.schema({"salary": {"type": "integer", "sensitive": True}, "x": "string"}, {})
    made = profile(
        project,
        {
            "salary": [987_654] * rows,
            "contact": [f"ada{n % 3}@example.org" for n in range(rows)],
            "dob": [datetime.date(1961, 5, 1 + n % 4) for n in range(rows)],
            "ward": ["oncology"] * rows,
            "note": ["fine"] * (rows - 9) + ["owes Grace money"] * 9,
            "reading": [123_457 + 1_009 * n for n in range(rows)],
            "sparse": [55_555] + [None] * (rows - 1),
        },
        sensitive=["ward"],
    )
    text = made.encode().decode()
    for value in ("987654", "ada", "1961", "oncology", "Grace", str(123_457 + 1_009), "55555"):
        assert value not in text
    assert (made.columns["note"].values, made.columns["note"].values_error) == ([("fine", 391)], 9)
    assert len(made.columns["reading"].bins) <= rows / 10


def test_the_bounds_of_a_key_are_withheld(project):
    project.schema({"ticket": {"type": "integer", "unique": True}}, {})
    assert not profile(project, {"ticket": range(7000, 7400)}).columns["ticket"].has_values


def test_identifiers_are_withheld_without_a_schema(project):
    numbers = range(400)
    rows = {
        "userId": [7_000 + n for n in numbers],
        "session_id": [f"s{n}" for n in range(300)] + ["s-ada"] * 100,
        "acct": [4_000_096_040_559_995 + 7 * n for n in numbers],
        "card": [410_000_000_000.0 + 7 * n for n in numbers],
        "seconds": [1_700_000_000 + n for n in numbers],
        "store_id": [n % 5 for n in numbers],
        "cents": [10**8 * (n + 1) for n in numbers],
    }
    columns = profile(project, rows).columns
    assert [name for name in rows if columns[name].has_values] == ["seconds", "store_id", "cents"]


def test_the_keys_of_a_map_are_not_stored(project):
    rows = {
        "seen": [{f"ada{n % 3}@example.org": 1} for n in range(40)],
        "visits": [[{f"grace{n}": 1}] for n in range(40)],
        "wards": [{"oncology": 1}] * 40,
        "point": [{"x": 1, "y": 2}] * 40,
    }
    made = profile(project, rows, sensitive=["wards"], suffix="jsonl")
    assert not any(word in made.encode() for word in (b"ada", b"grace", b"oncology"))
    assert list(made.columns["point"].columns) == ["x", "y"]


def test_a_column_marked_sensitive_later_must_leave_the_profile(project):
    profile(project, trips(1))
    project.schema(COLUMNS | {"age": {"type": "integer", "sensitive": True}}, PROFILED)
    result = project.check()
    assert result.exit_code() == 2
    assert any("holds values of `age`" in item.message for item in result.unchecked)
    project.cli("profile", "train.profile.json", "-o", "train.profile.json", code=0)
    assert project.check().exit_code() == 0


def test_naming_a_schema_does_not_undo_what_the_repository_marks(project):
    project.schema({"age": {"type": "integer", "sensitive": True}}, {})
    project.write("../other.yaml", "schemaops: 1\ncolumns: {age: {type: integer}}\n")
    project.table("a.csv", trips(1, 100))
    done = project.cli("profile", "a.csv", "-o", "a.profile.json", "--schema", "../other.yaml")
    assert "no values of `age`" in done.stdout


def schema_from(project, made):
    return schemaops.infer(project.write("made.profile.json", made.encode()))


def struct(**fields):
    return {"type": "struct", "columns": fields}


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize(
    ("column", "holding"),
    [
        (struct(pay=SECRET), lambda cell: {"pay": cell}),
        ({"type": "list", "items": SECRET}, lambda cell: [cell]),
        ({"type": "list", "items": struct(key=SECRET)}, lambda cell: [{"key": cell}]),
    ],
)
def test_a_schema_inferred_from_a_profile_keeps_inner_marks(project, column, holding, merged):
    rows = {"staff": [holding(1)] * 40}
    unmarked = profile(project, rows, suffix="jsonl")
    project.schema({"staff": column}, {})
    made = profile(project, rows, suffix="jsonl")
    schema = schema_from(project, merge_profiles([unmarked, made]) if merged else made)
    batch = project.table("../batch.jsonl", {"staff": [holding(98765.5)] * 40})
    result = schemaops.check(schema, serving=batch)
    assert [finding.rule for finding in result.findings] == ["wrong-type"]
    assert "98765" not in result.to_json()


def test_a_field_that_looks_personal_stays_marked(project):
    made = profile(project, {"user": [{"email": "a@b.org", "age": 3}] * 40}, suffix="jsonl")
    fields = schema_from(project, made).file.schema.columns["user"].columns
    assert (fields["email"].sensitive, fields["age"].sensitive) == (True, False)


@pytest.mark.parametrize("cell", [{"wards": {"oncology": 1}}, "wards: oncology"])
def test_the_inner_marks_of_a_schema_that_does_not_fit_still_count(project, cell):
    wards = {"type": "struct", "sensitive": True}
    project.schema({"stay": struct(wards=wards), "a": "string", "b": "string"}, {})
    made = profile(project, {"stay": [cell] * 40}, suffix="jsonl")
    assert b"oncology" not in made.encode()
    assert schema_from(project, made).file.schema.columns["stay"].holds_sensitive


def test_a_field_marked_sensitive_later_must_leave_the_profile(project):
    profile(project, {"stay": [{"wards": {"oncology": 1}}] * 40}, suffix="jsonl")
    project.schema({"stay": struct(wards={"type": "struct", "sensitive": True})}, PROFILED)
    assert project.check().exit_code() == 2
    project.cli("profile", "train.profile.json", "-o", "train.profile.json", code=0)
    assert "oncology" not in project.read("train.profile.json")
    assert project.check().exit_code() == 0
