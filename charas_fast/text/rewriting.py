"""A text as it is read, which remembers where each of its characters stands in the text as given."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Edit(NamedTuple):
    """`text` takes the place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


class Rewritten(NamedTuple):
    text: str
    places: NDArray[np.int32] | None = None  # [characters, 2]; None while the text is as given

    def edited(self, edits: Iterable[Edit]) -> "Rewritten":
        """With these edits, which are in order and do not overlap."""
        if not (edits := list(edits)):
            return self
        own = np.arange(len(self.text), dtype=np.int32)[:, None] + np.array([0, 1], np.int32)
        texts, places, done = [], [], 0
        for start, end, text in edits:
            texts += [self.text[done:start], text]
            # New white space has no width: a piece that takes in the space before it must not take in a tag.
            new = np.array((end if text.isspace() else start, end), np.int32)
            places += [own[done:start], np.broadcast_to(new, (len(text), 2))]
            done = end
        return Rewritten("".join([*texts, self.text[done:]]), self.as_given(np.concatenate([*places, own[done:]])))

    def as_given(self, spans: NDArray[np.int32]) -> NDArray[np.int32]:
        """Where spans of this text, `[spans, 2]`, stand in the text as given."""
        if self.places is None or not len(spans):
            return spans
        ends = self.places[np.maximum(spans[:, 1] - 1, 0), 1]
        starts = np.append(self.places[:, 0], self.places[-1, 1])[spans[:, 0]]
        return np.stack([starts, np.where(spans[:, 0] < spans[:, 1], ends, starts)], axis=1)
