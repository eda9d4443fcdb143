"""A data set, read once, as batches for each epoch and each process."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from charas_fast.data import Example
from charas_fast.models.processor import CharAsProcessor
from charas_fast.nn.loss import NO_LABEL
from charas_fast.text.plans import PAIRED, Plan, distinct_rows, row_key
from charas_fast.text.sampler import TextBatchSampler
from charas_fast.text.spans import tags_of


class ProcessBatch(NamedTuple):
    """One process's part of a batch."""

    plans: list[Plan]
    label_ids: list[int]
    whole: int  # examples in the batch over all processes
    tags: list[list[int]]  # each passage's, if aspects are to be found


class Batches:
    """Every process walks the same batches and takes its share of each, so any number of them trains one model."""

    def __init__(
        self,
        examples: Sequence[Example],
        processor: CharAsProcessor,
        batch_size: int,
        *,
        shuffle: bool,
        seed: int = 0,
        tagged: bool = False,
    ) -> None:
        self.plans = [processor.planner.plan(example) for example in examples]
        self._tags = tags_of(examples, self.plans, processor.planner) if tagged else None
        if tagged:  # A text with no aspect teaches the model nothing about judging a text alone.
            self.plans = [plan._replace(kind=PAIRED) for plan in self.plans]
        self._label_ids = [processor.label_id(example) for example in examples]
        self._sampler = TextBatchSampler(self.plans, batch_size, shuffle=shuffle, seed=seed)

    def __len__(self) -> int:
        return len(self._sampler)

    def parts(self, epoch: int, rank: int, processes: int) -> Iterator[ProcessBatch]:
        self._sampler.set_epoch(epoch)
        for batch in self._sampler:
            by_row = groupby(batch, key=lambda index: row_key(self.plans[index].rows[0]))
            ours = [index for at, (_, group) in enumerate(by_row) if at % processes == rank for index in group]
            plans = [self.plans[index] for index in ours or batch[:1]]
            tags = [self._tags[passage.pieces] for (passage,) in distinct_rows(plans)] if self._tags else []
            if ours:
                yield ProcessBatch(plans, [self._label_ids[index] for index in ours], len(batch), tags)
            else:  # A process with nothing to do must still join the others' backward pass.
                yield ProcessBatch(plans, [NO_LABEL], len(batch), [[NO_LABEL] * len(row) for row in tags])
