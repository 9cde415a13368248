"""The rules for SQL, in any dialect and with dbt's Jinja: tokens and brackets, not a full parse."""

import itertools
import re
from collections.abc import Iterator

from schemaops.code.values import Site, Suspect
from schemaops.findings import Severity
from schemaops.text import quote

_TOKEN = re.compile(
    r"""(?P<skip>--[^\n]*|\#\s[^\n]*|/\*.*?\*/|\{\#.*?\#\}|\{%.*?%\})
    |(?P<jinja>\{\{.*?\}\})
    |(?P<text>'(?:[^'\\]|\\.)*'|"[^"]*"|`[^`]*`)
    |[\w$@]+|\S""",
    re.VERBOSE | re.DOTALL,
)
_RANDOM = frozenset("RAND RANDOM RANDN RANDCANONICAL".split())
_UUIDS = frozenset(
    "NEWID UUID GENERATE_UUID GEN_RANDOM_UUID UUID_STRING UUID_GENERATE_V4 UUIDV4 SYS_GUID".split()
)
_CLOCK_WORDS = frozenset(
    "CURRENT_DATE CURRENT_TIMESTAMP CURRENT_TIME CURRENT_DATETIME LOCALTIMESTAMP SYSDATE SYSTIMESTAMP".split()
)
_CLOCK_CALLS = frozenset(
    "NOW GETDATE GETUTCDATE SYSDATETIME TODAY CURDATE CLOCK_TIMESTAMP UNIX_TIMESTAMP".split()
)
_JINJA_CLOCK = re.compile(r"run_started_at|invocation_id|current_timestamp|\.now\(|\.today\(")
_HASH = re.compile(r"HASH|FINGERPRINT|CHECKSUM|^(MD5|SHA\d|SHA$|CRC32)")
_SEEDS = frozenset("RAND RANDOM SETSEED SEED REPEATABLE".split())
_CLAUSES = frozenset(
    "SELECT FROM WHERE GROUP HAVING QUALIFY ORDER LIMIT ON SET VALUES JOIN".split()
)
_KEEPS = frozenset("CREATE INSERT COPY EXPORT UNLOAD INTO MERGE".split())
_ID_NAME = re.compile(r"(^|_)(RUN|BATCH|LOAD|JOB|REQUEST|TRACE|INVOCATION|NONCE|TOKEN|JITTER)(_|$)")
_DATA_NAME = re.compile(
    r"train|sampl|feature|dataset|label|holdout|eval|split|snapshot|extract|export|batch", re.I
)
_PREVIEW = re.compile(
    r"preview|peek|explor|ad.?hoc|scratch|sanity|quick look|eyeball|debug|inspect", re.I
)
_HASH_HINT = "Choose rows by a hash of a stable key and a constant salt."


class _Group:
    """A statement, or what stands between brackets."""

    def __init__(self, parent: "_Group | None", word: str, line: int) -> None:
        self.parent, self.word, self.line = parent, word, line
        self.parts: list[_Group] = []
        self.clause: str = parent.clause if parent else ""
        # What the parent was in when this began, and the word before it.
        self.under = self.clause
        self.after = parent.parts[-1].word if parent and parent.parts else ""

    @property
    def words(self) -> list[str]:
        return [part.word for part in self.parts]

    def enclosing(self) -> Iterator["_Group"]:
        group = self.parent
        while group:
            yield group
            group = group.parent


def _statements(text: str, before: int) -> list[_Group]:
    line, position = before + 1, 0
    statements = [group := _Group(None, "", line)]
    for token in _TOKEN.finditer(text):
        line += text.count("\n", position, token.start())
        position, word = token.start(), token[0].upper()
        if token.lastgroup == "jinja":
            word = "{{CLOCK}}" if _JINJA_CLOCK.search(token[0]) else "{{}}"
            if "surrogate_key" in token[0] and (
                word == "{{CLOCK}}" or "current_date" in token[0].lower()
            ):
                word = "{{VOLATILE KEY}}"
        elif token.lastgroup == "text":
            word = (
                "{{CLOCK}}"
                if word == "'NOW'" or ("{{" in word and _JINJA_CLOCK.search(token[0]))
                else "''"
            )
        if token.lastgroup == "skip":
            continue
        if word == ";":
            statements.append(group := _Group(None, "", line))
        elif word == ")":
            group = group.parent or group
        else:
            if word in _CLAUSES:
                group.clause = word
            group.parts.append(part := _Group(group, word, line))
            group = part if word == "(" else group
    return statements


class _Query:
    def __init__(self, statement: _Group, is_model: bool, is_data: bool, seeded: bool) -> None:
        self._statement, self._seeded = statement, seeded
        self._stored = is_model or not _KEEPS.isdisjoint(statement.words)
        self._is_data = is_data
        self.suspects: list[Suspect] = []

    def check(self) -> None:
        groups = [self._statement]
        for group in groups:
            words = group.words
            for index, part in enumerate(group.parts):
                if part.parts:
                    groups.append(part)
                self._check_word(group, words, index)

    def _report(self, rule: str, part: _Group, message: str, hint: str, severity: Severity) -> None:
        site = Site(part.line, (part.line, part.line))
        self.suspects.append(Suspect(rule, "sql", site, message, hint, severity, guilty=True))

    def _check_word(self, group: _Group, words: list[str], index: int) -> None:
        part, word, rest = group.parts[index], words[index], words[index + 1 : index + 14]
        called = rest[:1] == ["("]
        arguments = group.parts[index + 1].parts if called else []
        if (word in _RANDOM and called) or (word == "DBMS_RANDOM"):
            if not arguments and not self._seeded:
                self._fresh(group, index, is_random=True)
        elif word in _UUIDS and called:
            self._fresh(group, index, is_random=False)
        elif (
            word in _CLOCK_WORDS
            or word == "{{CLOCK}}"
            or (word in _CLOCK_CALLS and called and not arguments)
        ):
            self._clock(group, index)
        elif word == "{{VOLATILE KEY}}":
            self._volatile_key(part, "the clock")
        elif word == "TABLESAMPLE" or (word == "SAMPLE" and _samples(part, rest)):
            self._sample(group, index, rest)
        elif word in ("LIMIT", "OFFSET", "TOP", "FETCH"):
            self._limit(group, words, index)

    def _is_kept(self, group: _Group) -> bool:
        """Whether the rows are more than a look at a table."""
        return self._stored or self._is_data

    def _fresh(self, group: _Group, index: int, is_random: bool) -> None:
        part = group.parts[index]
        what = quote(f"{part.word}()")
        if _names_an_id(part) or part.after == "DEFAULT":
            return
        chooses = part.under in ("ORDER", "WHERE", "QUALIFY", "HAVING")
        hashed = any(_HASH.search(outer.after) for outer in part.enclosing())
        if hashed and not (part.under == "ORDER" and not is_random):
            self._volatile_key(part, what)
        elif (is_random or chooses) and (self._is_kept(group) or not _is_preview(self._statement)):
            message = f"{what} gives other values on each run, and so other rows."
            self._report(
                "unseeded-random",
                part,
                message,
                _HASH_HINT,
                "error" if self._is_kept(group) else "warning",
            )

    def _clock(self, group: _Group, index: int) -> None:
        part = group.parts[index]
        for outer in part.enclosing():
            if outer.after in _SEEDS:
                message = f"The seed of {quote(outer.after)} comes from the clock, so no run can be repeated."
                return self._report("volatile-seed", part, message, "Use a constant.", "error")
            if _HASH.search(outer.after) and not _names_an_id(part):
                return self._volatile_key(part, "the clock")
            if "SELECT" in outer.words:
                break
        return None

    def _volatile_key(self, part: _Group, source: str) -> None:
        message = f"This hash's key holds a value from {source}, so the hash differs between runs."
        hint = "Hash only the record's own fields, such as its logged date, and a constant salt."
        self._report("unstable-hash", part, message, hint, "error")

    def _sample(self, group: _Group, index: int, rest: list[str]) -> None:
        clause = [*rest, "WHERE"]
        clause = clause[: next(i for i, word in enumerate(clause) if word in _CLAUSES)]
        brackets = [part for part in group.parts[index + 1 : index + 1 + len(clause)] if part.parts]
        # DuckDB takes a seed after the method, and Hive's buckets are by hash.
        seeded = any({",", "BUCKET"} & {*part.words} for part in brackets[:2])
        if (
            not seeded
            and not {"REPEATABLE", "SEED"} & {*clause}
            and (self._is_kept(group) or not _is_preview(self._statement))
        ):
            part = group.parts[index]
            message = f"{quote(part.word)} has no seed, so it picks other rows on each run."
            hint = f"{_HASH_HINT} Or add `REPEATABLE (0)`, where the database has it."
            self._report(
                "unseeded-random",
                part,
                message,
                hint,
                "error" if self._is_kept(group) else "warning",
            )

    def _limit(self, group: _Group, words: list[str], index: int) -> None:
        part, count = group.parts[index], "".join(words[index + 1 : index + 2])
        if part.word == "FETCH":
            is_limit = count in ("FIRST", "NEXT") and "SELECT" in words
        else:
            is_limit = (
                count.isdigit()
                or count in ("{{}}", ":", "?", "%", "(")
                or count.startswith(("@", "$"))
            )
            is_limit &= (
                part.after == "SELECT" if part.word == "TOP" else part.under not in ("", "SELECT")
            )
        if (
            not is_limit
            or count == "0"
            or "ORDER" in words
            or (part.word == "OFFSET" and "LIMIT" in words)
        ):
            return
        if "FROM" not in words or any(outer.after == "EXISTS" for outer in part.enclosing()):
            return
        source = group.parts[words.index("FROM") + 1 :][:1]
        if source and "ORDER" in source[0].words:
            return
        many = not count.isdigit() or int(count) > 1000
        if (
            self._stored
            or (many and (self._is_data or count.isdigit()))
            or (self._is_data and (group.parent or not _is_preview(self._statement)))
        ):
            message = f"{quote(part.word)} without `ORDER BY` keeps whichever rows come first."
            self._report(
                "unstable-order", part, message, "Add `ORDER BY` on a unique key.", "warning"
            )


def _samples(part: _Group, rest: list[str]) -> bool:
    """Tell the `SAMPLE` clause from a table or column of that name."""
    if part.after == "USING":
        return True
    follows = rest[0] if rest else ""
    sized = follows in ("(", "BERNOULLI", "SYSTEM", "BLOCK", "ROW")
    return (
        sized
        and part.under in ("FROM", "JOIN")
        and part.after not in ("FROM", "JOIN", "AS", ".", ",")
    )


def _names_an_id(part: _Group) -> bool:
    """Whether the selected expression that holds this is named as a run's id."""
    for inner in (part, *part.enclosing()):
        if inner.parent and inner.under == "SELECT" and "SELECT" in inner.parent.words:
            rest = [*inner.parent.words[inner.parent.parts.index(inner) :], ","]
            end = next(i for i, word in enumerate(rest) if word in (",", "FROM"))
            return _ID_NAME.search(rest[end - 1]) is not None
    return False


def _is_preview(statement: _Group) -> bool:
    """Whether it returns few enough rows to be meant for reading."""
    words = statement.words
    sizes = [
        after for word, after in itertools.pairwise(words) if word in ("LIMIT", "TOP", "FIRST")
    ]
    return any(size.isdigit() and int(size) <= 100 for size in sizes)


def suspects_in(text: str, before: int, path: str) -> list[Suspect]:
    is_model = re.search(r"\{\{-?\s*(ref|source|config)\s*\(", text) is not None and not re.search(
        r"(^|/)(analys[ei]s|tests)/", path
    )
    is_data = not _PREVIEW.search(path) and _DATA_NAME.search(path) is not None
    suspects, seeded = [], False
    for statement in _statements(text, before):
        seeded |= "SETSEED" in statement.words or statement.words[:2] == ["SET", "SEED"]
        query = _Query(statement, is_model, is_data, seeded)
        query.check()
        suspects += query.suspects
    return suspects
