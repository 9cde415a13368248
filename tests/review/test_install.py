"""`schemaops install` beside a hook that the team runs from its own environment."""

from schemaops.integrations.install import WORKFLOW, install
from schemaops.integrations.origin import Origin
from schemaops.integrations.precommit import CONFIG

LOCAL = """\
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
