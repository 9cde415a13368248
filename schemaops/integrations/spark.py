"""Check Spark DataFrames on the cluster, without collecting their rows."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from datetime import date

from schemaops.api.checking import SchemaOrPath, check_with
from schemaops.api.result import Result
from schemaops.core.errors import SchemaopsError
from schemaops.core.plugins import Plugin
from schemaops.core.rules import CHECKS
from schemaops.core.text import quote
from schemaops.engine.spark import SparkEngine
from schemaops.engine.spark.frames import FramePartitions
from schemaops.engine.spark.session import Frame
from schemaops.engine.spark.table import SparkTable
from schemaops.engine.table import Table
from schemaops.schema.column import Column


def check(
    schema: SchemaOrPath,
    /,
    *,
    only: str | Sequence[str] = CHECKS,
    alone: bool = False,
    as_of: date | None = None,
    plugins: Sequence[Plugin] = (),
    **snapshots: Frame,
) -> Result:
    """Like `schemaops.check`, on the cluster. A snapshot is a Spark DataFrame, a path or a URL."""
    frames = {n: data for n, data in snapshots.items() if not isinstance(data, str | os.PathLike)}
    for name, frame in frames.items():
        if not hasattr(frame, "mapInArrow") or frame.isStreaming:
            raise SchemaopsError(
                f"{quote(name)} is not a batch Spark DataFrame. Check a stream in `foreachBatch`, "
                "and other frames with `schemaops.check`."
            )
    engine = SparkEngine(next((frame.sparkSession for frame in frames.values()), None))
    with ExitStack() as cached:

        def open_frame(frame: Frame, columns: Mapping[str, Column], shown: str) -> Table:
            partitions = cached.enter_context(FramePartitions(frame, shown, columns))
            return engine.adopt(SparkTable(partitions))

        return check_with(engine, open_frame, schema, snapshots, only, alone, as_of, plugins)
