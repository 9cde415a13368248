"""Print a Result in the format that was asked for."""

import os
import sys

import click

from schemaops.findings import Result
from schemaops.reports import FORMATS, Style, render

format_option = click.option(
    "--format", "format_", type=click.Choice(FORMATS), default="text", show_default=True
)
quiet_option = click.option(
    "-q", "--quiet", is_flag=True, help="Leave out notes, and print nothing for a clean run."
)


def is_terminal() -> bool:
    """pre-commit gives a hook a terminal only if it has one itself."""
    return sys.stdout.isatty() and os.environ.get("TERM") != "dumb"


def show(result: Result, format_: str = "text", strict: bool = False, quiet: bool = False) -> int:
    """Print the result and return the exit code."""
    terminal = format_ == "text" and is_terminal()
    text = render(result, format_, Style(strict, quiet, terminal))
    if terminal:
        click.echo(text, nl=False, color=not os.environ.get("NO_COLOR"))
    else:
        sys.stdout.write(text)
    return result.exit_code(strict)
