"""The collections with no fixed order: sets of text, and directory listings."""

import ast
import re
import textwrap
from glob import has_magic

from msgspec.structs import replace

from schemaops.checks.code.candidates import CHANGES_RESULTS, Candidate, Fix, Site
from schemaops.checks.code.syntax import Node, last_name
from schemaops.checks.code.values import NUMBER, TEXT, Call, Value, element
from schemaops.core.text import quote

# A placeholder position for an order that nothing uses yet: a set alone is not a fault.
NO_SITE = Site.of_line(0)
SORT_HINT = "Wrap it in `sorted(...)`."
_MESSAGE = "A set's order is kept here, and for text it differs in every process."
_SET = Candidate("unstable-order", "set", NO_SITE, _MESSAGE, SORT_HINT)
_ID_SET = replace(_SET, category="id set")
_LISTING_MESSAGE = "A directory listing's order is kept here, and it differs between disks."
_LISTING = replace(_SET, category="listing", message=_LISTING_MESSAGE)
_WALK = replace(_LISTING, hint="Call `sort()` on the lists of folders and files in the loop.")
_ENTRIES = replace(_LISTING, hint="Wrap it in `sorted(..., key=lambda entry: entry.name)`.")
# Lazy wrappers. The fix sorts their input, since what they yield may not be comparable.
_LAZY = ("tqdm", "map", "filter", "iter", "combinations", "permutations")
_NUMBERS_NAME = re.compile(r"(^|_)(idxs?|index(es)?|indices|positions|years?|nums|numbers)(_|$)")
_IDS_NAME = re.compile(r"(^|_)[iu]?ids?$|[a-z](Id|ID)s?$")


def as_set(value: Value) -> Value:
    member = element(value)
    # Numbers and truth values hash the same in every process.
    if all(part.kind in ("number", "mask") for part in member.items or [member]):
        return replace(value, kind="set", order=None)
    of_ids = value.order is _ID_SET and not member.kind
    return replace(value, kind="set", order=_ID_SET if of_ids else _SET)


def set_named(name: str, value: Value) -> Value:
    """Guess a set's element type from its name, if the type is unknown."""
    if value.order is None or element(value).kind:
        return value
    if _NUMBERS_NAME.search(name):
        return as_set(replace(value, item=NUMBER, items=None))
    return replace(value, order=_ID_SET) if _IDS_NAME.search(name) else value


def sorting_fix(unordered: Value, written: ast.expr, user: Node) -> Fix | None:
    """Return a fix that sorts the set or listing `written`, which the node `user` consumes."""
    member, inner = element(unordered), written
    if member.code or (unordered.order and unordered.order.hint != SORT_HINT):
        # The repository's own objects can seldom be compared, and those of `scandir` never.
        return None
    while isinstance(inner, ast.Call) and inner.args and last_name(inner.func) in _LAZY:
        inner = inner.args[-1 if last_name(inner.func) in ("map", "filter") else 0]
    risk: str | None = CHANGES_RESULTS
    if unordered.order is not None and unordered.order.category != "listing":
        # Text can always be sorted, and nothing can rely on an order that differs in every run.
        is_text = member.kind == "text" and inner is written
        risk = None if is_text else "`sorted` fails on mixed types, such as text and NaN"
    summary = f"Sort {quote(textwrap.shorten(ast.unparse(inner), 60, placeholder=' ...'))}"
    match user:
        case ast.Call(func=ast.Name(id="list") as function, args=[argument]) if argument is inner:
            return Fix("replace", function, "sorted", summary, risk)
    return None if isinstance(inner, ast.Starred) else Fix("wrap", inner, "sorted", summary, risk)


def listing_of(call: Call) -> Value:
    if call.last in ("glob", "iglob") and _names_one_file(call):
        return Value(kind="list")
    if call.name == "os.walk":
        return Value(kind="walk", order=_WALK)
    item = Value(kind="path") if call.receiver else TEXT
    return Value(kind="list", item=item, order=_ENTRIES if call.last == "scandir" else _LISTING)


def _names_one_file(glob: Call) -> bool:
    """Whether the pattern ends in literal text and has no wildcard, as `join(d, "a.csv")` does."""
    if isinstance(glob.first.const, str):
        return not has_magic(glob.first.const)
    match glob.node.args:
        case [
            ast.BinOp(right=ast.Constant())
            | ast.JoinedStr(values=[*_, ast.Constant()])
            | ast.Call(func=ast.Attribute(attr="join"), args=[*_, ast.Constant()]) as pattern,
            *_,
        ]:
            text = ast.unparse(pattern)
            return not has_magic(text) and "pattern" not in text.lower()
    return False
