"""Count the faults in a table of orders with a peer: validate.py pandera|dataframely|duckdb FILE"""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from orders import COLUMNS


def frame(path):
    import polars as pl

    kinds = {"integer": pl.Int64, "number": pl.Float64, "string": pl.String, "boolean": pl.Boolean}
    types = {name: kinds.get(c["type"], pl.Datetime("ms")) for name, c in COLUMNS.items()}
    lazy = pl.scan_parquet(path) if path.endswith(".parquet") else pl.scan_csv(path, schema=types)
    return lazy, types


def with_pandera(path):
    import pandera.polars as pa

    def checks(column):
        if "enum" in column:
            return pa.Check.isin(column["enum"])
        if "pattern" in column:
            return pa.Check.str_matches(f"^{column['pattern']}$")
        return (
            pa.Check.in_range(column["minimum"], column["maximum"]) if "minimum" in column else None
        )

    lazy, types = frame(path)
    columns = {
        name: pa.Column(types[name], checks(c), nullable="nullable" in c, unique="unique" in c)
        for name, c in COLUMNS.items()
    }
    try:
        pa.DataFrameSchema(columns).validate(lazy.collect(), lazy=True)
    except pa.errors.SchemaErrors as errors:
        # It lists both rows of the repeated key.
        return len(errors.failure_cases) - 1
    return 0


def with_dataframely(path):
    import dataframely as dy

    def declared(column):
        if "enum" in column:
            return dy.String(check=lambda values: values.is_in(column["enum"]))
        if "pattern" in column:
            return dy.String(regex=f"^{column['pattern']}$")
        if "minimum" in column:
            kind = dy.Int64 if column["type"] == "integer" else dy.Float64
            return kind(min=column["minimum"], max=column["maximum"], nullable="nullable" in column)
        if column["type"] == "timestamp":
            return dy.Datetime(time_unit="ms")
        return dy.Int64(primary_key=True) if "unique" in column else dy.Bool()

    schema = type("Orders", (dy.Schema,), {name: declared(c) for name, c in COLUMNS.items()})
    return sum(schema.filter(frame(path)[0])[1].counts().values()) - 1


def with_duckdb(path):
    import duckdb

    kinds = {"integer": "BIGINT", "number": "DOUBLE", "string": "VARCHAR"}
    types = {name: kinds.get(c["type"], c["type"]) for name, c in COLUMNS.items()}
    terms = []
    for name, column in COLUMNS.items():
        if "nullable" not in column:
            terms.append(f"count(*) - count({name})")
        if "unique" in column:
            terms.append(f"count({name}) - count(DISTINCT {name})")
        if "minimum" in column:
            terms.append(f"count_if({name} < {column['minimum']} OR {name} > {column['maximum']})")
        if "pattern" in column:
            terms.append(f"count_if(NOT regexp_full_match({name}, '{column['pattern']}'))")
        if "enum" in column:
            terms.append(f"count({name}) - count(TRY_CAST({name} AS ENUM{tuple(column['enum'])}))")
    options = (
        "" if path.endswith(".parquet") else f", header=true, auto_detect=false, columns={types}"
    )
    source = f"read_{path.rpartition('.')[2]}('{path}'{options})"
    connection = duckdb.connect(config={"autoinstall_known_extensions": False})
    connection.execute("SET enable_progress_bar = false")
    return sum(connection.execute(f"SELECT {', '.join(terms)} FROM {source}").fetchone())


print(globals()[f"with_{sys.argv[1]}"](sys.argv[2]))
