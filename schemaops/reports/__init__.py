"""Render a Result in each output format."""

from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from schemaops.findings import Result

if TYPE_CHECKING:
    from schemaops.tools.describe import Overview

FORMATS = ("text", "json", "github", "sarif", "junit")


class Style(NamedTuple):
    # Warnings fail too.
    strict: bool = False
    # Leave out notes, and say nothing of a clean run.
    quiet: bool = False
    # Add colour and excerpts.
    terminal: bool = False
    # List the findings that the base has too, which are otherwise only counted.
    show_old: bool = False
    # What the snapshots hold. Only the HTML page shows it, so a Result does not carry it.
    overviews: Sequence["Overview"] = ()


def render(result: Result, format: str = "text", style: Style = Style()) -> str:  # noqa: B008
    if format == "json":
        return result.to_json()
    rendered: str = import_module(f"schemaops.reports.{format}").render(result, style)
    return rendered
