"""The `fuzz` command: test a function on rows generated from a schema."""

import sys
from typing import TYPE_CHECKING

import click

from schemaops.cli import output
from schemaops.cli.process import allow_pandas

if TYPE_CHECKING:
    from schemaops.tools.synth.function import Frame


@click.command("fuzz")
@click.argument("schema", type=click.Path())
@click.argument("target", metavar="MODULE:FUNCTION")
@click.option("--rows", type=click.IntRange(min=1), default=300, show_default=True)
@click.option("--seed", type=int, default=0, show_default=True)
@click.option(
    "--as",
    "frame",
    type=click.Choice(["pandas", "polars", "arrow"]),
    help="The kind of table to pass. By default the parameter's annotation decides, then the "
    "module's imports, and then it is pandas if that is installed.",
)
@click.option("--snapshot", metavar="NAME", help="Leave out the columns that it may lack.")
@output.format_option
@click.option("--patch", is_flag=True, help="Print only the patch to the schema, for `git apply`.")
@click.option("--write", is_flag=True, help="Add the proposed constraints to the schema.")
def command(
    schema: str,
    target: str,
    rows: int,
    seed: int,
    frame: "Frame | None",
    snapshot: str | None,
    format_: str,
    patch: bool,
    write: bool,
) -> int:
    """Call a function with rows drawn from SCHEMA, and find the cells that break it.

    An exception fails, and so does NaN or infinity in what it returns. Every category and edge
    case gets a row, whatever --rows says. The exit codes are those of `check`.

    Name a module in the current folder or in `src`, or write path/to/file.py:FUNCTION.

    \b
    Example:
      schemaops fuzz schemas/taxi.schemaops.yaml features:prepare
    """
    allow_pandas()
    from schemaops.tools.synth.function import load_function
    from schemaops.tools.synth.fuzz import fuzz, patch_for_reading

    function = load_function(target)
    result = fuzz(
        schema, function, rows=rows, seed=seed, frame=frame, snapshot=snapshot, write=write
    )
    if patch:
        sys.stdout.write(result.patch)
        return result.exit_code()
    code = output.show(result, format_)
    if format_ == "text":
        sys.stdout.write(patch_for_reading(result, write))
    return code
