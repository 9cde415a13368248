"""Find foreign keys: names suggest them, and every row must bear them out."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import fold_name
from schemaops.data.readers.source import Source
from schemaops.engine.local import LocalEngine
from schemaops.schema.dataset import Schema
from schemaops.tools.infer.discovery import shared_depth
from schemaops.tools.infer.names import is_key_of, subject_words

# How many tables are tried for one column, which bounds the work where many have the same key.
_MAX_TARGETS = 3
Sources = Mapping[str, Source]


def add_references(datasets: Mapping[str, tuple[Schema, Sources]]) -> Iterator[tuple[str, str]]:
    """Set `references` on each foreign key. Yield its dataset and name."""
    keys = {
        dataset: (name, column.type, sources)
        for dataset, (schema, sources) in datasets.items()
        for name, column in schema.columns.items()
        if column.role == "id" and column.unique
    }
    for dataset, (schema, sources) in datasets.items():
        for name, column in schema.columns.items():
            if column.absent_in or column.role not in ("feature", "id", "group"):
                continue
            targets = [
                other
                for other in keys
                if other != dataset
                and keys[other][1] == column.type
                and _may_refer(name, column.unique, dataset, other, keys[other][0])
            ]
            # `order_id` is named after `orders` more closely than after `order_lines`.
            targets.sort(key=lambda t: (-_shared_path(sources, keys[t][2]), len(subject_words(t))))
            for other in targets[:_MAX_TARGETS]:
                if _is_contained(name, sources, keys[other][0], keys[other][2]):
                    column.references, column.enum = f"{other}.{keys[other][0]}", None
                    column.maximum, column.tolerance = None, 0
                    yield dataset, name
                    break


def _shared_path(*both: Sources) -> int:
    # With a last slash the file's name counts too, so that tables of one database are closest.
    return shared_depth(*(f"{next(iter(each.values())).files[0].path}/" for each in both))


def _may_refer(name: str, is_unique: bool, dataset: str, table: str, key: str) -> bool:
    if fold_name(name) == fold_name(key):
        # Any two tables may number their rows alike, and a copy of a table has its key.
        is_owned = is_key_of(key, table) and not is_key_of(name, dataset)
        return fold_name(key) != "id" and (is_owned or not is_unique)
    is_shorter = len(subject_words(dataset)) <= len(subject_words(table))
    if is_unique and is_shorter and is_key_of(name, dataset):
        return False
    is_tables_own = fold_name(key) == "id" or (is_key_of(key, table) and is_key_of(key, name))
    return is_tables_own and is_key_of(name, table) and fold_name(name).endswith("id")


def _is_contained(name: str, ours: Sources, key: str, theirs: Sources) -> bool:
    """Whether the column has values, and each is in the snapshot that `check` will look in."""
    engine, found = LocalEngine(), 0
    with suppress(SchemaopsError):
        for snapshot, source in ours.items():
            alike = [n for n, each in theirs.items() if each.spec.kind == source.spec.kind]
            other = theirs[snapshot if snapshot in theirs else next(iter(alike or theirs))]
            matches = engine.run(engine.open(source).matches([name], engine.open(other), [key]))
            if matches.missing.rows:
                return False
            found += matches.found.rows
        return found > 0
    return False
