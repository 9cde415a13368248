"""Count the faults in a table of orders with a peer: validate.py pandera|dataframely|duckdb FILE"""

import sys

from rules import COLUMNS, dataframely_schema, pandera_schema


def frame(path):
    import polars as pl

    kinds = {"integer": pl.Int64, "number": pl.Float64, "string": pl.String, "boolean": pl.Boolean}
    types = {name: kinds.get(c["type"], pl.Datetime("ms")) for name, c in COLUMNS.items()}
    lazy = pl.scan_parquet(path) if path.endswith(".parquet") else pl.scan_csv(path, schema=types)
    return lazy, types


def with_pandera(path):
    import pandera.polars as pa

    lazy, types = frame(path)
    try:
        pandera_schema(pa, types).validate(lazy.collect(), lazy=True)
    except pa.errors.SchemaErrors as errors:
        # It lists both rows of the repeated key.
        return len(errors.failure_cases) - 1
    return 0


def with_dataframely(path):
    return sum(dataframely_schema().filter(frame(path)[0])[1].counts().values()) - 1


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
