"""No command replaces a file that could not be brought back, unless it is forced to."""

import pytest

from schemaops.core.errors import SchemaopsError
from schemaops.git.overwrite import guarding

COMMANDS = {
    "out.csv": "synth data.schemaops.yaml -o out.csv",
    "out.jsonl": "sample train.csv --key x --share 1 -o out.jsonl",
    "out/test.csv": "split train.csv --key x -o out",
    "out.profile.json": "profile train.csv -o out.profile.json",
}


@pytest.mark.parametrize(("output", "line"), COMMANDS.items())
def test_each_command_asks_before_replacing_and_may_then_be_run_again(project, output, line):
    project.schema({"x": "integer"})
    project.table("train.csv", {"x": range(50)})
    project.write(output, "mine\n")
    assert "--force" in project.cli(*line.split(), code=2).stderr
    assert project.read(output) == "mine\n"
    project.cli(*line.split(), "--force", code=0)
    project.cli(*line.split(), code=0)


def replaces(file, origin=("sample", "a.csv")):
    try:
        with guarding([str(file)], origin, force=False):
            file.write_text("made\n")
    except SchemaopsError:
        return False
    return True


def test_only_content_that_git_has_is_replaced(project):
    file = project.write("out.csv", "committed\n")
    project.commit()
    project.git("update-index", "--assume-unchanged", "out.csv")
    file.write_text("edited\n")
    assert not replaces(file)
    file.write_text("committed\n")
    assert replaces(file)


def test_a_link_in_git_does_not_vouch_for_its_target(project):
    project.write(".gitignore", "real.csv\n")
    (project.root / "out.csv").symlink_to(project.write("real.csv", "mine\n"))
    project.commit()
    assert not replaces(project.root / "out.csv")


@pytest.mark.parametrize("in_repository", [True, False])
def test_own_output_is_replaced_only_unedited_and_from_the_same_source(
    project, in_repository, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root.parent / "cache"))
    file = (project.root if in_repository else project.root.parent) / "out.csv"
    assert replaces(file) and replaces(file)
    assert not replaces(file, ("synth", "a.csv"))
    assert not replaces(file, ("sample", "b.csv"))
    file.write_text("edited\n")
    assert not replaces(file)
