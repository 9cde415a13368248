"""SQLite and DuckDB files, and the limits on a query that a stranger may have written."""

import socket
import sqlite3
from contextlib import closing

import duckdb
import pytest
from reading import brief, read

from schemaops.core.errors import SchemaopsError
from schemaops.data.readers import databases

ROWS = {"k": [1, 2, 3], "year": [2025, 2026, 2026]}
FOREVER = "with recursive n(i) as (select 1 union all select i + 1 from n) select {} from n"


@pytest.fixture(params=["a.sqlite", "a.duckdb"])
def path(request, project):
    return project.table(request.param, ROWS)


def execute(path, script):
    with closing((sqlite3 if path.suffix == ".sqlite" else duckdb).connect(str(path))) as database:
        getattr(database, "executescript", database.execute)(script)


def test_snapshots_are_tables_or_queries_of_one_file(project, path):
    execute(path, 'create view "old rows" as select * from rows where year < 2026')
    with pytest.raises(SchemaopsError, match=r"`--table`.*`old rows`"):
        read(path)
    snapshots = {
        "training": {"path": path.name, "table": "old rows"},
        "test": {"path": path.name, "query": "select * from rows where year = 2026; -- new"},
    }
    project.schema({"k": {"type": "integer", "maximum": 2}, "year": "integer"}, snapshots)
    (finding,) = project.findings("validation")
    assert (finding.snapshot, str(finding.locations[0])) == ("test", f"{path.name}:row 2")
    project.cli("init", path.name, "--query", "select k from rows", code=0)
    assert "query: select k from rows" in project.read("schemas/a.schemaops.yaml")


def test_a_change_of_query_is_a_change_of_data(project, path):
    for year in (2025, 2026):
        project.commit()
        query = f"select k from rows where year = {year}"
        project.schema({"k": "integer"}, {"training": {"path": path.name, "query": query}})
    assert "1 → 2 rows" in project.cli("diff", "HEAD").stdout


def test_a_query_is_never_ignored(project):
    project.table("a.csv", ROWS)
    project.schema({"k": "integer"}, {"training": {"path": "a.csv", "query": "select 1"}})
    assert "takes no `query`" in project.check("validation").unchecked[0].message


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("select nothing_ from rows", "nothing_"),
        ("delete from rows", "one SELECT statement"),
        ("select k, k from rows", "same name"),
        (FOREVER.format("count(*)"), "more than 0.5 seconds"),
        (FOREVER.format("i"), "more than 0.5 seconds"),
    ],
)
def test_a_bad_or_endless_query_says_why(path, monkeypatch, query, cause):
    monkeypatch.setattr(databases, "MAX_SECONDS", 0.5 if "recursive" in query else 30)
    with pytest.raises(SchemaopsError, match=cause):
        read(path, query=query)


def test_a_result_is_bounded_in_size(path, monkeypatch):
    monkeypatch.setattr(databases, "MAX_BYTES", 2**24)
    with pytest.raises(SchemaopsError, match="needs more than"):
        read(path, query=FOREVER.format(f"'{'x' * 10_000}' || i"))


def test_an_error_does_not_quote_a_value(project):
    for name, query in (("a.duckdb", "x::int"), ("a.sqlite", "json_extract('{}', x)")):
        with pytest.raises(SchemaopsError, match="fails on a value") as raised:
            read(project.table(name, {"x": ["secret"]}), query=f"select {query} from rows")
        assert "secret" not in str(raised.value)


def test_a_query_reaches_nothing_else(project, path, monkeypatch):
    other = project.table(f"other{path.suffix}", ROWS)
    text, out = project.table("other.csv", ROWS), project.root / "out"
    execute(path, f"create view leak as select * from '{text}'")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url, connect = f"http://127.0.0.1:{server.getsockname()[1]}", duckdb.connect
        # Were a guard to fail, DuckDB would fetch extensions from here too.
        mirror = {"custom_extension_repository": url, "autoinstall_extension_repository": url}
        monkeypatch.setattr(
            duckdb, "connect", lambda *a, config, **k: connect(*a, config=mirror | config, **k)
        )
        before = {file: file.read_bytes() for file in project.root.glob("*.*") if file.is_file()}
        assert read(path, query="select 1 as k") == {"k": ["1"]}
        for query in (
            "delete from rows",
            "select 1; delete from rows",
            f"attach '{other}' as other",
            f"vacuum into '{out}'",
            f"copy rows to '{out}'",
            f"select * from enable_logging(storage = 'file', storage_path = '{out}')",
            "select * from leak",
            f"select * from read_text('{text}')",
            f"select * from glob('{project.root}/*')",
            f"select * from '{url}/a.csv'",
            f"select * from sqlite_scan('{other}', 'rows')",
            f"install httpfs from '{url}'",
            f"select load_extension('{out}')",
            "select fts3_tokenizer('simple')",
            "set enable_external_access = true",
        ):
            with pytest.raises(SchemaopsError):
                pytest.fail(f"{query} gave {read(path, query=query)}")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert before == {f: f.read_bytes() for f in project.root.glob("*.*") if f.is_file()}
    assert not out.exists()


def test_one_stray_cell_in_sqlite_is_one_finding(project):
    project.table("a.sqlite", {"k": [1, "x", 3], "y": [1, 2.5, None]})
    project.schema(
        {"k": "integer", "y": {"type": "number", "nullable": True}}, {"training": "a.sqlite"}
    )
    assert brief(project.findings("validation")) == [("wrong-type", "k", 1, [2])]


def test_rows_that_are_still_in_the_journal_are_not_missed(project):
    path = project.table("a.sqlite", ROWS)
    with closing(sqlite3.connect(path)) as database:
        database.executescript("pragma journal_mode = wal; insert into rows values (4, 2027)")
        with pytest.raises(SchemaopsError, match="checkpoint"):
            read(path)
    assert len(read(path)["k"]) == 4
    assert [file.name for file in project.root.glob("a.*")] == ["a.sqlite"]


def test_a_file_of_several_datasets_is_not_read_as_the_first(project, path):
    execute(path, "create table x as select 1 as a; create table y as select 2 as b")
    for table, key in (("x", "a"), ("y", "b")):
        snapshots = {"training": {"path": path.name, "table": table}}
        project.schema({key: {"type": "integer", "role": "id"}}, snapshots, table)
    sample = ("sample", path.name, "--rows", "1", "-o", "out.csv")
    assert "Choose a table" in project.cli("describe", path.name, code=2).stderr
    assert "Choose a table" in project.cli(*sample, "--key", "a", code=2).stderr
    assert "by `b`" in project.cli(*sample, "--table", "y", code=0).stderr
    assert f"{path.name} y: 1 row" in project.cli("describe", path.name, "--table=y", code=0).stdout


def test_an_interval_is_read_as_seconds(project):
    execute(project.root / "a.duckdb", "create table t as from (values (interval 1 day), (null))")
    query = "select col0 + interval 1500 milliseconds as wait from t"
    column = {"type": "number", "nullable": True, "maximum": 60}
    project.schema({"wait": column}, {"training": {"path": "a.duckdb", "query": query}})
    (finding,) = project.findings("validation")
    assert (finding.rule, finding.values) == ("out-of-range", [86401.5])
