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


def chats(rows, seed, answer=None):
    return [
        [{"role": "user", "content": asked}, {"role": "assistant", "content": answer or answered}]
        for asked, answered in zip(reviews(rows, seed), reviews(rows, seed + 50), strict=True)
    ]


@pytest.mark.parametrize("suffix", ["parquet", "jsonl"])
def test_text_inside_lists_and_structs(project, suffix):
    def table(rows, seed, answer=None):
        turns = chats(rows, seed, answer)
        return {"messages": turns, "last": [chat[-1] for chat in chats(rows, seed + 9, answer)]}

    project.table(f"train.{suffix}", table(800, 1))
    project.table(f"serve.{suffix}", table(300, 2))
    project.cli("init", f"train.{suffix}", "--serving", f"serve.{suffix}", code=0)
    assert not project.findings("skew")
    project.table(f"serve.{suffix}", table(300, 2, "N/A"))
    found = {f.columns[0]: f.message for f in project.findings("skew")}
    assert "in `messages[].content`, `N/A` rose from 0% to 100% of rows" in found["messages"]
    assert "in `last.content`, `N/A` rose from 0% to 100% of rows" in found["last"]


def test_a_test_set_that_is_balanced_on_purpose_is_one_warning(project):
    def table(sizes, seed):
        intents = np.repeat(np.arange(len(sizes)), sizes)
        texts = reviews(len(intents), seed)
        texts = [f"{text} topic{n}" + " please" * n for text, n in zip(texts, intents, strict=True)]
        return {"text": texts, "intent": intents}

    project.table("train.csv", table([1200, 600, 200, 100, 60], 1))
    project.table("test.csv", table([200] * 5, 2))
    project.cli("init", "train.csv", "--test", "test.csv", "--label", "intent", code=0)
    (finding,) = project.findings("skew")
    assert (finding.columns[0], finding.severity) == ("intent", "warning")
    assert "`text` changed with it" in finding.message


def test_money_is_compared_by_its_amounts(compare):
    def prices(seed, factor=1, sign="$"):
        amounts = np.random.default_rng(seed).lognormal(4, 0.3, 1000)
        return {"price": [f"{sign}{factor * amount:,.2f}" for amount in amounts]}

    for seed in range(1, 6):
        assert not compare(prices(0), prices(seed)).findings
    (finding,) = compare(prices(0), prices(1, 1.5)).findings
    assert "the median amount is about 1.5 times larger" in finding.message
    (finding,) = compare(prices(0), prices(1, sign="")).findings
    assert "currency or percent sign went from 100% to 0%" in finding.message
