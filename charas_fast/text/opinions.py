"""Aspects, opinions and their links as numbers for each word, and back. docs/model.md gives the equations.

A span's logit is a sum of its words' numbers. Each opinion points at the words of its aspect, or at none.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from charas_fast.text.packing import Groups, Indices, offsets_of
from charas_fast.text.passages import Passage
from charas_fast.text.windows import STOPS

MOST_WORDS = 16  # in an aspect or an opinion

_DISTANCES = np.array([-24, -14, -9, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 10, 15, 25])  # each bucket's least
_MOST_STOPS = 2
_BUCKETS = len(_DISTANCES) + 1 + 2 * _MOST_STOPS + 1
KEY_SIZE = 64

# A word's numbers. For aspects and then for opinions: as a span's first word, its last, any of its words, its only one.
SPANS, UNNAMED = slice(0, 8), 8
PLACES = slice(9, 9 + _BUCKETS)
QUERY = slice(PLACES.stop, PLACES.stop + KEY_SIZE)
KEY = slice(QUERY.stop, QUERY.stop + KEY_SIZE)
WIDTH = KEY.stop

# The least probabilities, chosen on validation data.
OPINION_FLOOR = 0.25
ASPECT_FLOOR, LINKED_ASPECT_FLOOR = 0.5, 0.1
SECOND_LINK_FLOOR = 0.2


class Links(NamedTuple):
    """A passage's aspects and opinions, as ranges of its words. An opinion about nothing named is linked to None."""

    aspects: list[range]
    pairs: list[tuple[range | None, range]] | None  # (aspect, opinion); None where opinions are not marked


class Candidates(NamedTuple):
    """The words that some opinions may point at: `[opinions, the longest passage]`."""

    words: Indices
    is_real: NDArray[np.bool_]
    buckets: Indices  # [2, ...]: by the distance from the opinion, and by the stops between


def fitting_spans(passages: Sequence[Passage]) -> NDArray[np.bool_]:
    """Whether the span from each word, of each length, ends within its passage: `[words, MOST_WORDS]`."""
    offsets = offsets_of([len(passage.words) for passage in passages])
    room = offsets[1:].repeat(np.diff(offsets)) - np.arange(offsets[-1])
    return np.arange(MOST_WORDS) < room[:, None]


def candidates_for(opinions: Sequence[range], passages: Sequence[Passage]) -> Candidates:
    """`opinions` count through the words of all the passages."""
    offsets = offsets_of([len(passage.words) for passage in passages])
    first, last = np.array([(span[0], span[-1]) for span in opinions], np.int64).reshape(-1, 2).T[:, :, None]
    owner = offsets.searchsorted(first, side="right")
    words = offsets[owner - 1] + np.arange(np.diff(offsets).max())
    is_real = words < offsets[owner]
    words = words * is_real
    distance = np.minimum(words - first, 0) + np.maximum(words - last, 0)
    stops = offsets_of([word.spelling in STOPS for passage in passages for word in passage.words])
    crossed = (stops[words] - stops[first]).clip(-_MOST_STOPS, _MOST_STOPS) + _MOST_STOPS
    buckets = _DISTANCES.searchsorted(distance, side="right"), len(_DISTANCES) + 1 + crossed
    return Candidates(words, is_real, np.stack(buckets))


def span_logits(numbers: NDArray[np.float32]) -> NDArray[np.float32]:
    """`[words, 2, MOST_WORDS]`: of an aspect and of an opinion that start at each word, by their length."""
    first, last, inside, only = numbers[:, SPANS].reshape(-1, 2, 4).transpose(2, 0, 1)
    padded = np.concatenate([np.stack([last, inside], axis=1), np.zeros((MOST_WORDS, 2, 2), numbers.dtype)])
    ahead = sliding_window_view(padded, MOST_WORDS, axis=0)[: len(numbers)]
    logits = first[:, :, None] + ahead[:, 0] + ahead[:, 1].cumsum(2)
    logits[:, :, 0] += only
    return logits


def link_logits(numbers: NDArray[np.float32], opinions: Groups, candidates: Candidates) -> NDArray[np.float32]:
    """`[opinions, 1 + the longest passage]`: of no aspect, then of each word."""
    own = np.add.reduceat(numbers[opinions.members], opinions.offsets[:-1])
    own /= np.diff(opinions.offsets)[:, None]
    matches = np.einsum("ok,owk->ow", own[:, QUERY], numbers[:, KEY][candidates.words]) * KEY_SIZE**-0.5
    matches += own[:, PLACES][np.arange(len(own))[:, None], candidates.buckets].sum(0)
    return np.concatenate([own[:, UNNAMED, None], np.where(candidates.is_real, matches, -np.inf)], axis=1)


def likeliest_links(numbers: NDArray[np.float32], passages: Sequence[Passage]) -> list[Links]:
    """What each passage says, from its words' numbers `[words, WIDTH]`."""
    offsets = offsets_of([len(passage.words) for passage in passages])
    starts, owners = offsets.tolist(), np.arange(len(passages)).repeat(np.diff(offsets)).tolist()
    logits = np.where(fitting_spans(passages)[:, None], span_logits(numbers), -np.inf)
    aspects: dict[int, dict[range, float]] = defaultdict(dict)
    for span, logit in _apart(logits[:, 0], LINKED_ASPECT_FLOOR).items():
        shift = starts[owners[span.start]]
        aspects[owners[span.start]][range(span.start - shift, span.stop - shift)] = logit

    pairs: list[list[tuple[range | None, range]]] = [[] for _ in passages]
    if opinions := list(_apart(logits[:, 1], OPINION_FLOOR)):
        pointers = link_logits(numbers, Groups.of(opinions), candidates_for(opinions, passages))
        totals = np.exp(pointers - pointers.max(1, keepdims=True)).cumsum(1)
        for span, row in zip(opinions, (totals / totals[:, -1:]).tolist(), strict=True):
            owner = owners[span.start]
            opinion = range(span.start - starts[owner], span.stop - starts[owner])
            pairs[owner] += [(aspect, opinion) for aspect in _pointed_at(row, aspects[owner])]

    found = []
    for at, own in enumerate(pairs):
        linked = {aspect for aspect, _ in own}
        kept = [span for span, logit in aspects[at].items() if span in linked or logit > _logit(ASPECT_FLOOR)]
        found.append(Links(kept, own))
    return found


def _apart(logits: NDArray[np.float32], floor: float) -> dict[range, float]:
    """The likeliest spans that do not overlap, left to right, with their logits."""
    firsts, lengths = np.nonzero(logits > _logit(floor))
    taken: set[int] = set()
    kept = []
    above = zip(logits[firsts, lengths].tolist(), firsts.tolist(), lengths.tolist(), strict=True)
    for logit, first, more in sorted(above, reverse=True):
        if taken.isdisjoint(span := range(first, first + more + 1)):
            taken.update(span)
            kept.append((first, span, logit))
    return {span: logit for _, span, logit in sorted(kept)}


def _pointed_at(totals: list[float], aspects: dict[range, float]) -> list[range | None]:
    """`totals` are an opinion's running sums of probability: no aspect, then each word."""
    shares = {span: totals[span.stop] - totals[span.start] for span in aspects}
    best = max(shares, key=shares.__getitem__, default=None)
    if best is None or shares[best] <= totals[0]:
        return [None]
    is_sure = _logit(ASPECT_FLOOR)
    return [s for s, share in shares.items() if s == best or (share > SECOND_LINK_FLOOR and aspects[s] > is_sure)]


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))
