"""Run by TFDV's own Python: read cases as JSON, and print each one's schema and anomalies.

A case has `rows`, and perhaps an `environment`. Its `schema` is text; or it is inferred from
`training`, and `edits` holds text to merge into it, by feature.
"""

import json
import sys

import pandas as pd
import pyarrow as pa
import tensorflow_data_validation as tfdv
from google.protobuf import text_format
from tensorflow_data_validation.statistics.stats_impl import generate_statistics_in_memory
from tensorflow_metadata.proto.v0 import schema_pb2


def listed(cell):
    if isinstance(cell, dict):
        cell = {name: listed(value) for name, value in cell.items()}
    return None if cell is None else [cell]


def statistics(columns):
    if any(isinstance(cells[0], dict) for cells in columns.values()):
        # TFDV takes no structs from pandas. In its own Arrow layout, every value is in a list.
        arrays = [pa.array(map(listed, cells)) for cells in columns.values()]
        batch = pa.RecordBatch.from_arrays(arrays, list(columns))
        return generate_statistics_in_memory(batch)
    frame = pd.DataFrame({name: pd.Series(cells, dtype=object) for name, cells in columns.items()})
    return tfdv.generate_statistics_from_dataframe(frame)


def judge(case):
    training = statistics(case["training"]) if "training" in case else None
    schema = tfdv.infer_schema(training) if training else schema_pb2.Schema()
    text_format.Merge(case["schema"], schema)
    for name, text in case.get("edits", {}).items():
        text_format.Merge(text, tfdv.get_feature(schema, name))
    # TFDV's comparators are symmetric, so the baseline can stand on the other side of both.
    found = tfdv.validate_statistics(
        statistics(case["rows"]),
        schema,
        environment=case.get("environment"),
        previous_statistics=training,
        serving_statistics=training,
    )
    anomalies = [info.short_description for info in found.anomaly_info.values()]
    if found.HasField("dataset_anomaly_info"):
        anomalies.append(found.dataset_anomaly_info.short_description)
    return {"schema": text_format.MessageToString(schema), "anomalies": anomalies}


json.dump([judge(case) for case in json.load(sys.stdin)], sys.stdout)
