"""A scratch git repository, and the ways to run schemaops in it."""

import contextlib
import csv
import io
import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from sources import WRITERS

from schemaops.git.repo import Repo
from schemaops.git.trees import Tree
from schemaops.run import run
from schemaops.run.options import Options

ROOT = Path(__file__).parent.parent
# Public tables that may not be copied into the project.
DATA = Path(os.environ.get("SCHEMAOPS_TEST_DATA", ROOT.parent / "shared" / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="set SCHEMAOPS_TEST_DATA to run it")


class Project:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")
        with (self.root / ".git/config").open("a") as config:
            config.write("[user]\nname = test\nemail = test@example.invalid\n")

    def git(self, *arguments, input=None):
        done = subprocess.run(["git", *arguments], cwd=self.root, input=input, capture_output=True)
        assert done.returncode == 0, done.stderr.decode() + done.stdout.decode()
        return done.stdout.decode()

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-q", "--no-verify", "--allow-empty", "-m", "change")

    def write(self, path, content):
        """Text is dedented; bytes are written as they are."""
        target = self.root / path
        target.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str):
            content = textwrap.dedent(content).lstrip("\n").encode()
        target.write_bytes(content)
        return target

    def read(self, path):
        return (self.root / path).read_bytes().decode()

    def table(self, path, columns):
        """Write columns as CSV, JSON Lines, Parquet or one of `WRITERS`, by the suffix."""
        columns = {n: c.tolist() if hasattr(c, "tolist") else list(c) for n, c in columns.items()}
        rows = list(zip(*columns.values(), strict=True))
        if path.endswith(".parquet"):
            return pq.write_table(pa.table(columns), self.write(path, b""))
        if writer := WRITERS.get(Path(path).suffix):
            (self.root / path).parent.mkdir(parents=True, exist_ok=True)
            (self.root / path).unlink(missing_ok=True)
            writer(str(self.root / path), columns)
            return self.root / path
        text = io.StringIO()
        if path.endswith(".jsonl"):
            records = (dict(zip(columns, row, strict=True)) for row in rows)
            text.writelines(json.dumps(record, default=str) + "\n" for record in records)
        else:
            csv.writer(text, lineterminator="\n").writerows([columns, *rows])
        return self.write(path, text.getvalue().encode())

    def schema(self, columns, snapshots=None, name="data", **keys):
        """Write a schema as JSON, which is YAML. A column may be given as just its type."""
        columns = {n: {"type": c} if isinstance(c, str) else c for n, c in columns.items()}
        snapshots = {"training": "train.csv"} if snapshots is None else snapshots
        schema = {"schemaops": 1, "snapshots": snapshots, "columns": columns, **keys}
        return self.write(f"{name}.schemaops.yaml", json.dumps(schema, indent=2) + "\n")

    def tree(self):
        return Tree(Repo(str(self.root)))

    def check(self, *only, **options):
        """Run in this process, which is far quicker than `cli`, and return the Result."""
        options = {"cache": False, "hash_rows": True} | options | ({"only": only} if only else {})
        with contextlib.chdir(self.root):
            return run(self.tree(), Options(**options))

    def findings(self, *only, **options):
        """Return the errors and warnings, one for each cause, of a run that checked everything."""
        result = self.check(*only, **options)
        assert result.exit_code() != 2, result.unchecked
        return [f for f in result.findings if f.severity != "note" and not f.caused_by]

    def cli(self, *arguments, code=None, cwd="", env=None, input=None):
        """Run the real command. With `code`, insist on that exit code."""
        done = subprocess.run(
            [sys.executable, "-P", "-m", "schemaops", *map(str, arguments)],
            cwd=self.root / cwd,
            env=os.environ | (env or {}),
            input=input,
            capture_output=True,
        )
        done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert code in (None, done.returncode), done.stdout + done.stderr
        return done


def notebook(*cells, indent=1, joined=False):
    """Return a notebook's bytes. A cell that starts with `¶` is Markdown."""
    entries = [
        {"cell_type": "markdown", "source": cell[1:]}
        if cell.startswith("¶")
        else {"cell_type": "code", "source": cell if joined else cell.splitlines(keepends=True)}
        for cell in cells
    ]
    return json.dumps({"cells": entries, "metadata": {}}, indent=indent).encode()
