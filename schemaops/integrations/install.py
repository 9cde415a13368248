"""Set a repository up: the pre-commit hook and the GitHub workflow."""

from collections.abc import Iterator
from itertools import product

from schemaops.integrations.github.workflow import workflow_text
from schemaops.integrations.origin import Origin, find_origin
from schemaops.integrations.precommit import CONFIG, Config
from schemaops.repo.atomic import write_file
from schemaops.repo.trees import Tree
from schemaops.text import quote

WORKFLOW = ".github/workflows/schemaops.yml"


def install(tree: Tree, url: str | None, revision: str | None, warn_only: bool) -> Iterator[str]:
    """Yield what was done, a sentence at a time."""
    before = tree.read(CONFIG) if tree.is_file(CONFIG) else b""
    config = Config(before)
    pinned = config.origin
    # A team's pin stays until someone asks for another.
    kept_url, kept_revision = pinned or (None, None)
    origin = find_origin(url or kept_url, revision or kept_revision)
    after = config.with_hook(origin, warn_only)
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
    attributes = [path for path in tree.paths if path.endswith(".gitattributes")]
    lfs = any(tree.is_file(path) and b"filter=lfs" in tree.read(path) for path in attributes)
    dvc = any(path.endswith((".dvc", "dvc.lock")) for path in tree.paths)
    text = workflow_text(*origin, warn_only, lfs, dvc, branch)
    if tree.is_file(WORKFLOW):
        present = tree.read(WORKFLOW).replace(b"\r\n", b"\n")
        if present == text.encode():
            return f"{WORKFLOW} is up to date."
        if present not in _unedited_workflows(pinned, branch):
            return f"{WORKFLOW} has edits of your own, so it was left as it is."
    write_file(tree.local(WORKFLOW), text.encode())
    return f"Wrote {WORKFLOW}."


def _unedited_workflows(pinned: Origin, branch: str) -> Iterator[bytes]:
    """Yield every workflow that an earlier `install` may have written."""
    for warn_only, lfs, dvc in product((False, True), repeat=3):
        yield workflow_text(*pinned, warn_only, lfs, dvc, branch).encode()
