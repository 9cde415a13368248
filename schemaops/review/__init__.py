"""A run that is compared with a base: what changed, and which findings the change brings."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from schemaops.errors import SchemaopsError
from schemaops.findings import Finding, Fix, Result, Unchecked, Version
from schemaops.repo.trees import RefTree, Tree
from schemaops.review.baseline import compare_with_base
from schemaops.review.change import Change
from schemaops.runner import run
from schemaops.runner.options import Options
from schemaops.text import quote


def base_tree(tree: Tree, ref: str, warn: Callable[[str], object]) -> RefTree:
    """Return where HEAD parted from `ref`, so that later work there is not taken for undone."""
    commit = tree.repo.commit(ref)
    try:
        commit = tree.repo.run("merge-base", commit, "HEAD").decode().strip()
    except SchemaopsError:
        warn(
            f"This clone does not show where HEAD parted from {quote(ref)}, so later work there "
            "will look undone. If it is shallow, run `git fetch --unshallow`."
        )
    return RefTree(tree, commit)


def review(tree: Tree, options: Options) -> Result:
    """Run the checks. With a base, give each finding a status and add the schemas' changes."""
    if options.base is None:
        return run(tree, options)
    change = Change(tree, options.base, options.paths)
    result = run(tree, replace(options, renamed=change.former_schemas))
    compare_with_base(result, change, options)
    _drop_echoes(result)
    if "validation" in options.only:
        _prepend(change.result_for({info.name for info in result.datasets}), result)
    result.base = options.base.commit
    return result


def diff(tree: Tree, base: RefTree, cache: bool = True) -> Result:
    """Return the schemas' changes, and how each snapshot differs from its own earlier version."""
    change = Change(tree, base, None)
    options = Options(
        paths=sorted(change.paths),
        only=("skew",),
        code=False,
        base=base,
        cache=cache,
        renamed=change.former_schemas,
    )
    skew = run(tree, options)
    result = Result(
        findings=[f for f in skew.findings if _looks_back(f)],
        distributions=[d for d in skew.distributions if d.baseline == "earlier"],
        # Data that is not here leaves the schemas' meaning as clear as it was.
        unchecked=[_unless_absent(item) for item in skew.unchecked],
        datasets=skew.datasets,
        base=base.commit,
    )
    _prepend(change.result, result)
    for finding in result.findings:
        finding.status = "new"
    return result


def report(tree: Tree, options: Options) -> Result:
    """Review, and add the patch."""
    from schemaops.runner.propose import propose

    result = review(tree, options)
    proposal = propose(tree, options, everything=False, result=result)
    result.patch = proposal.patch.decode()
    edits = [*proposal.applied, *proposal.withheld]
    fixes = {(path, edit.summary, edit.risk): None for path, edit in edits}
    result.fixes = [Fix(path=path, summary=summary, risk=risk) for path, summary, risk in fixes]
    _add_code_versions(result, tree)
    return result


def _add_code_versions(result: Result, tree: Tree) -> None:
    """A run that does not record its code is taken to be of this commit, if there is one yet."""
    recorded = {version.dataset for version in result.versions if version.part == "code"}
    with suppress(SchemaopsError):
        for dataset in sorted({version.dataset for version in result.versions} - recorded):
            value, before = tree.repo.commit("HEAD")[:12], result.base and result.base[:12]
            result.versions.append(
                Version(dataset=dataset, part="code", value=value, before=before)
            )


def _looks_back(finding: Finding) -> bool:
    return finding.check == "skew" and (finding.subject or "").startswith("earlier")


def _drop_echoes(result: Result) -> None:
    """That a column differs from its earlier version adds nothing to a fault that it brings."""
    told = {
        (f.dataset, f.snapshot, name)
        for f in result.failing(strict=True)
        if not _looks_back(f)
        for name in f.columns
    }
    result.findings = [
        f
        for f in result.findings
        if not (_looks_back(f) and f.columns and (f.dataset, f.snapshot, f.columns[0]) in told)
    ]


def _unless_absent(item: Unchecked) -> Unchecked:
    return replace(item, cause="skipped") if item.cause == "not-pulled" else item


def _prepend(changes: Result, result: Result) -> None:
    """A changed schema is the likeliest cause of what follows it."""
    result.findings[:0] = changes.findings
    result.changes = changes.changes
    told = {(item.location, item.message) for item in result.unchecked}
    result.unchecked += [u for u in changes.unchecked if (u.location, u.message) not in told]
