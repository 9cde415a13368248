import numpy as np
import pyarrow as pa

from schemaops.engine.stats.ranks import Ranked, quantile_bins


def test_codes_ascend_and_null_is_last():
    ranked = Ranked(pa.array(["b", None, "a", "b"]))
    assert ranked.codes.tolist() == [1, 2, 0, 1]
    assert ranked.levels.to_pylist() == ["a", "b"]
    assert ranked.ranks(null=0.5).tolist() == [2 / 3, 0.5, 1 / 6, 2 / 3]


def test_a_frequent_value_has_a_bin_of_its_own():
    bins = quantile_bins(np.array([1] * 30 + [40] + [1] * 30), 4)
    assert bins[29] < bins[30] < bins[31]
    assert Ranked(pa.array([None, None], pa.int64())).bins(4).tolist() == [0, 0]
