"""Serialise the states of measures as plain data. Unlike a pickle, decoding runs no stored code."""

import sys
from collections import Counter
from collections.abc import Callable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

import numpy as np
import pyarrow as pa
from msgspec import msgpack, structs

from schemaops.findings import Location

# A value that MessagePack lacks is stored as a list: its type, and then the arguments of these.
_BUILDERS: dict[str, Callable[..., Any]] = {
    "list": lambda *items: list(items),
    "tuple": lambda *items: items,
    "dict": lambda *pairs: dict(pairs),
    "Counter": lambda *pairs: Counter(dict(pairs)),
    "int": int,
    "Decimal": Decimal,
    "date": date.fromisoformat,
    "datetime": datetime.fromisoformat,
    "Location": Location,
    "ndarray": lambda dtype, shape, data: np.frombuffer(data, dtype).reshape(shape),
    "generic": lambda array: array[()],
    "Array": lambda table: table.column(0).chunk(0),
}


def encode(value: object) -> bytes:
    """Raise `TypeError` or `ValueError` for a value that would not come back exactly."""
    return msgpack.encode(_plain(value))


def decode(content: bytes | memoryview) -> Any:
    return _built(msgpack.decode(content, ext_hook=lambda _, data: bytearray(data)))


def _plain(value: Any) -> Any:
    kind = type(value)
    if value is None or kind in (bool, float, str, bytes) or (kind is int and abs(value) < 2**63):
        return value
    if kind is dict and all(type(key) is str for key in value):
        return {key: _plain(item) for key, item in value.items()}
    if kind in (list, tuple, dict, Counter):
        return [kind.__name__, *map(_plain, value.items() if isinstance(value, dict) else value)]
    if kind in (int, Decimal, date) or (kind is datetime and not value.tzinfo):
        return [kind.__name__, str(value)]
    if kind is Location:
        return ["Location", *structs.astuple(value)]
    if isinstance(value, tuple) and _record_type(kind.__module__, kind.__name__) is kind:
        return ["record", kind.__module__, kind.__name__, *map(_plain, value)]
    if isinstance(value, np.generic):
        return ["generic", _plain(np.array(value))]
    if kind is np.ndarray and value.dtype.kind in "biuf":
        data = msgpack.Ext(0, value.ravel().view(np.uint8).data)
        return ["ndarray", value.dtype.str, _plain(value.shape), data]
    if isinstance(value, pa.Array):
        return ["Array", _arrow_stream(pa.RecordBatch.from_arrays([value], [""]))]
    if kind is pa.Table:
        return _arrow_stream(value)
    raise TypeError(kind)


def ipc_stream(rows: pa.Table | pa.RecordBatch) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema) as writer:
        writer.write(rows)
    return sink.getvalue()


def _arrow_stream(rows: pa.Table | pa.RecordBatch) -> list[Any]:
    return ["Table", msgpack.Ext(0, memoryview(ipc_stream(rows)))]


def _built(plain: Any) -> Any:
    if isinstance(plain, dict):
        return {key: _built(item) for key, item in plain.items()}
    if not isinstance(plain, list):
        return plain
    name, *arguments = map(_built, plain)
    if name == "record":
        return tuple.__new__(_record_type(*arguments[:2]), arguments[2:])
    if name == "Table":
        table = pa.ipc.open_stream(pa.py_buffer(arguments[0])).read_all()
        # Arrow trusts offsets, so wrong ones would read other memory.
        table.validate(full=True)
        return table
    return _BUILDERS[name](*arguments)


def _record_type(module: str, name: str) -> Any:
    """Return one of schemaops's own named tuples. Nothing is imported."""
    found = vars(sys.modules[module]).get(name) if module.startswith("schemaops.") else None
    if not (isinstance(found, type) and issubclass(found, tuple)):
        raise TypeError(name)
    return found
