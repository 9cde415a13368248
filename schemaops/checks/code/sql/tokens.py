"""Tokenize SQL of any dialect, with dbt's Jinja, into statements of nested brackets and words."""

import re
from collections.abc import Iterator
from functools import cached_property

from schemaops.checks.code.facts.tables import words

# Placeholder tokens for a string, a Jinja expression, a clock read in either, and a dbt
# surrogate key that reads the clock.
TEXT, JINJA, CLOCK, VOLATILE_KEY = "''", "{{}}", "{{CLOCK}}", "{{VOLATILE KEY}}"
CLAUSES = words("SELECT FROM WHERE GROUP HAVING QUALIFY ORDER LIMIT ON SET VALUES JOIN")

LEXEME = re.compile(
    r"""(?P<development>\{%-?\s*if\s+target\.name\s*(?:==\s*.dev|!=\s*.prod).*?\{%-?\s*e(?:nd|l).*?%\})
    |(?P<comment>--[^\n]*|\#\s[^\n]*|/\*.*?\*/|\{\#.*?\#\}|\{%.*?%\})
    |(?P<jinja>\{\{.*?\}\})
    |(?P<text>'\\'|'(?:\{\{[^\n]*?\}\}|[^'\\]|\\.)*+'|"[^"]*"|`[^`]*`)
    |[\w$@]+|\S""",
    re.VERBOSE | re.DOTALL,
)
_JINJA_CLOCK = r"run_started_at|invocation_id|current_(timestamp|date)|\.(now|today)\("
_JINJA_SET = re.compile(r"\{%-?\s*set\s+(\w+)\s*=(.*?)%\}")


class Token:
    """A node of the SQL token tree: a word, or a statement or parenthesis with child tokens."""

    def __init__(self, parent: "Token | None", word: str, line: int) -> None:
        self.parent, self.word, self.line = parent, word, line
        self.children: list[Token] = []
        # The words of the children.
        self.words: list[str] = []
        # The clause that it stands in, the word before it, and its place in its parent.
        self.clause: str = parent.last_clause if parent else ""
        self.previous: str = parent.words[-1] if parent and parent.words else ""
        self.index: int = len(parent.words) if parent else 0
        # The clause that the last of its children stands in.
        self.last_clause: str = self.clause

    @cached_property
    def word_set(self) -> frozenset[str]:
        """The set of child words. It is cached, so use it only once the statement is parsed."""
        return frozenset(self.words)

    @cached_property
    def reads_ordered_rows(self) -> bool:
        """Whether this selects from a subquery with `ORDER BY`."""
        return any(child.previous == "FROM" and "ORDER" in child.words for child in self.children)

    def words_until(self, *ends: str, step: int = 1) -> list[str]:
        """Return the words from this one up to any of `ends`; a `step` of -1 goes backwards."""
        words, index, found = self.parent.words if self.parent else [], self.index, []
        while 0 <= index < len(words) and words[index] not in ends:
            found.append(words[index])
            index += step
        return found

    def following(self, count: int) -> list["Token"]:
        return self.parent.children[self.index + 1 : self.index + 1 + count] if self.parent else []

    def descendants(self) -> list["Token"]:
        children = list(self.children)
        for child in children:
            children += child.children
        return children

    def enclosing(self) -> Iterator["Token"]:
        outer = self.parent
        while outer:
            yield outer
            outer = outer.parent


def statements_in(text: str, lines_before: int) -> list[Token]:
    line, position = lines_before + 1, 0
    statements = [group := Token(None, "", line)]
    clock = _jinja_clock(text)
    for token in LEXEME.finditer(text):
        # A limit that applies only in development is there for speed, and ships nothing.
        if token.lastgroup in ("comment", "development"):
            continue
        line += text.count("\n", position, token.start())
        position, word = token.start(), _word(token, clock)
        if word in (";", "GO"):
            statements.append(group := Token(None, "", line))
        elif word == ")":
            group = group.parent or group
        else:
            if word in CLAUSES:
                group.last_clause = word
            group.children.append(child := Token(group, word, line))
            group.words.append(word)
            group = child if word == "(" else group
    return statements


def _jinja_clock(text: str) -> re.Pattern[str]:
    """Return a pattern for Jinja that reads the clock, itself or through a `set` variable."""
    settings = _JINJA_SET.findall(text)
    variables = [name.lower() for name, value in settings if re.search(_JINJA_CLOCK, value)]
    return re.compile("|".join([_JINJA_CLOCK, *(rf"\b{name}\b" for name in variables)]))


def _word(token: re.Match[str], clock: re.Pattern[str]) -> str:
    written = token[0]
    if token.lastgroup is None:
        return written.upper()
    if written.lower() == "'now'" or ("{{" in written and clock.search(written.lower())):
        return VOLATILE_KEY if "surrogate_key" in written else CLOCK
    return JINJA if token.lastgroup == "jinja" else TEXT
