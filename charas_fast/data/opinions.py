"""Where an opinion stands in its text: given by its offsets, or found by its words."""

from bisect import bisect_left
from collections.abc import Sequence
from typing import Any

from charas_fast.data.example import quote
from charas_fast.errors import InputError

Span = tuple[int, int]


def parse_opinion(item: Any) -> str | tuple[Any, ...]:
    """A listed opinion as its words alone, or as `Example` takes it."""
    if isinstance(item, dict) and item.get("start") is not None:
        place = (item["start"], item.get("end"))
        return place if item.get("text") is None else (item["text"], *place)
    if isinstance(item, list | tuple):
        return tuple(item)
    words = item.get("text") if isinstance(item, dict) else item
    if not isinstance(words, str) or not words.strip():
        raise InputError(f'an opinion must be its words, or have "text", "start" and "end", not {quote(item)}')
    return words


def nearest(these: Sequence[Span], those: Sequence[Span]) -> Span:
    """The first of `these` with the fewest characters between it and one of `those`, which run left to right."""

    def gap(span: Span) -> int:
        at = bisect_left(those, span)
        return min(max(0, start - span[1], span[0] - end) for start, end in those[max(at - 1, 0) : at + 1])

    return min(these, key=gap) if those else these[0]
