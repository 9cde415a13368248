"""Start or find the Spark session, and turn its failures into short errors."""

import atexit
import os
import re
import sys
from typing import Any, TypeAlias

from schemaops.core.errors import SchemaopsError
from schemaops.core.text import quote

# pyspark is an extra, so its types cannot be named where it may be absent.
Session: TypeAlias = Any
Frame: TypeAlias = Any
# Tasks differ in size, so with fewer some cores would be idle.
TASKS_PER_CORE = 4
# The first release with `applyInArrow`.
MIN_SPARK_VERSION = 4
_DEFAULT_SHUFFLE_PARTITIONS = 200
_CAUSE = r"(?m)^(?:Caused by: |: )?(?:\w+\.)*(\w+(?:Error|Exception)):"


def start_session() -> Session:
    """Return the running session, or start the one that the user's Spark settings describe."""
    try:
        import pyspark
    except ImportError:
        raise SchemaopsError("Spark is not installed. Run `pip install pyspark pandas`.") from None
    require_supported_version(pyspark.__version__)
    from pyspark.errors import PySparkException
    from pyspark.sql import SparkSession

    if running := SparkSession.getActiveSession():
        return running
    try:
        session = SparkSession.builder.config("spark.ui.showConsoleProgress", "false").getOrCreate()
    except PySparkException as error:
        advice = "It needs Java 17 or newer, or a Spark Connect address in `SPARK_REMOTE`."
        raise SchemaopsError(f"Spark did not start. {advice}") from error
    # Otherwise the cluster treats our exit as a crash, and may fill the terminal with its log.
    atexit.register(session.stop)
    context = getattr(session, "sparkContext", None)
    if context and context.master.startswith("local") and "PYSPARK_PYTHON" not in os.environ:
        # Spark would take the `python3` on PATH, which need not have schemaops.
        context.pythonExec = sys.executable
    return session


def require_supported_version(version: str) -> None:
    if int(version.partition(".")[0]) < MIN_SPARK_VERSION:
        raise SchemaopsError(
            f"This is Spark {quote(version)}, and schemaops needs {MIN_SPARK_VERSION}.0 or newer. "
            "Upgrade it, or save the data as Parquet and check that without Spark."
        )


def cores(session: Session) -> int:
    if context := getattr(session, "sparkContext", None):
        return int(context.defaultParallelism)
    # Spark Connect does not expose the number of cores.
    setting = session.conf.get("spark.sql.shuffle.partitions")
    return int(setting) if setting.isdigit() else _DEFAULT_SHUFFLE_PARTITIONS


def collect(frame: Frame) -> list[Any]:
    try:
        return list(frame.collect())
    except Exception as error:
        # Matched by package, since the Spark Connect client has no py4j to import.
        if not type(error).__module__.startswith(("pyspark.", "py4j.")):
            raise
        # Only the cause's type is reported, since its text may quote private data.
        names = re.findall(_CAUSE, str(error))
        cause = names[-1] if names else type(error).__name__
        advice = (
            "Install the same schemaops, and what any plugin imports, on every executor."
            if cause in ("ModuleNotFoundError", "ImportError")
            else "Spark's log has the details."
        )
        raise SchemaopsError(f"A Spark job failed with {quote(cause)}. {advice}") from error
