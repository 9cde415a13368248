"""What `schemaops install` pins, and when it rewrites the workflow."""

import re
import subprocess
import sys
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from threading import Thread

import pytest
from run.pull_requests import sha
from support import ROOT, Project

from schemaops.core.errors import SchemaopsError
from schemaops.integrations.install import WORKFLOW, install
from schemaops.integrations.origin import Origin
from schemaops.integrations.precommit import CONFIG

LOCAL = """\
default_install_hook_types: [pre-commit, pre-merge-commit]
repos:
  - repo: local
    hooks:
      - id: schemaops
        name: schemaops
        entry: schemaops hook
        language: system
"""


def test_a_local_hook_is_kept_and_is_not_taken_for_the_actions_address(project, monkeypatch):
    recorded = Origin("https://github.com/team/schemaops", "v1")
    monkeypatch.setattr("schemaops.integrations.origin._recorded", lambda: recorded)
    project.write(CONFIG, LOCAL)
    for revision in (None, "v1"):
        said = list(install(project.tree(), None, revision, warn_only=False))
        assert "already has the hook" in said[0] and project.read(CONFIG) == LOCAL
        assert "uses: team/schemaops@v1" in project.read(WORKFLOW)


@pytest.fixture
def upstream(tmp_path_factory):
    """A repository that publishes the hooks, with two releases."""
    upstream = Project(tmp_path_factory.mktemp("upstream"))
    upstream.write(".pre-commit-hooks.yaml", (ROOT / ".pre-commit-hooks.yaml").read_bytes())
    for tag in ("20260131", "v2"):
        upstream.commit()
        upstream.git("tag", tag)
    return upstream


def installed(project, url=None, revision=None):
    return " ".join(install(project.tree(), url, revision, warn_only=False))


def test_a_short_hash_is_expanded_from_a_local_repository(project, upstream):
    commit = sha(upstream, "HEAD^")
    installed(project, upstream.root.as_uri(), commit[:7])
    assert commit in project.read(WORKFLOW) and commit in project.read(CONFIG)


def test_a_short_hash_is_expanded_from_a_server_or_refused(project, upstream):
    upstream.git("update-server-info")
    handler = partial(SimpleHTTPRequestHandler, directory=upstream.root)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/.git"
        with pytest.raises(SchemaopsError, match="full hash or a tag"):
            installed(project, url, "abcdef0")
        assert not (project.root / CONFIG).exists()
        installed(project, url, sha(upstream)[:7])
        assert sha(upstream) in project.read(WORKFLOW)
        installed(project, url, "20260131")
        assert "REVISION: '20260131'" in project.read(WORKFLOW)
        server.shutdown()


def test_the_workflow_follows_autoupdate_and_keeps_dependabots_update(project, upstream):
    installed(project, upstream.root.as_uri(), "20260131")
    project.write(WORKFLOW, re.sub("checkout@.*", "checkout@v99", project.read(WORKFLOW)).encode())
    subprocess.run([sys.executable, "-m", "pre_commit", "autoupdate"], cwd=project.root, check=True)
    assert f"Wrote {WORKFLOW}" in installed(project)
    assert "REVISION: v2" in project.read(WORKFLOW) and "checkout@v99" in project.read(WORKFLOW)
    assert "is up to date" in installed(project)

    edited = project.read(WORKFLOW).replace("ubuntu-latest", "self-hosted")
    project.write(WORKFLOW, edited.encode())
    assert "pin it to `v3`" in installed(project, revision="v3")
    assert project.read(WORKFLOW) == edited
