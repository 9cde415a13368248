"""Parse protocol buffers' text format into mappings. A repeated field becomes a list."""

import re
from typing import Any

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote
from schemaops.findings import Keys
from schemaops.integrations.interop.fields import Fields
from schemaops.schema.yamltext.nodes import MAX_DEPTH

_TOKEN = re.compile(r"""#.*|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|[\w.+/-]+|\S)""")
_ESCAPE = re.compile(
    rb"\\(?:([0-7]{1,3})|x([\da-fA-F]{1,2})|u([\da-fA-F]{4})|U([\da-fA-F]{8})|(.))"
)
_CONTROLS = dict(zip(b"abfnrtv", b"\a\b\f\n\r\t\v", strict=True))
_WORDS = {"true": True, "True": True, "t": True, "false": False, "False": False, "f": False}
_CLOSERS = {"{": "}", "<": ">"}


def read_pbtxt(content: bytes, path: str) -> Fields:
    try:
        parser = _Parser(content.decode("utf-8-sig"), path)
    except UnicodeDecodeError:
        raise SchemaopsError("This is not UTF-8 text, as `schema.pbtxt` is.", path) from None

    def make_error(message: str, keys: Keys) -> SchemaopsError:
        above = (keys[:length] for length in range(len(keys), 0, -1))
        return SchemaopsError(message, path, next(filter(None, map(parser.lines.get, above)), 1))

    return Fields(parser.message("", ()), make_error)


class _Parser:
    def __init__(self, text: str, path: str) -> None:
        self._path, self._line = path, 1
        lines = enumerate(text.split("\n"), 1)
        found = [(token, n) for n, line in lines for token in _TOKEN.findall(line) if token]
        self._tokens: list[tuple[str, int]] = found[::-1]
        self.lines: dict[Keys, int] = {}

    def _peek(self) -> str:
        return self._tokens[-1][0] if self._tokens else ""

    def _next(self) -> str:
        if not self._tokens:
            raise self._error("The file ends inside a field. Is it cut short?")
        token, self._line = self._tokens.pop()
        return token

    def _skip(self, *marks: str) -> bool:
        return self._peek() in marks and bool(self._next())

    def _error(self, message: str) -> SchemaopsError:
        return SchemaopsError(message, self._path, self._line)

    def message(self, closer: str, keys: Keys) -> dict[str, Any]:
        if len(keys) > MAX_DEPTH:
            raise self._error(f"Nesting is over the limit of {MAX_DEPTH} levels.")
        fields: dict[str, list[Any]] = {}
        while self._peek() != closer:
            name = self._next()
            if name == "[":
                name = self._next()
                self._skip("]")
            elif not name.isidentifier():
                raise self._error(f"Expected a field's name, not {quote(name)}.")
            self.lines.setdefault((*keys, name), self._line)
            values = fields.setdefault(name, [])
            self._skip(":")
            if self._skip("["):
                while not self._skip("]"):
                    values.append(self._value((*keys, name, len(values))))
                    self._skip(",")
            else:
                values.append(self._value((*keys, name, len(values))))
            self._skip(",", ";")
        if closer:
            self._next()
        return {name: values[0] if len(values) == 1 else values for name, values in fields.items()}

    def _value(self, keys: Keys) -> Any:
        token = self._next()
        self.lines[keys] = self._line
        if token in _CLOSERS:
            return self.message(_CLOSERS[token], keys)
        if len(token) > 1 and token[0] in "\"'":
            text = token[1:-1]
            while len(self._peek()) > 1 and self._peek()[0] in "\"'":
                text += self._next()[1:-1]
            return self._unescaped(text)
        if token in _WORDS:
            return _WORDS[token]
        if re.fullmatch(r"-?\d{1,20}", token):
            return int(token)
        try:
            return float(re.sub(r"(?<=[\d.])[fF]$", "", token))
        except ValueError:
            if not token.isidentifier():
                raise self._error(f"Expected a value, not {quote(token)}.") from None
            return token

    def _unescaped(self, text: str) -> str:
        def replace(match: re.Match[bytes]) -> bytes:
            octal, hexadecimal, short, long, other = match.groups()
            if other:
                return bytes([_CONTROLS.get(other[0], other[0])])
            if short or long:
                return chr(int(short or long, 16)).encode()
            return bytes([int(octal, 8) if octal else int(hexadecimal, 16)])

        try:
            return _ESCAPE.sub(replace, text.encode()).decode()
        except (ValueError, OverflowError):
            # Such bytes stand in annotations, which are listed as lost whatever they hold.
            return text
