import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from schemaops.run.options import Options
from schemaops.run.propose import propose

SCHEMA = """\
schemaops: 1
snapshots: {training: train.csv, test: test.csv}
columns:
  plan:
    type: string
    enum:
      # The first.
      - basic

      - "plus"  # The best.
  age:
    type: integer
    minimum: 0
  churned: {type: integer, role: label, enum: [0, 1]}
"""
CLEAN = {"plan": ["basic", "plus"], "age": [1, 2], "churned": [0, 1]}


def proposal(project, everything=False):
    return propose(project.tree(), Options(only=("validation",), cache=False), everything)


def set_up(project, test, train=CLEAN, schema=SCHEMA):
    project.write("data.schemaops.yaml", schema.encode())
    project.table("train.csv", train)
    project.table("test.csv", test)


def test_a_new_category_is_one_added_line(project):
    before = SCHEMA.replace("\n", "\r\n")
    set_up(project, CLEAN | {"plan": ["basic", "family"]}, schema=before)
    patch = project.cli("propose", code=0).stdout
    assert project.read("data.schemaops.yaml") == before
    project.git("apply", input=patch.encode())
    assert project.read("data.schemaops.yaml") == before.replace(
        "basic\r\n", "basic\r\n      - family\r\n"
    )
    assert project.cli("propose", code=0).stdout == ""


def test_a_new_column_is_inferred_to_fit_every_snapshot(project):
    set_up(project, CLEAN | {"score": [1.5, None]}, train=CLEAN | {"score": [1, 2]})
    proposal(project).write(project.tree())
    assert (
        project.read("data.schemaops.yaml")
        == SCHEMA + "  score:\n    type: number\n    nullable: true\n"
    )


def test_a_models_output_is_added_with_its_role(project):
    set_up(project, CLEAN | {"pred": [0, 1], "churn_proba": [0.2, 0.9]})
    proposal(project).write(project.tree())
    assert project.read("data.schemaops.yaml") == SCHEMA + (
        "  pred:\n    type: integer\n    role: prediction\n"
        "  churn_proba:\n    type: number\n    role: score\n"
    )
    assert project.findings("validation") == []


@pytest.mark.parametrize(
    ("table", "risk"),
    [
        (CLEAN | {"age": [1, -1]}, "error code"),
        (CLEAN | {"churned": [0, 2]}, "label"),
        (CLEAN | {"plan": ["Basic", "plus"]}, "another spelling of `basic`"),
        (CLEAN | {"plan": ["basic_v2", "plus"]}, "another spelling of `basic`"),
        (CLEAN | {"plan": ["N/A", "plus"]}, "missing value"),
        (CLEAN | {"age": ["young", "old"]}, "old type"),
        (CLEAN | {"age": ["NA", "1"]}, "lost"),
        ({"plan": ["basic"], "churned": [0]}, "may need"),
        ({"plan": ["basic"], "Age": [1], "churned": [0]}, "old name"),
    ],
)
def test_an_edit_that_may_bless_a_bug_needs_all(project, table, risk):
    set_up(project, table, train=table)
    careful = proposal(project)
    assert careful.patch == b""
    assert risk in careful.withheld[0][1].risk
    project.git("apply", input=proposal(project, everything=True).patch)
    assert project.findings("validation") == []


def test_a_column_that_an_assertion_needs_is_not_dropped(project):
    table = {"plan": ["new"], "churned": [0]}
    set_up(project, table, train=table, schema=SCHEMA + "assertions:\n  adult: age > 0\n")
    found = proposal(project, everything=True)
    assert [edit.summary for _, edit in found.impossible] == ["Drop `age`"]
    assert b"+      - new\n" in found.patch


cells = st.sampled_from(["basic", "NO", "010", "12:30", "a: b", "-3", "2.5", "7", "1", "NA", None])


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=25)
@given(st.dictionaries(st.sampled_from([*CLEAN, "new"]), st.tuples(cells, cells), max_size=3))
def test_a_patch_clears_its_findings_and_a_second_is_empty(project, changed):
    set_up(project, CLEAN | {"row": [1, 2]} | changed, train=CLEAN | {"row": [1, 2]})
    project.git("apply", input=proposal(project, everything=True).patch)
    assert project.findings("validation") == []
    assert proposal(project, everything=True).patch == b""
    after = project.read("data.schemaops.yaml")
    assert "      # The first.\n      - basic\n" in after
    assert '      - "plus"  # The best.\n' in after


def test_a_score_is_not_taken_for_the_label_that_serving_lacks(project):
    project.table("train.csv", {"churn": [0, 1], "a": [1, 2]})
    project.table("live.csv", {"p_churn": [0.2, 0.7], "a": [1, 2]})
    columns = {"churn": {"type": "integer", "role": "label"}, "a": "integer"}
    project.schema(columns, {"training": "train.csv", "serving": "live.csv"})
    assert [edit.summary for _, edit in proposal(project).applied] == [
        "Add the column `p_churn`, as the model's score"
    ]


@pytest.mark.parametrize(("name", "is_score"), [("churned_score", True), ("credit_score", False)])
def test_a_score_is_known_by_the_labels_name(project, name, is_score):
    set_up(project, CLEAN | {name: [0.2, 0.9]})
    assert (b"role: score" in proposal(project).patch) == is_score


def test_a_renamed_column_keeps_what_was_reviewed(project):
    table = {"plan": ["basic"], "age_in_years": [1], "churned": [0]}
    schema = SCHEMA.replace("minimum: 0", "minimum: 0\n    sensitive: true")
    set_up(project, table, train=table, schema=schema)
    assert proposal(project).patch == b""
    proposal(project, everything=True).write(project.tree())
    assert project.read("data.schemaops.yaml") == schema.replace("age:", "age_in_years:")


def test_a_rename_does_not_pass_a_personal_column_off_as_a_plain_one(project):
    table = CLEAN | {"contact_email": ["a@example.com", "b@example.com"]}
    set_up(project, table, train=table, schema=SCHEMA + "  contact: {type: string}\n")
    assert b"+    sensitive: true" in proposal(project, everything=True).patch
