"""Run the user's command, and stop all its child processes before outputs are restored."""

import os
import shutil
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote

_STOP_SIGNALS = [
    getattr(signal, name)
    for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")
    if hasattr(signal, name)
]
_SECONDS_TO_END = 5
_STANDARD_ERROR = 2


@contextmanager
def _handling(handler: Callable[..., object]) -> Iterator[None]:
    in_main_thread = threading.current_thread() is threading.main_thread()
    # A signal that is ignored, as under `nohup`, stays so.
    handled = [n for n in _STOP_SIGNALS if in_main_thread and signal.getsignal(n) != signal.SIG_IGN]
    before = {number: signal.signal(number, handler) for number in handled}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


def interrupting_on_signals() -> AbstractContextManager[None]:
    """Treat a request to stop, such as a cancelled CI job's, like Ctrl-C."""
    return _handling(signal.default_int_handler)


@contextmanager
def deferring_interrupts() -> Iterator[None]:
    """Put off Ctrl-C until the block has ended."""
    interruptions = []
    with _handling(lambda *_: interruptions.append(True)):
        yield
    if interruptions:
        raise KeyboardInterrupt


def run_command(command: Sequence[str], environment: dict[str, str]) -> int:
    program = shutil.which(command[0], path=environment.get("PATH")) or command[0]
    process = None
    try:
        with deferring_interrupts():
            # Standard output is kept for the result.
            process = subprocess.Popen(
                [program, *command[1:]],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=_STANDARD_ERROR,
                start_new_session=True,
            )
        return process.wait()
    except OSError as error:
        advice = " For a shell line, write `sh -c '...'`." if " " in command[0] else ""
        raise SchemaopsError(f"Cannot run {quote(command[0])}: {error.strerror}.{advice}") from None
    finally:
        if process:
            with deferring_interrupts():
                _end(process)


def _end(process: "subprocess.Popen[bytes]") -> None:
    if sys.platform == "win32":
        if process.poll() is None:
            subprocess.run(["taskkill", "/F", "/T", "/PID", str(process.pid)], capture_output=True)
    else:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGTERM)
            with suppress(subprocess.TimeoutExpired):
                process.wait(_SECONDS_TO_END)
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
