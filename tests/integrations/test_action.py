"""The Action as act runs it, and as three linters read it."""

import json
import os
import random
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from integrations import stand_in
from run.pull_requests import checkout, merge_for_testing, sha, start, write_data
from support import ROOT, Project

from schemaops.integrations.github.workflow import workflow_text
from schemaops.integrations.origin import find_origin

URL = "https://github.com/team/schemaops"
# With a folder of wheels for the dependencies and hatchling, the Action installs itself.
WHEELS = os.environ.get("SCHEMAOPS_TEST_WHEELS")
needs_wheels = pytest.mark.skipif(not WHEELS, reason="set SCHEMAOPS_TEST_WHEELS to run it")
USES = (ROOT / "action.yml").read_text() + (ROOT / "templates/workflow_run.yml").read_text()
STUBS = {
    "actions/setup-python": """
        inputs: {python-version: {description: x}, update-environment: {description: x}}
        outputs: {python-path: {description: x, value: '${{ env.STUB_PYTHON }}'}}
        runs:
          using: composite
          steps: [{shell: bash, run: 'echo "Python ${{ inputs.python-version }}"'}]
    """,
    "actions/upload-artifact": """
        inputs: {name: {description: x}, path: {description: x}, overwrite: {description: x}}
        outputs: {artifact-url: {description: x, value: 'https://github.invalid/artifacts/1'}}
        runs:
          using: composite
          steps:
            - {shell: bash, run: 'rm -rf "$STUB_STORE"; cp -r "${{ inputs.path }}" "$STUB_STORE"'}
    """,
    "actions/download-artifact": """
        inputs: {name: {description: x}, path: {description: x}}
        runs:
          using: composite
          steps: [{shell: bash, run: 'cp -r "$STUB_STORE" "${{ inputs.path }}"'}]
    """,
}


def program(name):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    return shutil.which(name, path=path) or pytest.skip(f"{name} is not installed")


class Runner:
    def __init__(self, folder):
        self.act, self.unshare = program("act"), [program("unshare"), "-n"]
        self.unshare += ["-r"] if os.getuid() else []
        if subprocess.run([*self.unshare, "true"], capture_output=True).returncode:
            pytest.skip("unshare cannot turn the network off here")
        self.folder, self.state, self.runs = folder, stand_in.new_state(), 0
        self.artifact, action = folder / "artifact", folder / "action"
        self.actions = {"team/schemaops@v1": action}
        for name in ("schemaops", "templates", "hooks"):
            shutil.copytree(ROOT / name, action / name, ignore=shutil.ignore_patterns("*.pyc"))
        for name in ("action.yml", "pyproject.toml", "README.md"):
            shutil.copy(ROOT / name, action)
        for number, (name, text) in enumerate(STUBS.items()):
            self.actions[re.search(rf"{name}@\w+", USES)[0]] = stub = folder / f"stub-{number}"
            stub.mkdir()
            (stub / "action.yml").write_text(f"        name: stub{text}")
        # This checkout's schemaops, which -I would hide.
        self.python = folder / "python"
        self.python.write_text(
            f'#!/bin/sh\nshift\nPYTHONPATH="{ROOT}" exec "{sys.executable}" -P "$@"\n'
        )
        self.python.chmod(0o755)

    def pull_request(self, origin, install=False):
        event = merge_for_testing(origin)
        inputs = "" if install else f"        with:\n          python: {self.python}\n"
        echo = (
            "        id: run\n"
            "      - if: always()\n"
            "        run: echo 'errors=${{ steps.run.outputs.errors }}"
            " base=${{ steps.run.outputs.base }} url=${{ steps.run.outputs.comment-url }}'\n"
        )
        return self.run(origin, "pull_request", event, workflow_text(URL, "v1") + inputs + echo)

    def run(self, origin, event_name, event, workflow):
        self.runs += 1
        scratch = self.folder / f"run-{self.runs}"
        clone = checkout(origin, scratch / "clone", "refs/pull/7/merge")
        files = {"event.json": json.dumps(event), "state.json": json.dumps(self.state)}
        for name, text in (files | {"workflow.yml": workflow}).items():
            (scratch / name).write_text(text)
        variables = {
            "GITHUB_API_URL": f"http://127.0.0.1:{stand_in.PORT}/api/v3",
            "GITHUB_SERVER_URL": f"http://127.0.0.1:{stand_in.PORT}",
            "GITHUB_REPOSITORY": "team/data",
            "STUB_PYTHON": sys.executable,
            "STUB_STORE": self.artifact,
            "PIP_NO_INDEX": 1,
            "PIP_FIND_LINKS": WHEELS,
        }
        command = [
            *(*self.unshare, sys.executable, stand_in.__file__, scratch / "state.json"),
            *(self.act, event_name, "-P", "ubuntu-latest=-self-hosted"),
            *("-e", scratch / "event.json", "-W", scratch / "workflow.yml"),
            *("--no-cache-server", "--action-offline-mode", "--container-daemon-socket", "-"),
            *("-s", f"GITHUB_TOKEN={stand_in.TOKEN}"),
            # Or act itself would mask the token, and the test of the log would prove nothing.
            "--insecure-secrets",
            *(f"--env={name}={value}" for name, value in variables.items()),
            *(f"--local-repository={name}={path}" for name, path in self.actions.items()),
        ]
        environment = {
            "PATH": os.environ["PATH"],
            "HOME": str(scratch),
            "ACT_DISABLE_VERSION_CHECK": "1",
            "DOCKER_HOST": f"unix://{scratch}/absent.sock",
        }
        done = subprocess.run(
            command,
            cwd=clone.root,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=600,
        )
        self.state = json.loads((scratch / "state.json").read_text())
        assert stand_in.TOKEN not in done.stdout
        assert "Traceback" not in done.stdout, done.stdout
        return done


@pytest.fixture
def runner(tmp_path):
    return Runner(tmp_path)


@pytest.fixture
def origin(project):
    start(project)
    project.git("checkout", "-q", "-b", "topic")
    write_data(project, plans=["student"] * 3)
    project.commit()
    return project


def test_a_pull_request_from_red_to_green(runner, origin):
    first = runner.pull_request(origin)
    assert first.returncode == 1, first.stdout
    (comment,) = runner.state["comments"]
    assert "Not ready to merge" in comment["body"] and "`student`" in comment["body"]
    assert f"errors=1 base={sha(origin, 'main')} url={comment['html_url']}" in first.stdout
    assert "::error file=train.csv,line=22" in first.stdout
    assert "Summary - ### ❌ Not ready to merge" in first.stdout
    assert "<!doctype html>" in (runner.artifact / "report.html").read_text()

    origin.git("apply", str(runner.artifact / "schemaops.patch"))
    origin.commit()
    second = runner.pull_request(origin)
    assert second.returncode == 0, second.stdout
    (updated,) = runner.state["comments"]
    assert updated["id"] == comment["id"] and "Ready to merge" in updated["body"]
    assert "`enum` of `plan` gained `student`" in updated["body"]


def test_a_fork_gets_its_verdict_and_the_companion_comments(runner, origin):
    runner.state["read_only"] = True
    forked = runner.pull_request(origin)
    assert forked.returncode == 1 and "errors=1" in forked.stdout, forked.stdout
    assert "The token may not comment" in forked.stdout and not runner.state["comments"]
    assert (runner.artifact / "schemaops.patch").exists()

    head = {"sha": sha(origin), "ref": "topic", "repo": {"id": 2}}
    runner.state |= {"read_only": False, "pull": {"head": head}}
    run = {
        "id": 1,
        "event": "pull_request",
        "conclusion": "failure",
        "head_sha": head["sha"],
        "head_branch": "topic",
        "head_repository": {"id": 2, "full_name": "other/data"},
    }
    workflow = (ROOT / "templates/workflow_run.yml").read_text()
    workflow = workflow.replace("OWNER/schemaops@REVISION", "team/schemaops@v1")
    workflow += f"          python: {runner.python}\n"
    companion = runner.run(origin, "workflow_run", {"workflow_run": run}, workflow)
    assert companion.returncode == 0, companion.stdout
    assert ["`student`" in comment["body"] for comment in runner.state["comments"]] == [True]


def test_a_copy_outside_github_is_fetched_and_warn_only_passes(runner, origin):
    mirror = Project(runner.actions["team/schemaops@v1"])
    mirror.commit()
    workflow = workflow_text(mirror.root.as_uri(), sha(mirror), warn_only=True)
    workflow += f"          python: {runner.python}\n"
    done = runner.run(origin, "pull_request", merge_for_testing(origin), workflow)
    assert done.returncode == 0, done.stdout
    (comment,) = runner.state["comments"]
    assert "brings 1 error" in comment["body"] and "source file" not in comment["body"]


@needs_wheels
def test_the_action_installs_itself_and_ignores_the_repositorys_modules(runner, origin):
    for module in ("pip", "venv", "schemaops"):
        origin.write(f"{module}.py", "raise SystemExit('the checkout was imported')\n")
    origin.commit()
    done = runner.pull_request(origin, install=True)
    assert done.returncode == 1 and "errors=1" in done.stdout, done.stdout
    assert len(runner.state["comments"]) == 1 and "| Python 3.x" in done.stdout


@pytest.mark.parametrize("warn_only", [True, False])
def test_a_failed_installation_is_reported_and_warn_only_still_passes(runner, origin, warn_only):
    (runner.actions["team/schemaops@v1"] / "pyproject.toml").unlink()
    inputs = f"        with: {{python-version: '3.12', warn-only: {str(warn_only).lower()}}}\n"
    event, workflow = merge_for_testing(origin), workflow_text(URL, "v1") + inputs
    done = runner.run(origin, "pull_request", event, workflow)
    assert done.returncode == (0 if warn_only else 1), done.stdout
    assert "schemaops could not run" in done.stdout and "| Python 3.12" in done.stdout


@pytest.mark.skipif(os.name == "nt" or os.getuid(), reason="only root can change a file's owner")
def test_a_checkout_that_another_user_owns_is_checked(runner, origin):
    as_in_a_container = "      - run: chown -R 1001 . && ! git status\n      - uses: team/"
    workflow = workflow_text(URL, "v1").replace("      - uses: team/", as_in_a_container)
    workflow += f"        with: {{python: {runner.python}}}\n"
    done = runner.run(origin, "pull_request", merge_for_testing(origin), workflow)
    assert "dubious ownership" in done.stdout
    assert "brings 1 error" in runner.state["comments"][0]["body"], done.stdout


@needs_wheels
def test_the_action_installs_the_model_extra_for_a_schema_that_needs_it(runner, origin):
    rng = random.Random(0)
    for path, flipped in (("scored.csv", False), ("live.csv", True)):
        inputs = [rng.random() for _ in range(3000)]
        predictions = [int(value > 0.5) for value in inputs]
        labels = [int((value > 0.5) != flipped) for value in inputs]
        origin.table(path, {"x": inputs, "predicted": predictions, "y": labels})
    columns = {
        "x": "number",
        "predicted": {"type": "integer", "role": "prediction"},
        "y": {"type": "integer", "role": "label"},
    }
    snapshots = {"test": "scored.csv", "serving": "live.csv"}
    origin.schema(columns, snapshots, name="scored", model={"task": "binary"})
    origin.commit()
    done = runner.pull_request(origin, install=True)
    # Only scikit-learn can find this.
    assert done.returncode == 1 and "[concept-drift]" in done.stdout, done.stdout


@pytest.fixture
def workflows(tmp_path):
    texts = {
        "plain": workflow_text(URL, "v1"),
        "full": workflow_text(URL, "a" * 40, warn_only=True, dvc=True, branch="1.0"),
        "mirror": workflow_text("https://git.example.invalid/tools/schemaops.git", "v1"),
        "companion": (ROOT / "templates/workflow_run.yml").read_text(),
    }
    for name, text in texts.items():
        (tmp_path / f"{name}.yml").write_text(text)
    return [tmp_path / f"{name}.yml" for name in texts]


def accepts(name, *arguments):
    done = subprocess.run([program(name), *arguments], capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stdout + done.stderr


def test_actionlint_accepts_the_workflows(workflows):
    accepts("actionlint", *workflows)


def test_the_published_schemas_accept_the_action_and_workflows(workflows):
    accepts("check-jsonschema", "--builtin-schema", "vendor.github-workflows", *workflows)
    accepts("check-jsonschema", "--builtin-schema", "vendor.github-actions", ROOT / "action.yml")


def test_zizmor_accepts_the_action_and_workflows(workflows, tmp_path):
    # Only the revision that the user chose may be a tag.
    policies = {"*": "hash-pin", "team/*": "ref-pin", "OWNER/*": "ref-pin"}
    config = {"rules": {"unpinned-uses": {"config": {"policies": policies}}}}
    Path(tmp_path / "zizmor.json").write_text(json.dumps(config))
    options = ["--offline", "--strict-collection", "--config", tmp_path / "zizmor.json"]
    accepts("zizmor", *options, ROOT / "action.yml", *workflows)


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/team/schemaops.git",
        "https://name:secret@github.com/team/schemaops/",
        "git@github.com:team/schemaops.git",
        "ssh://git@github.example.invalid:22/team/schemaops",
    ],
)
def test_a_github_address_becomes_a_reference(url):
    assert workflow_text(url, "v1").endswith("- uses: team/schemaops@v1\n")


def test_another_address_is_fetched_without_its_password(project):
    url = "https://name:secret@git.example.invalid/schemaops"
    text = workflow_text(*find_origin(project.tree().repo, url, "1.10"))
    assert "URL: https://git.example.invalid/schemaops\n" in text and "secret" not in text
    assert "REVISION: '1.10'" in text


def test_plugins_are_loaded_from_the_input(runner, origin):
    for name in ("first", "second"):
        origin.write(
            f"my rules/{name}.py",
            f'import schemaops\n@schemaops.rule("plan")\ndef {name}(plan):\n'
            '    "No <b>students</b>."\n    return [p != "student" for p in plan.to_pylist()]\n',
        )
    origin.commit()
    workflow = workflow_text(URL, "v1") + (
        f"        with:\n          python: {runner.python}\n"
        "          plugins: |\n            my rules/first.py\n            my rules/second.py\n"
    )
    done = runner.run(origin, "pull_request", merge_for_testing(origin), workflow)
    body = runner.state["comments"][0]["body"]
    assert done.returncode == 1 and "plugin-first" in body and "plugin-second" in body, done.stdout
    assert "`No <b>students</b>`" in body
