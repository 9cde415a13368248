"""Find nondeterministic SQL: random values, clock reads, unseeded samples and unordered limits."""

import re
from itertools import pairwise, takewhile

from schemaops.checks.code.candidates import Candidate, Site
from schemaops.checks.code.facts.tables import words
from schemaops.checks.code.sql.tokens import (
    CLAUSES,
    CLOCK,
    JINJA,
    VOLATILE_KEY,
    Token,
    statements_in,
)
from schemaops.core.text import quote

_RANDOM = words("RAND RANDOM RANDN RANDCANONICAL")
_UUIDS = words("NEWID UUID GENERATE_UUID GEN_RANDOM_UUID UUID_STRING UUID_GENERATE_V4 UUIDV4")
_CLOCK_WORDS = {CLOCK} | words(
    "CURRENT_DATE CURRENT_TIMESTAMP CURRENT_TIME CURRENT_DATETIME LOCALTIMESTAMP SYSDATE"
)
_CLOCK_CALLS = words("NOW GETDATE GETUTCDATE SYSDATETIME TODAY CURDATE UNIX_TIMESTAMP")
_HASH = re.compile(r"HASH|FINGERPRINT|CHECKSUM|^(MD5|SHA\d|SHA$|CRC32)")
_SEEDS = words("RAND RANDOM SETSEED SEED REPEATABLE")
_STORES = words("CREATE INSERT COPY EXPORT UNLOAD INTO MERGE UPDATE")
_ID_NAME = re.compile(
    r"(RUN|BATCH|LOAD|JOB|REQUEST|TRACE|INVOCATION)_?(ID|KEY|UUID|HASH)|NONCE|TOKEN"
)
_SALT_NAME = re.compile(r"SALT|SEED|PEPPER|KEY|TODAY|RUN_")
_DBT_MODEL = re.compile(r"\{\{-?\s*(ref|source|config)\s*\(")
_FOR_DATA = re.compile(r"(?<![a-z])(train|sampl|feature|dataset|label|holdout|eval|split|export)")
_FOR_READING = re.compile(
    r"preview|peek|explor|ad.?hoc|scratch|sanity|\blook\b|eyeball|analys[ei]s/"
)
_COMMENTS = re.compile(r"--.*|/\*[^*]*")
_NOT_A_MODEL = re.compile(r"(^|/)(analys[ei]s|tests)/")
# The largest `LIMIT` that counts as a preview: in general, and in a file about training data.
_MAX_PREVIEW_ROWS, _MAX_PREVIEW_ROWS_OF_DATA = 50, 20
# The largest `LIMIT` that SQL consoles add automatically.
_MAX_CONSOLE_ROWS = 1000
_MAX_SAMPLE_CLAUSE_WORDS = 12
_BY_HASH = "Choose rows by a hash of a stable key and a constant salt."


def faults_in(text: str, lines_before: int, path: str) -> list[Candidate]:
    # The file's name and comments tell what its queries are for.
    description = " ".join([path, *_COMMENTS.findall(text)]).lower()
    for_reading = _FOR_READING.search(description) is not None
    for_data = not for_reading and _FOR_DATA.search(description) is not None
    is_model = _DBT_MODEL.search(text) and not _NOT_A_MODEL.search(path)
    faults, seeded, variables = [], False, set[str]()
    for statement in statements_in(text, lines_before):
        tokens = statement.descendants()
        seeded |= "SETSEED" in statement.words or statement.words[:2] == ["SET", "SEED"]
        stored = bool(is_model) or not _STORES.isdisjoint(statement.words)
        is_preview = not stored and (for_reading or _asks_for_few_rows(statement, for_data))
        _follow_clock(statement, tokens, variables)
        check = _StatementCheck(is_kept=stored or for_data, is_preview=is_preview, seeded=seeded)
        for token in tokens:
            check.visit(token)
        faults += check.faults
    return faults


def _asks_for_few_rows(statement: Token, for_data: bool) -> bool:
    limit = _MAX_PREVIEW_ROWS_OF_DATA if for_data else _MAX_PREVIEW_ROWS
    return any(
        word in ("LIMIT", "TOP", "FIRST") and count.isdecimal() and float(count) <= limit
        for word, count in pairwise(statement.words)
    )


def _follow_clock(statement: Token, tokens: list[Token], variables: set[str]) -> None:
    """Replace variables and salt aliases that were set from the clock with the `CLOCK` token."""
    names = set(variables)
    for clock in filter(_is_clock, tokens):
        if statement.words[0] in ("DECLARE", "SET") and "SELECT" not in statement.word_set:
            variables.update(word.lstrip("@$") for word in statement.words[1:2])
        elif _SALT_NAME.search(alias := _alias(clock)):
            names.add(alias)
    for token in tokens if names else ():
        if token.word.lstrip("@$") in names and token.previous != "AS":
            token.word = CLOCK


def _is_clock(token: Token) -> bool:
    if token.word not in _CLOCK_CALLS:
        return token.word in _CLOCK_WORDS
    # A numeric argument only sets the precision; a column argument makes it a conversion.
    return any(p.word == "(" and all(map(str.isdecimal, p.words)) for p in token.following(1))


class _StatementCheck:
    def __init__(self, is_kept: bool, is_preview: bool, seeded: bool) -> None:
        # Whether its rows are stored or used as data, whether they are only looked at, and
        # whether an earlier statement has seeded the session.
        self._is_kept, self._is_preview, self._seeded = is_kept, is_preview, seeded
        self.faults: list[Candidate] = []

    def visit(self, token: Token) -> None:
        word = token.word
        if (word in _RANDOM and _is_bare_call(token)) or word in (
            "DBMS_RANDOM",
            "CRYPT_GEN_RANDOM",
        ):
            if not self._seeded:
                self._random_value(token, is_number=True)
        elif word in _UUIDS and _is_bare_call(token):
            self._random_value(token, is_number=False)
        elif _is_clock(token):
            self._clock(token)
        elif word == VOLATILE_KEY and not _names_an_id(token):
            self._volatile_key(token, "the clock")
        elif word == "TABLESAMPLE" or (word == "SAMPLE" and _is_sample_clause(token)):
            self._sample(token)
        elif word in ("LIMIT", "OFFSET", "TOP", "FETCH") and token.parent:
            self._limit(token, token.parent)

    def _report(self, rule: str, token: Token, message: str, hint: str) -> None:
        fault = Candidate(rule, "", Site.of_line(token.line), message, hint, confirmed=True)
        # A table may well be stored in order, so a bare `LIMIT` is never a certain fault.
        if self._is_kept and rule != "unstable-order":
            fault.severity = "error"
        self.faults.append(fault)

    def _random_value(self, token: Token, is_number: bool) -> None:
        what = quote(f"{token.word}()")
        if self._is_preview or _names_an_id(token) or token.previous == "DEFAULT":
            return
        if any("SLEEP" in outer.previous for outer in token.enclosing()):
            return
        if any(_HASH.search(outer.previous) for outer in token.enclosing()):
            self._volatile_key(token, what)
        elif is_number or _chooses_rows(token):
            message = f"{what} gives other values on each run, and so other rows."
            self._report("unseeded-random", token, message, _BY_HASH)

    def _clock(self, token: Token) -> None:
        for outer in takewhile(lambda outer: "SELECT" not in outer.word_set, token.enclosing()):
            if outer.previous in _SEEDS:
                message = f"The seed of {quote(outer.previous)} comes from the clock."
                self._report("volatile-seed", token, message, "Use a constant.")
            elif _HASH.search(outer.previous) and not _names_an_id(token):
                self._volatile_key(token, "the clock")

    def _volatile_key(self, token: Token, source: str) -> None:
        message = f"This hash's key holds a value from {source}, so it differs between runs."
        hint = "Hash only the record's own fields, such as its logged date, and a constant salt."
        self._report("unstable-hash", token, message, hint)

    def _sample(self, token: Token) -> None:
        following = token.following(_MAX_SAMPLE_CLAUSE_WORDS)
        clause = takewhile(lambda other: other.word not in CLAUSES, following)
        # DuckDB takes a seed after the method, and Hive's buckets are by hash.
        seeded = any(
            p.word in ("REPEATABLE", "SEED") or {",", "BUCKET"} & {*p.words} for p in clause
        )
        if not seeded and not self._is_preview:
            message = f"{quote(token.word)} has no seed, so it picks other rows on each run."
            hint = f"{_BY_HASH} Or add `REPEATABLE (0)`, where the database has it."
            self._report("unseeded-random", token, message, hint)

    def _limit(self, token: Token, query: Token) -> None:
        count = _row_count(token)
        if count is None or count == "0" or self._is_preview or not _keeps_any_rows(token, query):
            return
        many = count.isdecimal() and float(count) > _MAX_CONSOLE_ROWS
        if self._is_kept or many or "OFFSET" in query.word_set:
            message = f"{quote(token.word)} without `ORDER BY` keeps whichever rows come first."
            self._report("unstable-order", token, message, "Add `ORDER BY` on a unique key.")


def _is_bare_call(token: Token) -> bool:
    return any(brackets.word == "(" and not brackets.children for brackets in token.following(1))


def _row_count(limit: Token) -> str | None:
    """Return the row count of a `LIMIT`, `TOP` or `FETCH`, or None if the word is a column name."""
    following = limit.following(2)
    if not following:
        return None
    if limit.word == "FETCH":
        is_clause = following[0].word in ("FIRST", "NEXT")
        return "".join(token.word for token in following[1:]) if is_clause else None
    if limit.word == "TOP":
        is_clause = limit.previous in ("SELECT", "DISTINCT")
    else:
        is_clause = limit.clause != "SELECT"
    # The count may stand in brackets, and may be a parameter.
    count = following[0].words[0] if following[0].words else following[0].word
    is_count = count.isdecimal() or count == JINJA or count[0] in ":?%@$"
    return count if is_clause and is_count else None


def _keeps_any_rows(limit: Token, query: Token) -> bool:
    """Whether the limit has no `ORDER BY`, and so keeps arbitrary rows."""
    own_words = limit.words_until("SELECT", step=1 if limit.word == "TOP" else -1)
    if "FROM" not in own_words or not {"ORDER", "SORT", "DELETE"}.isdisjoint(own_words):
        return False
    if limit.word == "OFFSET" and "LIMIT" in own_words:
        # The `LIMIT` is reported.
        return False
    in_exists = any(outer.previous == "EXISTS" for outer in limit.enclosing())
    return not (in_exists or query.reads_ordered_rows)


def _is_sample_clause(token: Token) -> bool:
    """Whether this `SAMPLE` is a sampling clause, and not a table or column name."""
    sized = any(p.word in ("(", "BERNOULLI", "SYSTEM", "BLOCK", "ROW") for p in token.following(1))
    after_table = token.clause in ("FROM", "JOIN") and token.previous not in (
        *CLAUSES,
        "AS",
        ".",
        ",",
    )
    return token.previous == "USING" or (sized and after_table)


def _chooses_rows(token: Token) -> bool:
    """Whether the token is in a filter, a `WHEN` condition or an `ORDER BY`."""
    if token.clause in ("ORDER", "WHERE", "QUALIFY", "HAVING"):
        return True
    return any(
        inner.parent and "WHEN" in inner.parent.words[max(inner.index - 2, 0) : inner.index]
        for inner in (token, *token.enclosing())
    )


def _names_an_id(token: Token) -> bool:
    """Whether the token generates a run id or a new record's id, which is meant to vary."""
    return _ID_NAME.search(_alias(token)) is not None or token.clause == "VALUES"


def _alias(token: Token) -> str:
    """Return the alias (the last word) of the `SELECT` expression that contains the token."""
    for inner in (token, *token.enclosing()):
        if inner.parent and inner.clause == "SELECT" and "SELECT" in inner.parent.word_set:
            return inner.words_until(",", "FROM")[-1]
    return ""
