"""The rules of the table of orders, as each peer's schema."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))
from orders import COLUMNS


def pandera_schema(pandera, types):
    """`pandera` is its module for one library, such as `pandera.polars`."""

    def check(column):
        if "enum" in column:
            return pandera.Check.isin(column["enum"])
        if "pattern" in column:
            return pandera.Check.str_matches(f"^{column['pattern']}$")
        if "minimum" in column:
            return pandera.Check.in_range(column["minimum"], column["maximum"])
        return None

    columns = {
        name: pandera.Column(types[name], check(c), nullable="nullable" in c, unique="unique" in c)
        for name, c in COLUMNS.items()
    }
    return pandera.DataFrameSchema(columns)


def dataframely_schema():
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

    return type("Orders", (dy.Schema,), {name: declared(c) for name, c in COLUMNS.items()})
