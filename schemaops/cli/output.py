"""Print a Result in the format that was asked for."""

import os
import sys

import click

from schemaops.cli.process import allow_pandas
from schemaops.findings import Result
from schemaops.reports import FORMATS, Style, render


def _engine(ctx: click.Context, _: click.Parameter, name: str) -> str:
    if name == "spark":
        allow_pandas()
    return name


format_option = click.option(
    "--format", "format_", type=click.Choice(FORMATS), default="text", show_default=True
)
engine_option = click.option(
    "--engine",
    type=click.Choice(["local", "spark"]),
    default="local",
    callback=_engine,
    help="Scan on this machine, or on the Spark cluster that your Spark settings name.",
)
show_old_option = click.option(
    "--show-old", is_flag=True, help="List the findings that the base has too, not just count them."
)
quiet_option = click.option(
    "-q", "--quiet", is_flag=True, help="Leave out notes, and print nothing for a clean run."
)


def is_terminal() -> bool:
    """Whether stdout is a terminal. Under pre-commit, it is only if pre-commit's own is."""
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def warn(message: str) -> None:
    click.echo(f"warning: {message}", err=True)


def show(
    result: Result,
    format_: str = "text",
    strict: bool = False,
    quiet: bool = False,
    show_old: bool = False,
) -> int:
    """Print the result and return the exit code."""
    terminal = format_ == "text" and is_terminal()
    text = render(result, format_, Style(strict, quiet, terminal, show_old))
    if terminal:
        click.echo(text, nl=False, color=not os.environ.get("NO_COLOR"))
    else:
        sys.stdout.write(text)
    return result.exit_code(strict)
