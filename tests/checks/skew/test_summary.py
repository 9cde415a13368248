import pyarrow as pa

from schemaops.engine.stats.summary import Frequent


def test_long_values_that_stand_alone_are_not_kept():
    texts = [str(number).ljust(200_000) for number in range(60)] + ["same"] * 5
    frequent = Frequent.of(pa.array(texts))
    assert (frequent.as_dict(), frequent.error) == ({"same": 4}, 1)
