"""Database URLs, against a PostgreSQL server that these tests start on loopback."""

import glob
import json
import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from adbc_driver_postgresql import dbapi

PG_CTL = shutil.which("pg_ctl") or max(glob.glob("/usr/lib/postgresql/*/bin/pg_ctl"), default="")
PASSWORD = "hunter2"
pytestmark = pytest.mark.skipif(not PG_CTL, reason="install PostgreSQL to run it")


@pytest.fixture(scope="module")
def url():
    # PostgreSQL refuses to run as root.
    user = "nobody" if os.geteuid() == 0 else None
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def control(*arguments):
            command = [PG_CTL, "-D", "data", "-l", "log", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        control("init", "-o", "-U ada -A scram-sha-256 --pwfile password -E UTF8 --no-sync")
        control("start", "-o", f"-h 127.0.0.1 -p {port} -k ''")
        try:
            address = f"postgresql://ada:{PASSWORD}@127.0.0.1:{port}/postgres"
            with dbapi.connect(address, autocommit=True) as database, database.cursor() as cursor:
                cursor.execute(
                    "create table sales as select k, k / 4.0 as price, md5(k::text)::uuid as token,"
                    " date '2026-01-01' + k as day from generate_series(1, 200) k"
                )
                cursor.execute("create sequence counter")
            yield address
        finally:
            control("stop", "-m", "immediate")


def run(project, *arguments, code):
    done = project.cli(*arguments, code=code)
    written = (file.read_bytes() for file in project.root.rglob("*") if file.is_file())
    assert not any(PASSWORD.encode() in content for content in written)
    assert PASSWORD not in done.stdout + done.stderr
    return done.stdout + done.stderr


def test_sample_profile_and_check_read_a_table_or_query(project, url):
    table = ("--table", "public.sales")
    run(project, "sample", url, *table, "--key", "k", "--rows", "50", "-o", "a.parquet", code=0)
    run(project, "init", "a.parquet", code=0)
    run(project, "profile", url, *table, "-o", "a.profile.json", code=0)
    assert json.loads(project.read("a.profile.json"))["rows"] == 200
    (project.root / "schemas/a.schemaops.yaml").unlink()
    columns = {"k": "integer", "price": {"type": "number", "maximum": 50}, "day": "date"}
    columns["token"] = {"type": "string", "pattern": "[0-9a-f-]{36}"}
    for name in ("data", "other"):
        project.schema(columns, {"training": "a.parquet"}, name)
    check = ("check", "--only", "validation", "--data", f"data:serving={url}")
    run(project, *check, *table, code=0)
    query = "select k, price + 1 as price, token, day from sales;"
    output = run(project, *check, "--query", query, code=1)
    assert "4 rows" in output and "postgresql://127.0.0.1" in output


def test_a_schemas_query_is_never_sent(project, url):
    project.schema({"k": "integer"}, {"training": {"path": "a.db", "query": "select k from sales"}})
    assert "`--query`" in run(project, "check", "--data", f"training={url}", code=2)


@pytest.mark.parametrize(
    ("password", "query", "cause"),
    [
        (f"{PASSWORD}x", "select 1", "password authentication failed"),
        (f"{PASSWORD}%zz", "select 1", "Cannot connect"),
        (f"a/{PASSWORD}", "select 1", "Percent-encode"),
        (PASSWORD, "select * from absent", "does not exist"),
        (PASSWORD, "select nextval('counter') as k", "read-only"),
        (PASSWORD, "select token::text::int as k from sales", "invalid input syntax"),
        (PASSWORD, "select k from sales where false", "no rows"),
    ],
)
def test_a_failure_names_its_cause_and_not_the_password(project, url, password, query, cause):
    source = url.replace(PASSWORD, password)
    arguments = ("--query", query, "--key", "k", "--share", "1", "-o", "-")
    assert cause in run(project, "sample", source, *arguments, code=2)


def test_a_query_may_end_in_a_comment(project, url):
    assert "200 rows" in run(project, "describe", url, "--query", "table sales -- all", code=0)


def test_money_is_not_read_as_cents(project, url):
    output = run(project, "describe", url, "--query", "select price::money from sales", code=2)
    assert "`price` is `money`" in output
