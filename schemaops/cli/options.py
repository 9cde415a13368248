"""Options and arguments that several commands share."""

import functools
import glob
import os
from collections.abc import Callable, Iterable
from typing import Any

import click

from schemaops.cli.completion import complete_checks, complete_data
from schemaops.core.errors import SchemaopsError
from schemaops.core.plugins import Plugins
from schemaops.core.rules import CHECKS, checks_named
from schemaops.core.text import quote
from schemaops.git.repo import Repo


def comma_separated(given: Iterable[str]) -> list[str]:
    """Flatten a repeatable, comma-separated option into a list of names."""
    return [name.strip() for text in given for name in text.split(",") if name.strip()]


def _data(
    ctx: click.Context, _: click.Parameter, given: tuple[str, ...]
) -> dict[tuple[str | None, str], str]:
    data: dict[tuple[str | None, str], str] = {}
    for text in given:
        target, _equals, path = text.partition("=")
        dataset, _colon, snapshot = target.rpartition(":")
        if "://" in target:
            # Not quoted, since a URL may hold credentials.
            raise click.BadParameter("Write [DATASET:]SNAPSHOT=URL.")
        if not snapshot or not path:
            raise click.BadParameter(f"Write [DATASET:]SNAPSHOT=FILE, not {quote(text)}.")
        data[dataset or None, snapshot] = os.path.expanduser(path)
    return data


only = click.option(
    "--only",
    multiple=True,
    metavar="C,C",
    callback=lambda _ctx, _param, given: checks_named(comma_separated(given) or CHECKS),
    shell_complete=complete_checks,
    help=f"From {', '.join(CHECKS)}.",
)
data = click.option(
    "--data",
    multiple=True,
    metavar="[DATASET:]SNAPSHOT=FILE",
    callback=_data,
    shell_complete=complete_data,
    help="Read a snapshot from any file, a URL, or - for standard input.",
)
as_of = click.option(
    "--as-of",
    type=click.DateTime(["%Y-%m-%d"]),
    metavar="DATE",
    callback=lambda _ctx, _param, moment: moment and moment.date(),
    help="Judge waivers and ages as on this day.",
)
plugin = click.option(
    "--plugin",
    "plugins",
    multiple=True,
    type=click.Path(),
    metavar="FILE",
    # The Action gives one file a line.
    callback=lambda _ctx, _param, given: Plugins(
        [os.path.expanduser(line) for text in given for line in text.splitlines() if line]
    ),
    help="Load your own rules from this Python file.",
)
strict = click.option("--strict", is_flag=True, help="Fail on warnings too.")
force = click.option(
    "--force", is_flag=True, help="Replace an output even if git could not restore it."
)
no_cache = click.option("--no-cache", is_flag=True, help="Neither read nor write the cache.")
quote_character = click.option(
    "--quote", type=click.Choice(['"', "'", "none"]), help="What encloses cells in delimited text."
)
escape_character = click.option(
    "--escape", type=click.Choice(["\\"]), help="What escapes a quote or delimiter in a cell."
)


def chosen(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add `--sheet`, `--table` and `--query`. The command gets the one given, as `chosen`."""

    def collect(ctx: click.Context, option: click.Parameter, value: str | None) -> None:
        given = ctx.params.setdefault("chosen", {})
        if value and given:
            raise click.UsageError("Give only one of --sheet, --table and --query.")
        given |= {option.name: value} if value else {}

    for flag, help_ in (
        ("--query", "A SELECT statement that gives the rows of a database."),
        ("--table", "The table of a database."),
        ("--sheet", "The sheet of a workbook."),
    ):
        command = click.option(flag, expose_value=False, callback=collect, help=help_)(command)
    return command


def reading(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the options that say how files are read. The command gets them as `spec`."""

    @click.option("--encoding", default="utf-8", help="The encoding of text files.")
    @quote_character
    @escape_character
    @chosen
    @click.option("--no-header", is_flag=True, help="The first row is data.")
    @functools.wraps(command)
    def with_spec(no_header: bool, chosen: dict[str, str], **given: Any) -> Any:
        from schemaops.schema.snapshot import SnapshotSpec

        keys = {key: given.pop(key) for key in ("encoding", "quote", "escape")}
        return command(
            spec=SnapshotSpec(path="", header=not no_header, **keys).choosing(chosen), **given
        )

    return with_spec


def inside(repo: Repo, typed: str) -> str:
    """Return the root-relative form of a path that must lie in the repository."""
    if "://" in typed:
        raise SchemaopsError("Give a URL to `check --data`, or draw a file from it with `sample`.")
    path = repo.relative(typed)
    if path is None:
        raise SchemaopsError(
            "This is outside the repository. `check --data` reads such files.", typed
        )
    return path


def existing(repo: Repo, typed: Iterable[str]) -> list[str] | None:
    """Return root-relative paths, or None for all. Each must exist on disk or in git."""
    # Windows shells leave globs to the program.
    matches = ([p] if os.path.lexists(p) else glob.glob(p, recursive=True) or [p] for p in typed)
    paths = [inside(repo, path) for matched in matches for path in sorted(matched)]
    for path in paths:
        exists = os.path.lexists(os.path.join(repo.root, path))
        if not exists and not repo.names("ls-files", "--", path) and path not in repo.staged:
            raise SchemaopsError("No such file or folder.", path)
    return paths or None
