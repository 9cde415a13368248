"""Plant a canary wherever a value can hide, and look for it in all that schemaops puts out."""

import contextlib
import shlex

import pytest
from click.testing import CliRunner

from schemaops.cli.group import schemaops
from schemaops.core.errors import SchemaopsError
from schemaops.reports import FORMATS, Style, render

CANARIES = ("canary", "77710")
SENSITIVE = {"type": "string", "sensitive": True}
AGE = {"type": "integer", "minimum": 0}
AGES = list(range(20, 60))


def renamed(project):
    project.table("data/t.csv", {"dx": ["canary-a", "canary-b"] * 20, "age": AGES})
    return {"diagnosis": SENSITIVE, "age": AGE}


def copied(project):
    values = ["canary-a", "canary-b"] * 20
    project.table("data/t.csv", {"diagnosis": values, "diagnosis_2": values, "age": AGES})
    return {"diagnosis": SENSITIVE, "age": AGE}


def without_header(project):
    project.write("data/t.csv", "canary-a,canary-b\n" + "flu,fine\n" * 40)
    return {"diagnosis": SENSITIVE, "note": "string"}


def without_header_in_one_file(project):
    project.write("data/a.csv", "diagnosis,age\n" + "flu,3\n" * 40)
    project.write("data/b.csv", "canary,77710\n" + "flu,3\n" * 40)
    return {"diagnosis": SENSITIVE, "age": AGE}


def one_hot(project):
    flags = {"diagnosis_canary_a": [0, 1] * 20, "diagnosis_canary_b": [1, 0] * 20}
    project.table("data/t.csv", {"age": AGES, "diagnosis": ["x"] * 40, **flags})
    return {"diagnosis": SENSITIVE, "age": AGE}


def pivoted(project):
    project.table("data/t.csv", {"age": AGES, "canary_a": AGES, "canary_b": AGES})
    return {"diagnosis": SENSITIVE, "age": AGE}


def address_as_name(project):
    project.table("data/t.csv", {"age": AGES, "canary@example.org": AGES})
    return {"age": AGE}


def keys_of_rows(project):
    project.write("data/t.jsonl", "".join(f'{{"age": {n}, "canary{n}": 1}}\n' for n in AGES))
    return {"age": AGE}


def keys_of_objects(project):
    project.table("data/t.jsonl", {"age": AGES, "seen": [{f"canary{n % 8}": 1} for n in AGES]})
    return {"age": AGE}


def partitions(project):
    project.write("data/patient=canary-a/t.csv", "age\n" + "-1\n" * 40)
    project.write("data/patient=canary-b/t.csv", "age\nx\n")
    return {"patient": SENSITIVE, "age": AGE}


def undeclared_partition(project):
    project.write("data/who=canary/t.csv", "age\n-1\n")
    return {"age": AGE}


def integer_ids(project):
    project.table("data/t.csv", {"patient": [77710] * 20 + AGES[:20], "age": AGES})
    return {"patient": {"type": "integer", "role": "id", "maximum": 99}, "age": AGE}


def long_numbers(project):
    project.table("data/t.csv", {"account": [777100000 + n for n in AGES], "age": AGES})
    return {"account": {"type": "integer", "maximum": 0}, "age": AGE}


HIDING_PLACES = [
    renamed, copied, without_header, without_header_in_one_file, one_hot, pivoted, address_as_name,
    keys_of_rows, keys_of_objects, partitions, undeclared_partition, integer_ids, long_numbers,
]  # fmt: skip


def run(project, line):
    """Return what the command prints. In this process, since there are a hundred such runs."""
    with contextlib.chdir(project.root):
        done = CliRunner().invoke(schemaops, shlex.split(line))
    if isinstance(done.exception, SchemaopsError):
        return done.output + str(done.exception)
    assert isinstance(done.exception, SystemExit | None), done.exception
    assert "Usage:" not in done.output, done.output
    return done.output


def leaks(project, outputs):
    folders = [project.root, project.root / "schemas", project.root / ".git/schemaops"]
    files = [file for folder in folders for file in folder.glob("*") if file.is_file()]
    # Digests hold any run of digits by chance, so only words are looked for in the cache.
    stored = {file: file.read_text(errors="replace") for file in files}
    return [
        (str(place), canary)
        for place, text in (outputs | stored).items()
        for canary in (CANARIES[:1] if ".git/" in str(place) else CANARIES)
        if canary in text.lower()
    ]


@pytest.mark.parametrize("plant", HIDING_PLACES)
def test_no_command_or_format_gives_a_private_value_away(project, plant):
    project.write(".gitignore", "/data\n")
    project.schema(plant(project), {"training": "data", "test": "data"})
    project.git("add", "-A")
    result = project.check(cache=True)
    assert result.exit_code()
    outputs = {name: render(result, name, Style()) for name in FORMATS}
    for line in (
        "hook --staged",
        "report --format html",
        "profile data -o data.profile.json",
        "propose --all",
        "propose --all --write",
        "waive",
    ):
        outputs[line] = run(project, line)
    assert leaks(project, outputs) == []


@pytest.mark.parametrize("plant", [address_as_name, keys_of_rows, keys_of_objects, integer_ids])
def test_an_inferred_schema_holds_no_private_value(project, plant):
    project.write(".gitignore", "/data\n")
    flag = "--id patient" if "patient" in plant(project) else ""
    outputs = {line: run(project, line) for line in (f"init data {flag}", "waive")}
    assert leaks(project, outputs) == []


def test_init_keeps_what_another_schema_marks(project):
    project.schema({"dx": SENSITIVE}, {}, name="other")
    renamed(project)
    run(project, "init data")
    assert "canary" not in project.read("schemas/data.schemaops.yaml")


def test_a_renamed_sensitive_column_is_not_sampled_into_git(project):
    project.write(".gitignore", "/data\n")
    project.schema(renamed(project), {"training": "t.csv"})
    assert "`dx` may be sensitive" in run(project, "sample data --key age --share 1 -o t.csv")
    assert not (project.root / "t.csv").exists()


def test_hidden_partitions_stay_apart_and_harmless_ones_stay_visible(project):
    project.write(".gitignore", "/data\n")
    project.write("data/day=2024-01-31/who=a/t.csv", "age,x\n1,1\n")
    project.write("data/day=2024-01-31/who=b/t.csv", "age\n1\n")
    project.schema({"day": "date", "who": SENSITIVE, "age": AGE, "x": AGE}, {"training": "data"})
    (finding,) = project.findings("validation")
    assert str(finding.locations[0]) == "data/day=2024-01-31/who=(hidden 2)/t.csv"


def test_the_cache_notices_a_change_in_a_hidden_partition(project):
    project.schema({"who": SENSITIVE, "age": AGE}, {"training": "data"})
    for age, code in ((1, 0), (1, 0), (-1, 1)):
        project.write("data/who=a/t.csv", f"age\n{age}\n")
        assert project.check("validation", cache=True).exit_code() == code


def test_ordinary_new_columns_are_named_and_proposed(project):
    project.write(".gitignore", "/data\n")
    project.table("data/t.csv", {"dx": ["a"] * 40, "plan": ["free", "paid"] * 20})
    project.schema({"dx": SENSITIVE}, {"training": "data"})
    run(project, "propose --write")
    assert "paid" in project.read("data.schemaops.yaml")


def test_a_command_in_a_hint_is_quoted_for_the_shell(project):
    for name in ("a b$(id)", "c"):
        project.schema({"x": "integer"}, name=name)
    assert "--data 'a b$(id):training=FILE'" in run(project, "check --data training=t.csv")


@pytest.mark.parametrize("path", ["train.jsonl", "train.parquet"])
def test_replaced_names_are_shown_unless_they_were_converted_from_a_row(project, path):
    columns = {"prompt": {"type": "string", "sensitive": True}, "reply": "string"}
    project.schema(columns, {"training": path})
    project.table(path, {"question": ["x"] * 20, "answer": ["y"] * 20})
    assert "`question` and `answer`" in project.cli("check", code=1).stdout
    project.table(path, {"Ann Lee": ["x"] * 20, "Oslo": ["y"] * 20})
    said = project.cli("check", code=1).stdout
    assert "not shown" in said and "Ann" not in said and "header" not in said
