"""Spark draws the same sample for the model checks as the local engine, and adds up the same."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.mark.parametrize("file_rows", [12_000, 500])
def test_a_sampled_model_is_measured_as_by_the_local_engine(spark, project, file_rows):
    rng = np.random.default_rng(0)
    risk, ms = rng.random(12_000), rng.lognormal(size=12_000)
    table = pa.table({"risk": risk, "fraud": rng.random(12_000) < risk, "ms": ms})
    for start in range(0, len(table), file_rows):
        path = project.root / f"served-{start:05}.parquet"
        pq.write_table(table.slice(start, file_rows), path, row_group_size=5000)
    columns = {
        "risk": {"type": "number", "role": "score"},
        "fraud": {"type": "boolean", "role": "label"},
    }
    log = {"path": "served-*.parquet", "latency": "ms"}
    model = {"task": "binary", "sample_rows": 1000, "chunks": 2, "serving_log": log}
    project.schema(columns, {"serving": "served-*.parquet"}, model=model)

    def measured(engine):
        result = project.check("model", engine=engine)
        return {(m.name, str(m.slice), m.chunk): m.value for m in result.measurements}

    on_spark = measured("spark")
    assert on_spark["sampled-rows", "None", None] < 1200
    assert on_spark == pytest.approx(measured("local"))
