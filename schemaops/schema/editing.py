"""Apply edits to a schema, each in the file that defines what it changes."""

from collections.abc import Sequence

from msgspec.structs import replace

from schemaops.findings import Edit
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import to_plain
from schemaops.schema.yamltext.edit import apply_edits

# These say how one dataset uses one column, so an edit to them must reach no other.
_OWN_KEYS = (("role",), ("absent_in",))


def placed(file: SchemaFile, edit: Edit) -> list[tuple[str, Edit]]:
    """Return the files that an edit changes, each with the edit in terms of that file's keys."""
    keys = edit.keys
    if keys[0] != "columns" or len(keys) == 1 or not file.definitions.entries(keys):
        return [(file.path, edit)]
    if len(keys) == 2:
        sections = ((each.path, each.root.child("columns")) for each in file.documents)
        return [(path, edit) for path, node in sections if node and node.child(keys[1])]
    document, there = file.definitions.place(keys)
    if (document is file.document and there == keys) or _retypes_match(file, edit):
        return [(file.path, edit)]
    if keys[2:] not in _OWN_KEYS:
        return [(document.path, replace(edit, keys=there))]
    if edit.action == "insert":
        inherited = file.schema.columns[str(keys[1])].absent_in
        edit = replace(edit, action="set", value=[*inherited, *edit.value])
    return [(file.path, edit)]


def _retypes_match(file: SchemaFile, edit: Edit) -> bool:
    """Whether the edit changes the type of a column that a pattern defines."""
    return edit.keys[2:] == ("type",) and file.definitions.place(edit.keys)[1] != edit.keys


def with_edits(file: SchemaFile, edits: Sequence[Edit]) -> SchemaFile:
    """Return the edited schema. Raise if it is invalid, or its layout forbids an edit."""
    # A column of another type leaves its pattern, and keeps the keys that it had from it.
    if leaving := [str(edit.keys[1]) for edit in edits if _retypes_match(file, edit)]:
        copies = [Edit("set", ("columns", n), to_plain(file.schema.columns[n])) for n in leaving]
        file = file.with_contents({file.path: apply_edits(file.document, copies)})
    by_path: dict[str, list[Edit]] = {}
    for edit in edits:
        if not (places := placed(file, edit)):
            raise file.error("A pattern defines this column. Edit it by hand.", *edit.keys)
        for path, there in places:
            by_path.setdefault(path, []).append(there)
    changed = (document for document in file.documents if document.path in by_path)
    return file.with_contents(
        {each.path: apply_edits(each, by_path[each.path]) for each in changed}
    )
