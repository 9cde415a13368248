"""Reach Spark, and say in a line what went wrong there."""

import atexit
import os
import re
import sys
from typing import Any, TypeAlias

from schemaops.errors import SchemaopsError
from schemaops.text import quote

# pyspark is an extra, so its types cannot be named where it may be absent.
Session: TypeAlias = Any
Frame: TypeAlias = Any
# Shares of work are not equal, and with fewer some cores would stand idle.
SHARES_PER_CORE = 4
_DEFAULT_SHUFFLE_PARTITIONS = 200
_CAUSE = r"(?m)^(?:Caused by: |: )?(?:\w+\.)*(\w+(?:Error|Exception)):"


def start_session() -> Session:
    """Return the running session, or start the one that the user's Spark settings describe."""
    try:
        from pyspark.errors import PySparkException
        from pyspark.sql import SparkSession
    except ImportError:
        raise SchemaopsError("Spark is not installed. Run `pip install pyspark pandas`.") from None
    if running := SparkSession.getActiveSession():
        return running
    try:
        session = SparkSession.builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    except PySparkException as error:
        raise SchemaopsError("Spark did not start. It needs Java 17 or newer.") from error
    # Left running, a cluster takes our exit for a crash, and may fill the terminal with its log.
    atexit.register(session.stop)
    context = getattr(session, "sparkContext", None)
    if context and context.master.startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        # Spark would take the `python3` on PATH, which need not have schemaops.
        context.pythonExec = sys.executable
    return session


def cores(session: Session) -> int:
    if context := getattr(session, "sparkContext", None):
        return int(context.defaultParallelism)
    # Spark Connect has no context, and does not tell.
    setting = session.conf.get("spark.sql.shuffle.partitions")
    return int(setting) if setting.isdigit() else _DEFAULT_SHUFFLE_PARTITIONS


def collect(frame: Frame) -> list[Any]:
    from py4j.protocol import Py4JError
    from pyspark.errors import PySparkException

    try:
        return list(frame.collect())
    except (PySparkException, Py4JError) as error:
        # Only the cause's name is told, since its text may quote private data.
        names = re.findall(_CAUSE, str(error))
        cause = names[-1] if names else type(error).__name__
        advice = (
            "Install the same schemaops on every executor."
            if cause in ("ModuleNotFoundError", "ImportError")
            else "Spark's log has the details."
        )
        raise SchemaopsError(f"A Spark job failed with {quote(cause)}. {advice}") from error
