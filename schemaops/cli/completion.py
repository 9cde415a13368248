"""Shell completion for options whose values have several parts."""

import glob
import os

import click

from schemaops.core.rules import CHECKS


def complete_checks(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """The last name of `skew,leak`."""
    earlier, comma, start = typed.rpartition(",")
    return [earlier + comma + check for check in CHECKS if check.startswith(start)]


def complete_data(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """The path of `test=data/ev`."""
    snapshot, equals, start = typed.partition("=")
    paths = []
    for path in sorted(glob.glob(f"{glob.escape(start)}*")) if equals else ():
        # A folder is offered by its contents, or the shell would end the word there.
        paths += sorted(glob.glob(os.path.join(glob.escape(path), "*"))) or [path]
    return [f"{snapshot}={path}" for path in paths]
