"""The Action's steps, in this process, against the stand-in."""

import json
import os
import socket

import pytest
from integrations import stand_in
from integrations.stand_in import BOT, TOKEN, comment
from run.pull_requests import SCHEMA, checkout, merge_for_testing, sha, start, write_data

from schemaops.core.errors import SchemaopsError
from schemaops.core.rules import CHECKS
from schemaops.integrations.extras import needed_extras
from schemaops.integrations.github import steps
from schemaops.integrations.github.base import find_base
from schemaops.integrations.github.client import Client, NoResponseError
from schemaops.integrations.github.comment import upsert_comment
from schemaops.integrations.github.job import Job

MARKER = "<!-- schemaops key -->\n"


@pytest.fixture
def github():
    state = stand_in.new_state(pauses=[])
    with stand_in.serving(state) as state["url"]:
        yield state


def keep(github, report="report"):
    client = Client(github["url"], TOKEN, github["pauses"].append)
    return upsert_comment(client, "team/data", 7, "key", report, create=True)


def test_our_comment_is_found_past_other_pages_and_pasted_markers(github):
    github["comments"] = [comment(n, "someone" if n else None, MARKER) for n in range(230)]
    github["comments"].append(comment(230, BOT, MARKER + "old"))
    assert keep(github).endswith("-230")
    assert [c["body"] for c in github["comments"]] == [MARKER] * 230 + [MARKER + "report"]
    assert github["requests"].count("POST /api/graphql") == 1


def test_a_personal_tokens_comment_is_updated_too(github):
    github["login"] = "release-account"
    keep(github, "first"), keep(github, "second"), keep(github, "second")
    assert [c["body"] for c in github["comments"]] == [MARKER + "second"]
    assert sum(request.startswith("PATCH") for request in github["requests"]) == 1


@pytest.mark.parametrize(
    ("fault", "pause"),
    [
        ({"method": "POST", "status": 429, "headers": {"Retry-After": "7"}}, 7),
        ({"method": "POST", "status": 403, "message": "You exceeded a secondary rate limit"}, 60),
        ({"method": "GET", "status": 502}, 1),
        (
            {
                "method": "GET",
                "status": 403,
                "headers": {"x-ratelimit-remaining": "0", "x-ratelimit-reset": "5"},
            },
            1,
        ),
    ],
)
def test_limits_and_outages_are_waited_out(github, fault, pause):
    github["faults"] = [fault]
    keep(github)
    assert github["pauses"] == [pause] and len(github["comments"]) == 1


@pytest.mark.parametrize("carried_out", [True, False])
def test_a_post_without_an_answer_leaves_one_comment(github, carried_out):
    github["faults"] = [{"method": "POST", "status": 502, "carried_out": carried_out}]
    keep(github)
    assert len(github["comments"]) == 1


def test_a_long_limit_is_not_waited_for_and_the_token_is_not_repeated(github):
    headers = {"Retry-After": "3000"}
    github["faults"] = [{"method": "GET", "status": 429, "headers": headers, "message": TOKEN}]
    with pytest.raises(SchemaopsError, match=r"429: `\*\*\*`"):
        keep(github)
    assert not github["pauses"]


@pytest.mark.parametrize(("method", "expected"), [("GET", [1, 2, 4]), ("POST", [])])
def test_a_server_that_never_answers_is_given_up_on(monkeypatch, method, expected):
    monkeypatch.setattr("schemaops.integrations.github.client.TIMEOUT_SECONDS", 0.05)
    pauses = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = Client(f"http://127.0.0.1:{silent.getsockname()[1]}", TOKEN, pauses.append)
        with pytest.raises(NoResponseError, match="TimeoutError"):
            client.call(method, "/anything")
    assert pauses == expected


def test_a_next_page_elsewhere_is_not_followed(github):
    with stand_in.serving(other := stand_in.new_state()) as url:
        link = {"Link": f'<{url}/page>; rel="next"'}
        github["faults"] = [{"method": "GET", "status": 200, "headers": link}]
        with pytest.raises(SchemaopsError, match="another server"):
            list(Client(github["url"], TOKEN).pages("/list"))
    assert not other["requests"]


@pytest.fixture
def origin(project):
    """`topic` has three commits, and `main` has moved on since."""
    start(project)
    project.git("branch", "fork-point")
    project.write("notes.txt", "later")
    project.commit()
    project.git("checkout", "-q", "-b", "topic", "fork-point")
    for _ in range(3):
        project.commit()
    return project


def base_of(clone, event_name, event, given=""):
    job = Job(event_name, event, "team/data", "https://github.invalid", "")
    return find_base(clone.tree().repo, job, TOKEN, given)


def test_the_base_of_each_event_is_found_in_a_shallow_checkout(origin, tmp_path):
    pull = merge_for_testing(origin)
    push = {"ref": "refs/heads/topic", "repository": {"default_branch": "main"}}
    cases = [
        ("refs/pull/7/merge", "pull_request", pull, "main"),
        ("topic", "pull_request", pull, "fork-point"),
        ("topic", "merge_group", {"merge_group": {"base_sha": sha(origin, "topic~")}}, "topic~"),
        ("topic", "push", push | {"before": sha(origin, "topic~2")}, "topic~2"),
        ("topic", "push", push | {"before": "0" * 40}, "fork-point"),
        ("topic", "push", push | {"before": "1" * 40, "forced": True}, "fork-point"),
        ("main", "push", push | {"before": "0" * 40, "ref": "refs/heads/main"}, None),
        ("main", "schedule", {}, None),
    ]
    for number, (ref, event_name, event, expected) in enumerate(cases):
        found = base_of(checkout(origin, tmp_path / str(number), ref), event_name, event)
        assert found == (expected and sha(origin, expected)), (ref, event_name)
    clone = checkout(origin, tmp_path / "given", "topic")
    assert base_of(clone, "schedule", {}, "origin/main") == sha(origin, "fork-point")
    assert TOKEN not in clone.read(".git/config")


@pytest.mark.parametrize("event_name", ["pull_request", "pull_request_target"])
def test_a_checkout_of_the_target_branch_is_no_pass(origin, tmp_path, event_name):
    event = merge_for_testing(origin)
    event["pull_request"]["base"]["sha"] = sha(origin, "main")
    with pytest.raises(SchemaopsError, match="not the pull request's"):
        base_of(checkout(origin, tmp_path / "clone", "main"), event_name, event)


def test_a_private_base_is_fetched_with_the_token(origin, github, tmp_path):
    event = merge_for_testing(origin)
    clone = checkout(origin, tmp_path / "clone", "refs/pull/7/merge")
    server, github["repository"] = github["url"].removesuffix("/api/v3"), str(origin.root)
    clone.git("remote", "set-url", "origin", f"{server}/git")
    job, repo = Job("pull_request", event, "team/data", server, ""), clone.tree().repo
    with pytest.raises(SchemaopsError, match="could not be fetched") as refused:
        find_base(repo, job, "wrong-token", "")
    assert "wrong-token" not in str(refused.value)
    assert find_base(repo, job, TOKEN, "") == sha(origin, "main")
    assert "extraheader" not in clone.read(".git/config") + repr(os.environ)


@pytest.fixture
def action(github, tmp_path, monkeypatch, capsys):
    """Run both steps in a repository. Return the outputs and the log."""
    folder = tmp_path / "artifact"

    def run(clone, event, event_name="pull_request"):
        files = {name: tmp_path / name for name in ("EVENT_PATH", "OUTPUT", "STEP_SUMMARY")}
        files["EVENT_PATH"].write_text(json.dumps(event))
        files["OUTPUT"].write_text("")
        names = {"EVENT_NAME": event_name, "REPOSITORY": "team/data", "API_URL": github["url"]}
        for name, value in (files | names | {"SERVER_URL": github["url"]}).items():
            monkeypatch.setenv(f"GITHUB_{name}", str(value))
        monkeypatch.chdir(clone.root)
        if event_name != "workflow_run":
            steps.review(folder, "", CHECKS, False, "schemaops")
        monkeypatch.setenv("SCHEMAOPS_TOKEN", TOKEN)
        steps.comment(folder, "", True)
        lines = files["OUTPUT"].read_text().splitlines()
        return dict(line.split("=", 1) for line in lines), capsys.readouterr().out

    run.folder = folder
    return run


def test_an_unrelated_pull_request_gets_no_comment(origin, action, github):
    outputs, _ = action(origin, merge_for_testing(origin))
    assert outputs["exit-code"] == "0" and not github["comments"]


def test_a_base_that_cannot_be_fetched_is_no_pass(origin, action, github, tmp_path):
    event = merge_for_testing(origin)
    clone = checkout(origin, tmp_path / "clone", "refs/pull/7/merge")
    clone.git("remote", "set-url", "origin", str(tmp_path / "absent"))
    outputs, log = action(clone, event)
    assert outputs["exit-code"] == "2" and "fetch-depth: 0" in log
    assert "Not everything could be checked" in github["comments"][0]["body"]


@pytest.mark.parametrize("in_diff", [True, False])
def test_suggestions_are_made_once_and_only_inside_the_diff(origin, action, github, in_diff):
    edit = ("      - plus\n", "      - plus\n      - pro\n") if in_diff else ("@team", "@other")
    origin.write("data.schemaops.yaml", schema := SCHEMA.replace(*edit))
    write_data(origin, plans=["student"])
    origin.commit()
    diff = origin.git("diff", "fork-point", "--", "data.schemaops.yaml")
    github["files"] = [{"filename": "data.schemaops.yaml", "patch": diff[diff.index("@@") : -1]}]
    event = merge_for_testing(origin)
    for _ in range(2):
        outputs, log = action(origin, event)
        assert "Could not" not in log and outputs["exit-code"] == "1"
    assert len(github["review_comments"]) == in_diff
    for note in github["review_comments"]:
        lines = schema.splitlines()
        lines[note["line"] - 1 : note["line"]] = note["body"].splitlines()[2:-1]
        origin.git("apply", outputs["patch"])
        assert lines == origin.read("data.schemaops.yaml").splitlines()


def test_an_edit_to_code_is_suggested_too(origin, action, github):
    line = "open('words', 'w').write(' '.join({}))"
    origin.write("words.py", line.format("set(input().split())") + "\nprint('done')\n")
    origin.commit()
    diff = origin.git("diff", "fork-point", "--", "words.py")
    github["files"] = [{"filename": "words.py", "patch": diff[diff.index("@@") : -1]}]
    action(origin, merge_for_testing(origin))
    [note] = github["review_comments"]
    assert note["body"].splitlines()[2:-1] == [line.format("sorted(set(input().split()))")]


def test_the_companion_trusts_neither_the_number_nor_the_text(origin, action, github):
    write_data(origin, plans=["student"])
    origin.commit()
    github["read_only"] = True
    action(origin, merge_for_testing(origin))
    github["read_only"] = False
    run = {"head_sha": sha(origin), "head_branch": "topic", "head_repository": {"id": 2}}
    github["pull"] = {"head": {"sha": "1" * 40, "ref": "topic", "repo": {"id": 2}}}
    _, log = action(origin, {"workflow_run": run}, "workflow_run")
    assert "is not what was checked" in log and not github["comments"]

    github["pull"]["head"]["sha"] = sha(origin)
    (action.folder / "report.md").write_text("@everyone")
    action(origin, {"workflow_run": run}, "workflow_run")
    assert "@everyone" not in github["comments"][0]["body"]

    (action.folder / "result.json").write_text('{"findings": 3}')
    assert "not what the Action wrote" in action(origin, {"workflow_run": run}, "workflow_run")[1]


def test_the_model_extra_is_installed_only_when_needed(project):
    start(project)
    project.write("broken.schemaops.yaml", "[")
    assert needed_extras(project.tree()) == []
    project.schema({"y": {"type": "boolean", "role": "label"}}, name="b", model={"task": "binary"})
    assert needed_extras(project.tree()) == ["model"]
