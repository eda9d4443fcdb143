"""The one way from questions to answers. Files, pipes, frames, the server and Python's calls all take it.

    a chunk:        strings → Tokens → Plans, cut into batches of similar length
    each batch:     PackedTexts → the engine → Verdicts
    a chunk again:  Answers, in the order of the questions

The stages overlap on the engine's threads. A chunk's answers depend on that chunk alone, to the last digit, so a job
can be taken up at any chunk.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import chain
from typing import Any

import numpy as np

from charas_fast.data.example import Example
from charas_fast.engines.protocol import Engine, ModelTraits, Pending
from charas_fast.errors import BackendError, first_line
from charas_fast.inference.answers import Answers
from charas_fast.inference.decode import Verdicts, decode, not_finite
from charas_fast.inference.questions import NOT_ENGLISH, Questions
from charas_fast.inference.tasks import LanguageWatch, admitted, check_question, unreadable_among
from charas_fast.inference.workers import Workers, trim_heap
from charas_fast.text.arrays import Floats, Indices, owners_of, sizes_of
from charas_fast.text.planning import Planner
from charas_fast.text.plans import Plans, check_kinds
from charas_fast.text.prepare import PackedTexts
from charas_fast.text.sentences import split_all
from charas_fast.topics.matching import TopicMatcher

_THREADS_A_CHUNK, _BATCHES_A_THREAD = 4, 4  # how far the stages work ahead
_BATCHES_IN_FLIGHT = 4  # that a GPU has been given, and that are not yet decoded

Recall = Callable[[Questions], Answers | None]


@dataclass
class _Task:
    """Some plans for a method of the engine. `finish` takes what `decode` made of each batch, with its examples."""

    plans: Plans
    visit: Callable[[PackedTexts], Any]
    decode: Callable[[Plans, PackedTexts, Any], Any]
    finish: Callable[[list[tuple[Indices, Any]]], Any]
    done: list[tuple[Indices, Any]] = field(default_factory=list)


@dataclass
class _Batch:
    """It is handed from stage to stage. One with no task only keeps its chunk's place."""

    task: _Task | None = None
    examples: Any = None
    ends: Any = None  # the chunk, if this is its last batch
    held: tuple[Any, ...] = ()

    def packed(self) -> "_Batch":
        if self.task:
            self.examples = np.array(self.examples)
            self.held = (plans := self.task.plans.take(self.examples)), plans.pack()
        return self

    def visited(self) -> list["_Batch"]:
        """Itself; or if the device runs out of memory, its halves."""
        try:
            if self.task:
                self.held += (self.task.visit(self.held[1]),)
            return [self]
        except MemoryError as error:
            if len(self.examples) == 1:
                raise BackendError(f"even a batch of one text does not fit: {first_line(error)}") from error
        first, second = np.array_split(self.examples, 2)  # The error is gone by now, and the tensors that it held.
        return [*_Batch(self.task, first).packed().visited(), *_Batch(self.task, second, self.ends).packed().visited()]

    def decoded(self) -> "_Batch":
        if self.task:
            plans, texts, result = self.held
            result = result.wait() if isinstance(result, Pending) else result
            self.held = self.examples, self.task.decode(plans, texts, result)
        return self


@dataclass
class _Chunk:
    questions: Questions
    engine: Engine
    traits: ModelTraits
    planner: Planner
    vector_size: int
    known: Answers | None = None
    tasks: list[_Task] = field(default_factory=list)


@dataclass(frozen=True)
class Pipeline:
    engine: Engine
    batch_size: int
    by_sentence: bool
    topics: TopicMatcher | None = None
    language: LanguageWatch | None = field(default_factory=LanguageWatch)
    gives_vectors: bool = False  # even without topics, if the model has any

    def answer(self, chunks: Iterable[Questions], recall: Recall | None = None) -> Iterator[Answers]:
        """The driver of every job: a question that the model cannot be asked gets a note that says why.

        `recall` may give a chunk's answers in place of the model.
        """
        traits = self.engine.traits
        return self.judge((self.readable(questions.put_to(traits)) for questions in chunks), recall)

    def judge(self, chunks: Iterable[Questions], recall: Recall | None = None) -> Iterator[Answers]:
        """Each string is searched, and each example is judged or is an error. Questions with a note are passed over."""
        with Workers(self.engine.threads) as workers:
            opened = (self._admit(questions, recall, number) for number, questions in enumerate(chunks))
            planned = workers.map(self._plan, opened, ahead=math.ceil(workers.threads / _THREADS_A_CHUNK))
            for chunk in self._run((batch for own in planned for batch in own), workers):
                yield chunk.known or self._answers(chunk)
                trim_heap()

    def readable(self, questions: Questions) -> Questions:
        """With a note for each text that is not in the model's language."""
        notes = list(questions.notes)
        texts = ["" if note else text for text, note in zip(questions.texts, notes, strict=True)]
        for at in unreadable_among(texts, self.engine.traits, self.engine.planner.tokeniser):
            notes[at] = NOT_ENGLISH
        return replace(questions, notes=notes)

    def logits(self, plans: Plans) -> Floats:
        """For plans made by hand."""
        return self._logits(self.engine.renewed(), plans)

    def pool(self, plans: Plans) -> Floats:
        """Each plan's `u` and `v`."""
        return self._now([_pooling(self.engine.renewed(), plans)])[0]

    def _admit(self, questions: Questions, recall: Recall | None, number: int) -> _Chunk:
        """On the caller's thread, so that errors and warnings come in order, and come again when a job is resumed."""
        engine = self.engine.renewed(forgets_spellings=number > 0)
        traits, planner, notes = engine.traits, engine.planner, questions.notes
        each = zip(questions.asked, notes, strict=True)
        asked = [own if note or type(own) is str else admitted(own, traits) for own, note in each]
        texts = [own if type(own) is str else own.text for own, note in zip(asked, notes, strict=True) if not note]
        check_question(next(filter(None, questions.prompts), None), traits)
        if self.language:
            self.language.check(texts, traits, planner.tokeniser)
        questions = replace(questions, asked=asked)
        size = traits.topic_size * (self.gives_vectors or self.topics is not None)
        return _Chunk(questions, engine, traits, planner, size, recall(questions) if recall else None)

    def _plan(self, chunk: _Chunk) -> list[_Batch]:
        asked: list[Any] = chunk.questions.asked
        open_places = [] if chunk.known else [at for at, note in enumerate(chunk.questions.notes) if not note]
        if searched := [at for at in open_places if type(asked[at]) is str]:
            chunk.tasks.append(self._searching(chunk, [asked[at] for at in searched], np.array(searched)))
        if given := [at for at in open_places if type(asked[at]) is not str]:
            chunk.tasks += self._judging(chunk, [asked[at] for at in given], np.array(given))
        batches = self._batches(chunk.tasks) or [_Batch()]
        batches[-1].ends = chunk
        return batches

    def _searching(self, chunk: _Chunk, texts: list[str], places: Indices) -> _Task:
        """The task must not hold the chunk, which holds it: the circle would keep its arrays until a collection."""
        engine, traits, size, shifts = chunk.engine, chunk.traits, chunk.vector_size, np.zeros_like(places)
        if self.by_sentence:
            spans, offsets = split_all(texts, any_language=traits.reads_any_language)
            owners, shifts = owners_of(offsets), spans[:, 0]
            texts = [texts[at][start:end] for at, (start, end) in zip(owners.tolist(), spans.tolist(), strict=True)]
            places = places[owners]
        prompts = [*map(chunk.questions.prompts.__getitem__, places.tolist())]
        plans = chunk.planner.plan_texts(texts, prompts, is_parallel=engine.threads > 1)

        def finish(done: list[tuple[Indices, Verdicts]]) -> Verdicts:
            found = _in_order(done, traits, size)
            found = found._replace(owners=owners_of(plans.offsets)[found.owners])
            if not traits.finds_opinions and len(plans.rows) > len(plans):
                found = self._judged_again(engine, found, texts, prompts, sizes_of(plans.offsets) > 1)
            return found.moved(places, shifts)

        return _Task(plans.by_row(), *_reading(chunk, is_given=False), finish)

    def _judged_again(
        self, engine: Engine, found: Verdicts, texts: Sequence[str], prompts: Sequence[str | None], is_long: Any
    ) -> Verdicts:
        """A text too long for the encoder is tagged in wide windows, but such a model judges in a narrow one."""
        is_apart = np.ones(len(found.owners), bool)  # A cut may fall within a character.
        is_apart[1:] = (found.owners[1:] > found.owners[:-1]) | (found.spans[1:, 0] >= found.spans[:-1, 1])
        found = found.take(is_apart.nonzero()[0])
        if len(rows := is_long[found.owners].nonzero()[0]):
            each = zip(found.owners[rows].tolist(), found.spans[rows].tolist(), strict=True)
            plans = engine.planner.plan([Example(texts[at], None, a, b, question=prompts[at]) for at, (a, b) in each])
            found.logits[rows] = self._logits(engine, plans)
        return found

    def _judging(self, chunk: _Chunk, examples: list[Example], places: Indices) -> list[_Task]:
        traits, size = chunk.traits, chunk.vector_size
        plans = chunk.planner.plan(examples, by_sentence=self.by_sentence, is_parallel=chunk.engine.threads > 1)
        has_opinions = plans.is_paired & traits.finds_opinions
        linked, plain = has_opinions.nonzero()[0], (~has_opinions).nonzero()[0]

        def with_opinions(done: list[tuple[Indices, Verdicts]]) -> Verdicts:
            return _in_order(done, traits, size).moved(places[linked], plans.shifts[linked])

        def as_verdicts(chosen: Indices, logits: Floats) -> Verdicts:
            return Verdicts.given(places[plain[chosen]], logits, size)

        tasks = _scoring(chunk.engine, plans.take(plain), as_verdicts) if len(plain) else []
        if len(linked):
            tasks.append(_Task(plans.take(linked), *_reading(chunk, is_given=True), with_opinions))
        return tasks

    def _answers(self, chunk: _Chunk) -> Answers:
        traits, questions = chunk.traits, chunk.questions
        found = Verdicts.in_order(
            [_nothing(traits, chunk.vector_size), *(task.finish(task.done) for task in chunk.tasks)]
        )
        with np.errstate(invalid="ignore"):
            powers = np.exp(found.logits - found.logits.max(1, keepdims=True))
            shares = powers / powers.sum(1, keepdims=True)
        if (is_faulty := np.isnan(shares[:, 0])).any():
            raise not_finite(questions.texts[found.owners[is_faulty.argmax()]])
        answers = Answers(
            *(questions, traits.labels, found.owners, found.spans, shares.argmax(1), shares),
            opinions=found.opinions if traits.finds_opinions else None,
            requests=found.requests if traits.finds_requests else None,
            vectors=found.vectors.astype(np.float16) if chunk.vector_size else None,
        )
        return answers.under(self.topics) if self.topics else answers

    def _logits(self, engine: Engine, plans: Plans) -> Floats:
        return _unsorted(self._now(_scoring(engine, plans, lambda *both: both)))

    def _now(self, tasks: list[_Task]) -> list[Any]:
        with Workers(self.engine.threads) as workers:
            list(self._run(self._batches(tasks), workers))
        return [task.finish(task.done) for task in tasks]

    def _batches(self, tasks: Iterable[_Task]) -> list[_Batch]:
        def cut(plans: Plans) -> Iterable[Any]:
            return self.engine.cut(plans, self.batch_size) if len(plans) > 1 else [[0]] * len(plans)

        return [_Batch(task, examples) for task in tasks for examples in cut(task.plans)]

    def _run(self, batches: Iterable[_Batch], workers: Workers) -> Iterator[_Chunk]:
        """Each chunk, once its batches are done."""
        staged = partial(workers.map, ahead=_BATCHES_A_THREAD * workers.threads)
        if self.engine.takes_batches_at_once:
            parts = staged(lambda batch: [*map(_Batch.decoded, batch.packed().visited())], batches)
            decoded: Iterable[_Batch] = chain.from_iterable(parts)
        else:
            visited = chain.from_iterable(map(_Batch.visited, staged(_Batch.packed, batches)))
            decoded = staged(_Batch.decoded, visited, ahead=min(workers.threads, _BATCHES_IN_FLIGHT))
        for batch in decoded:
            if batch.task:
                batch.task.done.append(batch.held)
            if batch.ends:
                yield batch.ends


def _reading(chunk: _Chunk, *, is_given: bool) -> tuple[Callable[..., Any], Callable[..., Verdicts]]:
    """A task's `visit` and `decode`."""
    visit = partial(chunk.engine.read, with_vectors=True) if chunk.vector_size else chunk.engine.read
    return visit, partial(decode, is_given=is_given, temperature=chunk.traits.readout_temperature)


def _nothing(traits: ModelTraits, vector_size: int) -> Verdicts:
    return Verdicts.given(np.zeros(0, np.int64), np.zeros((0, len(traits.labels)), np.float32), vector_size)


def _in_order(done: list[tuple[Indices, Verdicts]], traits: ModelTraits, vector_size: int) -> Verdicts:
    parts = (own._replace(owners=examples[own.owners]) for examples, own in done)
    return Verdicts.in_order([_nothing(traits, vector_size), *parts])


def _unsorted(done: list[tuple[Indices, Floats]]) -> Floats:
    examples, results = zip(*done, strict=True)
    return np.concatenate(results)[np.concatenate(examples).argsort()]


def _scoring(engine: Engine, plans: Plans, then: Callable[[Indices, Floats], Any]) -> list[_Task]:
    """`then` takes the places of some of the plans, and their logits."""
    check_kinds(engine.traits.trained_on, plans.kinds)
    is_long, tasks = sizes_of(plans.offsets) > 2, []
    if len(short := (~is_long).nonzero()[0]):
        tasks.append(
            _Task(plans.take(short), engine.score, lambda *held: held[2], lambda done: then(short, _unsorted(done)))
        )
    if len(long := is_long.nonzero()[0]):
        tasks.append(
            _pooling(engine, plans.take(long), lambda pooled, has_b: then(long, engine.classify(pooled, has_b)))
        )
    return tasks


def _pooling(engine: Engine, plans: Plans, then: Callable[[Floats, Any], Any] = lambda pooled, _: pooled) -> _Task:
    """`u` and `v` are means, so a long text's windows need not be in memory together."""

    def with_counts(_: Plans, texts: PackedTexts, means: Floats) -> Floats:
        counts = np.stack([sizes_of(texts.a.offsets), sizes_of(texts.b.offsets)], axis=1).astype(np.float32)[:, :, None]
        return np.concatenate([means * counts, counts], axis=2)

    def finish(done: list[tuple[Indices, Floats]]) -> Any:
        sums = np.add.reduceat(_unsorted(done), plans.offsets[:-1])
        return then(sums[:, :, :-1] / sums[:, :, -1:].clip(min=1), sums[:, 1, -1] > 0)

    return _Task(plans.by_row(), engine.pool, with_counts, finish)
