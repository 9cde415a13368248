import pytest
from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2 as tf

VALUES = ["Cash", 'chef\'s "own"', "Zürich\\#1", "007"]


def written():
    schema = tf.Schema(default_environment=["TRAINING", "SERVING"])
    schema.string_domain.add(name="payments", value=VALUES)

    def add(name, kind, fraction=1.0, to=schema, **fields):
        presence = tf.FeaturePresence(min_fraction=fraction, min_count=1)
        return to.feature.add(name=name, type=kind, presence=presence, **fields)

    payment = add("payment", tf.BYTES, 0.9, domain="payments")
    payment.distribution_constraints.min_domain_mass = 0.95
    payment.skew_comparator.infinity_norm.threshold = 0.01
    payment.drift_comparator.infinity_norm.threshold = 0.001
    fare = add("fare", tf.FLOAT, float_domain=tf.FloatDomain(min=0, max=1e6))
    fare.shape.dim.add(size=1)
    fare.drift_comparator.jensen_shannon_divergence.threshold = 0.1
    add("tips", tf.FLOAT, not_in_environment=["SERVING"])
    add("stops", tf.INT, value_count=tf.ValueCount(min=1, max=5), int_domain=tf.IntDomain(min=0))
    add("x", tf.INT, to=add("place", tf.STRUCT).struct_domain)
    add("day", tf.BYTES, time_domain=tf.TimeDomain(string_format="%d/%m/%Y"))
    add("old", tf.INT, lifecycle_stage=tf.DEPRECATED)
    add("photo", tf.BYTES, image_domain=tf.ImageDomain(), not_in_environment=["CANARY"])
    schema.feature.add(name="optional", type=tf.INT)
    schema.sparse_feature.add(name="sparse")
    schema.dataset_constraints.min_examples_count = 100
    return schema


@pytest.mark.parametrize(
    "style",
    [
        {"as_utf8": False},
        {"as_utf8": True, "as_one_line": True},
        {"use_short_repeated_primitives": True, "pointy_brackets": True, "force_colon": True},
    ],
)
def test_what_protobuf_writes_is_imported(imported, style):
    ours, lost = imported("tfdv", text_format.MessageToString(written(), **style))
    assert ours["columns"] == {
        "payment": {
            "type": "string",
            "nullable": True,
            "max_null_share": 0.1,
            "tolerance": 0.05,
            "enum": VALUES,
            "skew": {"max_change": 0.001},
        },
        "fare": {
            "type": "number",
            "minimum": 0,
            "maximum": 1e6,
            "skew": {"max_jensen_shannon": 0.1},
        },
        "tips": {"type": "number", "role": "label", "absent_in": ["serving"]},
        "stops": {
            "type": "list",
            "min_length": 1,
            "max_length": 5,
            "items": {"type": "integer", "minimum": 0},
        },
        "place": {"type": "struct", "columns": {"x": {"type": "integer"}}},
        "day": {"type": "timestamp", "format": "%d/%m/%Y"},
        "old": {"type": "integer", "deprecated": True},
        "photo": {"type": "string"},
        "optional": {
            "type": "integer",
            "nullable": True,
            "absent_in": ["training", "test", "serving"],
        },
    }
    for words in ("second `infinity_norm`", "image_domain", "CANARY", "sparse", "min_rows: 100"):
        assert words in lost
    for words in ("`min_domain_mass` of `payment`", "`not_in_environment` of `tips`", "The bins"):
        assert words in lost


def test_limits_that_would_measure_something_else_are_listed(imported):
    ours, lost = imported(
        "tfdv",
        "feature {name: 'a' type: FLOAT drift_comparator {infinity_norm {threshold: 0.1}}}"
        "feature {name: 'b' type: BYTES value_count {min: 1} unique_constraints {max: 2}}"
        "feature {name: 'c' type: INT distribution_constraints {min_domain_mass: 0.5}}",
    )
    assert not any({"skew", "stats", "tolerance"} & {*keys} for keys in ours["columns"].values())
    assert "`min_domain_mass` of `c`" in lost
    assert "`infinity_norm` of `a`" in lost
    assert "`unique_constraints` of `b`" in lost
