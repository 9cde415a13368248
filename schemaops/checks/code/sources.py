"""Extract the Python and SQL from a source file or a Jupyter notebook."""

import ast
import io
import re
import sys
import tokenize
from bisect import bisect_left
from contextlib import suppress

import msgspec

from schemaops.checks.code.syntax import PARSE_ERRORS, Node, parse
from schemaops.findings import Location

_NEWLINE = re.compile(r"\r\n?")
# Cell magics whose body is still Python.
_PYTHON_CELLS = ("%%time", "%%capture", "%%prun", "%%px", "%%memit")
_SQL_CELLS = ("%%sql", "%%bigquery", "%sql")
# Line magics whose argument is still Python.
_TIMED = re.compile(r"^(\s*)%(?:time|timeit|prun|memit)\s+(?:-\w+\s*\d*\s+)*(?=\S)")
# Magics, `!commands` and `help?`. The groups are the indentation and an assignment, if any.
_MAGIC = re.compile(r"^(\s*)(?:([\w, ]+=\s*)[%!]|%[a-zA-Z%]|!(?!=)|\?|[\w.]+\?\??\s*$)")
# What IPython takes for a command even without a `%`.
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
    """A file's code. A notebook's cells are concatenated, and lines are numbered across them."""

    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.lines: list[str] = []
        # The same lines as they are parsed, without a notebook's magics.
        self._python: list[str] = []
        self.body: list[ast.stmt] = []
        # Each piece of SQL, with the number of lines before it.
        self.queries: list[tuple[int, str]] = []
        # Each line that does not parse, with the reason.
        self.errors: list[tuple[int, str]] = []
        # For each code cell, the number of lines before it, and its number among all the cells.
        self._cell_starts: list[int] = []
        self._cell_numbers: list[int] = []
        try:
            if path.endswith(".ipynb"):
                self._read_notebook(content)
            elif path.endswith(".sql"):
                self.lines = _lines(content.decode("utf-8-sig", errors="replace"))
                self.queries.append((0, "\n".join(self.lines)))
            else:
                self._read_python(content)
        except (SyntaxError, UnicodeError, LookupError, msgspec.MsgspecError) as error:
            self.errors.append((1, str(error)))

    def location(self, line: int) -> Location:
        if not self._cell_starts:
            return Location(self.path, line)
        index = bisect_left(self._cell_starts, line) - 1
        return Location(self.path, line - self._cell_starts[index], cell=self._cell_numbers[index])

    def cell_of(self, line: int) -> tuple[int, int]:
        """Return the first and last lines of the cell, or of the file."""
        starts = self._cell_starts or [0]
        following = bisect_left(starts, line)
        last = starts[following] if following < len(starts) else max(line, len(self.lines))
        return starts[following - 1] + 1, last

    def start_of(self, node: Node | ast.keyword) -> tuple[int, int]:
        return self._position(node.lineno, node.col_offset)

    def end_of(self, node: Node | ast.keyword) -> tuple[int, int]:
        return self._position(node.end_lineno or node.lineno, node.end_col_offset or 0)

    def _position(self, line: int, offset: int) -> tuple[int, int]:
        """Convert the parser's byte offset to a (line, character column) in the original source."""
        # From the end, since a magic such as `%time` was cut from the start.
        rest = self._python[line - 1].encode()[offset:].decode(errors="ignore")
        return line, len(self.lines[line - 1]) - len(rest)

    def _read_python(self, content: bytes) -> None:
        try:
            self.lines = self._python = _lines(content.decode(encoding_of(content)))
        except (SyntaxError, UnicodeError, LookupError):
            # An `ignore` comment must be found in such a file too.
            self.lines = _lines(content.decode(errors="replace"))
            raise
        self.body = self._parse(self.lines, 0) or []

    def _read_notebook(self, content: bytes) -> None:
        notebook = msgspec.json.decode(content.decode("utf-8-sig"), type=_Notebook)
        if not notebook.metadata.kernelspec.language.lower().startswith("python"):
            return
        for number, cell in enumerate(notebook.cells, 1):
            if cell.cell_type == "code":
                lines = _lines("".join(cell.source))
                self._python += self._add_cell(number, lines) or [""] * len(lines)
        # Parsed again as a whole, which numbers the lines faster than moving each cell's nodes.
        self.body = self._parse(self._python, 0) or []

    def _add_cell(self, number: int, lines: list[str]) -> list[str] | None:
        """Return the cell as Python that parses, line for line, or None if it has none."""
        before = len(self.lines)
        self._cell_starts.append(before)
        self._cell_numbers.append(number)
        self.lines += lines
        first = next(filter(None, map(str.strip, lines)), "")
        if first.startswith(_SQL_CELLS):
            query = ["" if line.strip() == first else line for line in lines]
            self.queries.append((before, "\n".join(query)))
            return None
        if first.startswith("%%") and not first.startswith(_PYTHON_CELLS):
            return None
        # As it is written first, since a line of valid Python may look like a magic.
        with suppress(*PARSE_ERRORS):
            parse("\n".join(lines))
            return lines
        python = _without_magics(lines)
        if self._parse(python, before) is not None:
            return python
        # A cell that cannot be read is trusted to set the seeds that it mentions.
        return ["set_seed()", *[""] * len(lines[1:])] if "seed(" in "".join(lines) else None

    def _parse(self, lines: list[str], before: int) -> list[ast.stmt] | None:
        try:
            return parse("\n".join(lines))
        except SyntaxError as error:
            line, reason = min(error.lineno or 1, len(lines)), error.msg
        except PARSE_ERRORS as error:
            line, reason = 1, str(error) or "too deeply nested"
        version = "{}.{}".format(*sys.version_info)
        self.errors.append((before + line, f"{reason} (as Python {version} reads it)"))
        return None


def encoding_of(python: bytes) -> str:
    return tokenize.detect_encoding(io.BytesIO(python).readline)[0]


def _lines(text: str) -> list[str]:
    return _NEWLINE.sub("\n", text).split("\n")


def _without_magics(lines: list[str]) -> list[str]:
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
        elif _SHELL.match(line) or line.rstrip() == ";":
            # IPython accepts a lone semicolon, which is often left under a plot.
            line = "pass"
        continued = (continued or bool(magic)) and written.endswith("\\")
        kept.append(line)
    return kept
