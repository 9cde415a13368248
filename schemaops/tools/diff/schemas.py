"""Describe the changes between two versions of a schema, and whom they affect."""

import ast
import posixpath
from collections.abc import Collection, Iterator, Mapping
from copy import copy
from typing import Any, NamedTuple

from schemaops.checks.validation.constraints import CONSTRAINTS
from schemaops.core.text import listing, quote
from schemaops.findings import Keys, Location, SchemaChange
from schemaops.schema.column import Column
from schemaops.schema.load import SchemaFile
from schemaops.schema.section import Section, as_dict, to_plain
from schemaops.schema.snapshot import SnapshotSpec
from schemaops.schema.waivers import Waiver
from schemaops.schema.yamltext.write import scalar
from schemaops.tools.diff.differences import Difference, differences, missing_from
from schemaops.tools.diff.effects import Effect, effect_of, effect_on_column
from schemaops.tools.diff.renames import renamed_columns

# The keys of a column that hold some of its values.
_HOLDING_VALUES = ("enum", "minimum", "maximum", "stats", "order")
_COMPARED_APART = ("extends", "columns", "column_patterns", "snapshots", "assertions", "waivers")


class Comparison(NamedTuple):
    old: SchemaFile
    new: SchemaFile
    # Files that git saw renamed: old path -> new path.
    moved: Mapping[str, str] = {}

    def changes(self) -> Iterator[SchemaChange]:
        old, new = self.old.schema, self.new.schema
        yield from self._columns(old.columns, new.columns, ("columns",), hidden=False)
        yield from self._column_order()
        yield from self._definitions()
        yield from self._snapshots()
        yield from self._assertions()
        yield from self._waivers()
        for found in differences(_other_sections(self.old), _other_sections(self.new)):
            yield self._described(found, _dotted(found.keys), effect_of(found))

    def _columns(
        self, old: Mapping[str, Column], new: Mapping[str, Column], at: Keys, hidden: bool
    ) -> Iterator[SchemaChange]:
        renamed = renamed_columns(old, new)
        for name in old:
            if name not in new:
                now, subject = renamed.get(name), _column_name((*at, name))
                fate = f"seems to have been renamed to {quote(now)}" if now else "was removed"
                keys, message = (*at, name), f"The column {subject} {fate}."
                change = self._change(keys, Effect.REMOVED, message, name, now)
                change.location = self.new.location(*at, now or name)
                former = self.old.location(*keys).path
                for shared in self.new.shared if not now and len(keys) == 2 else ():
                    if shared.path == former:
                        change.location = Location(former, shared.line_of(at))
                yield change
        was_called = {now: was for was, now in renamed.items()}
        for name, column in new.items():
            keys = (*at, name)
            if before := old.get(was_called.get(name, name)):
                yield from self._column(before, column, keys, hidden)
            else:
                message = f"The column {_column_name(keys)} was added, of type {column.type}."
                yield self._change(keys, Effect.ADDED, message, None, name)

    def _column(self, old: Column, new: Column, at: Keys, hidden: bool) -> Iterator[SchemaChange]:
        if old == new:
            return
        hidden = hidden or old.sensitive or new.sensitive
        if old.columns and new.columns:
            yield from self._columns(old.columns, new.columns, (*at, "columns"), hidden)
        if old.items and new.items:
            yield from self._column(old.items, new.items, (*at, "items"), hidden)
        for found, effect in [*_key_changes(old, new), *_constraint_changes(old, new)]:
            is_private = hidden and found.keys[0] in _HOLDING_VALUES
            keys = found.keys[:1] if is_private else found.keys
            subject = f"{_dotted(keys)} of {_column_name(at)}"
            if is_private:
                message = f"{subject} changed. The column is sensitive, so values are not shown."
                yield self._change((*at, *keys), effect, message)
            else:
                yield self._described(found._replace(keys=(*at, *keys)), subject, effect)

    def _column_order(self) -> Iterator[SchemaChange]:
        old, new = self.old.schema, self.new.schema
        shared = old.columns.keys() & new.columns.keys()
        was, now = ([name for name in s.columns if name in shared] for s in (old, new))
        if was != now and not all(new.snapshot(name).header for name in new.snapshots):
            message = "The columns were reordered, which matters to a snapshot without a header."
            yield self._change(("columns",), Effect.TIGHTENED, message, was, now)

    def _definitions(self) -> Iterator[SchemaChange]:
        """Yield the changes to `extends` and patterns. Their effects are changes to columns."""
        was, now = (_rooted(f.schema.extends, f, f.schema.extends) for f in (self.old, self.new))
        for found in differences(was, now, ("extends",)):
            yield self._described(found, "`extends`", Effect.NONE)
        old, new = self.old.schema.column_patterns, self.new.schema.column_patterns
        for name in old | new:
            if old.get(name) != new.get(name):
                fate = (
                    "was added" if name not in old else "changed" if name in new else "was removed"
                )
                message = f"The pattern {quote(name)} {fate}."
                yield self._change(("column_patterns", name), Effect.CHECKS, message)

    def _snapshots(self) -> Iterator[SchemaChange]:
        old, new = _snapshots(self.old), _snapshots(self.new)
        for name in old | new:
            keys, was, now = ("snapshots", name), old.get(name), new.get(name)
            subject = f"snapshot {quote(name)}"
            if was is None:
                message = f"The {subject} was added: {quote(new[name].path)}."
                yield self._change(keys, Effect.CHECKS, message, None, new[name].path)
            elif now is None:
                message = f"The {subject} was dropped; it was {quote(was.path)}."
                yield self._change(keys, Effect.WEAKENED, message, was.path, None)
            for found in differences(was, now, keys) if was and now else ():
                if found.keys[-1] == "path" and self.moved.get(found.old) == found.new:
                    files = f"from {quote(found.old)} to {quote(found.new)}"
                    message = f"The file of {subject} was renamed {files}."
                    yield self._change(found.keys, Effect.NONE, message, found.old, found.new)
                else:
                    name_of_key = f"{_dotted(found.keys[2:])} of {subject}"
                    yield self._described(found, name_of_key, effect_of(found))

    def _assertions(self) -> Iterator[SchemaChange]:
        old, new = self.old.schema.assertions, self.new.schema.assertions
        for found in differences(old, new, ("assertions",)):
            if not (found.old and found.new and _parsed(found.old) == _parsed(found.new)):
                effect = Effect.TIGHTENED if found.new else Effect.LOOSENED
                yield self._described(found, f"The assertion {quote(found.keys[1])}", effect)

    def _waivers(self) -> Iterator[SchemaChange]:
        old, new = self.old.schema.waivers, self.new.schema.waivers
        gone: dict[str, list[Waiver]] = {}
        for waiver in missing_from(new, old):
            gone.setdefault(_waiver_name(waiver), []).append(waiver)
        positions = {id(waiver): position for position, waiver in enumerate(new)}
        for waiver in missing_from(old, new):
            keys, name = ("waivers", positions[id(waiver)]), _waiver_name(waiver)
            if gone.get(name):
                yield from self._waiver(gone[name].pop(0), waiver, keys)
            else:
                message = f"A {name} was added: {quote(waiver.reason)}."
                yield self._change(keys, Effect.WEAKENED, message, None, waiver.rule)
        for name, waivers in gone.items():
            for waiver in waivers:
                message = f"The {name} was removed."
                yield self._change(("waivers",), Effect.CHECKS, message, waiver.rule, None)

    def _waiver(self, old: Waiver, new: Waiver, at: Keys) -> Iterator[SchemaChange]:
        # Merge several raised limits into one change, since one command raises them together.
        widened: SchemaChange | None = None
        for found in sorted(differences(old, new, at), key=lambda found: "rows" in found.keys):
            key = str(found.keys[len(at)])
            subject = f"{quote(key)} of the {_waiver_name(new)}"
            covers_everything = found.of_items and not getattr(new, key)
            effect = Effect.WEAKENED if covers_everything else effect_of(found)
            if key == "rows" and widened:
                widened.message += " Its `rows` changed."
            elif key in ("values", "slice", "rows"):
                # These may quote a sensitive column, or are only hashes.
                yield self._change((*at, key), effect, f"{subject} changed.")
            elif not key.startswith("up_to") or effect != Effect.WEAKENED:
                yield self._described(found, subject, effect)
            elif widened:
                widened.message += f" Its {quote(key)} {_what_became_of(found)}."
            else:
                widened = self._described(found, subject, effect)
        if widened:
            yield widened

    def _described(self, found: Difference, subject: str, effect: Effect) -> SchemaChange:
        message = f"{subject} {_what_became_of(found)}."
        return self._change(found.keys, effect, message, found.old, found.new)

    def _change(
        self, keys: Keys, effect: Effect, message: str, old: Any = None, new: Any = None
    ) -> SchemaChange:
        return SchemaChange(
            dataset=self.new.name,
            keys=keys,
            rule=effect.rule,
            affects=effect.affects,
            message=message,
            old=None if old is None else _written(old),
            new=None if new is None else _written(new),
            location=self.new.location(*keys),
        )


def _key_changes(old: Column, new: Column) -> Iterator[tuple[Difference, Effect]]:
    """Yield the changes to a column's keys, except constraints and shared nested columns."""
    nested = {key for key in ("columns", "items") if getattr(old, key) and getattr(new, key)}
    apart = nested.union(*(kind.keys for kind in CONSTRAINTS))
    was, now = (
        {key: value for key, value in as_dict(column).items() if key not in apart}
        for column in (old, new)
    )
    for found in differences(was, now):
        yield found, effect_on_column(found, old)


def _constraint_changes(old: Column, new: Column) -> Iterator[tuple[Difference, Effect]]:
    is_comparable = old.type == new.type or {old.type, new.type} == {"integer", "number"}
    for kind in CONSTRAINTS:
        if is_comparable:
            for key, tighter, was, now in kind.changes(old, new):
                of_items = isinstance(was, list) and isinstance(now, list)
                effect = Effect.TIGHTENED if tighter else Effect.LOOSENED
                yield Difference((key,), was, now, of_items), effect
            continue
        # Values of different types have no order, so a new limit counts as a tighter one.
        for key in kind.keys:
            was, now = getattr(old, key), getattr(new, key)
            if _written(was) != _written(now):
                effect = Effect.LOOSENED if now is None else Effect.TIGHTENED
                yield Difference((key,), was, now), effect


def _what_became_of(found: Difference) -> str:
    """Describe a difference in words, such as "went from `0` to `5`"."""
    if found.of_items:
        verb = "lost" if found.old else "gained"
        return f"{verb} {listing([*map(_written, found.old or found.new)])}"
    if found.old is None:
        return f"was added: {quote(_written(found.new))}"
    if found.new is None:
        return f"was removed; it was {quote(_written(found.old))}"
    return f"went from {quote(_written(found.old))} to {quote(_written(found.new))}"


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if isinstance(value, dict):
        return f"{{{', '.join(f'{key}: {_written(item)}' for key, item in value.items())}}}"
    if isinstance(value, Section):
        return _written(to_plain(value))
    return value if isinstance(value, str) else scalar(value)


def _rooted(value: Any, file: SchemaFile, paths: Collection[str]) -> Any:
    """Make `paths` in the value relative to the repository root, so a schema can move."""
    if isinstance(value, Section):
        section = copy(value)
        for key, item in as_dict(value).items():
            setattr(section, key, _rooted(item, file, paths))
        return section
    if isinstance(value, dict):
        return {key: _rooted(item, file, paths) for key, item in value.items()}
    if isinstance(value, list):
        return [_rooted(item, file, paths) for item in value]
    if isinstance(value, str) and value in paths and "://" not in value:
        return posixpath.normpath(posixpath.join(posixpath.dirname(file.path), value))
    return value


def _other_sections(file: SchemaFile) -> dict[str, Any]:
    schema = file.schema
    sections = {key: value for key, value in as_dict(schema).items() if key not in _COMPARED_APART}
    return sections | {"model": schema.model and _rooted(schema.model, file, schema.model.paths())}


def _snapshots(file: SchemaFile) -> dict[str, SnapshotSpec]:
    specs = {}
    for name in file.schema.snapshots:
        written = file.schema.snapshot(name)
        specs[name] = _rooted(written, file, [written.path])
        specs[name].kind = file.schema.kind_of(name)
    return specs


def _parsed(expression: str) -> str:
    try:
        return ast.dump(ast.parse(expression.strip(), mode="eval"))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return expression.strip()


def _dotted(keys: Keys) -> str:
    return quote(".".join(map(str, keys)))


def _column_name(keys: Keys) -> str:
    """Turn ("columns", "a", "items", "columns", "b") into `a[].b`."""
    name, rest = "", iter(keys)
    for key in rest:
        if key == "items":
            name += "[]"
        else:
            name += f".{next(rest)}" if name else str(next(rest))
    return quote(name)


def _waiver_name(waiver: Waiver) -> str:
    columns = f" for {listing(sorted(waiver.columns))}" if waiver.columns else ""
    return f"waiver of {quote(waiver.rule)}{columns}"
