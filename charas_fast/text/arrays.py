"""The flat arrays that a batch travels in. An `offsets` marks where each group begins, and ends with the total."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]
Ranges = NDArray[np.int64]  # [ranges, 2]: a start, and the place just past the end
Floats = NDArray[np.float32]
Span = tuple[int, int]

NOWHERE = -1  # both ends of a range that is missing


class Groups(NamedTuple):
    """Group `i` is `members[offsets[i] : offsets[i + 1]]`."""

    members: Indices
    offsets: Indices

    @classmethod
    def of(cls, groups: Sequence[Sequence[int]]) -> "Groups":
        return cls(np.fromiter(chain.from_iterable(groups), np.int64), offsets_of([*map(len, groups)]))

    @classmethod
    def joined(cls, parts: Sequence["Groups"]) -> "Groups":
        sizes = np.concatenate([sizes_of(own.offsets) for own in parts])
        return cls(np.concatenate([own.members for own in parts]), offsets_of(sizes))

    @classmethod
    def of_ranges(cls, starts: Indices, ends: Indices) -> "Groups":
        sizes = ends - starts
        offsets = offsets_of(sizes)
        return cls(np.arange(offsets[-1]) + (starts - offsets[:-1]).repeat(sizes), offsets)

    def take(self, groups: Indices) -> "Groups":
        places, offsets = Groups.of_ranges(self.offsets[groups], self.offsets[groups + 1])
        return Groups(self.members[places], offsets)

    def means(self, rows: Floats) -> Floats:
        """The mean of each group's rows, or zero for an empty one."""
        sizes = sizes_of(self.offsets)
        sums = np.zeros((len(sizes), rows.shape[1]), np.float32)
        sums[sizes > 0] = np.add.reduceat(rows[self.members], self.offsets[:-1][sizes > 0])
        return sums / sizes.clip(min=1).astype(np.float32)[:, None]


class Characters(NamedTuple):
    """Some texts' code points."""

    points: NDArray[np.uint32]
    offsets: Indices

    @classmethod
    def of(cls, texts: Sequence[str]) -> "Characters":
        points = np.frombuffer("".join(texts).encode("utf-32-le", "surrogatepass"), "<u4")
        return cls(points, offsets_of([*map(len, texts)]))

    def text(self, number: int) -> str:
        return (
            self.points[self.offsets[number] : self.offsets[number + 1]].tobytes().decode("utf-32-le", "surrogatepass")
        )


def as_ranges(spans: Any) -> Ranges:
    return np.array(spans, np.int64).reshape(-1, 2)


def offsets_of(counts: Sequence[int] | NDArray[np.integer]) -> Indices:
    offsets = np.zeros(len(counts) + 1, np.int64)
    offsets[1:] = counts
    return offsets.cumsum()


def sizes_of(offsets: Indices) -> Indices:
    return offsets[1:] - offsets[:-1]


def owners_of(offsets: Indices) -> Indices:
    """Each member's group."""
    return np.arange(len(offsets) - 1).repeat(sizes_of(offsets))


def places_within(offsets: Indices) -> Indices:
    """Each member's place in its group."""
    return np.arange(offsets[-1]) - offsets[:-1].repeat(sizes_of(offsets))
