"""Add the hook to a pre-commit configuration, leaving every other line as it is."""

import re
from collections.abc import Iterator

from schemaops.core.resources import TEMPLATES
from schemaops.findings import Edit, Keys
from schemaops.git.repo import COMMIT_HOOKS
from schemaops.integrations.origin import Origin
from schemaops.schema.yamltext.document import Document
from schemaops.schema.yamltext.edit import apply_edits
from schemaops.schema.yamltext.nodes import Node
from schemaops.schema.yamltext.semantics import plain
from schemaops.schema.yamltext.write import dump

CONFIG = ".pre-commit-config.yaml"
_WARN_ONLY = "--warn-only"
_DEPENDENCIES = "additional_dependencies"
_HOOK_TYPES = "default_install_hook_types"


class Config:
    def __init__(self, content: bytes) -> None:
        self._document = Document(content, CONFIG, aliases=True)
        root = self._document.root
        repos = root.child("repos")
        if not (root.is_null or root.kind == "mapping") or (repos and repos.kind == "mapping"):
            raise self._document.error("Expected `repos:` with a list below it.", root.start)

    def _hooks(self) -> Iterator[tuple[Keys, Node, Node]]:
        """Yield the key path, repository node and hook node of each schemaops check hook."""
        repos = self._document.root.child("repos")
        for i, repo in enumerate(repos.items if repos else []):
            hooks = repo.child("hooks")
            for j, hook in enumerate(hooks.items if hooks else []):
                name = hook.child("id")
                if name and name.text.startswith("schemaops") and name.text != "schemaops-replay":
                    yield ("repos", i, "hooks", j), repo, hook

    @property
    def has_hook(self) -> bool:
        return any(self._hooks())

    @property
    def origin(self) -> Origin | None:
        """What the hook is pinned to, if it is there and comes from a repository."""
        return next(filter(None, (_pin(repo) for _, repo, _ in self._hooks())), None)

    def with_hook(self, origin: Origin, warn_only: bool, extras: list[str]) -> bytes:
        document = self._document
        if self.has_hook:
            edits = [*self._updates(origin, warn_only), *self._missing_extras(extras)]
            return apply_edits(document, [*edits, *self._hook_types()])
        template = (TEMPLATES / "pre-commit-entry.yaml").read_bytes()
        entry = plain(Document(template, "template").root)
        entry |= {"repo": origin.url, "rev": origin.revision}
        if warn_only:
            entry["hooks"][0]["args"] = [_WARN_ONLY]
        if extras:
            entry["hooks"][0][_DEPENDENCIES] = [f".[{','.join(extras)}]"]
        if document.root.is_null:
            comments = document.content.rstrip() + b"\n" if document.content.strip() else b""
            return comments + dump({_HOOK_TYPES: list(COMMIT_HOOKS), "repos": [entry]}).encode()
        return apply_edits(document, [Edit("insert", ("repos",), [entry]), *self._hook_types()])

    def _hook_types(self) -> list[Edit]:
        """Return edits that enable the commit hook and the hook that a clean merge runs."""
        types = self._document.root.child(_HOOK_TYPES)
        given = [item.text for item in types.items] if types else []
        missing = [name for name in COMMIT_HOOKS if name not in given]
        return [Edit("insert", (_HOOK_TYPES,), missing)] if missing else []

    def _missing_extras(self, extras: list[str]) -> Iterator[Edit]:
        for keys, repo, hook in self._hooks():
            listed = hook.child(_DEPENDENCIES)
            own = [item.text for item in listed.items if item.text[:2] == ".["] if listed else []
            missing = [name for name in extras if name not in re.findall(r"\w+", " ".join(own))]
            if missing and _pin(repo):
                yield Edit("insert", (*keys, _DEPENDENCIES), [f".[{','.join(missing)}]"])

    def _updates(self, origin: Origin, warn_only: bool) -> Iterator[Edit]:
        for keys, repo, hook in self._hooks():
            if _pin(repo) and origin != self.origin:
                yield Edit("set", (*keys[:2], "repo"), origin.url)
                yield Edit("set", (*keys[:2], "rev"), origin.revision)
            arguments = hook.child("args")
            given = [item.text for item in arguments.items] if arguments else []
            if warn_only:
                yield Edit("insert", (*keys, "args"), [_WARN_ONLY])
            elif given == [_WARN_ONLY]:
                yield Edit("remove", (*keys, "args"))
            elif _WARN_ONLY in given:
                yield Edit("remove", (*keys, "args", given.index(_WARN_ONLY)))


def _pin(repo: Node) -> Origin | None:
    """Return a repository entry's URL and `rev`, or None for `repo: local`."""
    url, revision = repo.child("repo"), repo.child("rev")
    return Origin(url.text, revision.text) if url and revision else None
