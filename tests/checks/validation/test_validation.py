import json
from datetime import date

import pytest
from support import DATA, needs_data

from schemaops.run.adopt import waive_all


def only(findings):
    (finding,) = findings
    return finding


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
@pytest.mark.parametrize(
    ("column", "cells", "rule", "values"),
    [
        ({"type": "integer", "minimum": 0}, [1, -1, 2], "out-of-range", [-1]),
        ({"type": "number", "maximum": "1e3"}, [1000.0, 1000.5, 2.0], "out-of-range", [1000.5]),
        ({"type": "integer", "enum": [0, 1]}, [1, 2, 0], "unknown-value", [2]),
        (
            {"type": "string", "enum": ["chef's", "1e3"]},
            ["1e3", "x", "chef's"],
            "unknown-value",
            ["x"],
        ),
        ({"type": "string", "pattern": "a|b"}, ["a", "ab", "b"], "pattern-mismatch", []),
        ({"type": "string", "max_length": 1}, ["é", "ab", "b"], "wrong-length", []),
        ({"type": "integer"}, [1, None, 2], "null-value", []),
        ({"type": "integer", "max_null_share": 0.3}, [1, None, 2], "too-many-nulls", []),
        ({"type": "integer", "unique": True}, [7, 7, 2], "duplicate-key", [7]),
        (
            {"type": "date", "maximum": "2024-12-31"},
            [date(2024, 1, 1), date(2025, 1, 1), date(2024, 1, 2)],
            "out-of-range",
            ["2025-01-01"],
        ),
    ],
)
def test_a_bad_cell_is_found_with_its_place(project, suffix, column, cells, rule, values):
    project.table(f"train.{suffix}", {"x": cells, "n": [1, 2, 3]})
    project.schema({"x": column, "n": "integer"}, {"training": f"train.{suffix}"})
    finding = only(project.findings("validation"))
    assert (finding.rule, finding.count, finding.values) == (rule, 1, values)
    place = only(finding.locations)
    assert (place.line, place.row) == {"csv": (3, None), "jsonl": (2, None), "parquet": (None, 2)}[
        suffix
    ]
    assert finding.schema.line > 1
    assert finding.hint


def test_tolerance_covers_a_columns_constraints_together(project):
    project.table("train.csv", {"x": ["aa"] * 98 + ["b1", "ccc"]})
    column = {"type": "string", "pattern": "[a-z]+", "max_length": 2}
    project.schema({"x": column | {"tolerance": 0.02}})
    assert [f.severity for f in project.check("validation").findings] == ["note", "note"]
    project.schema({"x": column | {"tolerance": 0.01}})
    assert len(project.findings("validation")) == 2


def test_ids_form_one_key(project):
    project.table("train.csv", {"a": [1, 1, 2, 1], "b": ["x", "y", "x", "x"]})
    project.schema({"a": {"type": "integer", "role": "id"}, "b": {"type": "string", "role": "id"}})
    finding = only(project.findings("validation"))
    assert (finding.columns, finding.count, finding.locations[0].line) == (["a", "b"], 1, 5)


def test_columns_may_be_absent_where_the_schema_says(project):
    project.table("train.csv", {"a": [1], "b": [1], "y": [1]})
    project.table("live.csv", {"a": [1]})
    columns = {
        "a": "integer",
        "b": {"type": "integer", "absent_in": "serving"},
        "old": {"type": "integer", "deprecated": True},
        "y": {"type": "integer", "role": "label"},
    }
    project.schema(columns, {"training": "train.csv", "serving": "live.csv"})
    assert project.findings("validation") == []
    project.schema(columns, {"training": "train.csv", "test": "live.csv"})
    assert [f.columns for f in project.findings("validation")] == [["b"], ["y"]]


def test_row_counts(project):
    project.table("train.csv", {"a": [1, 2]})
    project.schema({"a": "integer"}, {"training": {"path": "train.csv", "min_rows": 3}})
    assert only(project.findings("validation")).rule == "wrong-row-count"


@pytest.mark.parametrize(
    ("terms", "limits", "low", "high"),
    [
        ({}, {"min_rows": 4, "max_rows": 5}, [1] * 2, [1] * 6),
        ({"stats": {"mean": {"minimum": 4, "maximum": 5}}}, {}, [2, 2], [6, 6]),
    ],
)
def test_too_low_does_not_excuse_too_high(project, terms, limits, low, high):
    project.schema({"a": {"type": "integer", **terms}}, {"training": {"path": "a.csv", **limits}})
    project.table("a.csv", {"a": low})
    project.commit()
    project.table("a.csv", {"a": high})
    result = json.loads(project.cli("check", "--base", "HEAD", "--format", "json", code=1).stdout)
    assert [f["status"] for f in result["findings"] if f["direction"] == "high"] == ["new"]

    project.table("a.csv", {"a": low})
    assert waive_all(project.tree(), project.check("validation"), "Known.", None)
    waived = project.read("data.schemaops.yaml")
    assert project.findings("validation") == []
    project.table("a.csv", {"a": high})
    assert "for a figure that is too low" in only(project.findings("validation")).hint
    waive_all(project.tree(), project.check("validation"), "Known.", None)
    assert project.findings("validation") == []

    # A waiver that names no direction still covers the fault that it was written for.
    assert '"direction": "low", ' in waived
    project.write("data.schemaops.yaml", waived.replace('"direction": "low", ', ""))
    project.table("a.csv", {"a": low})
    assert project.findings("validation") == []


def test_a_foreign_key_is_checked_when_either_side_changes(project):
    project.table("users.csv", {"id": [1, 2]})
    project.schema({"id": "integer"}, {"training": "users.csv"}, name="users")
    project.table("train.csv", {"user": [1, 3, None, 3], "n": [1] * 4})
    user = {"type": "integer", "nullable": True, "references": "users.id"}
    project.schema({"user": user, "n": "integer"})
    finding = only(project.findings("validation", paths=["users.csv"]))
    assert (finding.rule, finding.values, finding.value_counts) == ("missing-reference", [3], [2])


def test_one_unreadable_dataset_does_not_stop_another(project):
    project.schema({"a": "integer"}, {"training": "gone.csv"}, name="first")
    project.table("train.csv", {"a": ["x"]})
    project.schema({"a": "integer"})
    result = project.check("validation")
    assert (result.exit_code(), only(result.findings).rule) == (2, "wrong-type")


def test_data_may_be_read_from_elsewhere_and_is_then_private(project, tmp_path):
    project.table("train.csv", {"a": ["x"]})
    project.schema({"a": {"type": "string", "enum": ["x"]}})
    (tmp_path / "live.csv").write_text("a\nrare\n" + "common\n" * 10)
    done = project.cli("check", "--format=json", f"--data=serving={tmp_path}/live.csv", code=1)
    finding = json.loads(done.stdout)["findings"][0]
    assert (finding["count"], finding["values"]) == (11, ["common"])
    assert "rare" not in done.stdout


def test_settings_exclude_paths_and_change_severities(project):
    project.table("train.csv", {"a": ["x"]})
    project.schema({"a": "integer"})
    project.write("vendor/x/broken.schemaops.yaml", "[")
    settings = '[tool.schemaops]\nexclude = ["vendor"]\nseverity = { wrong-type = "warning" }\n'
    project.write("pyproject.toml", settings)
    result = project.check("validation")
    assert (result.exit_code(), result.exit_code(strict=True)) == (0, 1)
    project.write("pyproject.toml", settings.replace("wrong-type", "wrong-typ"))
    assert "Did you mean `wrong-type`" in only(project.check().unchecked).message


@needs_data
def test_the_answers_of_tensorflow_data_validation(project):
    for name in ("train", "eval", "serving"):
        project.write(f"{name}.csv", (DATA / f"taxi/{name}.csv").read_bytes())
    project.cli(
        "init", "train.csv", "--test=eval.csv", "--serving=serving.csv", "--label=tips", code=0
    )
    answers, result = json.loads((DATA / "taxi/tfdv_answers.json").read_text()), project.check()
    unknown = {
        f.columns[0]: dict(zip(f.values, f.value_counts, strict=True))
        for f in result.findings
        if f.rule == "unknown-value" and f.snapshot == "test"
    }
    assert unknown == answers["unknown_values_in_eval"]
    distances = {
        m.columns[0]: m
        for m in result.measurements
        if m.name == "l-infinity" and m.snapshot == "test"
    }
    for expected in answers["l_infinity_train_vs_eval"]:
        assert distances[expected["column"]].value == pytest.approx(expected["value"], abs=1e-9)
        assert distances[expected["column"]].culprit == expected["culprit"]
    assert not [f for f in result.findings if f.columns == ["tips"] and f.snapshot == "serving"]
