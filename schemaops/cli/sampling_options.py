"""The options and the summary that `sample` and `split` share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from schemaops.cli.options import chosen, comma_separated, escape_character, force, quote_character
from schemaops.core.text import counted, listing, percent, printable

if TYPE_CHECKING:
    from schemaops.tools.sampling import RowCounts
    from schemaops.tools.sampling.plan import Plan


def share(text: str) -> float:
    from decimal import Decimal

    try:
        value = float(Decimal(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
    except (ArithmeticError, ValueError):
        value = 0
    if not 0 < value <= 1:
        raise click.BadParameter("A share is above 0 and at most 1, such as 0.05 or 5%.")
    return value


def _columns(flag: str, help_: str) -> Callable[[Any], Any]:
    return click.option(
        flag,
        multiple=True,
        metavar="C,C",
        callback=lambda _ctx, _param, given: comma_separated(given),
        help=help_,
    )


def shared_options(function: Callable[..., Any]) -> Callable[..., Any]:
    """Add the click options that match the fields of `sampling.plan.SamplingOptions`."""
    options: list[Callable[[Any], Any]] = [
        click.argument("source", type=click.Path(allow_dash=True)),
        _columns("--key", "The columns to hash; by default the schema's split key, or its ids."),
        click.option(
            "--salt", help="Makes this choice independent of others; by default the schema's."
        ),
        click.option(
            "--schema",
            type=click.Path(exists=True, dir_okay=False),
            help="By default the one that has the output, or the source, as a snapshot.",
        ),
        _columns("--drop", "Leave these columns out."),
        _columns("--mask", "Write `***` or, with SCHEMAOPS_MASK_SECRET set, a pseudonym."),
        _columns("--keep", "Copy these although a schema marks them as sensitive."),
        click.option("--encoding", help="The encoding of a text source; by default UTF-8."),
        quote_character,
        escape_character,
        chosen,
        force,
    ]
    for option in reversed(options):
        function = option(function)
    return function


def print_summary(plan: "Plan", counts: "RowCounts") -> None:
    """Print warnings and row counts to stderr, since the rows may be on stdout."""
    lines = [f"warning: {warning}" for warning in counts.warnings]
    lines += [
        f"Wrote {rows:,} of {counted(counts.read, 'row')} ({percent(rows / counts.read)}) to "
        f"{'standard output' if path == '-' else path}, by {listing(plan.key)}."
        for path, rows in counts.written.items()
    ]
    click.echo("\n".join(map(printable, lines)), err=True)
