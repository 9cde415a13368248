"""The `schemaops` command. Each subcommand is a module, loaded only when it is used."""

import os
import re
import sys
from importlib import import_module

import click

from schemaops import __version__

_FOLDER = os.path.join(os.path.dirname(__file__), "commands")
# Such as `host=db password=secret`, which "No such file" would print.
_CONNECTION_STRING = r"(?!--query)(?=\S*=)(?=.*\b(host|dbname)=)(.*[ =])?password="


class _LazyGroup(click.Group):
    """A command group that lazily imports `commands/NAME.py` (`NAME_.py` for a keyword)."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(_modules())

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        module = _modules().get(cmd_name)
        return import_module(f"schemaops.cli.commands.{module}").command if module else None


def _modules() -> dict[str, str]:
    stems = (name[:-3] for name in os.listdir(_FOLDER) if name.endswith(".py") and name[0] != "_")
    return {stem.rstrip("_").replace("_", "-"): stem for stem in stems}


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__, message="schemaops %(version)s")
def schemaops() -> None:
    """Check ML data and code against schemas that are reviewed in git.

    \b
    Example:
      schemaops init data/train.csv --test data/test.csv --label churned
      schemaops check
      schemaops install
    """


def run_command() -> int:
    """Run the command given in `sys.argv`, and return its exit code."""
    try:
        if any("password=" in text and re.match(_CONNECTION_STRING, text) for text in sys.argv):
            raise click.UsageError("Give the database as a URL: postgresql://USER@HOST/DATABASE.")
        # On Windows, click would expand even quoted globs, which belong in the schema as typed.
        code = schemaops.main(
            prog_name="schemaops", standalone_mode=False, windows_expand_args=False
        )
        return code or 0
    except click.ClickException as error:
        error.show()
        return 2
    except click.Abort:
        raise KeyboardInterrupt from None
