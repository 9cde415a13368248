"""Move the user's output files aside during a replay, and restore them afterwards."""

import errno
import glob
import hashlib
import os
import re
import shutil
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import counted, quote
from schemaops.git.repo import Repo
from schemaops.tools.replay.process import deferring_interrupts
from schemaops.tools.replay.tables import has_no_rows

# Spark and Arrow put a fresh id in the name of each part of a table.
_JOB_ID = re.compile(
    r"(?<=/part-\d{5}-)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?<=/)[0-9a-f]{32}(?=-\d+\.)"
)


class Outputs:
    """A context manager that moves existing outputs aside, so each run starts clean."""

    def __init__(self, typed: Sequence[str], keep: str | None, warn: Callable[[str], None]) -> None:
        try:
            self._repo: Repo | None = Repo()
        except SchemaopsError:
            self._repo = None
        # Not beside the outputs, where a pipeline that clears its folder would delete them.
        self._storage = Path(self._repo.git_dir if self._repo else Path.cwd())
        paths = {_absolute(path): path for path in typed}
        needed = [Path.cwd(), self._storage, *([_absolute(keep)] if keep else [])]
        for path, as_typed in paths.items():
            _check_can_be_moved(path, as_typed, needed)
        # An output inside another goes with that one.
        self._paths = [path for path in paths if paths.keys().isdisjoint(path.parents)]
        # A pipeline may count on the folders that are there.
        self._folders = [
            path / os.path.relpath(folder, path)
            for path in self._paths
            for folder, _, _ in os.walk(path)
        ]
        self.existed = any(map(os.path.lexists, self._paths))
        self._restoring, self._warn = ExitStack(), warn
        # Where each output is stored while the command runs.
        self._stored: dict[Path, Path] = {}
        self._runs = 0
        # The digests of files that are known to be the command's, though no two runs agree.
        self.reproduced: set[str] = set()

    def __enter__(self) -> Self:
        with ExitStack() as restoring:
            with deferring_interrupts():
                for path in self._paths:
                    self._stored[path] = self._back_up(path)
                    restoring.callback(self._restore, path)
            self._restoring = restoring.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        with deferring_interrupts():
            self._restoring.close()

    def _back_up(self, path: Path) -> Path:
        digest = hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
        stored = self._storage / f".schemaops-replay-{digest}" / path.name
        try:
            stored.parent.mkdir()
        except FileExistsError:
            rescue = f"move {quote(stored, 500)} back here and " if os.path.lexists(stored) else ""
            message = (
                "Another replay of this is running, or was killed. If none is running, "
                f"{rescue}delete {quote(stored.parent, 500)}."
            )
            raise SchemaopsError(message, self._shown(path)) from None
        try:
            if os.path.lexists(path):
                _move(path, stored)
        finally:
            # If the move failed, leave nothing that would make the next replay refuse.
            with suppress(OSError):
                if os.path.lexists(path) and not os.path.lexists(stored):
                    stored.parent.rmdir()
        return stored

    def prepare(self) -> None:
        """Empty the outputs for the next run."""
        with deferring_interrupts():
            for path in self._paths:
                self._move_out(path)
            self._runs += 1
        for folder in self._folders:
            folder.mkdir(parents=True, exist_ok=True)

    def _after_run(self, path: Path, run: int) -> Path:
        return self._stored[path].with_name(f"{path.name}.run-{run}")

    def _move_out(self, path: Path) -> None:
        if os.path.lexists(path):
            _move(path, self._after_run(path, self._runs))

    def _restore(self, path: Path) -> None:
        stored = self._stored[path]
        self._move_out(path)
        if os.path.lexists(stored):
            path.parent.mkdir(parents=True, exist_ok=True)
            _move(stored, path)
        self._keep_unknown_files(path)
        shutil.rmtree(stored.parent)

    def _keep_unknown_files(self, path: Path) -> None:
        """Save, instead of deleting, any file that only one run left: it may be the user's."""
        found = {
            (run, name): (
                _JOB_ID.sub("ID", f"/{name}"),
                digest_of(self._after_run(path, run) / name),
            )
            for run in range(self._runs + 1)
            for name in _files_in(self._after_run(path, run))
        }
        runs = Counter(found.values())
        unknown = [
            place
            for place, (name, digest) in found.items()
            if runs[name, digest] == 1 and digest not in self.reproduced
        ]
        if not unknown:
            return
        folder = Path(mkdtemp(prefix="schemaops-kept-", dir=self._storage))
        for run, name in unknown:
            target = folder / f"run-{run}" / (name or path.name)
            target.parent.mkdir(parents=True, exist_ok=True)
            _move(self._after_run(path, run) / name, target)
        self._warn(
            f"{counted(len(unknown), 'file')} in {quote(self._shown(path))} came from one run "
            f"only, and may be yours. Look in {quote(folder, 500)}, and then delete it."
        )

    def collect(self, store: Path) -> dict[str, Path]:
        """Copy the files that a run wrote into `store`, and return them by their shown names."""
        written = {}
        for path in self._paths:
            for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
                if file.is_file() and file.suffix != ".crc":
                    shown = self._shown(file)
                    without_id = _JOB_ID.sub("ID", shown)
                    if file != path and without_id not in written:
                        shown = without_id
                    # The drive or root is left out, so that a path elsewhere also lands in `store`.
                    written[shown] = store / Path(shown).relative_to(Path(shown).anchor)
                    written[shown].parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(file, written[shown])
        return written

    def require(self, written: Mapping[str, Path]) -> None:
        """Raise an error if an output is missing, or if all the outputs are empty."""
        for shown in map(self._shown, self._paths):
            if not any(name == shown or name.startswith(f"{shown}/") for name in written):
                message = "The command wrote nothing here, so there is nothing to compare."
                raise SchemaopsError(message, shown)
        if all(not f.stat().st_size or has_no_rows(name, f) for name, f in written.items()):
            message = "The command wrote only empty files or tables, which prove nothing."
            raise SchemaopsError(message)

    def _shown(self, path: Path) -> str:
        root = Path(self._repo.root) if self._repo else Path.cwd()
        return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def _check_can_be_moved(path: Path, as_typed: str, needed: list[Path]) -> None:
    if ".git" in path.parts or any(other.is_relative_to(path.resolve()) for other in needed):
        message = "This cannot be moved aside during the runs. Name the outputs inside it."
        raise SchemaopsError(message, as_typed)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise SchemaopsError("This is neither a file nor a folder.", as_typed)
    if glob.has_magic(as_typed) and not os.path.lexists(path):
        raise SchemaopsError("Name a file or a folder, not a glob.", as_typed)


def _absolute(typed: str) -> Path:
    """Return the absolute path, without following a final symlink (such as into DVC's cache)."""
    path = Path(os.path.abspath(typed))
    return path.parent.resolve() / path.name


def _files_in(folder: Path) -> list[str]:
    """Return the paths below a folder, except Hadoop's checksums, or "" for a file or link."""
    if folder.is_symlink() or not folder.is_dir():
        return [""] if os.path.lexists(folder) else []
    files = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return [file.relative_to(folder).as_posix() for file in files if not file.match(".*.crc")]


def digest_of(file: Path) -> str:
    if file.is_symlink() or not file.is_file():
        return os.readlink(file) if file.is_symlink() else ""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").hexdigest()


def _move(source: Path, target: Path) -> None:
    """Move a file or folder. Across file systems, delete the source only after a full copy."""
    try:
        source.rename(target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        try:
            if source.is_dir() and not source.is_symlink():
                shutil.copytree(source, target, symlinks=True)
            else:
                shutil.copy2(source, target, follow_symlinks=False)
        except OSError:
            _remove(target)
            raise
        _remove(source)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
