"""Fetch a PostgreSQL table or query through ADBC, from a URL typed on the command line."""

import re
from collections.abc import Mapping
from contextlib import closing
from typing import Any

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import import_extra
from schemaops.core.text import quote
from schemaops.data.readers.arrow_types import untyped_field
from schemaops.data.readers.databases import identifier, refused_query
from schemaops.data.readers.reader import DataFile
from schemaops.data.readers.remote import checked_scheme, without_secrets
from schemaops.data.readers.temporary import copy_of_batches

# A driver's message may repeat a row or any part of the URL, so only these phrases are passed on.
_CAUSES = (
    r"password authentication failed|no password supplied|Connection refused|timeout expired"
    r"|could not translate host name|does not exist|no pg_hba.conf entry"
    r"|invalid (URI|percent-encoded token|input syntax)|read-only transaction|permission denied"
    r"|division by zero|statement timeout|server closed the connection"
)
# The classes of SQLSTATE for errors in the statement or the rights, which quote no row.
_BEFORE_ANY_ROW = ("42", "25", "0A", "3F")


def file_from_database(url: str, chosen: Mapping[str, str]) -> DataFile:
    checked_scheme(url)
    shown = without_secrets(url)
    if chosen.keys().isdisjoint({"table", "query"}):
        raise SchemaopsError("Say which rows to read, with `--table` or `--query`.", shown)
    table = ".".join(map(identifier, chosen.get("table", "").split(".")))
    query = chosen.get("query", f"select * from {table}").strip().removesuffix(";")
    adbc = import_extra("adbc_driver_postgresql.dbapi", "postgresql", shown)
    try:
        connection = adbc.connect(url)
    except adbc.Error as error:
        advice = "Check the host, the database, the user and the password."
        raise SchemaopsError(f"Cannot connect{_cause(error)}. {advice}", shown) from None
    try:
        # Nothing is ever committed.
        with closing(connection), connection.cursor() as cursor:
            cursor.execute("set transaction read only")
            # The driver wraps the query in another, whose end a last comment would hide.
            cursor.execute(f"{query}\n")
            return copy_of_batches(_with_plain_types(cursor.fetch_record_batch(), shown), shown)
    except (adbc.Error, OSError, pa.ArrowException) as error:
        state = getattr(error, "sqlstate", None) or ""
        if state.startswith(_BEFORE_ANY_ROW):
            raise refused_query(str(error).rpartition("ERROR:")[2], shown) from None
        raise SchemaopsError(f"The query failed{_cause(error)}.", shown) from None


def _cause(error: Exception) -> str:
    found = re.search(_CAUSES, str(error))
    return f" ({found[0]})" if found else ""


def _with_plain_types(batches: Any, shown: str) -> pa.RecordBatchReader:
    """Retype `numeric` and `uuid` columns, which the driver returns as text and bytes."""

    def field_for(field: pa.Field) -> pa.Field:
        if (field.metadata or {}).get(b"POSTGRESQL:type") == b"money":
            message = f"{quote(field.name)} is `money`, which the driver reads in cents."
            raise SchemaopsError(f"{message} Cast it to `numeric` in `--query`.", shown)
        name = getattr(field.type, "type_name", None)
        if name == "numeric":
            return untyped_field(field.name)
        return pa.field(field.name, pa.uuid() if name == "uuid" else field.type)

    schema = pa.schema(map(field_for, batches.schema))
    return pa.RecordBatchReader.from_batches(schema, (batch.cast(schema) for batch in batches))
