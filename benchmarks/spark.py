"""Time the Spark engine, and measure its driver's memory, at two sizes. Linux only.

Run `python benchmarks/spark.py [ROWS ROWS]` with the `spark` extra and Java installed. It starts a
cluster of two one-core executors on loopback, afresh for each size.
"""

import os
import re
import subprocess
import sys
import time
from pathlib import Path

from harness import heading, make_table, row, scratch_repository, write_schema
from orders import COLUMNS

SIZES = (1_000_000, 8_000_000)
FILE_ROWS = 250_000
CORES = 2
CLUSTER = {
    "spark.master": f"local-cluster[{CORES},1,2048]",
    "spark.driver.host": "127.0.0.1",
    "spark.driver.bindAddress": "127.0.0.1",
    "spark.driver.memory": "512m",
    "spark.executor.memory": "2g",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.log.level": "ERROR",
    "spark.sql.shuffle.partitions": "8",
}


def write_dataset(root: Path, name: str, rows: int) -> None:
    """Every fourth file is for testing, and the rest for training."""
    for seed in range(rows // FILE_ROWS):
        folder = root / name / ("test" if seed % 4 == 1 else "training")
        folder.mkdir(parents=True, exist_ok=True)
        make_table(folder / f"{seed:04}.parquet", FILE_ROWS, "--seed", str(seed))
    snapshots = {kind: f"{name}/{kind}" for kind in ("training", "test")}
    write_schema(root, name, snapshots=snapshots, columns=COLUMNS)


def peak_megabytes(process: int) -> int:
    status = Path(f"/proc/{process}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) // 1024


def drive(folder: Path, rows: int) -> None:
    """Be the driver, and print one row of the table for each set of checks."""
    import pyspark

    from schemaops.integrations.spark import check

    # Workers write their logs under Spark's home, so they get one of their own.
    home = folder / ".git" / f"spark-{rows}"
    home.mkdir()
    for name in ("bin", "jars", "python"):
        (home / name).symlink_to(Path(pyspark.__path__[0], name))
    (home / "RELEASE").touch()
    os.environ |= {
        "SPARK_HOME": str(home),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_LOCAL_HOSTNAME": "127.0.0.1",
        "PYSPARK_PYTHON": sys.executable,
    }
    session = pyspark.sql.SparkSession.builder.config(map=CLUSTER).getOrCreate()
    java = session.sparkContext._jvm.java.lang.ProcessHandle.current().pid()

    def seconds_for(name: str, only: tuple[str, ...]) -> float:
        start = time.perf_counter()
        result = check(folder / f"{name}.schemaops.yaml", only=only)
        assert result.exit_code() != 2, result.unchecked
        return time.perf_counter() - start

    seconds_for("warm-up", ("validation",))
    for only in (("validation",), ("validation", "skew", "leakage")):
        seconds = seconds_for(f"rows-{rows}", only)
        speed = round(rows / seconds / CORES, -3)
        memory = (f"{peak_megabytes(process)} MB" for process in (os.getpid(), java))
        row(", ".join(only), f"{rows:,}", f"{seconds:.1f} s", f"{speed:,.0f}", *memory)
    session.stop()


def main(sizes: list[int]) -> None:
    if any(rows % FILE_ROWS or rows < 2 * FILE_ROWS for rows in sizes):
        sys.exit(f"Each size must be two or more files of {FILE_ROWS:,} rows.")
    columns = "Checks", "Rows", "Time", "Rows per core-second", "Driver, Python", "Driver, JVM"
    heading("Spark", *columns)
    with scratch_repository() as folder:
        write_dataset(folder, "warm-up", 2 * FILE_ROWS)
        for rows in sizes:
            write_dataset(folder, f"rows-{rows}", rows)
            driver = [sys.executable, "-W", "ignore", __file__, "--drive", folder, str(rows)]
            subprocess.run(driver, check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--drive"]:
        drive(Path(sys.argv[2]), int(sys.argv[3]))
    else:
        main([int(rows) for rows in sys.argv[1:]] or list(SIZES))
