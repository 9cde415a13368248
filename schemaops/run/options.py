"""The options of one run of the checks."""

from datetime import date
from typing import Literal

from msgspec import Struct, field

from schemaops.core.plugins import Loaded, Plugins
from schemaops.core.rules import CHECKS
from schemaops.git.trees import RefTree

EngineName = Literal["local", "spark"]


class Options(Struct, kw_only=True):
    # Root-relative files and folders whose datasets and code are checked; None for all.
    paths: list[str] | None = None
    # The checks to run. `history` selects just that part of the skew check.
    only: tuple[str, ...] = CHECKS
    # Whether source code is checked as well as data.
    code: bool = True
    # (dataset or None for the only one, snapshot) -> a path to read in its place, as typed.
    data: dict[tuple[str | None, str], str] = {}
    # The `--sheet`, `--table` or `--query` given with `--data`.
    chosen: dict[str, str] = {}
    # The base commit, to compare snapshots and metrics with.
    base: RefTree | None = None
    # Whether to say how each snapshot differs from its version at the base.
    data_diff: bool = False
    # Whether to list and hash every row at fault. A waiver that has `rows` asks for it by itself.
    hash_rows: bool = False
    # Schema path -> its path at the base, where it has moved.
    renamed: dict[str, str] = {}
    as_of: date | None = None
    cache: bool = True
    engine: EngineName = "local"
    # Whether this is a hook's run, which also looks for changes to git-ignored data.
    hook: bool = False
    # Whether the hook blocks on warnings too.
    strict: bool = False
    plugins: Plugins = field(default_factory=Plugins)

    def loaded_plugins(self) -> Loaded:
        """Return the plugins, which are loaded only for validation."""
        return self.plugins.loaded if "validation" in self.only else Loaded()
