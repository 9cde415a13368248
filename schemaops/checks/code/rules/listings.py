"""Model the results of directory listings, whose order differs between file systems."""

import ast
from glob import has_magic

from msgspec.structs import replace

from schemaops.checks.code.candidates import Candidate
from schemaops.checks.code.rules.sets import NO_SITE, SORT_HINT
from schemaops.checks.code.values import TEXT, Call, Value

_LISTING = Candidate(
    "unstable-order",
    "listing",
    NO_SITE,
    "A directory listing's order is kept here, and it differs between disks.",
    SORT_HINT,
)
_WALK = replace(_LISTING, hint="Call `sort()` on the lists of folders and files in the loop.")
_ENTRIES = replace(_LISTING, hint="Wrap it in `sorted(..., key=lambda entry: entry.name)`.")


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
