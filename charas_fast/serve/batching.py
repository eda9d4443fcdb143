"""Gathers the requests that wait into one call of the model. Nothing is held back to fill a batch."""

import asyncio
import contextvars
import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from itertools import accumulate, pairwise, starmap
from typing import NamedTuple

from charas_fast.chunking import chunked
from charas_fast.inference.answers import Answers
from charas_fast.inference.questions import Question, Questions

THREAD_NAME = "charas-fast-model"

_BATCH_TEXTS, _BATCH_CHARACTERS = 128, 12_000  # A short request waits for about this much of a long one.
# A request of several parts counts for at most the first share of the queue, and all such for the second.
_LONG_SHARE, _ALL_LONG_SHARE = 1 / 8, 3 / 4
_PLACE_CHARACTERS = 1_000  # A text takes a place in the queue for each of these, so that places stand for time.

Ask = Callable[[Questions], Answers]


class QueueFull(Exception):
    pass


class _Part(NamedTuple):
    """Of one request."""

    ask: Ask
    questions: list[Question]
    answers: asyncio.Future[Answers]


class Batcher:
    """Each `ask` runs on one of `lanes` threads. Everything else belongs to the event loop, and needs no lock."""

    def __init__(self, max_queue: int, lanes: int) -> None:
        self._max_queue, self._free_lanes = max_queue, lanes
        self._threads = ThreadPoolExecutor(lanes, THREAD_NAME)
        self._waiting: deque[_Part] = deque()
        self.places_taken = self._long_places = 0

    def check_room(self) -> None:
        """One free place admits a request of any size, or short ones would keep a long one out for ever."""
        if self.places_taken >= self._max_queue:
            raise QueueFull(f"the queue is full: it holds {self.places_taken:,}, and the limit is {self._max_queue:,}")

    async def answer(self, ask: Ask, questions: Sequence[Question]) -> list[Answers]:
        """A long request goes in parts, each to the back of the queue. Cancelling it drops those not begun."""
        self.check_room()
        parts = list(chunked(questions, _characters, _BATCH_TEXTS, _BATCH_CHARACTERS))
        loop, answers = asyncio.get_running_loop(), []
        with self._holding(_places(questions), is_long=len(parts) > 1):
            for part in parts:
                self._waiting.append(waiting := _Part(ask, part, loop.create_future()))
                loop.call_soon(self._start)  # Requests that came in together go together.
                try:
                    answers.append(await waiting.answers)
                except asyncio.CancelledError:
                    self._waiting = deque(other for other in self._waiting if other is not waiting)
                    raise
        return answers

    @contextmanager
    def _holding(self, places: int, *, is_long: bool) -> Iterator[None]:
        """Only one part of a long request is ahead of a newcomer, so it must not take the room of short ones."""
        if is_long:
            places = min(places, math.ceil(self._max_queue * _LONG_SHARE))
            if self._long_places and self._long_places + places > self._max_queue * _ALL_LONG_SHARE:
                raise QueueFull("the queue has no room for another long request; try again, or send fewer texts")
        self.places_taken += places
        self._long_places += places * is_long
        try:
            yield
        finally:
            self.places_taken -= places
            self._long_places -= places * is_long

    def _start(self) -> None:
        while self._free_lanes and self._waiting:
            batch = self._next_batch()
            self._free_lanes -= 1
            # The context holds how messages spell arguments.
            work = partial(contextvars.copy_context().run, self._each_outcome, batch)
            running = asyncio.get_running_loop().run_in_executor(self._threads, work)
            running.add_done_callback(partial(self._finish, batch))

    def _next_batch(self) -> list[_Part]:
        """The first part that waits, and the next ones that have its topics. Those passed over keep their turn."""
        ask, batch, passed, texts, characters = self._waiting[0].ask, [], [], 0, 0
        while self._waiting and texts < _BATCH_TEXTS and characters < _BATCH_CHARACTERS:
            if (part := self._waiting.popleft()).ask is not ask:
                passed.append(part)
                continue
            batch.append(part)
            texts, characters = texts + len(part.questions), characters + sum(map(_characters, part.questions))
        self._waiting.extendleft(reversed(passed))
        return batch

    def _each_outcome(self, parts: list[_Part]) -> list[Answers | Exception]:
        """A batch that fails is halved, until the failure is one request's own."""
        try:
            answers = parts[0].ask(Questions.of([question for part in parts for question in part.questions]))
            return [*starmap(answers.part, pairwise(accumulate((len(part.questions) for part in parts), initial=0)))]
        except BaseException as error:  # A panic in the tokenizer's Rust is no Exception.
            if len(parts) == 1:
                return [error if isinstance(error, Exception) else RuntimeError(type(error).__name__)]
        half = len(parts) // 2
        return self._each_outcome(parts[:half]) + self._each_outcome(parts[half:])

    def _finish(self, batch: list[_Part], running: asyncio.Future[list[Answers | Exception]]) -> None:
        self._free_lanes += 1
        for part, outcome in zip(batch, running.result(), strict=True):
            if part.answers.cancelled():
                continue
            if isinstance(outcome, Exception):
                part.answers.set_exception(outcome)
            else:
                part.answers.set_result(outcome)
        self._start()


def _characters(question: Question) -> int:
    asked = question.asked or ""
    own = len(asked) if isinstance(asked, str) else len(asked.text) + len(asked.text_pair or "")
    return own + len(question.prompt or "")


def _places(questions: Sequence[Question]) -> int:
    return sum(1 + _characters(question) // _PLACE_CHARACTERS for question in questions)
