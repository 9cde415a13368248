"""Write a seeded table of orders: table.py FILE ROWS [--seed N] [--faults] [--shape SHAPE]"""

import argparse
import json
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq
from orders import COLUMNS, FAULTS

BATCH_ROWS = 125_000


def orders(rng: np.random.Generator, first: int, rows: int) -> dict[str, pa.Array]:
    def sometimes_null(values: np.ndarray) -> pa.Array:
        return pa.array(values, mask=rng.random(rows) < 0.04)

    risk, items = rng.beta(2, 6, rows).round(4), rng.geometric(0.4, rows).clip(1, 99)
    digits = pc.utf8_lpad(pa.array(rng.integers(0, 10**10, rows)).cast(pa.string()), 10, "0")
    columns = {
        "order_id": np.arange(first, first + rows),
        "tracking": pc.binary_join_element_wise("TR", digits, ""),
        "placed_at": (1_700_000_000 + rng.integers(0, 3 * 10**7, rows)).astype("datetime64[s]"),
        "items": items,
        "stars": rng.integers(1, 6, rows),
        "earlier_orders": rng.negative_binomial(2, 0.05, rows).clip(0, 2000),
        "minutes_browsing": rng.integers(0, 1441, rows),
        "total": (items * rng.gamma(3, 12, rows)).round(2),
        "weight_kg": rng.gamma(2, 1.5, rows).round(3),
        "distance_km": rng.lognormal(5, 0.8, rows).clip(0, 20_000).round(3),
        "risk": risk,
        "coupon_share": sometimes_null(rng.beta(1, 6, rows).round(4)),
        "temperature": sometimes_null(rng.normal(12, 8, rows).clip(-60, 60).round(2)),
        "is_gift": rng.random(rows) < 0.1,
        "returned": (rng.random(rows) < 0.1 + 0.5 * risk).astype(np.int64),
    }
    for name, column in COLUMNS.items():
        if "enum" in column:
            skewed = (rng.random(rows) ** 3 * len(column["enum"])).astype(np.int64)
            columns[name] = pa.array(column["enum"]).take(skewed)
    return {name: pa.array(columns[name]) for name in COLUMNS}


def shaped(shape: str, rng: np.random.Generator, first: int, rows: int) -> dict[str, pa.Array]:
    if shape.startswith("wide"):
        values = rng.normal(size=(int(shape.removeprefix("wide")), rows)).round(3)
        label = {"returned": pa.array(rng.integers(0, 2, rows))}
        return {f"x{number}": pa.array(column) for number, column in enumerate(values)} | label
    columns = orders(rng, first, rows)
    if shape == "text":
        words = pa.array(
            [f"word{n}" for n in range(5000)] + ['"quoted"', "two\nlines", "a, b"] * 20
        )
        drawn = words.take(rng.integers(0, len(words), rows * 60))
        columns["review"] = pc.binary_join(
            pa.ListArray.from_arrays(np.arange(rows + 1) * 60, drawn), " "
        )
    elif shape == "nested":
        vectors = rng.normal(size=rows * 32).astype(np.float32).round(3)
        columns["embedding"] = pa.FixedSizeListArray.from_arrays(pa.array(vectors), 32)
        columns["parcel"] = pa.StructArray.from_arrays(
            [columns["items"], columns["risk"]], ["n", "r"]
        )
    elif shape == "string-keys":
        columns["order_id"] = pc.binary_join_element_wise(
            "order", columns["order_id"].cast(pa.string()), columns["tracking"], "-"
        )
    elif shape == "all-bad":
        columns["items"], columns["city"] = columns["tracking"], columns["tracking"]
        columns["total"], columns["order_id"] = pc.negate(columns["total"]), columns["stars"]
    return columns


def with_faults(columns: dict[str, pa.Array]) -> dict[str, pa.Array]:
    for number, (name, value) in enumerate(FAULTS.items(), 1):
        here = np.arange(len(columns[name])) == len(columns[name]) - number
        columns[name] = pc.if_else(here, pa.scalar(value, columns[name].type), columns[name])
    return columns


def write(target: Path, table: pa.Table, group_rows: int) -> None:
    if target.suffix == ".parquet":
        pq.write_table(table, target, row_group_size=group_rows)
        return
    with pa.output_stream(str(target)) as stream:
        if ".csv" in target.suffixes:
            pyarrow.csv.write_csv(table, stream)
        elif target.suffix == ".arrow":
            with pa.ipc.new_file(stream, table.schema) as writer:
                writer.write_table(table)
        elif target.suffix == ".json":
            stream.write(json.dumps(table.to_pylist(), default=str).encode())
        else:
            for batch in table.to_batches():
                lines = (json.dumps(record, default=str) + "\n" for record in batch.to_pylist())
                stream.write("".join(lines).encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("rows", type=int)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--faults", action="store_true")
    parser.add_argument(
        "--shape",
        default="",
        help="wideN, text, nested, string-keys, all-bad, one-group, tiny-groups",
    )
    given = parser.parse_args()
    rng = np.random.default_rng(given.seed)
    batches = [
        shaped(
            given.shape, rng, given.seed * given.rows + start, min(BATCH_ROWS, given.rows - start)
        )
        for start in range(0, given.rows, BATCH_ROWS)
    ]
    if given.faults:
        batches[-1] = with_faults(batches[-1])
    table = pa.concat_tables(map(pa.table, batches))
    group_rows = {"one-group": given.rows, "tiny-groups": 100}
    write(given.target, table, group_rows.get(given.shape, BATCH_ROWS))


if __name__ == "__main__":
    main()
