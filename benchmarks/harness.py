"""What the benchmarks share: scratch repositories, peers' environments, and timing."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
import venv
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

HERE = Path(__file__).resolve().parent
SCHEMAOPS = str(Path(sys.executable).parent / "schemaops")
# Each peer has an environment to itself, in its fastest setting: pandera is slower beside pandas.
PEERS = {
    "pandera_polars": "pandera[polars,narwhals]==0.37.1 polars==2.2.0 pyarrow==27.0.0",
    "fast": "dataframely==3.1.2 duckdb==2.0.1 polars==2.2.0 pyarrow==27.0.0",
    "changes": "datacompy==1.1.0",
    "evidently": "evidently==0.7.23 pandas==2.3.3",
    "deepchecks": "deepchecks==0.19.1 setuptools==80.10.2 scikit-learn==1.7.2 numpy==1.26.4 "
    "pandas==2.3.3 pyarrow==20.0.0",
}
Command = Sequence[str | Path]


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def peer_python(name: str) -> Path:
    """Return the peer's interpreter under $PEERS, installing it there on first use."""
    folder = Path(os.environ.get("PEERS", HERE.parent / ".venv" / "peers")) / name
    python = folder / "bin" / "python"
    if not python.exists():
        venv.create(folder, with_pip=True, symlinks=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *PEERS[name].split()], check=True)
    return python


@contextmanager
def scratch_repository() -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        git(Path(folder), "init", "-q", "-b", "main")
        yield Path(folder)


def git(folder: Path, *arguments: str) -> None:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    subprocess.run(["git", *identity, "-c", "gc.auto=0", *arguments], cwd=folder, check=True)


def write_schema(folder: Path, name: str, **keys: object) -> None:
    (folder / f"{name}.schemaops.yaml").write_text(json.dumps({"schemaops": 1, **keys}, indent=1))


def once(folder: Path, command: Command) -> Timing:
    # Installed programs have their bytecode compiled, so a checkout must be allowed to as well.
    environment = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start = time.perf_counter()
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=errors
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = os.waitstatus_to_exitcode(status)
        said, complaints = _contents(output), _contents(errors)
    if process.returncode not in (0, 1) or "Traceback" in complaints:
        sys.exit(f"{command} exited with {process.returncode}: {said[-600:]}{complaints[-600:]}")
    return Timing(seconds, usage.ru_maxrss / 1024, said)


def _contents(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def race(
    folder: Path,
    commands: Mapping[str, Command],
    runs: int = 5,
    before: Callable[[], None] = lambda: None,
) -> dict[str, Timing]:
    """Run the commands in turn, once to warm up and then `runs` times. Return the medians."""
    rounds = []
    for _ in range(runs + 1):
        before()
        rounds.append({name: once(folder, command) for name, command in commands.items()})
    del rounds[0]
    return {
        name: Timing(
            statistics.median(timings[name].seconds for timings in rounds),
            max(timings[name].megabytes for timings in rounds),
            rounds[-1][name].output,
        )
        for name in commands
    }


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(title: str, *columns: str) -> None:
    print(f"\n## {title}\n")
    row(*columns)
    print("|" + "---|" * len(columns))


def make_table(target: Path, rows: int, *options: str) -> None:
    """In a process of its own, since a child's peak memory starts from its parent's."""
    subprocess.run([sys.executable, HERE / "table.py", target, str(rows), *options], check=True)
