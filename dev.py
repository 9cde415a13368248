"""Set up .venv and run one job in it: python dev.py demo | test | lint | benchmark [ARGUMENTS]"""

import hashlib
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
# Job -> (the extras that it needs, its commands)
JOBS = {
    "demo": ("", ["python examples/demo.py"]),
    "test": ("[test]", ["pytest -n auto --dist loadfile"]),
    "lint": ("[test,dev]", ["ruff check", "ruff format --check", "mypy", "lint-imports"]),
    "benchmark": ("[test,spark]", ["python benchmarks/run.py"]),
}


def run(program: str, *arguments: str) -> None:
    path = os.pathsep.join([str(PROGRAMS), os.environ.get("PATH", "")])
    command = [str(PROGRAMS / program), *arguments]
    if code := subprocess.call(command, cwd=ROOT, env=os.environ | {"PATH": path}):
        sys.exit(code)


def install(extras: str) -> None:
    wanted = (ROOT / "pyproject.toml").read_bytes() + extras.encode()
    done = ENVIRONMENT / f"installed-{hashlib.sha256(wanted).hexdigest()[:12]}"
    if done.exists():
        return
    print(f"Installing into {ENVIRONMENT} ...", flush=True)
    if not any(ENVIRONMENT.glob("installed-*")):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    run("python", "-m", "pip", "install", "--quiet", "--editable", f".{extras}")
    done.touch()


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036 (this is what tells an older Python's user)
        sys.exit("schemaops needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in JOBS:
        sys.exit(__doc__)
    extras, commands = JOBS[sys.argv[1]]
    install(extras)
    for command in commands:
        run(*command.split(), *sys.argv[2:])


if __name__ == "__main__":
    main()
