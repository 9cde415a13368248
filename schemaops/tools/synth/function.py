"""Load the function under test, call it with a table, and describe how it failed."""

import importlib
import importlib.util
import inspect
import io
import os
import sys
import traceback
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from typing import Any, Literal, NamedTuple, get_args

import pyarrow as pa

import schemaops
from schemaops.core.errors import SchemaopsError
from schemaops.core.plugins import describe
from schemaops.core.text import did_you_mean, quote
from schemaops.tools.synth.non_finite import find_non_finite

Frame = Literal["pandas", "polars", "arrow"]
_MODULES: dict[Frame, str] = {"pandas": "pandas", "polars": "polars", "arrow": "pyarrow"}
# The standard library and schemaops itself.
_LIBRARIES = (os.path.dirname(os.__file__), schemaops.__path__[0] + os.sep)


class Failure(NamedTuple):
    rule: str
    # The rest of a sentence that starts with the function's name.
    words: str
    path: str | None
    line: int | None
    # Equal for two failures that are likely to be the same bug.
    signature: tuple[object, ...]


def load_function(target: str) -> Callable[[Any], object]:
    """Import `target`, given as MODULE:FUNCTION or FILE.py:FUNCTION, from the current folder."""
    module, _, name = target.rpartition(":")
    if not module or not name:
        raise SchemaopsError(f"Write MODULE:FUNCTION, not {quote(target)}.")
    folders = [".", "src"]
    if module.endswith(".py"):
        if not os.path.isfile(module):
            raise SchemaopsError("No such file.", module)
        folder, module = os.path.split(os.path.abspath(module).removesuffix(".py"))
        while os.path.isfile(os.path.join(folder, "__init__.py")):
            folder, package = os.path.split(folder)
            module = f"{package}.{module}"
        folders.insert(0, folder)
    sys.path[:0] = map(os.path.abspath, folders)
    try:
        with redirect_stdout(sys.stderr):
            found: Any = importlib.import_module(module)
    except (Exception, SystemExit) as error:
        raise SchemaopsError(
            f"Importing {quote(module)} raised {describe(error)}. "
            "Run `fuzz` in the environment where your code runs."
        ) from None
    for part in name.split("."):
        if not hasattr(found, part):
            raise SchemaopsError(
                f"{quote(module)} has no {quote(name)}.{did_you_mean(part, dir(found))}"
            )
        found = getattr(found, part)
    function: Callable[[Any], object] = found
    return function


class FunctionUnderTest:
    def __init__(self, function: Callable[[Any], object], frame: Frame | None) -> None:
        self._function = function
        self.name = getattr(function, "__qualname__", type(function).__name__)
        try:
            inspect.signature(function).bind(None)
        except TypeError:
            raise SchemaopsError(f"{quote(self.name)} must take one argument, the table.") from None
        except ValueError:
            # Some built-in functions have no signature.
            pass
        self._code = getattr(inspect.unwrap(function), "__code__", None)
        self.frame = frame or _expected_frame(function)
        if self.frame not in get_args(Frame):
            raise SchemaopsError(f"{quote(self.frame)} is not one of pandas, polars and arrow.")
        if not importlib.util.find_spec(_MODULES[self.frame]):
            raise SchemaopsError(f"{self.frame} is not installed here.")

    def call(self, table: pa.Table) -> Failure | None:
        argument, printed = self._convert(table), io.StringIO()
        try:
            with redirect_stdout(printed), redirect_stderr(printed), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                result = self._function(argument)
                if type(result).__name__ == "LazyFrame":
                    result = result.collect()  # type: ignore[attr-defined]
                elif inspect.isgenerator(result):
                    result = list(result)
                elif inspect.iscoroutine(result):
                    result = importlib.import_module("asyncio").run(result)
        except BaseException as error:
            # A panic in polars is no Exception, and neither is `sys.exit`.
            if isinstance(error, KeyboardInterrupt):
                raise
            path, line = self._source_line(error)
            words = f"raises {describe(error)}"
            return Failure("code-exception", words, path, line, (type(error), path, line))
        nulls = {name: table[name].null_count for name in table.column_names}
        # A function that returns nothing has done its work on the table itself.
        found = find_non_finite(argument if result is None else result, nulls)
        if found is None:
            return None
        words = f"returns {found.kind}" + (f" in {quote(found.part)}" if found.part else "")
        return Failure("non-finite-result", words, *self._source_line(None), (found.part,))

    def _convert(self, table: pa.Table) -> object:
        if self.frame == "pandas":
            return table.to_pandas(date_as_object=False).copy()
        if self.frame == "polars":
            return importlib.import_module("polars").from_arrow(table)
        return table

    def _source_line(self, error: BaseException | None) -> tuple[str | None, int | None]:
        """Return the innermost traceback line in the user's code, or the function's first."""
        own = self._code.co_filename if self._code else None
        for frame in reversed(traceback.extract_tb(error.__traceback__) if error else []):
            path = frame.filename
            foreign = "-packages" in path or path.startswith(_LIBRARIES) or not os.path.isfile(path)
            if path == own or not foreign:
                return path, frame.lineno
        return own, self._code.co_firstlineno if self._code else None


def _expected_frame(function: Callable[[Any], object]) -> Frame:
    """Guess which dataframe library a function expects, from its annotation or its imports."""
    function = inspect.unwrap(function)
    names = getattr(function, "__globals__", {})
    try:
        annotation = next(iter(inspect.signature(function).parameters.values())).annotation
    except ValueError:
        annotation = None
    if isinstance(annotation, str):
        annotation = names.get(annotation.partition(".")[0], annotation)
    for clues in ([annotation], [v for v in names.values() if inspect.ismodule(v)]):
        packages = {_package_of(clue) for clue in clues}
        for frame, module in _MODULES.items():
            if module in packages:
                return frame
    return "pandas" if importlib.util.find_spec("pandas") else "arrow"


def _package_of(clue: object) -> str:
    name = clue.__name__ if inspect.ismodule(clue) else getattr(clue, "__module__", clue)
    package = str(name).partition(".")[0]
    return {"pd": "pandas", "pl": "polars", "pa": "pyarrow"}.get(package, package)
