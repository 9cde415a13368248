"""The `replay` command: rerun a pipeline and compare its outputs."""

import click

from schemaops.cli import options, output
from schemaops.cli.process import allow_pandas


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Let one `--output` take several paths, as a shell's glob gives them."""
        end = args.index("--") if "--" in args else 0
        spelt: list[str] = []
        for word in args[:end]:
            if spelt[-2:-1] in (["-o"], ["--output"]) and not word.startswith("-"):
                spelt.append("--output")
            spelt.append(word)
        return super().parse_args(ctx, spelt + args[end:])


@click.command("replay", cls=_Command, context_settings={"allow_interspersed_args": False})
@click.option(
    "-o",
    "--output",
    "outputs",
    multiple=True,
    required=True,
    type=click.Path(),
    help="The files and folders that the command writes.",
)
@click.option(
    "--hold",
    multiple=True,
    type=click.Choice(["hash-seed", "time-zone", "clock", "listing"]),
    help="Keep this condition the same in all runs. Signed cloud requests need the real clock.",
)
@click.option(
    "--twice", is_flag=True, help="Skip the further runs, up to seven, that find the cause."
)
@click.option("--keep", type=click.Path(), metavar="FOLDER", help="Save both runs' outputs here.")
@output.format_option
@options.strict
@click.option("--from-hook", is_flag=True, hidden=True)
@click.argument("words", nargs=-1, required=True, metavar="-- COMMAND...", type=click.UNPROCESSED)
def command(
    outputs: tuple[str, ...],
    hold: tuple[str, ...],
    twice: bool,
    keep: str | None,
    format_: str,
    strict: bool,
    from_hook: bool,
    words: tuple[str, ...],
) -> int:
    """Run COMMAND twice in different conditions, and compare what it writes.

    The hash seed and time zone differ and, for Python, the clock and the order of directory
    listings. The outputs that were there before are put back afterwards.

    COMMAND gets no shell (write `-- sh -c '...'`) and no standard input, and prints to standard
    error. The exit code is 0 if the runs agree and 1 if they differ. It is 2 if COMMAND fails,
    writes nothing to an output, or writes only empty files and tables.

    \b
    Example:
      schemaops replay --output data/train.csv -- python prepare.py
    """
    allow_pandas()
    from schemaops.tools.replay import replay
    from schemaops.tools.replay.conditions import outside_own_environment

    base = outside_own_environment() if from_hook else None
    result = replay(
        words, outputs, hold=hold, explain=not twice, keep=keep, base=base, warn=output.warn
    )
    return output.show(result, format_, strict)
