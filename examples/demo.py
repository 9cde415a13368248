"""Take examples/churn through the main job in a scratch repository. Needs schemaops on PATH."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

EXAMPLES = Path(__file__).resolve().parent


def step(repository: Path, title: str, command: str, expected: int = 0) -> None:
    print(f"\n# {title}\n$ {command}", flush=True)
    code = subprocess.run(command, shell=True, cwd=repository, check=False).returncode
    if code != expected:
        sys.exit(f"That exited with {code}, not {expected}.")


def main() -> None:
    repository = Path(tempfile.mkdtemp(prefix="schemaops-demo-"), "churn")
    shutil.copytree(EXAMPLES / "churn", repository)
    for arguments in (
        ["init", "--quiet"],
        ["config", "user.name", "demo"],
        ["config", "user.email", "demo@example.invalid"],
        ["config", "core.hooksPath", ".git/hooks"],
    ):
        subprocess.run(["git", *arguments], cwd=repository, check=True)
    (repository / ".git" / "hooks").mkdir(exist_ok=True)
    shutil.copy(EXAMPLES.parent / "hooks" / "pre-commit", repository / ".git" / "hooks")
    step(repository, "1. Find the data and infer a schema.", "schemaops init")
    step(repository, "2. The hook stops the commit.", "git add . && git commit -m data", expected=1)
    step(repository, "3. Write the report.", "schemaops report > report.md", expected=1)
    step(
        repository,
        "4. Accept what is harmless.",
        "schemaops propose --write && git --no-pager diff",
    )
    print(f"\nThe repository, with the schema and report.md, is in {repository}")


if __name__ == "__main__":
    main()
