"""Excerpts of reviews, and the few that tell the most."""

import re
from dataclasses import dataclass
from functools import cached_property

Span = tuple[int, int]

LONGEST = 220  # characters
_FEWEST_WORDS = 5  # "Great food!" tells no more than the chart does
_KEPT = 4
_ALIKE = 0.7  # the share of two quotes' words that both have
_WORD = re.compile(r"\w+")


@dataclass(frozen=True)
class Quote:
    """A sentence in three parts, cut to a bounded length. An aspect that is not in its text marks nothing."""

    before: str
    marked: str
    after: str
    is_cut: bool
    line: int
    confidence: float
    opinions: tuple[str, ...] = ()  # the words that give its label

    @property
    def text(self) -> str:
        return self.before + self.marked + self.after

    @cached_property
    def merit(self) -> tuple[bool, bool, float]:
        return not self.is_cut and len(self.text.split()) >= _FEWEST_WORDS, bool(self.opinions), self.confidence

    def is_like(self, other: "Quote") -> bool:
        own, others = (set(_WORD.findall(quote.text.casefold())) for quote in (self, other))
        return len(own & others) >= _ALIKE * len(own | others)


def excerpt(text: str, sentence: Span, aspect: Span, line: int, confidence: float) -> Quote:
    """The sentence around the aspect. A long one loses whole words from its ends, and an ellipsis shows where."""
    (first, last), (start, end) = sentence, aspect
    marked = shorten(text[start:end], LONGEST // 2)
    room = LONGEST - len(marked)
    left = min(start - first, max(room // 2, room - (last - end)))
    right = min(last - end, room - left)
    before, after = text[start - left : start], text[end : end + right]
    if start - left > first:
        before = "… " + re.sub(r"\A\S{0,30}\s+", "", before)
    if end + right < last:
        after = re.sub(r"\s+\S{0,30}\Z", "", after) + " …"
    return Quote(before, marked, after, left + len(marked) + right < last - first, line, confidence)


def shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def offer(best: list[Quote], quote: Quote) -> None:
    """Keep `best` the few quotes of most merit, best first, no two alike. Of equals, the earlier stays."""
    if len(best) == _KEPT and quote.merit <= best[-1].merit:
        return
    alike = [kept for kept in best if kept.is_like(quote)]
    if all(kept.merit < quote.merit for kept in alike):
        distinct = [kept for kept in best if kept not in alike]
        best[:] = sorted([*distinct, quote], key=lambda kept: kept.merit, reverse=True)[:_KEPT]
