"""Compare a run with a base commit: what changed, and which findings are new."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.findings import Fix, Result, Unchecked, Version
from schemaops.git.trees import RefTree, Tree
from schemaops.reports.wording import compares_versions
from schemaops.run import run
from schemaops.run.causes import group_by_cause
from schemaops.run.options import EngineName, Options
from schemaops.run.review.baseline import compare_with_base
from schemaops.run.review.change import TreeDiff

_SHORT_COMMIT = 12


def base_tree(tree: Tree, ref: str, warn: Callable[[str], object]) -> RefTree:
    """Return the tree at the merge base of HEAD and `ref`, so later work on `ref` is ignored."""
    commit = tree.repo.commit(ref)
    fork_point = tree.repo.fork_point(commit, "HEAD")
    if not fork_point:
        warn(
            f"This clone does not show where HEAD parted from {quote(ref)}, so later work there "
            "will look undone. If it is shallow, run `git fetch --unshallow`."
        )
    return RefTree(tree, fork_point or commit)


def review(tree: Tree, options: Options) -> Result:
    """Run the checks. With a base, give each finding a status and add the schemas' changes."""
    if (base := options.base) is None:
        return run(tree, options)
    change = TreeDiff(tree, base, options.paths, options.cache)
    result = run(tree, replace(options, renamed=change.former_schemas, data_diff=True))
    compare_with_base(result, change, options)
    group_by_cause(result.findings)
    if "validation" in options.only:
        _prepend(change.result_for({info.name for info in result.datasets}), result)
    result.base = base.commit
    _require_readable(base, result)
    return result


def diff(tree: Tree, base: RefTree, cache: bool = True, engine: EngineName = "local") -> Result:
    """Return the schemas' changes, and how each snapshot differs from its own earlier version."""
    change = TreeDiff(tree, base, None, cache)
    options = Options(
        paths=sorted(change.paths),
        only=("history",),
        code=False,
        base=base,
        data_diff=True,
        cache=cache,
        engine=engine,
        renamed=change.former_schemas,
    )
    result = run(tree, options)
    result.findings = list(filter(compares_versions, result.findings))
    # Schemas can be compared without the data, so data that is not pulled is no error.
    result.unchecked = list(map(_skipped_if_not_pulled, result.unchecked))
    result.base = base.commit
    _prepend(change.result, result)
    _require_readable(base, result)
    for finding in result.findings:
        finding.status = "new"
    return result


def report(tree: Tree, options: Options) -> Result:
    """Run `review`, and add the proposed patch to its result."""
    from schemaops.run.propose import propose

    result = review(tree, options)
    proposal = propose(tree, options, everything=False, result=result)
    result.patch = proposal.patch.decode(errors="replace")
    edits = [*proposal.applied, *proposal.withheld]
    fixes = dict.fromkeys((path, edit.summary, edit.risk) for path, edit in edits)
    result.fixes = [Fix(path=path, summary=summary, risk=risk) for path, summary, risk in fixes]
    _add_code_versions(result, tree)
    return result


def _add_code_versions(result: Result, tree: Tree) -> None:
    """Use HEAD, if it exists, as the code version of training runs that do not record one."""
    recorded = {version.dataset for version in result.versions if version.part == "code"}
    if unrecorded := sorted({version.dataset for version in result.versions} - recorded):
        with suppress(SchemaopsError):
            head = tree.repo.commit("HEAD")[:_SHORT_COMMIT]
            base = result.base and result.base[:_SHORT_COMMIT]
            result.versions += [
                Version(dataset=dataset, part="code", value=head, before=base)
                for dataset in unrecorded
            ]


def _require_readable(base: RefTree, result: Result) -> None:
    if base.read_error:
        message = f"The base could not be read, so breaking changes are unknown. {base.read_error}"
        result.unchecked.append(Unchecked(message=message))


def _skipped_if_not_pulled(item: Unchecked) -> Unchecked:
    return replace(item, cause="skipped") if item.cause == "not-pulled" else item


def _prepend(changes: Result, result: Result) -> None:
    """Add the schema changes to the result, first, since they often cause the other findings."""
    result.findings[:0] = changes.findings
    result.changes = changes.changes
    reported = {(item.location, item.message) for item in result.unchecked}
    result.unchecked += [u for u in changes.unchecked if (u.location, u.message) not in reported]
