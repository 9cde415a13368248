"""Time the validation of a frame in memory: frames.py TOOL KIND FILE ROWS [ROWS ...]

For each size it prints the median seconds of a call, by the clock and on all cores together.
"""

import json
import statistics
import sys
import time
from importlib import import_module

from rules import COLUMNS, dataframely_schema, pandera_schema

SECONDS_EACH = 0.5
MIN_CALLS = 3


def read_frame(kind, path, rows):
    if kind == "polars":
        import polars as pl

        return pl.read_parquet(path, n_rows=rows)
    import pyarrow.parquet as pq

    table = pq.ParquetFile(path).read()[:rows]
    if kind == "pyarrow":
        return table
    import pandas as pd

    texts = [name for name, column in COLUMNS.items() if column["type"] == "string"]
    if kind == "pandas-arrow":
        return table.to_pandas(types_mapper=pd.ArrowDtype)
    if kind == "pandas-object":
        return table.to_pandas().astype(dict.fromkeys(texts, object))
    if kind == "pandas-category":
        return table.to_pandas(categories=[name for name in texts if "enum" in COLUMNS[name]])
    return table.to_pandas()


def schemaops_call(kind, frame):
    import schemaops

    schema = schemaops.load("orders.schemaops.yaml")
    return lambda: schemaops.check(schema, serving=frame).raise_for_errors(strict=True)


def pandera_call(kind, frame):
    library = kind.partition("-")[0]
    types = frame.schema.types if library == "pyarrow" else frame.dtypes
    by_name = dict(zip(COLUMNS, types, strict=True))
    schema = pandera_schema(import_module(f"pandera.{library}"), by_name)
    return lambda: schema.validate(frame, lazy=True)


def dataframely_call(kind, frame):
    schema = dataframely_schema()
    return lambda: schema.validate(frame)


def timed(call):
    call()
    clock, processor = [], []
    while len(clock) < MIN_CALLS or sum(clock) < SECONDS_EACH:
        clock_start, processor_start = time.perf_counter(), time.process_time()
        call()
        clock.append(time.perf_counter() - clock_start)
        processor.append(time.process_time() - processor_start)
    return statistics.median(clock), statistics.median(processor)


tool, kind, path, *sizes = sys.argv[1:]
prepare = globals()[f"{tool}_call"]
print(json.dumps([timed(prepare(kind, read_frame(kind, path, int(rows)))) for rows in sizes]))
