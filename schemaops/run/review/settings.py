"""Report changes to the `[tool.schemaops]` settings since the base commit."""

from collections.abc import Iterator

from schemaops.core.settings import SETTINGS_FILE, Settings
from schemaops.core.text import quote
from schemaops.findings import Keys, Location, SchemaChange
from schemaops.git.trees import Tree

# Least to most strict. A rule's default (None) can give both errors and warnings.
_STRICTNESS = ("off", "note", "warning", None, "error")


def settings_changes(old: Settings, new: Settings, tree: Tree) -> Iterator[SchemaChange]:
    content = tree.read(SETTINGS_FILE) if tree.is_file(SETTINGS_FILE) else b""
    start = max(0, content.find(b"schemaops"))

    def change(
        keys: Keys, weaker: bool, message: str, was: str | None, now: str | None
    ) -> SchemaChange:
        found = max(start, content.find(str(keys[-1]).encode(), start))
        return SchemaChange(
            dataset=None,
            keys=keys,
            rule="check-weakened" if weaker else "schema-changed",
            affects="checks",
            message=message,
            old=was,
            new=now,
            location=Location(SETTINGS_FILE, content.count(b"\n", 0, found) + 1),
        )

    for path in sorted({*old.exclude} ^ {*new.exclude}):
        if path in new.exclude:
            yield change(("exclude", path), True, f"{quote(path)} is now excluded.", None, path)
        else:
            message = f"{quote(path)} is no longer excluded."
            yield change(("exclude", path), False, message, path, None)
    for rule in sorted(old.severity | new.severity):
        was, now = old.severity.get(rule), new.severity.get(rule)
        if was != now:
            words = [quote(severity) if severity else "its default" for severity in (was, now)]
            message = f"The severity of {quote(rule)} went from {words[0]} to {words[1]}."
            weaker = _STRICTNESS.index(now) < _STRICTNESS.index(was)
            yield change(("severity", rule), weaker, message, was, now)
