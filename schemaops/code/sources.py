"""Turn a file into the pieces of code that it holds."""

import ast
import io
import re
import sys
import tokenize
from bisect import bisect_right

import msgspec

from schemaops.code.flow.modules import parse
from schemaops.findings import Location

_NEWLINE = re.compile(r"\r\n?")
# Cell magics whose body is still Python.
_PYTHON_CELLS = ("%%time", "%%capture", "%%prun", "%%px", "%%memit")
_TIMED = re.compile(r"^(\s*)%(?:time|timeit|prun|memit)\s+(?:-\w+\s*\d*\s+)*(?=\S)")
_MAGIC = re.compile(r"^(\s*)(?:([\w, ]+=\s*)[%!]|%[a-zA-Z%]|!(?!=)|\?|[\w.]+\?\??\s*$)")
_SHELL = re.compile(r"^(?:% \w+|pip|conda|cd|ls|pwd|cat|head|mkdir|rm|cp|mv)\b(?!\s*[=(.,\[])")


class _Cell(msgspec.Struct):
    cell_type: str
    source: str | list[str] = ""


class _Kernel(msgspec.Struct):
    language: str = "python"


class _Metadata(msgspec.Struct):
    kernelspec: _Kernel = msgspec.field(default_factory=_Kernel)


class _Notebook(msgspec.Struct):
    cells: list[_Cell]
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)


class Source:
    """A file's code. A notebook's cells are laid end to end, and lines count over them all."""

    def __init__(self, path: str) -> None:
        self.path = path
        self.lines: list[str] = []
        self.body: list[ast.stmt] = []
        # Each piece of SQL, with the number of lines before it.
        self.queries: list[tuple[int, str]] = []
        # Each line that does not parse, with the reason.
        self.faults: list[tuple[int, str]] = []
        # For each code cell, the number of lines before it, and its number.
        self._cells: list[tuple[int, int]] = []

    def location(self, line: int) -> Location:
        if not self._cells:
            return Location(self.path, line)
        before, cell = self._cells[bisect_right(self._cells, (line, 0)) - 1]
        return Location(self.path, line - before, cell=cell)

    def cell_of(self, line: int) -> tuple[int, int]:
        """Return the first and last lines of the cell, or of the file."""
        edges = [0, *(before for before, _ in self._cells), max(line, len(self.lines))]
        return max(e for e in edges if e < line) + 1, min(e for e in edges if e >= line)

    def read(self, content: bytes) -> None:
        try:
            if self.path.endswith(".ipynb"):
                self._read_notebook(content)
            elif self.path.endswith(".sql"):
                self.lines = _lines(content.decode("utf-8-sig", errors="replace"))
                self.queries.append((0, "\n".join(self.lines)))
            else:
                self.lines = _lines(content.decode(errors="replace"))
                encoding, _ = tokenize.detect_encoding(io.BytesIO(content).readline)
                self.lines = _lines(content.decode(encoding))
                self._add_python(["\n".join(self.lines)], 0)
        except (SyntaxError, UnicodeError, LookupError, msgspec.MsgspecError) as error:
            self.faults.append((1, str(error)))

    def _read_notebook(self, content: bytes) -> None:
        notebook = msgspec.json.decode(content.decode("utf-8-sig"), type=_Notebook)
        if not notebook.metadata.kernelspec.language.lower().startswith("python"):
            return
        for number, cell in enumerate(notebook.cells, 1):
            if cell.cell_type != "code":
                continue
            lines, before = _lines("".join(cell.source)), len(self.lines)
            self._cells.append((before, number))
            self.lines += lines
            first = next(filter(None, map(str.strip, lines)), "")
            if first.startswith(("%%sql", "%%bigquery", "%sql")):
                self.queries.append(
                    (before, "\n".join("" if s.strip() == first else s for s in lines))
                )
            elif not first.startswith("%%") or first.startswith(_PYTHON_CELLS):
                self._add_python(["\n".join(lines), _without_magics(lines)], before)

    def _add_python(self, readings: list[str], before: int) -> None:
        for text in readings:
            try:
                self.body += parse("\n" * before + text).body
                return
            except SyntaxError as error:
                line, reason = min(error.lineno or before + 1, len(self.lines)), error.msg
            except (ValueError, RecursionError, MemoryError) as error:
                line, reason = before + 1, str(error) or "too deeply nested"
        version = "{}.{}".format(*sys.version_info)
        self.faults.append((max(line, before + 1), f"{reason} (as Python {version} reads it)"))


def _lines(text: str) -> list[str]:
    return _NEWLINE.sub("\n", text).split("\n")


def _without_magics(lines: list[str]) -> str:
    """Return IPython's input as Python, line for line."""
    indent = next((len(line) - len(line.lstrip()) for line in lines if line.strip()), 0)
    kept, continued = [], False
    for written in lines:
        line = _TIMED.sub(r"\1", written[indent:] if written[:indent].isspace() else written)
        magic = _MAGIC.match(line)
        if continued:
            line = ""
        elif magic:
            line = f"{magic[1]}{magic[2]}__shell__()" if magic[2] else f"{magic[1]}pass"
        elif _SHELL.match(line):
            line = "pass"
        continued = (continued or bool(magic)) and written.endswith("\\")
        kept.append(line)
    return "\n".join(kept)
