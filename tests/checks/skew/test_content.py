import numpy as np
import pytest

pytestmark = pytest.mark.filterwarnings("error")


def reviews(rows, seed):
    rng = np.random.default_rng(seed)
    words = np.array(["the", "Good", *(f"w{n}" for n in range(3000))])
    shares = 1 / np.arange(1, len(words) + 1)
    drawn = rng.choice(words, (rows, 30), p=shares / shares.sum())
    return [" ".join(text[: rng.integers(5, 30)]) for text in drawn]


def embeddings(rows, seed):
    mixing = np.random.default_rng(0).normal(size=(24, 24))
    vectors = np.random.default_rng(seed).normal(size=(rows, 24)) @ mixing
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_fresh_text_and_vectors_are_quiet(compare):
    for seed in range(1, 6):
        before, after = (
            {"text": reviews(rows, seed + rows), "vector": embeddings(rows, seed + rows).tolist()}
            for rows in (1000, 200)
        )
        assert not compare(before, after).findings


@pytest.mark.parametrize(
    ("bug", "words"),
    [
        (lambda text: text[:40], "length went from"),
        (lambda text: text.replace("the", "w7"), "the word `"),
        (lambda text: text.lower(), "no capital letter"),
        (lambda text: text.replace("w1", "x1").replace("w2", "x2"), "word"),
    ],
)
def test_text(compare, bug, words):
    after = {"text": [bug(text) for text in reviews(400, 2)]}
    (finding,) = compare({"text": reviews(1500, 1)}, after).findings
    assert words in finding.message


@pytest.mark.parametrize(
    ("bug", "words"),
    [
        (lambda v: v * 3, "norm went from 1 to 3"),
        (lambda v: v[:, ::-1], "the vectors"),
        (lambda v: v[:, :16], "from 24 to 16 items"),
        (lambda v: v[v[:, 0] > -0.1], "the vectors moved"),
    ],
)
@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_vectors(compare, bug, words, suffix):
    after = {"v": bug(embeddings(400, 2)).tolist()}
    (finding,) = compare({"v": embeddings(1500, 1).tolist()}, after, suffix=suffix).findings
    assert words in finding.message


def test_vectors_that_fell_back_on_zeros_are_named(compare):
    before, after = np.random.default_rng(1).normal(size=(2, 1000, 8))
    after[:40] = 0
    (finding,) = compare({"vector": before.tolist()}, {"vector": after.tolist()}).findings
    assert "all-zero vectors rose from 0% to 4% of rows" in finding.message
