"""The rules for SQL."""

import re
from itertools import pairwise, takewhile

from schemaops.code.facts.tables import words
from schemaops.code.sql.tokens import CLAUSES, CLOCK, JINJA, VOLATILE_KEY, Part, statements_in
from schemaops.code.values import Site, Suspect
from schemaops.text import quote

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
# The most rows that one would ask for just to read them, and that a console asks for by itself.
_FEW, _SCREENFUL = 50, 1000
_BY_HASH = "Choose rows by a hash of a stable key and a constant salt."


def suspects_in(text: str, lines_before: int, path: str) -> list[Suspect]:
    said = " ".join([path, *_COMMENTS.findall(text)]).lower()
    for_reading = _FOR_READING.search(said) is not None
    for_data = not for_reading and _FOR_DATA.search(said) is not None
    is_model = _DBT_MODEL.search(text) and not re.search(r"(^|/)(analys[ei]s|tests)/", path)
    suspects, seeded, variables = [], False, set[str]()
    for statement in statements_in(text, lines_before):
        seeded |= "SETSEED" in statement.words or statement.words[:2] == ["SET", "SEED"]
        stored = bool(is_model) or not _STORES.isdisjoint(statement.words)
        _follow_clock(statement, variables)
        suspects += _Query(statement, stored, for_data, for_reading, seeded).suspects
    return suspects


def _follow_clock(statement: Part, variables: set[str]) -> None:
    """Read as the clock each use of a variable, or of a selected salt, that was set from it."""
    parts, names = statement.descendants(), set(variables)
    for clock in filter(_is_clock, parts):
        if statement.words[0] in ("DECLARE", "SET") and "SELECT" not in statement.words:
            variables.update(word.lstrip("@$") for word in statement.words[1:2])
        elif _SALT_NAME.search(alias := _alias(clock)):
            names.add(alias)
    for part in parts if names else ():
        if part.word.lstrip("@$") in names and part.after != "AS":
            part.word = CLOCK


def _is_clock(part: Part) -> bool:
    if part.word not in _CLOCK_CALLS:
        return part.word in _CLOCK_WORDS
    # A number asks for digits of a second. A column is a time to convert.
    return any(p.word == "(" and all(map(str.isdecimal, p.words)) for p in part.following(1))


class _Query:
    def __init__(
        self, statement: Part, stored: bool, for_data: bool, for_reading: bool, seeded: bool
    ) -> None:
        self._stored, self._for_data, self._seeded = stored, for_data, seeded
        sizes = [n for word, n in pairwise(statement.words) if word in ("LIMIT", "TOP", "FIRST")]
        few = any(n.isdecimal() and float(n) <= (20 if for_data else _FEW) for n in sizes)
        self._is_preview = not stored and (few or for_reading)
        self.suspects: list[Suspect] = []
        for part in statement.descendants():
            self._check(part)

    def _check(self, part: Part) -> None:
        word, following = part.word, part.following(1)
        bare_call = bool(following) and following[0].word == "(" and not following[0].parts
        if (word in _RANDOM and bare_call) or word in ("DBMS_RANDOM", "CRYPT_GEN_RANDOM"):
            if not self._seeded:
                self._fresh(part, is_number=True)
        elif word in _UUIDS and bare_call:
            self._fresh(part, is_number=False)
        elif _is_clock(part):
            self._clock(part)
        elif word == VOLATILE_KEY and not _names_an_id(part):
            self._volatile_key(part, "the clock")
        elif word == "TABLESAMPLE" or (word == "SAMPLE" and _is_sample_clause(part)):
            self._sample(part)
        elif word in ("LIMIT", "OFFSET", "TOP", "FETCH") and part.parent and following:
            self._limit(part, part.parent, following[0])

    def _report(self, rule: str, part: Part, message: str, hint: str, certain: bool) -> None:
        site = Site(part.line, (part.line, part.line))
        suspect = Suspect(rule, "sql", site, message, hint, guilty=True)
        if certain and (self._stored or self._for_data):
            suspect.severity = "error"
        self.suspects.append(suspect)

    def _fresh(self, part: Part, is_number: bool) -> None:
        what = quote(f"{part.word}()")
        if self._is_preview or _names_an_id(part) or part.after == "DEFAULT":
            return
        if any("SLEEP" in outer.after for outer in part.enclosing()):
            return
        if any(_HASH.search(outer.after) for outer in part.enclosing()):
            self._volatile_key(part, what)
        elif is_number or _chooses(part):
            message = f"{what} gives other values on each run, and so other rows."
            self._report("unseeded-random", part, message, _BY_HASH, certain=True)

    def _clock(self, part: Part) -> None:
        for outer in takewhile(lambda outer: "SELECT" not in outer.words, part.enclosing()):
            if outer.after in _SEEDS:
                message = f"The seed of {quote(outer.after)} comes from the clock."
                self._report("volatile-seed", part, message, "Use a constant.", certain=True)
            elif _HASH.search(outer.after) and not _names_an_id(part):
                self._volatile_key(part, "the clock")

    def _volatile_key(self, part: Part, source: str) -> None:
        message = f"This hash's key holds a value from {source}, so it differs between runs."
        hint = "Hash only the record's own fields, such as its logged date, and a constant salt."
        self._report("unstable-hash", part, message, hint, certain=True)

    def _sample(self, part: Part) -> None:
        clause = list(takewhile(lambda other: other.word not in CLAUSES, part.following(12)))
        # DuckDB takes a seed after the method, and Hive's buckets are by hash.
        seeded = any(
            p.word in ("REPEATABLE", "SEED") or {",", "BUCKET"} & {*p.words} for p in clause
        )
        if not seeded and not self._is_preview:
            message = f"{quote(part.word)} has no seed, so it picks other rows on each run."
            hint = f"{_BY_HASH} Or add `REPEATABLE (0)`, where the database has it."
            self._report("unseeded-random", part, message, hint, certain=True)

    def _limit(self, part: Part, query: Part, size: Part) -> None:
        count = _count(part, size)
        if count in (None, "0") or self._is_preview or not _keeps_any_rows(part, query):
            return
        many = count is not None and count.isdecimal() and float(count) > _SCREENFUL
        if self._stored or self._for_data or many or "OFFSET" in query.words:
            message = f"{quote(part.word)} without `ORDER BY` keeps whichever rows come first."
            self._report("unstable-order", part, message, "Add `ORDER BY` on a unique key.", False)


def _count(part: Part, size: Part) -> str | None:
    """Return how many rows are asked for, or None if the word is only a column's name."""
    if part.word == "FETCH":
        return (
            "".join(p.word for p in size.following(1)) if size.word in ("FIRST", "NEXT") else None
        )
    placed = part.after in ("SELECT", "DISTINCT") if part.word == "TOP" else part.clause != "SELECT"
    count = size.words[0] if size.words else size.word
    return (
        count if placed and (count.isdecimal() or count == JINJA or count[0] in ":?%@$") else None
    )


def _keeps_any_rows(part: Part, query: Part) -> bool:
    before, after = query.words[: part.index], query.words[part.index :]
    own = after if part.word == "TOP" else before[::-1]
    own = list(takewhile(lambda word: word != "SELECT", own))
    if not {"ORDER", "SORT", "DELETE"}.isdisjoint(own):
        return False
    if "FROM" not in own or (part.word == "OFFSET" and "LIMIT" in own):
        return False
    ordered_source = any(p.after == "FROM" and "ORDER" in p.words for p in query.parts)
    return not ordered_source and all(outer.after != "EXISTS" for outer in part.enclosing())


def _is_sample_clause(part: Part) -> bool:
    """Tell the clause from a table or column of that name."""
    sized = any(p.word in ("(", "BERNOULLI", "SYSTEM", "BLOCK", "ROW") for p in part.following(1))
    after_table = part.clause in ("FROM", "JOIN") and part.after not in (*CLAUSES, "AS", ".", ",")
    return part.after == "USING" or (sized and after_table)


def _chooses(part: Part) -> bool:
    """Whether this stands in a condition or an order."""
    if part.clause in ("ORDER", "WHERE", "QUALIFY", "HAVING"):
        return True
    return any(
        inner.parent and "WHEN" in inner.parent.words[max(inner.index - 2, 0) : inner.index]
        for inner in (part, *part.enclosing())
    )


def _names_an_id(part: Part) -> bool:
    return _ID_NAME.search(_alias(part)) is not None or part.clause == "VALUES"


def _alias(part: Part) -> str:
    """Return the last word of the selected expression that holds this."""
    for inner in (part, *part.enclosing()):
        if inner.parent and inner.clause == "SELECT" and "SELECT" in inner.parent.words:
            rest = takewhile(lambda w: w not in (",", "FROM"), inner.parent.words[inner.index :])
            return [*rest][-1]
    return ""
