"""Shell completion for options whose values have several parts."""

import glob
import os

import click

from schemaops.core.rules import CHECKS


def complete_checks(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """Complete the last check name in a comma-separated list, such as `skew,leak`."""
    earlier, comma, start = typed.rpartition(",")
    return [earlier + comma + check for check in CHECKS if check.startswith(start)]


def complete_data(_: click.Context, __: click.Parameter, typed: str) -> list[str]:
    """Complete the path in a `SNAPSHOT=PATH` value, such as `test=data/ev`."""
    snapshot, equals, start = typed.partition("=")
    paths = []
    for path in sorted(glob.glob(f"{glob.escape(start)}*")) if equals else ():
        # Offer a folder's contents, since the shell would add a space after the folder itself.
        paths += sorted(glob.glob(os.path.join(glob.escape(path), "*"))) or [path]
    return [f"{snapshot}={path}" for path in paths]
