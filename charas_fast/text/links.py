"""What a model that finds aspects gives each word: a tag, or the numbers of spans and links. See docs/model.md.

A tag says that a word is outside any aspect, the beginning of one, or inside one. From the numbers, a span's logit is a
sum over its words, and each opinion points at the words of its aspect, or at none.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charas_fast.text.arrays import Indices, Ranges, offsets_of, sizes_of

TAGS = OUTSIDE, BEGIN, INSIDE = range(3)

MOST_WORDS = 16  # in an aspect or an opinion

DISTANCES = np.array([-24, -14, -9, -6, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 7, 10, 15, 25])  # each bucket's least
MOST_STOPS = 2
_BUCKETS = len(DISTANCES) + 1 + 2 * MOST_STOPS + 1
KEY_SIZE = 64

# A word's numbers. For aspects and then for opinions: as a span's first word, its last, any of its words, its only one.
SPANS, UNNAMED = slice(0, 8), 8
FIRSTS = 0, 4
PLACES = slice(9, 9 + _BUCKETS)
QUERY = slice(PLACES.stop, PLACES.stop + KEY_SIZE)
KEY = slice(QUERY.stop, QUERY.stop + KEY_SIZE)
WIDTH = KEY.stop
REQUEST = WIDTH  # One more, in a model that finds requests: its mean over an opinion is the logit that it is one.


class Links(NamedTuple):
    """A batch's aspects and opinions, as ranges of its words, and which goes with which."""

    aspects: Ranges
    opinions: Ranges
    pairs: Indices  # [pairs, 2]: an aspect's place above, or NOWHERE for nothing named; then an opinion's


class Candidates(NamedTuple):
    """The words that some opinions may point at: `[opinions, the longest passage]`."""

    words: Indices
    is_real: NDArray[np.bool_]
    buckets: Indices  # [2, ...]: by the distance from the opinion, and by the stops between


def fitting_spans(passage_offsets: Indices) -> NDArray[np.bool_]:
    """Whether the span from each word, of each length, ends within its passage: `[words, MOST_WORDS]`."""
    room = passage_offsets[1:].repeat(sizes_of(passage_offsets)) - np.arange(passage_offsets[-1])
    return np.arange(MOST_WORDS) < room[:, None]


def candidates_for(opinions: Ranges, passage_offsets: Indices, is_stop: NDArray[np.bool_]) -> Candidates:
    first, last = opinions[:, :1], opinions[:, 1:] - 1
    owner = passage_offsets.searchsorted(first, side="right")
    words = passage_offsets[owner - 1] + np.arange(sizes_of(passage_offsets).max())
    is_real = words < passage_offsets[owner]
    words = words * is_real
    distance = np.minimum(words - first, 0) + np.maximum(words - last, 0)
    stops = offsets_of(is_stop.astype(np.int64))
    crossed = (stops[words] - stops[first]).clip(-MOST_STOPS, MOST_STOPS) + MOST_STOPS
    buckets = DISTANCES.searchsorted(distance, side="right"), len(DISTANCES) + 1 + crossed
    return Candidates(words, is_real, np.stack(buckets))
