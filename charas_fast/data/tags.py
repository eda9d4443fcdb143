"""Aspects from a tag for each word: `O`, or a position and a kind, as in `B-POS`, `I-ASP` and `T-NEG`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from charas_fast.data import limits
from charas_fast.data.example import quote
from charas_fast.data.rows import CONFLICT
from charas_fast.errors import InputError

# Begin, inside, end or last, single or unit; or T for any word of a target, doubled for a text's second.
TAG = re.compile(r"[Oo]|(?P<position>[BIELSU]|T+|[bielsut](?=[-_]))(?:[-_](?P<kind>\S+))?")

_NO_LABEL = ("", "a", "as", "asp", "aspect", "t", "target", "term")


class Tagged(NamedTuple):
    first: int
    last: int
    label: str | None


def tagged_spans(tags: Sequence[str]) -> list[Tagged]:
    """The words of each aspect, counted from 0."""
    spans: list[Tagged] = []
    before = None
    for at, tag in enumerate(tags):
        if not (found := TAG.fullmatch(tag)):
            raise InputError(f"expected a tag such as O, B-POS or I-POS, not {quote(tag)}")
        if (
            (position := found["position"])
            and before
            and before["kind"] == found["kind"]
            and _goes_on(before["position"], position)
        ):
            spans[-1] = spans[-1]._replace(last=at)
        elif position:
            spans.append(Tagged(at, at, _label(found["kind"] or "")))
        before = found if position else None
    limits.check(len(spans), limits.ASPECTS, "aspects in a text")
    return spans


def _goes_on(before: str, position: str) -> bool:
    return before == position if position[0] in "Tt" else before in "BIbi" and position in "IELiel"


def _label(kind: str) -> str | None:
    kind = re.sub("^(T-)?(ASP-)?", "", kind, flags=re.IGNORECASE)
    return None if kind.lower() in _NO_LABEL else CONFLICT if kind.upper() == "CON" else kind
