"""What validation says of absent columns, missing cells and misfits."""

import pytest


def test_absent_and_respelt_columns(project):
    project.write("train.csv", "Age,order,unit price\n1,chef's,2\n")
    order = {"type": "string", "enum": ["chef's"]}
    absent = {"type": "string", "nullable": True}
    project.schema({"age": "integer", "order": order, "unit price": "number", "b": absent})
    assert sorted((f.rule, f.columns) for f in project.findings("validation")) == [
        ("missing-column", ["age", "Age"]),
        ("missing-column", ["b"]),
    ]


@pytest.mark.parametrize(("cells", "faults"), [([1, None], ["null-value"]), ([None, None], [])])
def test_a_column_that_may_be_absent_is_filled_or_wholly_empty(project, cells, faults):
    project.table("a.csv", {"n": [1, 2], "x": cells, "y": [1, None]})
    x, y = {"type": "integer", "absent_in": ["serving"]}, {"type": "integer", "role": "label"}
    project.schema({"n": "integer", "x": x, "y": y}, {"serving": "a.csv"})
    assert [finding.rule for finding in project.findings("validation")] == faults


@pytest.mark.parametrize(("kind", "role"), [("test", "label"), ("serving", "score")])
def test_a_role_excuses_missing_cells_only_where_they_come_later(project, kind, role):
    project.table("a.csv", {"n": [1, 2], "y": [1, None]})
    y = {"type": "integer", "role": role, "absent_in": [kind]}
    project.schema({"n": "integer", "y": y}, {kind: "a.csv"})
    assert [finding.rule for finding in project.findings("validation")] == ["null-value"]


def test_a_file_that_may_lack_a_column_hides_no_missing_cells_in_another(project):
    project.table("days/1.csv", {"n": [1, 2, 3]})
    project.table("days/2.csv", {"n": [1, 2], "x": [1, None]})
    x = {"type": "integer", "absent_in": ["serving"]}
    project.schema({"n": "integer", "x": x}, {"serving": "days"})
    (finding,) = project.findings("validation")
    assert (finding.count, [str(at) for at in finding.locations]) == (1, ["days/2.csv:3"])
    assert "(50%)" in finding.message


def test_values_that_differ_only_in_unicode_form_are_explained(project):
    project.table("a.csv", {"city": ["Zu\u0308rich"]})
    project.schema({"city": {"type": "string", "enum": ["Z\u00fcrich"]}}, {"training": "a.csv"})
    (finding,) = project.findings("validation")
    assert "another Unicode form" in finding.message


def test_the_hint_names_the_command_that_clears_the_whole_finding(project):
    project.table("a.csv", {"pay": ["cash", "Mobile"]})
    project.schema({"pay": {"type": "string", "enum": ["mobile"]}}, {"training": "a.csv"})
    (finding,) = project.findings("validation")
    assert "propose --all" in finding.hint


def test_a_column_that_a_profile_lacks_is_not_also_full_of_missing_cells(project):
    project.table("a.csv", {"n": range(20)})
    project.cli("profile", "a.csv", "--output", "a.profile.json", code=0)
    project.schema({"n": "integer", "x": "integer"}, {"training": "a.profile.json"})
    assert [finding.rule for finding in project.findings("validation")] == ["missing-column"]


@pytest.mark.parametrize(
    ("type_", "cell", "advice"), [("number", "1,234", "store numbers"), ("integer", "9" * 39, "38")]
)
def test_a_number_that_cannot_be_read_is_explained(project, type_, cell, advice):
    project.table("a.jsonl", {"n": [cell]})
    project.schema({"n": type_}, {"training": "a.jsonl"})
    (finding,) = project.findings("validation")
    assert advice in finding.message + finding.hint


def test_names_in_upper_case_are_not_taken_for_pivoted_values(project):
    project.table("train.csv", {"PAY": [1, 2], "AGE": [3, 4], "ZONE": [5, 6]})
    project.schema({"pay": {"type": "integer", "sensitive": True}, "age": "integer"})
    messages = [finding.message for finding in project.findings("validation")]
    assert "The schema has `pay`, but the data spells it `PAY`." in messages
