import pyarrow as pa
import pytest

from schemaops.engine.stats.amounts import amounts_in

AMOUNTS = {
    "$1,200": 1200,
    "$1,234.50": 1234.5,
    "-$3": -3,
    "($40.25)": -40.25,
    "1.234,50\u00a0€": 1234.5,
    "12,5 %": 12.5,
    "0.125%": 0.125,
    ".5%": 0.5,
    "R$ 1 200": 1200,
    "USD7": 7,
    "$1.5M": 1.5e6,
    "£950k": 950e3,
    "5kr": 5,
    "12": None,
    "plan_2": None,
    "up 5% on last year": None,
    "$1.2.3": None,
    None: None,
}


@pytest.mark.parametrize("encode", [lambda texts: texts, pa.Array.dictionary_encode])
def test_amounts(encode):
    assert amounts_in(encode(pa.array(AMOUNTS.keys()))).to_pylist() == [*AMOUNTS.values()]


@pytest.mark.parametrize("texts", [[], [None], ["a", "12"]])
def test_text_without_amounts(texts):
    assert amounts_in(pa.array(texts, pa.string())).to_pylist() == [None] * len(texts)
