"""Replace the integer codes of Hugging Face `ClassLabel` columns with their class names."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from schemaops.data.readers.kernels import null_where
from schemaops.schema.column import Column

_KEY = b"huggingface"


def with_class_names(
    batch: pa.RecordBatch, declared: Mapping[str, Column], verbatim: bool
) -> pa.RecordBatch:
    """Decode the `ClassLabel` columns declared as `string`, and undeclared ones unless verbatim."""
    for name, classes in list(_classes(batch.schema)):
        if declared[name].type == "string" if name in declared else not verbatim:
            # An unlabelled row has -1. A number that has no name stays as it is written.
            codes = batch[name].cast(pa.int64())
            codes = null_where(codes, pc.fill_null(pc.equal(codes, -1), False))
            named = classes.take(pc.index_in(codes, pa.array(range(len(classes)), pa.int64())))
            values = pc.coalesce(named, codes.cast(pa.string()))
            batch = batch.set_column(batch.schema.get_field_index(name), name, values)
            batch = batch.replace_schema_metadata()
    return batch


def _classes(schema: pa.Schema) -> Iterator[tuple[str, pa.Array]]:
    if stored := (schema.metadata or {}).get(_KEY):
        with suppress(ValueError, TypeError, KeyError):
            features = json.loads(stored)["info"]["features"]
            for field in schema:
                if pa.types.is_integer(field.type) and "names" in features.get(field.name, ()):
                    yield field.name, pa.array(features[field.name]["names"], pa.string())
