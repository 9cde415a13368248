"""The command line: a module for each command, loaded only when it is used."""

import os
import sys
from importlib import import_module

import click

from schemaops import __version__
from schemaops.cli.process import leave, prepare_process
from schemaops.errors import SchemaopsError
from schemaops.text import printable

_FOLDER = os.path.join(os.path.dirname(__file__), "commands")


class _LazyGroup(click.Group):
    """`commands/NAME.py` defines `command`. A trailing underscore spares Python's keywords."""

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


def main() -> None:
    prepare_process()
    try:
        code = schemaops.main(prog_name="schemaops", standalone_mode=False) or 0
        sys.stdout.flush()
    except click.ClickException as error:
        error.show()
        code = 2
    except (click.Abort, KeyboardInterrupt):
        code = _fail("Interrupted.", 130)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 2
    except (SchemaopsError, OSError) as error:
        code = _fail(str(error))
    except Exception as error:
        if os.environ.get("SCHEMAOPS_DEBUG"):
            raise
        # The exception's own text is left out, since it may quote private data.
        code = _fail(
            f"schemaops crashed with {type(error).__name__}. This is a bug; "
            "run it again with SCHEMAOPS_DEBUG=1 to see where."
        )
    leave(code)


def _fail(message: str, code: int = 2) -> int:
    print(f"error: {printable(message)}", file=sys.stderr)
    return code
