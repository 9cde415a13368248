"""Refuse to overwrite a file that could not be restored."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from schemaops.core.errors import SchemaopsError
from schemaops.git.atomic import write_file
from schemaops.git.repo import Repo


@contextmanager
def guarding(paths: Sequence[str], origin: Sequence[str], force: bool) -> Iterator[None]:
    """Raise before the block runs if writing `paths` would lose a file's content.

    `origin` is the command's name and its inputs. A file is not lost if git has its content, or
    if the same command made it from the same inputs and it has not been edited since.
    """
    name, *inputs = origin
    label = ascii([name, *sorted(map(os.path.abspath, inputs))])
    files = {typed: Path(typed).resolve() for typed in paths if typed != "-"}
    for typed, file in files.items():
        if force or not file.is_file() or not file.stat().st_size:
            continue
        if not _is_in_git(file) and not _is_own_output(file, label):
            raise SchemaopsError(
                "This file exists, and git could not restore it. Add `--force` to replace it.",
                typed,
            )
    yield
    for file in files.values():
        # If the checksum cannot be saved, the next run merely needs `--force`.
        with suppress(OSError, RuntimeError):
            write_file(str(_receipt_path(file)), _receipt(file, label))


def _repo_of(file: Path) -> Repo | None:
    try:
        return Repo(str(file.parent))
    except SchemaopsError:
        return None


def _is_in_git(file: Path) -> bool:
    """Whether git's index has this content. Hashed, since `git status` can overlook files."""
    repo = _repo_of(file)
    if repo is None or not (path := repo.relative(str(file))):
        return False
    entry = repo.run("ls-files", "--stage", "--", path).split()
    return bool(entry) and entry[1] == repo.run("hash-object", "--", path).strip()


def _is_own_output(file: Path, label: str) -> bool:
    try:
        return _receipt_path(file).read_bytes() == _receipt(file, label)
    except (OSError, RuntimeError):
        return False


def _receipt(file: Path, label: str) -> bytes:
    with file.open("rb") as content:
        return hashlib.file_digest(content, lambda: hashlib.sha256(label.encode())).digest()


def _receipt_path(file: Path) -> Path:
    repo = _repo_of(file)
    cache = repo.git_dir if repo else os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(cache, "schemaops", f"output-{hashlib.sha256(bytes(file)).hexdigest()[:32]}")
