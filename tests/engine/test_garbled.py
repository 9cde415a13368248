import pyarrow as pa
import pytest

from schemaops.engine.stats.garbled import is_garbled

TEXTS = ["José", "ÉCOLE", "Müller", "don\u2019t", "Привет", "東京", "🙂"]


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252"])
def test_utf8_read_in_a_western_encoding_is_garbled(encoding):
    garbled = [text.encode().decode(encoding, "replace") for text in TEXTS]
    assert is_garbled(pa.array(garbled)).all()


def test_a_closing_quote_whose_last_byte_was_dropped_is_garbled():
    assert is_garbled(pa.array(["said\u201d".encode().decode("cp1252", "ignore")])).all()


def test_text_in_any_language_is_not():
    texts = [*TEXTS, "«\u00a0été\u00a0»", "„groß“", "SÃO PAULO", "IRMÃ", "så…", "", None]
    assert not is_garbled(pa.array(texts)).any()


def test_cells_are_searched_at_any_depth():
    turns = [[{"text": "ok", "n": 1}, {"text": "cafÃ©", "n": 2}], None, [None, {"text": "café"}]]
    assert is_garbled(pa.array([[], *turns])[1:]).tolist() == [True, False, False]
    categories = pa.array(["a", None, "Ã©"]).dictionary_encode()
    assert is_garbled(categories).tolist() == [False, False, True]
