"""A data set as batches for each epoch and each process."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from random import Random
from typing import NamedTuple

import numpy as np

from charas_fast.data import Example
from charas_fast.data.aspects import locate
from charas_fast.data.example import text_key
from charas_fast.models.configuration import CharAsCBertConfig
from charas_fast.models.processor import CharAsProcessor
from charas_fast.nn.loss import NO_LABEL
from charas_fast.text.arrays import NOWHERE, Groups, Indices, as_ranges, offsets_of, sizes_of
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import B_ALONE, FIRST, FORM
from charas_fast.text.sampler import TextBatchSampler
from charas_fast.training.rewording import Rewording
from charas_fast.training.taught_spans import BatchMarks, TextMarks

_REWORDED_AT_ONCE = 32  # batches, whose texts are then tokenised and planned together


class ProcessBatch(NamedTuple):
    """One process's part of a batch."""

    plans: Plans
    label_ids: list[int]
    whole: int  # examples in the batch over all processes
    marks: BatchMarks | None  # if aspects are to be found
    is_rehearsed: bool = False


class _Lessons(NamedTuple):
    """Each example's plan; then, if a model learns to judge them too, those of their opinions."""

    plans: Plans
    of_example: Groups  # its own plan first
    label_ids: Indices  # [plans]
    marks: TextMarks | None


class Batches:
    """Every process walks the same batches and takes its share of each, so any number of them trains one model.

    With a `seed` they are for training, and each epoch has its own order and its own rewording. Of a text that is
    longer than a whole batch may be, each epoch takes some of the windows.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        processor: CharAsProcessor,
        config: CharAsCBertConfig,
        batch_size: int,
        batch_pieces: int | None = None,
        seed: int | None = None,
        rewording: Rewording | None = None,
    ) -> None:
        self._examples = [*map(locate, examples)] if rewording or config.finds_aspects else examples
        self._processor, self._config, self._seed, self._rewording = processor, config, seed, rewording
        self._most_pieces = batch_pieces or math.inf
        self._by_text = defaultdict(list)
        for index, example in enumerate(self._examples):
            self._by_text[text_key(example)].append(index)
        self._lessons = self._read(self._examples)
        self.plans = self._lessons.plans.take(np.arange(len(examples)))
        self._sampler = TextBatchSampler(
            self.plans, batch_size, shuffle=seed is not None, seed=seed or 0, max_pieces=self._most_pieces
        )

    def __len__(self) -> int:
        return len(self._sampler)

    def parts(self, epoch: int, rank: int, processes: int) -> Iterator[ProcessBatch]:
        self._sampler.set_epoch(epoch)
        batches = list(self._sampler)
        for first in range(0, len(batches), _REWORDED_AT_ONCE):
            some = batches[first : first + _REWORDED_AT_ONCE]
            randoms = [Random(f"{self._seed}:{epoch}:{first + at}") for at in range(len(some))]
            lessons, some = self._reworded(some, randoms) if self._rewording else (self._lessons, some)
            for batch, random in zip(some, randoms, strict=True):
                yield self._part(lessons, np.array(batch), random, rank, processes)

    def _part(self, lessons: _Lessons, batch: Indices, random: Random, rank: int, processes: int) -> ProcessBatch:
        chosen, offsets = lessons.of_example.take(batch)
        plans, labels = lessons.plans.take(chosen), lessons.label_ids[chosen]
        if self._seed is not None:
            plans = _thinned(plans, self._most_pieces, random)
        is_idle = False
        if processes > 1:  # Examples that share a row stay together.
            keys = plans.row_keys[plans.offsets[offsets[:-1]]]
            is_ours = np.append(0, (keys[1:] != keys[:-1]).cumsum()) % processes == rank
            is_idle = not is_ours.any()  # A process with nothing to do must still join the others' backward pass.
            ours = np.zeros(1, np.int64) if is_idle else is_ours.repeat(sizes_of(offsets)).nonzero()[0]
            plans, labels = plans.take(ours), labels[ours]
        marks = lessons.marks.of(plans) if lessons.marks else None
        if is_idle:
            return ProcessBatch(plans, [NO_LABEL], len(batch), marks and marks.unknown())
        return ProcessBatch(plans, labels.tolist(), len(batch), marks)

    def _reworded(self, batches: list[list[int]], randoms: list[Random]) -> tuple[_Lessons, list[list[int]]]:
        """The batches anew. A text that has examples in another batch too stays as it is, and keeps their marks."""
        assert self._rewording is not None
        examples: list[Example] = []
        unchanged: dict[int, int] = {}  # the places of those that stay as they are
        places = []
        for batch, random in zip(batches, randoms, strict=True):
            own = {index: self._examples[index] for index in batch}
            counts = Counter(map(text_key, own.values()))
            cut = {text: self._by_text[text] for text, count in counts.items() if count < len(self._by_text[text])}
            for index in (index for indices in cut.values() for index in indices if index not in unchanged):
                unchanged[index] = len(examples)
                examples.append(self._examples[index])
            first = len(examples)
            examples += self._rewording([e for e in own.values() if text_key(e) not in cut], random)
            places.append([*range(first, len(examples)), *(unchanged[at] for at in own if text_key(own[at]) in cut)])
        return self._read(examples), places

    def _read(self, examples: Sequence[Example]) -> _Lessons:
        config, plans, marks = self._config, self._processor.planner.plan(examples), None
        owners = np.arange(len(examples))
        if config.finds_aspects:
            marks = TextMarks(examples, plans, with_opinions=config.finds_opinions)
            # A text with no aspect teaches the model nothing about judging a text alone.
            plans = replace(plans, is_paired=np.ones(len(plans), bool))
        if config.finds_opinions and self._seed is not None:
            theirs, opinions = self._opinions(examples, plans)
            plans, owners = plans.followed_by(opinions), np.append(owners, theirs)
        labels = np.array([*map(self._processor.label_id, examples)], np.int64)
        return _Lessons(
            plans, Groups(owners.argsort(kind="stable"), offsets_of(np.bincount(owners))), labels[owners], marks
        )

    def _opinions(self, examples: Sequence[Example], plans: Plans) -> tuple[Indices, Plans]:
        """The aspects' opinions that are read in their aspect's own row: whose they are, and their plans."""
        each = [(example.opinions or ()) if example.aspect else () for example in examples]
        owners = np.arange(len(examples)).repeat([*map(len, each)])
        pieces = plans.tokens.pieces_at(plans.texts[owners], as_ranges([one[1:] for own in each for one in own]))
        rows = plans.rows[plans.offsets[owners], FIRST]
        is_inside = (rows[:, 0] <= pieces[:, 0]) & (pieces[:, 1] <= rows[:, 1])
        owners, pieces, rows = owners[is_inside], pieces[is_inside], rows[is_inside]
        opinions = self._processor.planner.plan_tokens(
            plans.tokens, plans.texts[owners], np.full(len(owners), NOWHERE), pieces
        )
        shared = (opinions.rows[:, FIRST] == rows).all(1).nonzero()[0]
        return owners[shared], opinions.take(shared)


class MixedBatches:
    """In each epoch, all of the `own` batches, and evenly among them, `ratio` times as many of the `rehearsed`.

    Those are drawn at random, and none comes twice in an epoch.
    """

    def __init__(self, own: Batches, rehearsed: Batches, ratio: float) -> None:
        self._own, self._rehearsed, self._count = own, rehearsed, math.ceil(min(ratio * len(own), len(rehearsed)))

    def __len__(self) -> int:
        return len(self._own) + self._count

    def parts(self, epoch: int, rank: int, processes: int) -> Iterator[ProcessBatch]:
        own, rehearsed = (batches.parts(epoch, rank, processes) for batches in (self._own, self._rehearsed))
        for before, after in pairwise(step * self._count // len(self) for step in range(len(self) + 1)):
            yield next(rehearsed)._replace(is_rehearsed=True) if after > before else next(own)


def _thinned(plans: Plans, most_pieces: float, random: Random) -> Plans:
    """A plan of many rows keeps every nth of them, so that it has about `most_pieces`. A and B each keep a row."""
    if not len(long := (sizes_of(plans.offsets) > 2).nonzero()[0]):
        return plans
    kept, lengths = np.split(np.arange(len(plans.rows)), plans.offsets[1:-1]), plans.lengths
    for at, rows in ((at, kept[at]) for at in long):
        if (step := math.ceil(lengths[rows].sum() / most_pieces)) > 1:
            is_a = np.array([row[FORM] != B_ALONE and _has_words(plans, *row[FIRST]) for row in plans.rows[rows]])
            sides = filter(len, (rows[is_a], rows[~is_a]))
            kept[at] = np.concatenate([side[random.randrange(min(step, len(side))) :: step] for side in sides])
    return replace(plans, rows=plans.rows[np.concatenate(kept)], offsets=offsets_of([*map(len, kept)]))


def _has_words(plans: Plans, start: int, end: int) -> bool:
    """A window may be all white space."""
    return any(plans.preparer.words.surface(int(piece)).spelling for piece in plans.tokens.ids[start:end])
