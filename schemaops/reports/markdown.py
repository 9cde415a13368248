"""The report for a pull request, in GitHub's Markdown."""

import re
from collections.abc import Collection

from schemaops.core.text import inert, quote, sparkline
from schemaops.findings import Measurement, Result
from schemaops.reports import Style, wording
from schemaops.reports.metrics import extent
from schemaops.reports.page import Page
from schemaops.reports.templating import load_template

# GitHub refuses a comment of over 65,536 characters, and whoever posts this adds a few.
MAX_CHARACTERS = 64_000
MAX_SPAN_LENGTH = 400
BAR_WIDTH, SPARKLINE_WIDTH = 14, 40
# In order of priority. A section that does not fit is left out whole.
_SECTIONS = (
    "what could not be checked",
    "the findings",
    "the data changes",
    "the schema changes",
    "the patch",
    "the distributions",
    "the budgets",
    "what was not checked",
    "the other edits",
    "the further findings",
    "the further data changes",
    "the further schema changes",
    "the fixed findings",
    "the old findings",
    "the waivers",
    "the metrics",
    "the further distributions",
    "the notes",
)
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$!]")
# GitHub finds mentions, references, links and emoji after rendering, so escaping is not enough.
_LIVE = re.compile(r"(?i)[@#]|:(?=\S)|www(?=\.)|\bGH(?=-\d)")


def render(result: Result, style: Style) -> str:
    page = Page(result, style)
    report = load_template(
        "report.md", bar=_bar, code=code_span, fenced=fenced, sparkline=_sparkline, text=plain_text
    )

    def with_sections(kept: Collection[str]) -> str:
        left_out: list[str] = []

        def shows(section: str) -> bool:
            """Whether to include a section. Records those left out, to tell the reader."""
            if section not in kept:
                left_out.append(section)
            return section in kept

        text = report.render(page=page, result=result, shows=shows, left_out=left_out)
        return text.strip() + "\n"

    if _fits(whole := with_sections(_SECTIONS)):
        return whole
    kept: list[str] = []
    for section in _SECTIONS:
        if _fits(with_sections([*kept, section])):
            kept.append(section)
    return with_sections(kept)


def _fits(text: str) -> bool:
    """Whether the text fits in a GitHub comment, counting an emoji as two characters."""
    return len(text.encode("utf-16-le", "replace")) // 2 <= MAX_CHARACTERS


def code_span(value: object, in_table: bool = True) -> str:
    span = inert(quote(value, MAX_SPAN_LENGTH))
    return span.replace("|", "\\|") if in_table else span


def plain_text(message: str, in_table: bool = True) -> str:
    """Escape a message for Markdown, keeping its code spans."""
    return "".join(
        code_span(part, in_table) if is_code else _LIVE.sub(r"\g<0>&#8203;", _escaped(part))
        for is_code, part in wording.spans(message)
    )


def _escaped(prose: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", prose)


def fenced(lines: list[str], language: str) -> str:
    body = "".join(f"{line}\n" for line in lines)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", body)), default=0))
    return f"{fence}{language}\n{body}{fence}"


def _bar(share: float, longest: float, block: str) -> str:
    blocks = round(share / longest * BAR_WIDTH) if 0 < share <= longest else 0
    return f"{block * blocks}&nbsp;" if blocks else ""


def _sparkline(points: list[Measurement]) -> str:
    latest = points[-SPARKLINE_WIDTH:]
    return sparkline([point.value for point in latest], extent(latest))
