"""The `propose` command: print a patch that fixes findings."""

import os
import sys
from typing import TYPE_CHECKING

import click

from schemaops.cli import options
from schemaops.cli.progress_bar import progress_bar
from schemaops.core.plugins import Plugins
from schemaops.core.text import printable
from schemaops.git.repo import Repo
from schemaops.git.trees import Tree, base_or_none

if TYPE_CHECKING:
    from schemaops.findings import Edit


@click.command("propose")
@click.argument("paths", nargs=-1, type=click.Path())
@click.option("--write", is_flag=True, help="Edit the files instead of printing a patch.")
@click.option(
    "--all",
    "everything",
    is_flag=True,
    help="Include edits that may bless a bug or change results.",
)
@options.data
@options.plugin
def command(
    paths: tuple[str, ...],
    write: bool,
    everything: bool,
    data: dict[tuple[str | None, str], str],
    plugins: Plugins,
) -> int:
    """Print a patch that updates the schemas to fit the data, and seeds and sorts code.

    \b
    Example:
      schemaops propose --write
    """
    from schemaops.run.options import Options
    from schemaops.run.propose import propose

    tree = Tree(Repo())
    # The hook compares with HEAD, so the patch must fix the findings of that comparison too.
    base = None if data else base_or_none(tree.repo, "HEAD")
    asked = Options(paths=options.existing(tree.repo, paths), data=data, base=base, plugins=plugins)
    with progress_bar():
        proposal = propose(tree, asked, everything)
    if write:
        proposal.write(tree)
    else:
        sys.stdout.buffer.write(proposal.patch)
    said = []
    for heading, edits in (
        ("Changed" if write else "Proposed", proposal.applied),
        (
            "Left out, since they may bless a bug or change results (`--all` includes them)",
            proposal.withheld,
        ),
        ("To do by hand, since other lines depend on them", proposal.impossible),
        (
            "To fix by hand, since these edits left the finding in place or the code unparsable",
            proposal.ineffective,
        ),
    ):
        said += [f"{heading}:", *_summaries(edits)] if edits else []
    said += [
        f"error: {item.location or item.dataset}: {item.message}" for item in proposal.unchecked
    ]
    if proposal.files and not write and os.path.realpath(".") != tree.repo.root:
        said.append("Apply this at the root of the repository: below it, git may skip it silently.")
    click.echo("\n".join(map(printable, said or ["No changes to propose."])), err=True)
    return 2 if proposal.unchecked else 0


def _summaries(edits: list[tuple[str, "Edit"]]) -> list[str]:
    """Return a line for each edit. A risk that several share is stated once, below them."""
    by_risk: dict[str | None, dict[str, None]] = {}
    for path, edit in edits:
        by_risk.setdefault(edit.risk, {})[f"  {path}: {edit.summary}"] = None
    lines = []
    for risk, summaries in by_risk.items():
        if risk and len(summaries) > 1:
            lines += [f"{summary}." for summary in summaries]
            lines.append(f"    With these {len(summaries)} edits, {risk}.")
        else:
            lines += [f"{summary}; but {risk}." if risk else f"{summary}." for summary in summaries]
    return lines
