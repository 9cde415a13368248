"""Read a table or a query from an SQLite or DuckDB file.

The schema, and the views in the file, may come from a stranger. So SQL is read-only, is bounded in
time and space, and reaches no other file, no extension and no network.
"""

import os
import sqlite3
import time
from abc import abstractmethod
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, closing, contextmanager
from functools import cached_property
from pathlib import Path
from threading import Thread, Timer
from typing import Any

import pyarrow as pa

from schemaops.core.errors import SchemaopsError
from schemaops.core.extras import import_extra
from schemaops.core.text import quote
from schemaops.data.readers.arrow_types import untyped_field
from schemaops.data.readers.batches import IpcReader
from schemaops.data.readers.reader import DataFile, check_names, choose_table
from schemaops.data.readers.temporary import copy_of_batches, copy_of_stream

# The limits for a small file. They are added again for each `_BYTES_PER_STEP` of its size.
MAX_SECONDS, MAX_BYTES = 30.0, 2**31
_BYTES_PER_STEP = 2**26
_GRACE_SECONDS = 2
_BATCH_ROWS = 8192
_SQLITE_TYPES = {
    "null": pa.null(),
    "integer": pa.int64(),
    "real": pa.float64(),
    "text": pa.string(),
    "blob": pa.binary(),
}
_UNSAFE_FUNCTIONS = ("load_extension", "fts3_tokenizer")
_ONE_SELECT = "A query must be one SELECT statement."
_FAILED_ON_ROWS = "The query fails on a value, or the file is damaged."


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


def refused_query(error: Exception | str, path: str, advice: str = "") -> SchemaopsError:
    """Return an error quoting the database's. Use only before rows are read, or one could leak."""
    cause = str(error).strip().partition("\n")[0]
    message = f"The database refuses the query: {quote(cause.removesuffix('.'), 200)}. {advice}"
    return SchemaopsError(message.strip(), path)


class _DatabaseReader(IpcReader):
    """Base class that runs the query once and stores the result, so all scans see the same rows."""

    # The suffixes of the files that hold changes which the database file does not have yet.
    journals: tuple[str, ...]

    @abstractmethod
    def result(self, local: str) -> AbstractContextManager[pa.RecordBatchReader]: ...

    @cached_property
    def arrow_file(self) -> DataFile:
        file = self.file
        if file.store:
            with file.open() as remote:
                file = copy_of_stream(remote, file.path)
        for journal in (Path(file.local + suffix) for suffix in self.journals):
            if journal.is_file() and journal.stat().st_size:
                message = f"Its latest changes are still in {quote(journal.name)}."
                raise SchemaopsError(f"{message} Close or checkpoint the database.", file.path)
        scale = 1 + file.size // _BYTES_PER_STEP
        self.seconds, self.max_bytes = MAX_SECONDS * scale, MAX_BYTES * scale
        self.deadline = time.monotonic() + self.seconds
        # Neither database can be interrupted inside a slow function, so its thread is abandoned.
        copy: Future[DataFile] = Future()
        Thread(target=self._copy_result, args=(file, copy), daemon=True).start()
        try:
            return copy.result(self.seconds + _GRACE_SECONDS)
        except TimeoutError:
            raise self.over_limit() from None

    def _copy_result(self, file: DataFile, copy: Future[DataFile]) -> None:
        try:
            with self.result(os.path.abspath(file.local)) as batches:
                bounded = pa.RecordBatchReader.from_batches(batches.schema, self._bounded(batches))
                written = copy_of_batches(bounded, file.path)
            copy.set_result(written)
        except Exception as error:
            copy.set_exception(error)

    def _bounded(self, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        size = 0
        for batch in batches:
            if (size := size + batch.nbytes) > self.max_bytes or time.monotonic() > self.deadline:
                raise self.over_limit()
            yield batch

    def over_limit(self) -> SchemaopsError:
        limits = f"{self.seconds:g} seconds or {self.max_bytes / 2**30:g} GB"
        message = f"The query needs more than {limits}. Store its result as a table."
        return SchemaopsError(message, self.file.path)

    def query(self, tables: dict[str, str]) -> str:
        """Return the SQL to run. `tables` maps each table's name to its quoted identifier."""
        if self.spec.query:
            return self.spec.query
        table = choose_table("table", self.spec.table, [*tables], self.file)
        return f"select * from {tables[table]}"


class SqliteReader(_DatabaseReader):
    journals = ("-wal",)

    @contextmanager
    def result(self, local: str) -> Iterator[pa.RecordBatchReader]:
        # Without `immutable`, SQLite would leave lock files beside a database in WAL mode.
        uri = f"{Path(local).as_uri()}?mode=ro&immutable=1"
        try:
            with closing(sqlite3.connect(uri, uri=True)) as database:
                yield self._run(database)
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorname", "")
            if code in ("SQLITE_INTERRUPT", "SQLITE_FULL", "SQLITE_TOOBIG"):
                raise self.over_limit() from None
            raise SchemaopsError(_FAILED_ON_ROWS, self.file.path) from None

    def _run(self, database: sqlite3.Connection) -> pa.RecordBatchReader:
        database.executescript(
            f"pragma temp.page_size = 4096; pragma temp.max_page_count = {self.max_bytes // 4096}"
        )
        database.setlimit(sqlite3.SQLITE_LIMIT_ATTACHED, 0)
        database.set_progress_handler(lambda: time.monotonic() > self.deadline, 1000)
        database.set_authorizer(
            lambda action, _, name, *__: (
                action == sqlite3.SQLITE_FUNCTION and name in _UNSAFE_FUNCTIONS
            )
        )
        listed = database.execute(
            "select name from sqlite_master where type in ('table', 'view') "
            "and name not glob 'sqlite_*'"
        )
        query = self.query({name: identifier(name) for (name,) in listed})
        # Only a SELECT can follow, and the module refuses a second statement.
        copy = f"create temp table [schemaops rows] as {query}"
        try:
            database.execute(f"explain {copy}")
        except sqlite3.Error as error:
            advice = _ONE_SELECT if "syntax error" in str(error) else ""
            raise refused_query(error, self.file.path, advice) from None
        database.execute(copy)
        rows = "from temp.[schemaops rows]"
        names = [column[0] for column in database.execute(f"select * {rows} limit 0").description]
        # SQLite renames a repeated `id` to `id:1`.
        check_names(
            [n[:-2] if n[-2:] == ":1" and n[:-2] in names else n for n in names], self.file.path
        )
        fields, selected = [], []
        for name, column in zip(names, map(identifier, names), strict=True):
            # Each cell has a type of its own, whatever its column was declared as.
            found = {
                kind for (kind,) in database.execute(f"select distinct typeof({column}) {rows}")
            }
            kind, *others = found - {"null"} or {"null"}
            if {kind, *others} == {"integer", "real"}:
                kind, others, column = "real", [], f"cast({column} as real)"
            fields.append(untyped_field(name) if others else pa.field(name, _SQLITE_TYPES[kind]))
            selected.append(column)
        cursor, schema = database.execute(f"select {', '.join(selected)} {rows}"), pa.schema(fields)
        chunks = iter(lambda: cursor.fetchmany(_BATCH_ROWS), [])
        return pa.RecordBatchReader.from_batches(schema, (_batch(c, schema) for c in chunks))


def _batch(rows: list[tuple[Any, ...]], schema: pa.Schema) -> pa.RecordBatch:
    columns = [
        [cell if cell is None else str(cell) for cell in cells] if field.metadata else cells
        for field, cells in zip(schema, zip(*rows, strict=True), strict=True)
    ]
    return pa.record_batch(columns, schema=schema)


class DuckdbReader(_DatabaseReader):
    journals = (".wal",)

    @contextmanager
    def result(self, local: str) -> Iterator[pa.RecordBatchReader]:
        duckdb, path = import_extra("duckdb", "duckdb", self.file.path), self.file.path
        if duckdb.__version__.startswith(("0.", "1.")):
            message = "Only DuckDB 2 confines a query fully. Install `schemaops[duckdb]`."
            raise SchemaopsError(message, path)
        config = {
            "temp_directory": "",
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "allow_persistent_secrets": False,
            "python_enable_replacements": False,
            "memory_limit": f"{self.max_bytes}B",
            # With more, the order of the rows would vary between runs.
            "threads": 1,
        }
        try:
            database = duckdb.connect(local, read_only=True, config=config)
        except duckdb.Error:
            message = "DuckDB cannot open this. It is in use, damaged, or from a later version."
            raise SchemaopsError(message, path) from None
        timer = Timer(self.seconds, database.interrupt)
        timer.start()
        try:
            yield self._run(duckdb, database)
        except (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException) as error:
            raise refused_query(error, path) from None
        except duckdb.PermissionException:
            raise SchemaopsError("A query may read only its own database.", path) from None
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            if time.monotonic() > self.deadline or "Out of Memory" in str(error):
                raise self.over_limit() from None
            raise SchemaopsError(_FAILED_ON_ROWS, path) from None
        finally:
            timer.cancel()
            database.close()

    def _run(self, duckdb: Any, database: Any) -> pa.RecordBatchReader:
        # In `config`, the ban on other files might precede `temp_directory`, and forbid setting it.
        database.execute(
            "set enable_external_access = false; set TimeZone = 'UTC'; "
            "set enable_progress_bar = false; set lock_configuration = true"
        )
        listed = database.execute("select table_schema, table_name from information_schema.tables")
        query = self.query(
            {
                f"{schema}.{name}".removeprefix("main."): f"{identifier(schema)}.{identifier(name)}"
                for schema, name in listed.fetchall()
            }
        )
        if [each.type for each in database.extract_statements(query)] != [
            duckdb.StatementType.SELECT
        ]:
            raise SchemaopsError(_ONE_SELECT, self.file.path)
        return database.sql(query).to_arrow_reader(_BATCH_ROWS)
