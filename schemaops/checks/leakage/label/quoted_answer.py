"""Find a text feature that quotes its own row's label, such as a prompt that gives the answer."""

from collections import Counter
from collections.abc import Iterator

from schemaops.checks.leakage.copies.evaluation import may_hold
from schemaops.checks.leakage.label.search import Leak, Search
from schemaops.core.text import counted, percent, quote
from schemaops.engine.measures import Rows

_MAX_ROWS, _MIN_ROWS = 1000, 5
# Class names occur naturally in text, so most rows must quote one. Free-form answers need fewer.
_MIN_CLASS_SHARE, _MIN_ANSWER_SHARE, _MIN_CERTAIN_SHARE = 0.5, 0.01, 0.95
# Extractive and multiple-choice tasks quote the answer by design, but in no fixed place. So this
# share of the quotes must be beside the same word, unless they are too long to be such a span.
_MIN_SAME_PLACE, _MIN_LONG_ANSWER = 0.7, 100
_CHANCE_MARGIN, _CONTEXT = 3, 40


def find_quoted_answers(search: Search, sample: Rows) -> Iterator[Leak]:
    columns, label = search.dataset.schema.columns, search.label.name
    names = [name for name in search.features if may_hold(columns[name], "text")]
    if not names or columns[label].type not in ("string", "integer"):
        return
    table = sample.table.slice(0, _MAX_ROWS)
    answers = [str(answer).strip().casefold() for answer in table[label].to_pylist()]
    is_class = len(set(answers)) < len(answers) / 20
    min_rows = max(_MIN_ROWS, len(answers) * (_MIN_CLASS_SHARE if is_class else _MIN_ANSWER_SHARE))
    for name in names:
        texts = [_text_of(cell).casefold() for cell in table[name].to_pylist()]
        own = _count_places(list(zip(texts, answers, strict=True)))
        # The sample's order is random, so the previous row's label shows what chance gives.
        pairs = zip(texts[1:], answers[:-1], answers[1:], strict=True)
        others = [(text, other) for text, other, answer in pairs if other != answer]
        chance, scale = _count_places(others), len(texts) / max(len(others), 1)
        place, rows = max(
            (item for item in own.items() if item[0] != "anywhere"),
            key=lambda item: item[1],
            default=("", 0),
        )
        excess = own["anywhere"] - scale * chance["anywhere"]
        if rows >= max(min_rows, _MIN_SAME_PLACE * excess, _CHANCE_MARGIN * scale * chance[place]):
            share = rows / len(texts)
            message = (
                f"{quote(name)} quotes its own row's {quote(label)} in {percent(share)} of "
                f"{counted(len(texts), 'sampled row')}."
            )
            yield Leak("quoted answer", [name], message, share, share >= _MIN_CERTAIN_SHARE)


def _text_of(cell: object) -> str:
    if isinstance(cell, dict | list):
        return "\n".join(map(_text_of, cell.values() if isinstance(cell, dict) else cell))
    return cell if isinstance(cell, str) else ""


def _count_places(pairs: list[tuple[str, str]]) -> Counter[str]:
    """Count the texts that contain their answer: in total, and by the word before or after it."""
    places: Counter[str] = Counter()
    for text, answer in pairs:
        start = text.rfind(answer) if answer else -1
        stop = start + len(answer)
        before, after = text[max(start - _CONTEXT, 0) : start], text[stop : stop + _CONTEXT]
        is_within_word = any(c.isascii() and c.isalnum() for c in before[-1:] + after[:1])
        # A cell that is little but the label is a recoding of it, which has a rule of its own.
        if start < 0 or is_within_word or len(before + after) < _CONTEXT / 2:
            continue
        places.update(["anywhere", f"after {before.split()[-1:]}", f"before {after.split()[:1]}"])
        places["long"] += len(answer) >= _MIN_LONG_ANSWER
    return places
