"""Labels and probabilities for examples."""

import copy
import logging
import os
from collections import deque
from collections.abc import Hashable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from charas_fast.arguments import argument
from charas_fast.data.example import Example, doubtful_among, quote
from charas_fast.data.in_memory import as_example, check_list, checked
from charas_fast.data.rows import NOTES, Reason, placeholders_among
from charas_fast.engines.choice import open_engine
from charas_fast.engines.protocol import Engine
from charas_fast.errors import InputError
from charas_fast.inference.annotation import annotate
from charas_fast.inference.answers import Prediction
from charas_fast.inference.pipeline import Pipeline
from charas_fast.inference.questions import NOT_ENGLISH, Question, examples_in_chunks, one_each, texts_in_chunks
from charas_fast.inference.tasks import LanguageWatch, a_finding_model
from charas_fast.topics.files import TopicsLike, read_topics
from charas_fast.topics.matching import TopicMatcher
from charas_fast.topics.vectors import Meanings

if TYPE_CHECKING:
    import torch

    from charas_fast.models import CharAsCBert

logger = logging.getLogger(__name__)

Table = TypeVar("Table")

_UNREADABLE = "texts that are not English, which this model cannot read, and so have no %s: %d"


class Predictor:
    """Runs a trained model on examples, in batches of similar length. Threads may share one, and it can be pickled.

    Args:
        model: a trained model, on the device to use.
        batch_size: examples in a batch; by default 64. On a GPU it is 512, or in 16 bits, as many as fit a bucket.
        precision: "fp32", "bf16", "fp16", or "auto" for the fastest that the hardware has.
        by_sentence: whether an aspect is found and judged within its sentence, and not its whole text. By default it
            is, if `train` made the model from single sentences.
    """

    def __init__(
        self,
        model: "CharAsCBert | Engine",
        *,
        batch_size: int | None = None,
        precision: str = "fp32",
        by_sentence: bool | None = None,
    ) -> None:
        if isinstance(model, str | os.PathLike):
            raise InputError(f"expected a model, not its name; open it with Predictor.load({quote(os.fspath(model))})")
        if not isinstance(model, Engine):
            from charas_fast.engines.replay_engine import engine_for

            model = engine_for(model, precision)
        elif precision != "fp32":
            raise InputError(f"an engine has its own precision; give {argument('precision')} with a model")
        self.engine: Engine = model
        self.batch_size = model.batch_size if batch_size is None else batch_size
        if self.batch_size < 1:
            raise InputError(f"batch_size must be at least 1, got {batch_size}")
        self._language = LanguageWatch()
        self.by_sentence = model.traits.by_sentence if by_sentence is None else by_sentence
        self._matcher: TopicMatcher | None = None

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        engine: str | None = None,
        device: "str | torch.device | None" = None,
        batch_size: int | None = None,
        precision: str | None = None,
        by_sentence: bool | None = None,
    ) -> "Predictor":
        """Open the ready model "general", or a saved model from a folder, or as "hf:NAME" from the Hugging Face Hub.

        Args:
            path: the folder or the name.
            engine: "torch", the default for a saved model; "int8", which is faster on a CPU and converts the model at
                its first load; or "auto" for int8 where it can run and CUDA is absent, the default for "general".
            device: by default the accelerator, if there is one.
            batch_size: as for `Predictor`.
            precision: as for `Predictor`, on the torch engine. By default "fp32", but "general" takes 16 bits on a GPU.
            by_sentence: as for `Predictor`.
        """
        return cls(open_engine(path, engine, device, precision), batch_size=batch_size, by_sentence=by_sentence)

    @property
    def model(self) -> "CharAsCBert":
        """The PyTorch model, which only the torch engine has."""
        if not hasattr(self.engine, "model"):
            raise AttributeError(f"the {self.engine.name} engine has no PyTorch model")
        return self.engine.model

    @property
    def labels(self) -> tuple[str, ...]:
        """The labels that the model can give."""
        return self.engine.traits.labels

    @property
    def finds_aspects(self) -> bool:
        """Whether `find` works."""
        return self.engine.traits.finds_aspects

    @property
    def finds_opinions(self) -> bool:
        """Whether its predictions have `opinions`."""
        return self.engine.traits.finds_opinions

    @property
    def topics(self) -> tuple[str, ...] | None:
        """The names that `with_topics` gave it."""
        return self._matcher.names if self._matcher else None

    def with_topics(self, topics: TopicsLike) -> "Predictor":
        """A light copy on the same engine, whose predictions have a `topic`.

        Args:
            topics: names, in a list or with commas between them; a mapping from each name to example terms; or a file
                of lines such as `food: buffet, soup`.
        """
        lists, other = read_topics(topics), copy.copy(self)
        meanings = self._matcher.meanings if self._matcher else Meanings(self.engine)
        other._matcher = TopicMatcher(meanings, lists)  # noqa: SLF001
        return other

    def predict(self, examples: Iterable[Example | str], *, topics: TopicsLike | None = None) -> list[Prediction]:
        """One prediction an example, in order. A string is a whole text, with no aspect.

        A text that an English-only model cannot read gets None for its label, and a warning counts those.
        `topics` are as for `with_topics`, here and in `stream`, `find` and `annotate`.
        """
        return list(_predictions((self if topics is None else self.with_topics(topics)).pipeline, checked(examples)))

    def stream(self, examples: Iterable[Example | str], *, topics: TopicsLike | None = None) -> Iterator[Prediction]:
        """As `predict`, but holding only a few thousand examples at a time. An error follows the answers before it."""
        pipeline, unanswered = (self if topics is None else self.with_topics(topics)).pipeline, deque[Example]()

        def noted(example: Example) -> Example:
            unanswered.append(example)
            return example

        try:
            for prediction in _predictions(pipeline, map(noted, checked(examples))):
                unanswered.popleft()
                yield prediction
        except Exception:
            yield from _up_to_a_fault(pipeline, [*unanswered])
            raise

    def find(
        self,
        texts: Iterable[str],
        *,
        question: str | Iterable[str | None] | None = None,
        topics: TopicsLike | None = None,
    ) -> list[list[Prediction]]:
        """For each text, the aspects found in it, left to right, each judged. One pass of the encoder does both.

        A model that finds opinions also gives those about nothing named, and gives an aspect that is both praised and
        blamed once for each side. With topics, an aspect that lists things of several, as "food and drinks" may, is
        parted into one for each. A placeholder such as "N/A" has no rows. Nor has a text that an English-only model
        cannot read, and a warning counts those.

        `question` is what the texts answer, such as "What could we do better?": one for all, or one for each text,
        with None where there was none. It is read as context, and nothing is found in it.
        """
        if not self.finds_aspects:
            raise InputError(f"this model cannot find aspects; {a_finding_model()} can")
        check_list(texts)
        given, odd = list(texts), {}
        prompts = one_each(question, given)
        for at in sorted(doubtful_among(given)):
            if isinstance(text := given[at], str) and not text.strip():
                odd[at] = Question("", NOTES[Reason.BLANK])
            else:
                given[at] = str((text if isinstance(text, Example) else as_example(text, texts, at)).text)
        odd |= {at: Question(given[at], NOTES[Reason.PLACEHOLDER]) for at in placeholders_among(given)}
        pipeline = (self if topics is None else self.with_topics(topics)).pipeline
        found, foreign = [], 0
        for answers in pipeline.judge(map(pipeline.readable, texts_in_chunks(given, odd, prompts))):
            found += answers.by_question()
            foreign += answers.questions.notes.count(NOT_ENGLISH)
        if foreign:
            logger.warning(_UNREADABLE, "rows", foreign)
        return found

    def annotate(
        self,
        frame: Table,
        text: Hashable = "text",
        *,
        aspect: Hashable | None = None,
        start: Hashable | None = None,
        end: Hashable | None = None,
        text_pair: Hashable | None = None,
        question: Hashable | Iterable[str | None] = None,
        aspects: str | Iterable[str] | None = None,
        topics: TopicsLike | None = None,
        skip_bad_rows: bool = False,
    ) -> Table:
        """A new table of the same kind, with a row for each aspect: the input's row, and the answer's columns.

        Every input row appears, in order. One without an answer, as for a missing text, has a `note` that says why.

        Args:
            frame: a pandas or Polars `DataFrame`, or an Arrow `Table` or `RecordBatch`.
            text: the column of texts. A model that finds aspects searches each one that comes with none.
            aspect: the column of aspects to judge, if there is one.
            start: the column of their first characters' offsets.
            end: the column of the offsets just past them.
            text_pair: the column of second texts, for a model that judges pairs.
            question: what the texts answer, as for `find`; or the name of a column of questions. By default it is the
                name of the texts' column, if the model reads questions and that says more than "review". "" is none.
            aspects: terms to look for in each text that has no aspect, in a list or with commas between them.
            topics: as for `with_topics`.
            skip_bad_rows: give a row that cannot be read, such as one whose text is a number, a note and not an error.
        """
        others = {"aspect": aspect, "start": start, "end": end, "text_pair": text_pair}
        columns = {"text": text} | {field: name for field, name in others.items() if name is not None}
        predictor = self if topics is None else self.with_topics(topics)
        return annotate(predictor.pipeline, frame, columns, aspects, question, skip_bad_rows=skip_bad_rows)

    def encode(self, texts: Iterable[str]) -> Any:
        """Each text's representation, the `u` of Eq. 10: `[texts, 3 * head_size]`, in fp32 on the CPU.

        It is a tensor on the torch engine, and a NumPy array on int8.
        """
        engine, parts = self.engine, [np.empty((0, self.engine.traits.width), np.float32)]
        for questions in examples_in_chunks(checked(texts)):
            self._language.check(questions.texts, engine.traits, engine.planner.tokeniser)
            parts.append(self.pipeline.pool(engine.planner.plan_texts(questions.texts))[:, 0])
        return engine.own_array(np.concatenate(parts))

    @property
    def pipeline(self) -> Pipeline:
        """Internal: what every job drives."""
        return Pipeline(self.engine, self.batch_size, self.by_sentence, self._matcher, self._language)


def _predictions(pipeline: Pipeline, examples: Iterable[Example]) -> Iterator[Prediction]:
    foreign = 0
    for answers in pipeline.judge(map(pipeline.readable, examples_in_chunks(examples))):
        predictions, questions = iter(answers.predictions()), answers.questions
        for at, note in enumerate(questions.notes):
            if note:
                yield Prediction(None, {}, **questions[at].fields, note=note, question=questions.asked[at].question)
            else:
                yield next(predictions)
        foreign += questions.notes.count(NOT_ENGLISH)
    if foreign:
        logger.warning(_UNREADABLE, "label", foreign)


def _up_to_a_fault(pipeline: Pipeline, examples: list[Example]) -> Iterator[Prediction]:
    """Examples that fail together are halved, until the error is one example's own."""
    try:
        yield from list(_predictions(pipeline, examples))
    except InputError:
        if (half := len(examples) // 2) == 0:
            raise
        yield from _up_to_a_fault(pipeline, examples[:half])
        yield from _up_to_a_fault(pipeline, examples[half:])
