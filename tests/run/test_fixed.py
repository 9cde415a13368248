"""A finding is fixed only if it was looked for again."""

import pytest
from run.pull_requests import reported

COLUMNS = {
    "age": {"type": "integer", "minimum": 0},
    "fee": {"type": "number"},
    "y": {"type": "integer", "role": "label"},
}
SNAPSHOTS = {"training": "train.csv", "serving": "live.csv"}
ROWS = 400


def fixed(project, **options):
    return {f.rule for f in reported(project, **options).findings if f.status == "fixed"}


def table(age=30, fee=0, rows=ROWS, without=()):
    columns = {
        "age": [age] + [20 + n % 41 for n in range(1, rows)],
        "fee": [fee + n % 37 for n in range(rows)],
        "y": [n % 2 for n in range(rows)],
    }
    return {name: cells[:rows] for name, cells in columns.items() if name not in without}


def write(project, snapshots=SNAPSHOTS, assertions=None, **columns):
    columns = {name: keys for name, keys in (COLUMNS | columns).items() if keys}
    project.schema(columns, snapshots, assertions=assertions or {})


@pytest.fixture
def faulty(project):
    """`age` is out of range in training, and `fee` is skewed in serving."""
    project.table("train.csv", table(age=-1))
    project.table("live.csv", table(fee=1000))
    write(project)
    project.commit()
    return project


def test_mended_data_is_fixed_though_another_column_is_checked_less(faulty):
    faulty.table("train.csv", table())
    write(faulty, fee={"type": "number", "nullable": True})
    assert fixed(faulty) == {"out-of-range"}
    faulty.table("live.csv", table())
    write(faulty)
    assert fixed(faulty) == {"out-of-range", "distribution-skew"}


@pytest.mark.parametrize("from_schema", [True, False])
@pytest.mark.parametrize("name", ["age", "fee"])
def test_a_dropped_column_fixes_nothing(faulty, name, from_schema):
    faulty.table("train.csv", table(age=-1, without=[name]))
    faulty.table("live.csv", table(fee=1000, without=[name]))
    write(faulty, **{name: None} if from_schema else {})
    assert fixed(faulty) == set()


@pytest.mark.parametrize(
    "edit",
    [
        {"age": {"type": "integer"}},
        {"age": {"type": "integer", "minimum": -1}},
        {"age": {"type": "string"}},
        {"age": COLUMNS["age"] | {"tolerance": 0.1}},
        {"age": COLUMNS["age"] | {"deprecated": True}},
        {"fee": {"type": "number", "role": "metadata"}},
        {"fee": {"type": "number", "skew": {"ignore": True}}},
        {"snapshots": {"serving": "live.csv"}},
        {"snapshots": {"training": "train.csv"}},
    ],
    ids=str,
)
def test_a_schema_that_asks_less_fixes_nothing(faulty, edit):
    write(faulty, **edit)
    result = reported(faulty)
    assert sum(f.status == "old" and f.severity == "error" for f in result.findings) < 2
    assert not [f for f in result.findings if f.status == "fixed"]


def test_a_deleted_assertion_fixes_nothing(project):
    project.table("train.csv", table(age=5))
    write(project, {"training": "train.csv"}, {"adult": "age >= 18"})
    project.commit()
    write(project, {"training": "train.csv"})
    assert fixed(project) == set()


def test_a_lower_severity_fixes_nothing(faulty):
    faulty.write("pyproject.toml", '[tool.schemaops.severity]\nout-of-range = "note"\n')
    assert fixed(faulty) == set()


def test_an_empty_or_substituted_snapshot_fixes_nothing(faulty):
    faulty.write("notes.txt", "unrelated")
    faulty.table("other.csv", table())
    faulty.table("train.csv", table(age=-1, rows=ROWS - 1))
    assert fixed(faulty, data={(None, "training"): "other.csv"}) == set()
    faulty.table("train.csv", table(rows=0))
    assert fixed(faulty) == set()


@pytest.mark.parametrize(
    ("rows", "leak", "label", "is_fixed"),
    [
        (400, "metadata", "label", True),
        (400, None, "label", True),
        (400, "feature", "metadata", False),
        (400, "feature", None, False),
        (10, "feature", "label", False),
    ],
)
def test_a_leak_is_fixed_only_by_taking_the_feature_away(project, rows, leak, label, is_fixed):
    def write_roles(rows, **roles):
        columns = {name: {"type": "integer", "role": role} for name, role in roles.items() if role}
        project.table("train.csv", {name: [n % 2 for n in range(rows)] for name in columns})
        project.schema(columns)

    write_roles(400, leak="feature", y="label")
    project.commit()
    write_roles(rows, leak=leak, y=label)
    assert ("label-leak" in fixed(project)) == is_fixed


@pytest.mark.parametrize("fate", ["deleted", "ignored", "renamed"])
def test_code_that_is_no_longer_analysed_is_not_fixed(project, fate):
    project.write("a.py", "import random\nx = random.random()\n")
    project.commit()
    if fate == "ignored":
        project.write(".gitignore", "a.py\n")
        project.git("rm", "-q", "--cached", "a.py")
    else:
        project.git(*(["rm", "-q", "a.py"] if fate == "deleted" else ["mv", "a.py", "a.txt"]))
    assert fixed(project) == set()
