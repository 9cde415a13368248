import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

COLUMNS = {"a": {"type": "string", "enum": ["x"]}}


@pytest.fixture
def dataset(project):
    project.table("data/1.csv", {"a": ["x"]})
    project.schema(COLUMNS, {"training": "data/*.csv"})
    return project


def imported_by(project, *arguments):
    said = project.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"}, code=0).stderr
    return {line.rpartition("|")[2].strip() for line in said.splitlines()}


def test_new_data_under_a_known_schema_needs_no_yaml_parser(dataset):
    assert "yaml" in imported_by(dataset, "check")
    dataset.table("data/2.csv", {"a": ["x"]})
    imported = imported_by(dataset, "check")
    assert "pyarrow" in imported
    assert not imported & {"yaml", "pydantic"}


def test_a_cached_run_imports_nothing_heavy(dataset):
    dataset.write("train.py", "import random\nrandom.seed(0)\n")
    first = imported_by(dataset, "check")
    assert "pyarrow" in first
    assert "pandas.core" not in first
    assert not imported_by(dataset, "check") & {
        "pyarrow",
        "numpy",
        "pydantic",
        "yaml",
        "jinja2",
        "rich",
    }


def same_size_and_time(project):
    file = project.root / "data/1.csv"
    stat = file.stat()
    file.write_text("a\ny\n" if "x" in file.read_text() else "a\nx\n")
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))


CHANGES = [
    same_size_and_time,
    lambda project: project.table("data/2.csv", {"a": ["z"]}),
    lambda project: (project.root / "data/2.csv").unlink(missing_ok=True),
    lambda project: project.write(".gitignore", "data\n"),
    lambda project: project.write(".gitignore", ""),
    lambda project: project.schema({"a": "integer"}, {"training": "data/*.csv"}),
    lambda project: project.schema(COLUMNS, {"training": "data/1.csv", "test": "data/2.csv"}),
    lambda project: project.write("pyproject.toml", "[tool.schemaops.severity]\nwrong-type='off'"),
]


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=15)
@given(st.lists(st.sampled_from(CHANGES), max_size=4))
def test_cached_equals_uncached(dataset, changes):
    for change in changes:
        change(dataset)
        expected = dataset.check().to_json()
        assert [dataset.check(cache=True).to_json() for _ in range(2)] == [expected] * 2


@pytest.mark.parametrize("damage", [lambda b: b[:-9], lambda b: b.replace(b"error", b"note")])
def test_a_damaged_cache_is_ignored(dataset, damage):
    dataset.table("data/2.csv", {"a": ["z"]})
    expected = dataset.check(cache=True).to_json()
    for entry in (dataset.root / ".git/schemaops").iterdir():
        entry.write_bytes(damage(entry.read_bytes()))
    assert dataset.check(cache=True).to_json() == expected


def test_a_cache_that_cannot_be_written_is_done_without(dataset):
    dataset.write(".git/schemaops", "a file in the folder's place")
    assert dataset.check(cache=True).exit_code() == 0


def test_runs_at_once_agree_in_any_environment(dataset):
    dataset.table("data/2.csv", {"a": ["é", "z", "q"]})
    runs = [
        subprocess.Popen(
            [sys.executable, "-m", "schemaops", "check", "--format=json"],
            cwd=dataset.root,
            env=os.environ | {"PYTHONHASHSEED": str(seed), "TZ": zone, "LC_ALL": locale},
            stdout=subprocess.PIPE,
        )
        for seed, zone, locale in [
            (1, "UTC", "C"),
            (2, "Asia/Tokyo", "C.UTF-8"),
            (3, "EST5", "POSIX"),
        ]
    ]
    assert len({run.communicate()[0] for run in runs}) == 1
    assert {run.returncode for run in runs} == {1}


def test_sensitive_values_appear_nowhere(project):
    secret = {
        "email": [f"zq{n}@example.com" for n in range(60)],
        "pay": [777123 + n % 2 for n in range(60)],
    }
    project.table("train.csv", secret)
    project.table("test.csv", {"email": secret["email"][:1] * 60, "pay": [-777123, "777x"] * 30})
    project.cli("init", "train.csv", "--test=test.csv", "--sensitive=pay", "--id=email", code=0)
    commands = [["check"], ["check", "--format=json"], ["propose", "--all"], ["report"]]
    said = [done.stdout + done.stderr for done in (project.cli(*c) for c in commands)]
    stored = [
        *(project.root / ".git/schemaops").iterdir(),
        project.root / "schemas/train.schemaops.yaml",
    ]
    everything = "".join([*said, *(file.read_text() for file in stored)])
    assert "out-of-range" in everything
    assert not [value for value in ("zq", "77712", "777,12", "777x") if value in everything]


def test_the_keys_of_a_sensitive_object_stay_out_of_the_schema(project):
    project.table("train.jsonl", {"seen": [{"ada": 1}, {"bob": 1}]})
    project.cli("init", "train.jsonl", "--sensitive=seen", code=0)
    assert "ada" not in project.read("schemas/train.schemaops.yaml")
    assert project.findings("validation") == []


@pytest.mark.parametrize(
    "arguments", [["check"], ["hook", "--staged"], ["check", "--base", "HEAD"]]
)
def test_known_schema_text_needs_no_pydantic_even_when_the_data_changed(project, arguments):
    project.table("users.csv", {"id": [1, 2]})
    project.schema({"id": "integer"}, {"training": "users.csv"}, name="users")
    project.table("train.csv", {"a": [1]})
    project.schema({"a": {"type": "integer", "references": "users.id"}})
    project.commit()
    project.schema({"a": {"type": "integer", "references": "users.id", "description": "A user."}})
    script = (
        "import sys\nfrom schemaops.cli.group import schemaops\n"
        "code = schemaops(sys.argv[1:], standalone_mode=False)\n"
        "print(code or 0, 'pyarrow' in sys.modules, 'pydantic' in sys.modules)"
    )
    for rows, expected in (([1, 2], "0 True True"), ([2, 1, 1], "0 True False")):
        project.table("train.csv", {"a": rows})
        project.git("add", "-A")
        command = [sys.executable, "-c", script, *arguments]
        done = subprocess.run(command, cwd=project.root, capture_output=True, text=True)
        assert done.stdout.splitlines()[-1:] == [expected], done.stderr
