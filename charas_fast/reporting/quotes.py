"""Excerpts of reviews, and which of them are typical."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

Span = tuple[int, int]

LONGEST = 220  # characters
_FEWEST_WORDS = 5  # "Great food!" tells no more than the chart does
_FREE_WORDS = 5
_HEDGES = {"although", "but", "however", "though"}  # "Slow but adequate" is no typical complaint
_ALIKE = 0.7  # the share of two quotes' words that both have
_MARKUP = re.compile(r"[<[]/?\w+ ?/?[]>]|://")
_WORD = re.compile(r"\w+")


class Quote(NamedTuple):
    """A sentence, cut to a bounded length. An aspect that is not in its text has an empty span."""

    text: str
    aspect: Span
    opinions: tuple[Span, ...]
    is_readable: bool  # whole, plain, long enough to tell something, and with its opinion

    @property
    def pieces(self) -> list[tuple[str, str]]:
        """The text in order, each piece after its role: "aspect", "opinion" or ""."""
        roles = [("aspect", self.aspect), *(("opinion", span) for span in self.opinions)]
        cuts = sorted({0, len(self.text), *(at for _, span in roles if span[0] < span[1] for at in span)})
        return [
            (next((role for role, (first, last) in roles if first <= start < last), ""), self.text[start:end])
            for start, end in pairwise(cuts)
        ]

    @property
    def words(self) -> set[str]:
        return set(_WORD.findall(self.text.casefold()))

    def is_like(self, other: "Quote") -> bool:
        own, others = self.words, other.words
        return len(own & others) >= _ALIKE * len(own | others)


def excerpt(text: str, sentence: Span, aspect: Span, opinions: Sequence[Span] = ()) -> Quote:
    """The sentence around the aspect. A long one loses whole words from its ends, and an ellipsis shows where."""
    (first, last), (start, end) = sentence, aspect
    marked = shorten(text[start:end], LONGEST // 2)
    room = LONGEST - len(marked)
    left = min(start - first, max(room // 2, room - (last - end)))
    right = min(last - end, room - left)
    before, after = text[start - left : start], text[end : end + right]
    lead, tail = "… " * (start - left > first), " …" * (end + right < last)
    before = re.sub(r"\A\S{0,30}\s+", "", before) if lead else before
    after = re.sub(r"\s+\S{0,30}\Z", "", after) if tail else after
    opening = len(lead + before)

    def moved(at: int) -> int:
        if at < end:
            return opening + min(max(at - start, -len(before)), len(marked))
        return opening + len(marked) + min(at - end, len(after))

    spans = tuple(span for span in ((moved(one), moved(other)) for one, other in opinions) if span[0] < span[1])
    is_cut = left + len(marked) + right < last - first
    shown = lead + before + marked + after + tail
    is_readable = not (is_cut or _MARKUP.search(shown)) and len(shown.split(maxsplit=_FEWEST_WORDS)) >= _FEWEST_WORDS
    return Quote(shown, (opening, moved(end)), spans, is_readable and bool(spans or not opinions))


def shorten(text: str, longest: int) -> str:
    return text if len(text) <= longest else text[: longest - 1] + "…"


def most_typical(quotes: Sequence[Quote], confidences: Sequence[float]) -> list[int]:
    """Their places, best first: the readable ones whose words the others use most, and whose labels are surest."""
    words = [quote.words for quote in quotes]
    uses = Counter(word for own in words for word in own)

    def merit(at: int) -> tuple[bool, float]:
        # A quote is not marked down for its first words, or the barest would always win.
        shared = sum(uses[word] for word in words[at]) / (len(words[at]) + _FREE_WORDS)
        return quotes[at].is_readable, shared * confidences[at] / (2 if words[at] & _HEDGES else 1)

    return sorted(range(len(quotes)), key=merit, reverse=True)
