"""Add the pre-commit hook and the GitHub workflow to a repository."""

import re
from collections.abc import Iterator
from itertools import product

from schemaops.core.text import quote
from schemaops.git.atomic import write_file
from schemaops.git.trees import Tree
from schemaops.integrations.extras import needed_extras
from schemaops.integrations.github.workflow import workflow_text
from schemaops.integrations.origin import Origin, find_origin
from schemaops.integrations.precommit import CONFIG, Config

WORKFLOW = ".github/workflows/schemaops.yml"
_CHECKOUT = re.compile(r"uses: actions/checkout@.+")
_REVISION = re.compile(r"(uses: [^@\s]+@|REVISION: ).+")


def install(tree: Tree, url: str | None, revision: str | None, warn_only: bool) -> Iterator[str]:
    """Install the hook and the workflow, and yield a message for each step."""
    before = tree.read(CONFIG) if tree.is_file(CONFIG) else b""
    config = Config(before)
    pinned = config.origin
    # An existing pin is kept unless `--repo` or `--rev` replaces it.
    kept_url, kept_revision = pinned or (None, None)
    origin = find_origin(tree.repo, url or kept_url, revision or kept_revision)
    after = config.with_hook(origin, warn_only, needed_extras(tree))
    if after == before:
        yield f"{CONFIG} already has the hook."
    else:
        write_file(tree.local(CONFIG), after)
        yield f"{'Updated the hook in' if config.has_hook else 'Added the hook to'} {CONFIG}."
    yield _write_workflow(tree, origin, pinned or origin, warn_only)
    if origin.url.startswith(("file:", "/", ".")):
        yield (
            f"Both take schemaops from {quote(origin.url, 400)}, which only this machine has. "
            "For teammates and CI, run this again with `--repo URL`."
        )
    if not tree.repo.has_commit_hook():
        yield "Run `pre-commit install` once in each clone, so that git calls the hook."


def _write_workflow(tree: Tree, origin: Origin, pinned: Origin, warn_only: bool) -> str:
    branch = tree.repo.default_branch()
    dvc = any(path.endswith((".dvc", "dvc.lock")) for path in tree.paths)
    text = workflow_text(*origin, warn_only, dvc, branch)
    if tree.is_file(WORKFLOW):
        present = tree.read(WORKFLOW).decode(errors="replace").replace("\r\n", "\n")
        if not _is_generated(present, pinned, branch):
            advice = f" To match the hook, pin it to {quote(origin.revision)}."
            advice = "" if origin.revision in present else advice
            return f"{WORKFLOW} has edits of your own, so it was left as it is.{advice}"
        # Dependabot may have updated this line.
        checkout = _CHECKOUT.findall(present)[0]
        text = _CHECKOUT.sub(lambda _: checkout, text)
        if present == text:
            return f"{WORKFLOW} is up to date."
    write_file(tree.local(WORKFLOW), text.encode())
    return f"Wrote {WORKFLOW}."


def _is_generated(workflow: str, pinned: Origin, branch: str) -> bool:
    """Whether `install` could have written it. Revisions are ignored, since tools update them."""
    options = product((False, True), repeat=2)
    generated = (workflow_text(*pinned, warn_only, dvc, branch) for warn_only, dvc in options)
    return _REVISION.sub(r"\1", workflow) in (_REVISION.sub(r"\1", text) for text in generated)
