"""A team's own rules, written in Python: the `rule` decorator, and loading what it marks."""

import hashlib
import os
import sys
import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from functools import cache, cached_property
from typing import Any, Literal, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from schemaops.core.errors import SchemaopsError
from schemaops.core.rules import PLUGIN_PREFIX, register_page
from schemaops.core.text import did_you_mean, quote

ENTRY_POINTS = "schemaops.plugins"
# Loading swaps `sys.stdout`, and the API may be called from several threads.
_LOADING = threading.RLock()
Function = TypeVar("Function", bound=Callable[..., Any])
Plugin = str | os.PathLike[str] | Callable[..., Any]


class PluginRule(Struct, frozen=True):
    name: str
    function: Callable[..., Any]
    columns: tuple[str, ...]
    severity: Literal["error", "warning"]
    datasets: tuple[str, ...]
    # Other files that the function reads.
    reads: tuple[str, ...]
    # A digest of all the loaded plugins' code, so that no cached answer outlives an edit.
    version: str = ""

    def applies_to(self, dataset: str, columns: Collection[str]) -> bool:
        return dataset in (self.datasets or [dataset]) and all(c in columns for c in self.columns)


def rule(
    *columns: str,
    severity: Literal["error", "warning"] = "error",
    datasets: str | Sequence[str] = (),
    reads: str | Sequence[str] = (),
) -> Callable[[Function], Function]:
    """Make a function a rule. It gets an Arrow array for each column, and says which rows pass.

    It applies to each dataset that declares the columns, or only to `datasets`. `reads` names the
    files that it opens, relative to its own. Its docstring is what `schemaops explain` prints.
    """
    if not columns or not all(isinstance(column, str) for column in columns):
        raise SchemaopsError('Name the columns to check, as in `@schemaops.rule("fare", "tip")`.')
    if severity not in ("error", "warning"):
        raise SchemaopsError(f"A rule's severity is `error` or `warning`, not {quote(severity)}.")

    def mark(function: Function) -> Function:
        if not (function.__doc__ or "").strip():
            raise SchemaopsError(f"{quote(function.__name__)} needs a docstring for its findings.")
        name = PLUGIN_PREFIX + function.__name__.strip("_").replace("_", "-")
        folder = os.path.dirname(sys._getframe(1).f_code.co_filename)
        files = tuple(os.path.join(folder, path) for path in _as_tuple(reads))
        marked = PluginRule(name, function, columns, severity, _as_tuple(datasets), files)
        function.schemaops_rule = marked  # type: ignore[attr-defined]
        return function

    return mark


def _as_tuple(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


class Loaded(Struct, frozen=True):
    rules: tuple[PluginRule, ...] = ()
    # The names of the rules that the user gave, as opposed to those of installed packages.
    given: frozenset[str] = frozenset()
    # The real paths of the plugins' own files, and their digest.
    files: frozenset[str] = frozenset()
    version: str = ""

    def require(self, name: str, path: str | None = None, line: int | None = None) -> None:
        """Raise if `name`, which the file at `path` mentions, is a plugin's rule and not loaded."""
        names = [each.name for each in self.rules]
        if name.startswith(PLUGIN_PREFIX) and name not in names:
            advice = did_you_mean(name, names) or " Give `--plugin FILE`, or install its package."
            raise SchemaopsError(
                f"No loaded plugin has the rule {quote(name)}.{advice}", path, line
            )


class Plugins:
    """The installed plugins and the given files or functions. None runs until it is needed."""

    def __init__(self, given: Plugin | Sequence[Plugin] = ()) -> None:
        self._given = [given] if isinstance(given, str | os.PathLike) or callable(given) else given

    @cached_property
    def loaded(self) -> Loaded:
        entry_points, distributions = _installed(tuple(sys.path))
        if not entry_points and not self._given:
            return Loaded()
        before = set(sys.modules)
        given = [each for plugin in self._given for each in _load_given(plugin)]
        installed = [each for entry_point in entry_points for each in _load_installed(entry_point)]
        rules = _by_name([*given, *installed])
        packages = {entry_point.module.partition(".")[0] for entry_point in entry_points}
        files = {os.fspath(plugin) for plugin in self._given if not callable(plugin)}
        files |= {path for each in rules for path in each.reads}
        files.update(_own_files(set(sys.modules) - before, packages))
        files = {os.path.realpath(path) for path in files}
        version = _digest(files, distributions)
        for each in rules:
            register_page(each.name, each.function.__doc__ or "")
        versioned = tuple(replace(each, version=version) for each in rules)
        return Loaded(versioned, frozenset(each.name for each in given), frozenset(files), version)


@cache
def _installed(folders: tuple[str, ...]) -> tuple[list[Any], list[str]]:
    """Return the plugins' entry points, and the name and version of every installed package."""
    distributions, has_plugins = [], False
    for folder in folders:
        with suppress(OSError):
            for name in (name for name in os.listdir(folder) if name.endswith("-info")):
                distributions.append(name)
                with suppress(OSError), open(f"{folder}/{name}/entry_points.txt", "rb", 0) as file:
                    has_plugins |= ENTRY_POINTS.encode() in file.read()
    # Importing `importlib.metadata` takes ten times as long as looking.
    if not has_plugins:
        return [], distributions
    from importlib.metadata import entry_points

    return sorted(entry_points(group=ENTRY_POINTS), key=lambda each: each.value), distributions


def _load_given(plugin: Plugin) -> list[PluginRule]:
    if callable(plugin):
        return _rules_among([plugin], getattr(plugin, "__name__", "function"))
    import runpy

    path = os.fspath(plugin)
    if not os.path.isfile(path):
        raise SchemaopsError(f"The plugin {quote(path, 400)} is not a file.")
    # The file can import its neighbours, but they cannot replace an installed module.
    sys.path.append(folder := os.path.dirname(os.path.abspath(path)))
    try:
        with _loading(path):
            # Its functions belong to no importable module, so Spark sends their code to executors.
            names = runpy.run_path(path, run_name="<plugin>")
    finally:
        sys.path.remove(folder)
    return _rules_among(names.values(), path)


@cache
def _load_installed(entry_point: Any) -> list[PluginRule]:
    with _loading(entry_point.value):
        found = entry_point.load()
    return _rules_among([found] if callable(found) else vars(found).values(), entry_point.value)


@contextmanager
def _loading(plugin: str) -> Iterator[None]:
    try:
        with _LOADING, redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        cause = error if isinstance(error, SchemaopsError) else f"It raised {describe(error)}."
        raise SchemaopsError(f"The plugin {quote(plugin, 400)} did not load. {cause}") from error


def describe(error: BaseException, with_text: bool = True) -> str:
    """Return an exception's type and the first line of its text, as a code span."""
    said = str(error).strip().partition("\n")[0] if with_text else ""
    return quote(type(error).__name__ + (f": {said}" if said else ""), 200)


def _rules_among(values: Collection[object], plugin: str) -> list[PluginRule]:
    marks = ((value, getattr(value, "schemaops_rule", None)) for value in values if callable(value))
    # A decorator above `rule` may have wrapped the function.
    rules = [replace(mark, function=v) for v, mark in marks if isinstance(mark, PluginRule)]
    if not rules:
        raise SchemaopsError(f"The plugin {quote(plugin, 400)} has no `@schemaops.rule`.")
    return rules


def _by_name(rules: list[PluginRule]) -> list[PluginRule]:
    """Sort the rules by name and drop repeats. Raise if two different rules share a name."""
    named: dict[str, PluginRule] = {}
    for each in rules:
        if named.setdefault(each.name, each) != each:
            raise SchemaopsError(f"Two plugins have a rule named {quote(each.name)}. Rename one.")
    return [named[name] for name in sorted(named)]


def _own_files(modules: Collection[str], packages: Collection[str]) -> Iterator[str]:
    """Yield the files of the plugins' own modules, leaving out installed libraries."""
    for name in modules:
        package, path = name.partition(".")[0], getattr(sys.modules[name], "__file__", None) or ""
        is_library = package in ("schemaops", *sys.stdlib_module_names) or "-packages" in path
        if os.path.isfile(path) and (package in packages or not is_library):
            yield path


def _digest(files: Collection[str], distributions: list[str]) -> str:
    digest = hashlib.sha256(ascii(sorted(distributions)).encode())
    for path in sorted(files):
        try:
            with open(path, "rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        except OSError as error:
            raise SchemaopsError(f"A plugin reads this file: {error.strerror}.", path) from None
    return digest.hexdigest()[:32]
