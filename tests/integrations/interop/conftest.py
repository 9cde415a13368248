import json

import pytest
import yaml
from click.testing import CliRunner

from schemaops.cli.group import schemaops


@pytest.fixture
def convert(project, monkeypatch):
    """Run a command in this process, on a file with the given text."""

    def run(command, path, text, *options):
        monkeypatch.chdir(project.root)
        arguments = [command, str(project.write(path, text.encode())), *options]
        return CliRunner().invoke(schemaops, arguments, catch_exceptions=False)

    return run


@pytest.fixture
def imported(convert):
    """Return the imported schema's keys, and what was said to be lost."""

    def run(source, text, *options):
        done = convert("import", "theirs.txt", text, "--from", source, *options)
        assert done.exit_code == 0, done.stderr
        for line in done.stderr.splitlines():
            assert not line.startswith("- ") or f"# {line}\n" in done.stdout
        return yaml.safe_load(done.stdout), done.stderr

    return run


@pytest.fixture
def exported(convert):
    def run(target, schema):
        text = json.dumps({"schemaops": 1, **schema}, default=str)
        done = convert("export", "data.schemaops.yaml", text, "--to", target)
        assert done.exit_code == 0, done.stderr
        return done.stdout, done.stderr

    return run


@pytest.fixture
def accepts(project):
    """Whether schemaops passes the rows under the schema."""

    def run(schema, rows, kind="training"):
        project.write("rows.jsonl", "".join(json.dumps(row, default=str) + "\n" for row in rows))
        text = json.dumps(schema | {"schemaops": 1, "snapshots": {kind: "rows.jsonl"}}, default=str)
        project.write("data.schemaops.yaml", text)
        return not project.findings("validation")

    return run
