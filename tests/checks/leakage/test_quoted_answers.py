import pytest

ROWS = 300


@pytest.fixture
def sentences(rng):
    return lambda size: [
        " ".join(f"w{n}" for n in row) for row in rng.integers(0, 900, (ROWS, size))
    ]


@pytest.mark.parametrize(("every", "severity"), [(1, "error"), (10, "warning")])
@pytest.mark.parametrize("kind", ["phrase", "number"])
def test_the_answer_in_the_question(leakage, sentences, rng, kind, every, severity):
    answers = sentences(2) if kind == "phrase" else rng.integers(0, 500, ROWS).tolist()
    questions = [
        f"{text}? Answer: {answer}. Why?" if row % every == 0 else f"{text}?"
        for row, (text, answer) in enumerate(zip(sentences(20), answers, strict=True))
    ]
    [finding] = leakage({"question": questions, "y": answers})
    assert (finding.rule, finding.severity, finding.size) == ("label-leak", severity, 1 / every)
    assert (finding.subject, finding.edits) == ("quoted answer", [])


def test_a_class_written_after_the_text(leakage, sentences, rng):
    labels = rng.choice(["spam", "ham"], ROWS).tolist()
    tagged = [f"{text} [{label}]" for text, label in zip(sentences(20), labels, strict=True)]
    assert [f.subject for f in leakage({"text": tagged, "y": labels})] == ["quoted answer"]
    asked = [f"{text} Is this spam or ham" for text in sentences(20)]
    assert leakage({"text": asked, "y": labels}) == []


def test_extractive_and_multiple_choice_tasks_quote_by_design(leakage, sentences, rng):
    passages = sentences(40)
    spans = [text.split()[rng.integers(40)] for text in passages]
    assert leakage({"passage": passages, "y": spans}) == []
    options = list(zip(sentences(2), sentences(2), strict=True))
    asked = [f"{q} A) {a} B) {b}" for q, (a, b) in zip(sentences(9), options, strict=True)]
    assert leakage({"question": asked, "y": [pair[rng.integers(2)] for pair in options]}) == []
