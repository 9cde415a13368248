import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import click
import pytest
from support import ROOT, Project

from schemaops.checks.validation.assertions import parse_assertions
from schemaops.cli.group import schemaops
from schemaops.schema.load import parse_schema

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
INIT = (
    "schemaops init data/train.csv --test data/test.csv --serving data/serving.csv "
    "--label churned --id customer_id --name churn"
)


def blocks(page, *languages):
    found = re.findall(r"^```(\w*)\n(.*?)^```", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)
    return [text for language, text in found if language in languages]


@pytest.fixture
def example(request):
    is_about_text = request.node.name.endswith("[text.md]")
    return ROOT / "examples" / ("tutor" if is_about_text else "churn")


@pytest.fixture
def project(tmp_path, example):
    """Plain `init` names the dataset after the repository's folder."""
    return Project(tmp_path / example.name)


@pytest.fixture
def shell(project, example):
    shutil.copytree(example, project.root, dirs_exist_ok=True)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"

    def run(command):
        env = os.environ | {"PATH": path}
        done = subprocess.run(
            ["bash", "-c", command], cwd=project.root, env=env, capture_output=True
        )
        assert done.returncode in (0, 1), done.stderr
        return (done.stdout + done.stderr).decode()

    return run


def commands_with_output(page):
    transcript = "".join(blocks(page, "console")).replace("\\\n", " ")
    return [step.splitlines() for step in re.split(r"^\$ ", transcript, flags=re.MULTILINE)[1:]]


@pytest.mark.parametrize("page", [*filter(commands_with_output, PAGES)], ids=lambda page: page.name)
def test_every_transcript_does_what_it_says(shell, project, page):
    """Each page starts from an example, with its schema unless the page infers that itself."""
    steps = commands_with_output(page)
    # `install --repo` only writes its URL down.
    remote = [command for command, *_ in steps if re.search(r"(?<!--repo )\b\w+://", command)]
    assert remote == [], "A command that opens a connection belongs in an `sh` block."
    if not any(re.search("init($| &&)|--name tutor", command) for command, *_ in steps):
        shell(INIT)
        project.commit()
    if page.name == "README.md":  # This stands in for pre-commit, which builds an environment.
        shutil.copy(ROOT / "hooks/pre-commit", project.root / ".git/hooks")
    for name, text in files_shown(page):
        project.write(name, text.encode())
    for command, *expected in steps:
        said = shell(command)
        assert [line for line in expected if line not in said] == [], said


def files_shown(page):
    """A block that starts with a comment naming a file, such as `# features.py`, is that file."""
    named = (re.match(r"# ([\w/.-]+\.\w+)\n", text) for text in blocks(page, "python", "yaml"))
    return [(match[1], match.string) for match in named if match]


def test_the_api_page_runs(shell, project):
    shell("schemaops init data/train.csv --serving data/serving.csv --label churned --name churn")
    script = "".join(blocks(ROOT / "docs/api.md", "python"))
    done = subprocess.run([sys.executable, "-c", script], cwd=project.root, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")


@each_page
def test_every_schema_loads(page):
    for text in blocks(page, "yaml"):
        if text.startswith("schemaops: 1"):
            file = parse_schema(text.encode(), page.name)
            assert len(parse_assertions(file)) == len(file.schema.assertions)


@each_page
def test_every_command_and_option_exists(page):
    text = "".join(blocks(page, "console", "sh", "bash", "text", "")).replace("\\\n", " ")
    for name, rest in re.findall(r"(?m)(?:^|[$|&] )schemaops ([a-z-]+)([^|&#\n]*)", text):
        command = schemaops.get_command(click.Context(schemaops), name)
        known = {
            flag
            for parameter in command.params
            for flag in parameter.opts + parameter.secondary_opts
        }
        assert set(re.findall(r" (--?[a-z-]+)", rest.partition(" -- ")[0])) <= known


@each_page
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text("utf-8")):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    table = PAGES[0].read_text("utf-8").partition("## Manual")[2]
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in table] == []


def test_the_generated_files_are_current(tmp_path):
    for name, write in runpy.run_path(ROOT / "docs/generate.py")["PAGES"].items():
        assert (ROOT / "docs" / name).read_text("utf-8") == write(), "run python docs/generate.py"
    runpy.run_path(ROOT / "examples/generate.py")["write_examples"](tmp_path)
    for file in tmp_path.glob("*/data/*"):
        assert (ROOT / "examples" / file.relative_to(tmp_path)).read_text() == file.read_text()


def test_every_command_shows_an_example():
    context = click.Context(schemaops)
    commands = [schemaops.get_command(context, name) for name in schemaops.list_commands(context)]
    assert [c.name for c in commands if not c.hidden and "Example" not in c.help] == []
