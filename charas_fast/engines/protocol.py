"""An engine: a packed batch of texts in; the scores of its examples, or of each of its words, out.

Windows, sentences, spans, ordering and threads are written once, above it, in `inference/`.
"""

from collections.abc import Callable, Iterable, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np
from numpy.typing import NDArray

from charas_fast.text.arrays import Floats, Groups, Indices, Ranges
from charas_fast.text.planning import Planner
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import PackedTexts

Result = TypeVar("Result")

is_one_of_many = ContextVar("is_one_of_many", default=False)  # whether other threads are at work on the same job


@dataclass(frozen=True)
class ModelTraits:
    """What the jobs need to know about a model. docs/model.md describes the settings of these names."""

    name: str
    labels: tuple[str, ...]
    task: str | None
    pairing: str | None
    trained_on: tuple[str, ...] | None
    finds_aspects: bool
    by_sentence: bool
    width: int  # of u and v
    finds_opinions: bool = False
    readout_temperature: float = 1.0
    languages: tuple[str, ...] | None = None
    reads_any_language: bool = False
    finds_requests: bool = False
    reads_questions: bool = False
    topic_size: int = 0


@dataclass(frozen=True)
class Pending(Generic[Result]):
    """What a GPU may still be working on. Any thread can wait for it."""

    wait: Callable[[], Result]


class WordScores(NamedTuple):
    """A batch as a model that finds aspects has read it."""

    numbers: Floats  # [words, 3] for tags, or from a model that finds opinions, the numbers of text/links.py
    judge: Callable[[Indices, Ranges], Floats]  # from some spans' passages and words to their logits
    vectors: Floats | None = None  # [words, topic_size], if they were asked for

    @classmethod
    def of_words(
        cls, numbers: Floats, word_logits: Floats, bias: Floats, vectors: Floats | None = None
    ) -> "WordScores":
        """Under the default head a span's logits are the mean of its words', so the engine is not asked again."""
        return cls(numbers, lambda _, spans: mean_logits(Groups.of_ranges(*spans.T), word_logits, bias), vectors)


def mean_logits(groups: Groups, word_logits: Floats, bias: Floats) -> Floats:
    return groups.means(word_logits) + bias


@runtime_checkable
class Engine(Protocol):
    name: str
    takes_batches_at_once: bool  # each on a thread of its own. Otherwise one job's batches stay on its caller's thread.

    @property
    def threads(self) -> int:
        """How many a job may use."""

    @property
    def batch_size(self) -> int:
        """The examples that suit one batch."""

    @property
    def traits(self) -> ModelTraits: ...

    @property
    def planner(self) -> Planner:
        """How the model reads texts."""

    def describe(self) -> str:
        """Where and how it runs, for a log."""

    def renewed(self, *, forgets_spellings: bool = False) -> "Engine":
        """The engine for one chunk of a job, with the weights as they now are.

        With `forgets_spellings`, no digit of its results depends on an earlier chunk.
        """

    def cut(self, plans: Plans, batch_size: int) -> Iterable[Sequence[int] | Indices]:
        """The examples of each batch. A batch that the device then has no room for raises MemoryError."""

    def score(self, texts: PackedTexts) -> Floats | Pending[Floats]:
        """Each example's logits: `[examples, labels]`."""

    def pool(self, texts: PackedTexts) -> Floats | Pending[Floats]:
        """Each example's `u` and `v`: `[examples, 2, width]`."""

    def read(self, texts: PackedTexts, *, with_vectors: bool = False) -> WordScores | Pending[WordScores]:
        """Only a model with a `topic_size` has vectors."""

    def piece_vectors(self) -> NDArray[np.floating]:
        """The encoder's input embeddings, `[vocabulary, D]`. They may be the weights themselves: only read them."""

    def classify(self, pooled: Floats, has_b: NDArray[np.bool_]) -> Floats:
        """The logits for what `pool` gave, or for means of that."""

    def own_array(self, values: Floats) -> Any:
        """The values as the kind of array that this engine's users work with."""
