"""The column types and privacy settings that a profile stores."""

from collections.abc import Mapping
from typing import Self

from msgspec import Struct
from msgspec.structs import replace

from schemaops.schema.column import Column, ColumnType


def converts(stored: ColumnType, wanted: ColumnType) -> bool:
    """Whether values read as the `stored` type are unchanged when read as the `wanted` type."""
    return stored == wanted or (stored == "integer" and wanted in ("number", "decimal"))


def field_names(nested: "StoredType | Column") -> set[str]:
    """Return the names of the fields at every depth."""
    return set(nested.columns or ()).union(*map(field_names, nested.children.values()))


class StoredType(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    """The type and parsing options of a profiled column, item or field, named as in a schema."""

    type: ColumnType
    format: str | None = None
    missing_values: list[str] = []
    # Only items and fields say this; a column counts its missing cells.
    nullable: bool = False
    items: "StoredType | None" = None
    # A struct's fields. They are left out where they look like the keys of a map, and inside
    # anything sensitive.
    columns: "dict[str, StoredType] | None" = None
    # It is private, so none of its values are stored.
    sensitive: bool = False

    @classmethod
    def of(cls, column: Column) -> "StoredType":
        shape = StoredType(
            type=column.type,
            format=column.format,
            missing_values=column.missing_values or [],
            nullable=column.allows_null,
        )
        children = {step: cls.of(child) for step, child in column.children.items()}
        return shape.withheld() if column.sensitive else shape._with_children(children)

    def column(self) -> Column:
        return Column(
            type=self.type,
            format=self.format,
            missing_values=self.missing_values or None,
            nullable=self.nullable,
            sensitive=self.sensitive,
            items=self.items.column() if self.items else None,
            columns={name: s.column() for name, s in (self.columns or {}).items()} or None,
        )

    @property
    def children(self) -> dict[str | None, "StoredType"]:
        """A struct's fields by name, or a list's items under None."""
        return {None: self.items} if self.items else dict((self.columns or {}).items())

    def _with_children(self, children: Mapping[str | None, "StoredType"]) -> Self:
        fields = {name: child for name, child in children.items() if name is not None}
        return replace(self, items=children.get(None), columns=fields or None)

    def withheld(self) -> Self:
        """Return this type marked as sensitive, without its possibly private field names."""
        return replace(self, sensitive=True, items=None, columns=None)

    def marked_like(self, column: Column) -> Self:
        """Mark as sensitive the parts that `column` does, or all of it if the structures differ."""
        if not column.holds_sensitive:
            return self
        if column.sensitive or column.type != self.type or not self.children:
            return self.withheld()
        children = self.children
        for step in children.keys() & column.children.keys():
            children[step] = children[step].marked_like(column.children[step])
        return self._with_children(children)

    def widened(self, other: "StoredType") -> "StoredType":
        """Return a type that can hold the values of both. Merge `sensitive` with `marked_like`."""
        nullable = self.nullable or other.nullable
        wider = other if converts(self.type, other.type) else self
        if not converts(other.type, wider.type):
            return StoredType(type="any", nullable=nullable)
        markers = sorted({*self.missing_values, *other.missing_values})
        shape = replace(wider, nullable=nullable, missing_values=markers)
        ours, theirs = self.children, other.children
        if self.type == "struct" and not (ours and theirs):
            # One of them is a map, which has no fixed fields.
            return shape._with_children({})
        children = ours | theirs
        for step, child in children.items():
            if step in ours and step in theirs:
                children[step] = ours[step].widened(theirs[step])
            elif step is not None:
                children[step] = replace(child, nullable=True)
        return shape._with_children(children)
