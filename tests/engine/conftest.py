import os
import shutil
import socket
import sys

import pytest
from support import ROOT

CLUSTER = {
    "spark.master": "local-cluster[2,1,1024]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    # The first job waits for both executors.
    "spark.cores.max": "2",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "180s",
    "spark.sql.shuffle.partitions": "3",
    # Left alone, Spark would put each small shuffle into a single partition.
    "spark.sql.adaptive.coalescePartitions.enabled": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "500",
    "spark.sql.session.timeZone": "Asia/Tokyo",
    # The runs are too short for the optimising compiler to pay.
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC",
    "spark.executorEnv.PYTHONPATH": str(ROOT),
    "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
    "spark.connect.grpc.binding.address": "127.0.0.1",
}


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """A cluster of two executor processes and a Spark Connect server, on loopback."""
    pyspark = pytest.importorskip("pyspark", reason="install the `spark` extra to run it")
    if not shutil.which("java") and "JAVA_HOME" not in os.environ:
        pytest.skip("install Java to run it")
    folder = tmp_path_factory.mktemp("spark")
    # Workers write their logs under Spark's home, so they get one of their own.
    for name in ("bin", "jars", "python"):
        (folder / name).symlink_to(os.path.join(pyspark.__path__[0], name))
    (folder / "RELEASE").touch()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_HOME", str(folder))
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_LOCAL_HOSTNAME", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = {"spark.connect.grpc.binding.port": free.getsockname()[1]}
        session = pyspark.sql.SparkSession.builder.config(map=CLUSTER | port).getOrCreate()
    yield session
    session.stop()
