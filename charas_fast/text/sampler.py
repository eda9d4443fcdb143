"""Batches of similar length that keep a text's examples together."""

import math
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence

from charas_fast.errors import InputError
from charas_fast.text.plans import Plan, distinct_rows, row_key

_JITTER = 0.1  # of a text's length: enough to change its companions between epochs, at little cost in padding


class TextBatchSampler:
    """A `batch_sampler` for a DataLoader: lists of at most `batch_size` indices, the same number in every epoch.

    A text's examples share a batch, unless there are more of them than a batch holds. With `shuffle`, each pass gives
    new batches in a new order, fixed by `seed` and the epoch. `max_pieces` closes a batch of long texts early.
    """

    def __init__(
        self, plans: Sequence[Plan], batch_size: int, *, shuffle: bool, seed: int = 0, max_pieces: float = math.inf
    ) -> None:
        if batch_size < 1:
            raise InputError(f"batch_size must be at least 1, got {batch_size}")
        by_text = defaultdict(list)
        for index, plan in enumerate(plans):
            by_text[plan.rows[0][0].pieces].append(index)
        groups = [part for group in by_text.values() for part in _parted(group, plans, batch_size, max_pieces)]
        measured = []  # (the longest row, the number of rows, the examples)
        for group in groups:
            lengths = [sum(map(len, row_key(row))) for row in distinct_rows(plans[index] for index in group)]
            measured.append((max(lengths), len(lengths), group))
        measured.sort(reverse=True)
        is_bounded = max_pieces < math.inf
        self._groups = [(length, (len(group), rows * is_bounded), group) for length, rows, group in measured]
        self._shuffle, self._seed, self._epoch = shuffle, seed, 0

        # A batch is planned as the sizes of its groups. Epochs differ in which group of each size fills a place.
        # Under a bound on pieces, a size counts rows as well as examples.
        self._plan: list[list[tuple[int, int]]] = []
        room, row_room = 0, 0.0
        for length, rows, group in measured:
            if len(group) > room or rows > row_room:
                self._plan.append([])
                room, row_room = batch_size, max_pieces / max(length, 1)
            self._plan[-1].append((len(group), rows * is_bounded))
            room, row_room = room - len(group), row_room - rows

    def set_epoch(self, epoch: int) -> None:
        """Make the next pass that of `epoch`. Without it, passes count up from 0."""
        self._epoch = epoch

    def __len__(self) -> int:
        return len(self._plan)

    def __iter__(self) -> Iterator[list[int]]:
        generator = random.Random(f"{self._seed}:{self._epoch}") if self._shuffle else None
        self._epoch += 1
        groups = self._groups
        if generator:
            groups = sorted(groups, key=lambda item: -item[0] * generator.uniform(1 - _JITTER, 1 + _JITTER))
        by_size = defaultdict(list)
        for _, size, group in reversed(groups):
            by_size[size].append(group)
        batches = [[index for size in sizes for index in by_size[size].pop()] for sizes in self._plan]
        if generator:
            generator.shuffle(batches)
        yield from batches


def _parted(group: list[int], plans: Sequence[Plan], batch_size: int, max_pieces: float) -> list[list[int]]:
    """A text's examples in parts that fit a batch. Where each has rows of its own, fewer fit."""
    if len(group) > 1 and max_pieces < math.inf and len(distinct_rows(plans[index] for index in group)) > 1:
        most = max(sum(len(passage.pieces) for row in plans[index].rows for passage in row) for index in group)
        batch_size = min(batch_size, max(1, int(max_pieces // max(most, 1))))
    return [group[at : at + batch_size] for at in range(0, len(group), batch_size)]
