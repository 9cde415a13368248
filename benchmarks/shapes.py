"""Time `init` and `check` on data of awkward shapes. Usage: shapes.py [--scale X] [SHAPE ...]

Prints wall and CPU seconds and peak memory of whole processes. Run it at two scales to see that
time grows linearly and memory does not.
"""

import argparse
import json
import multiprocessing
import os
import subprocess
import tempfile
import time
from pathlib import Path

SHAPES = (
    *("plain.csv", "plain.csv.gz", "plain.csv.zst", "plain.jsonl", "plain.json", "plain.arrow"),
    *("one-group.parquet", "european.csv", "all-bad.csv", "prose.csv", "huge-cells.csv"),
    *("wide.csv", "wide.parquet", "vectors.parquet", "nested.jsonl"),
)


def make_table(shape, rows):
    import numpy as np
    import pyarrow as pa

    rng = np.random.default_rng(0)
    if shape == "wide":
        return pa.table({f"x{n}": rng.random(rows // 1000).round(3) for n in range(5000)})
    if shape == "vectors":
        items = pa.array(rng.random(rows // 10 * 256, np.float32))
        return pa.table({"x": pa.FixedSizeListArray.from_arrays(items, 256)})
    if shape == "nested":
        lines = [[{"sku": f"s{n % 50}", "n": n}] * (n % 4) for n in range(rows // 2)]
        return pa.table({"lines": lines})
    if shape in ("prose", "huge-cells"):
        size = 20 if shape == "prose" else 100_000
        count = max(1, 2 * rows // size)
        text = [f"{n} " + 'She said, "é is a letter".\n' * size for n in range(count)]
        return pa.table({"n": range(count), "text": text})
    seconds = rng.integers(0, 10**8, rows).astype("timedelta64[s]")
    return pa.table(
        {
            "key": [f"k{key:x}" for key in rng.integers(0, 2**60, rows).tolist()],
            **{f"count{n}": rng.integers(0, 5000, rows) for n in range(3)},
            **{f"measure{n}": rng.normal(50, 9, rows).round(2) for n in range(3)},
            "kind": pa.array(["red", "green", "blue"]).take(rng.integers(0, 3, rows)),
            "flag": rng.random(rows) < 0.5,
            "at": np.datetime64("2020-01-01T00:00:00") + seconds,
        }
    )


def write(path, rows):
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.feather
    import pyarrow.parquet

    shape, _, suffix = path.name.partition(".")
    table = make_table(shape, rows)
    if suffix == "parquet":
        pyarrow.parquet.write_table(table, path, row_group_size=len(table))
    elif suffix == "arrow":
        pyarrow.feather.write_feather(table, path)
    elif suffix.startswith("json"):
        lines = (json.dumps(row, default=str) for row in table.to_pylist())
        path.write_text("\n".join(lines) if suffix == "jsonl" else f"[{','.join(lines)}]")
    else:
        with pa.output_stream(path) as stream:
            pyarrow.csv.write_csv(table, stream)
    if shape == "european":
        path.write_bytes(path.read_bytes().translate(bytes.maketrans(b",.-", b";,/")))


def spoil(path):
    header, _, body = path.read_bytes().partition(b"\n")
    path.write_bytes(header + b"\n" + body.replace(b",", b",x"))


def apart(function, *arguments):
    """A child's peak memory starts at its parent's, so the parent stays small."""
    process = multiprocessing.Process(target=function, args=arguments)
    process.start()
    process.join()


def timed(folder, *arguments):
    start = time.perf_counter()
    process = subprocess.Popen(["schemaops", *arguments], cwd=folder, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(status) not in (0, 1):
        raise SystemExit(f"schemaops {' '.join(arguments)} failed")
    wall, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    return f"{arguments[0]} {wall:6.2f} s, CPU {cpu:6.2f} s, {usage.ru_maxrss // 1024:4} MB"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("shapes", nargs="*", default=SHAPES)
    parser.add_argument("--scale", type=float, default=1, help="1 is a million plain rows")
    options = parser.parse_args()
    for name in options.shapes:
        with tempfile.TemporaryDirectory() as folder:
            subprocess.run(["git", "init", "-q", folder], check=True)
            path = Path(folder, name)
            apart(write, path, int(options.scale * 1_000_000))
            inferred = timed(folder, "init", name)
            if name == "all-bad.csv":
                apart(spoil, path)
            checked = timed(folder, "check", "--only", "validation", "--no-cache")
            size = path.stat().st_size / 2**20
            print(f"{name:18} {size:5.0f} MB | {inferred} | {checked}", flush=True)


if __name__ == "__main__":
    main()
