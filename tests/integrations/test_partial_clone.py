"""A checkout with `filter` or `sparse-checkout`, whose files are fetched when they are read."""

import json

import msgspec
import pytest
from integrations import stand_in
from run.pull_requests import SCHEMA, merge_for_testing, sha, start
from support import Project

from schemaops.findings import Result


@pytest.mark.parametrize("sparse", [False, True])
def test_the_base_is_read_with_the_token_or_the_run_fails(project, tmp_path, sparse):
    project.write("notes/a.txt", "a")
    start(project)
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("checkout", "-q", "-b", "topic")
    project.write("data.schemaops.yaml", SCHEMA.partition("  age:")[0])
    project.table("train.csv", {"plan": ["basic", "plus"] * 10})
    project.commit()
    (tmp_path / "event").write_text(json.dumps(merge_for_testing(project)))
    clone = Project(tmp_path / "clone")
    clone.git("remote", "add", "origin", project.root.as_uri())
    clone.git("fetch", "-q", "--filter=blob:none", "origin", "refs/pull/7/merge:refs/remotes/pull")
    if sparse:
        clone.git("sparse-checkout", "set", "--no-cone", "/train.csv")
    clone.git("checkout", "-q", "--detach", "pull")

    def review(server, token):
        names = {"EVENT_NAME": "pull_request", "EVENT_PATH": tmp_path / "event"}
        names |= {"REPOSITORY": "team/data", "SERVER_URL": server, "API_URL": server}
        variables = {f"GITHUB_{name}": str(value) for name, value in names.items()}
        clone.cli("github", "review", tmp_path, env=variables | {"SCHEMAOPS_TOKEN": token})
        return msgspec.json.decode((tmp_path / "result.json").read_bytes(), type=Result)

    with stand_in.serving(stand_in.new_state(repository=str(project.root))) as url:
        server = url.removesuffix("/api/v3")
        clone.git("remote", "set-url", "origin", f"{server}/git")
        assert review(server, "wrong-token").exit_code() == 2
        for command in ("check", "diff"):
            environment = {"GIT_TERMINAL_PROMPT": "0"}
            clone.cli(command, "--base", sha(project, "main"), env=environment, code=2)
        result = review(server, stand_in.TOKEN)
    assert [finding.rule for finding in result.failing()] == ["column-removed"]
    assert result.exit_code() == 1
