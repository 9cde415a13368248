"""The CLI's entry point, which turns errors into messages and exit codes."""

import gc
import os
import sys

from schemaops.cli.process import prepare_process
from schemaops.core.errors import SchemaopsError


def main() -> None:
    try:
        prepare_process()
        # Imported here, so that Ctrl-C during start-up is handled like any other.
        from schemaops.cli.group import run_command

        code = run_command()
        sys.stdout.flush()
    except KeyboardInterrupt:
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
    # Otherwise Python searches all of numpy and Arrow for garbage as it exits.
    gc.freeze()
    sys.exit(code)


def _fail(message: str, code: int = 2) -> int:
    from schemaops.core.text import printable

    print(f"error: {printable(message)}", file=sys.stderr)
    return code
