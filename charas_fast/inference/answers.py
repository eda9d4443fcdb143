"""A chunk's answers as columns, and each form that they take: objects, rows of JSON or of a table, and Arrow."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, repeat
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.data import limits
from charas_fast.data.example import Example, Opinion, is_unnamed
from charas_fast.engines.protocol import ModelTraits
from charas_fast.inference.questions import FIELDS, NONE_FOUND, Questions
from charas_fast.text.arrays import NOWHERE, Groups, Indices, Ranges, as_ranges, offsets_of, owners_of
from charas_fast.topics.matching import Remark, TopicMatcher

if TYPE_CHECKING:
    import pyarrow

Columns = dict[str, Any]

FLAT = "probability_"  # before a label, in a table
_ARRAYS = {"sources", "spans", "label_ids", "probabilities", "requests", "vectors"}


@dataclass(frozen=True)
class Prediction:
    """The most probable label, every label's probability, and what was asked.

    `opinions` are the words that give the label, from a model that finds them; from any other it is None. An opinion
    about nothing that the text names has no `aspect`, `start` or `end`. `topic` is None if no topics were given,
    or if none of them fits. A text that an English-only model cannot read has no label and no probabilities, and a
    `note` that says so. `is_request` says whether the opinions ask for something; it is None from a model that cannot
    tell. `question` is what the text was read as an answer to, if anything.
    """

    label: str | None
    probabilities: dict[str, float]
    text: str
    aspect: str | None = None
    start: int | None = None
    end: int | None = None
    text_pair: str | None = None
    opinions: list[Opinion] | None = None
    topic: str | None = None
    note: str | None = None
    is_request: bool | None = None
    question: str | None = None


@dataclass(frozen=True, eq=False)
class Answers:
    """A row for each aspect, in the order of the questions. Offsets count the characters of the question's text."""

    questions: Questions
    labels: tuple[str, ...]
    sources: Indices  # [rows]: the question that each answers
    spans: Ranges  # NOWHERE for an aspect that is not named, or that the question gives
    label_ids: Indices
    probabilities: NDArray[np.floating]  # [rows, labels]
    opinions: Groups | None = None  # of ranges, from a model that finds them
    topics: list[str | None] | None = None
    requests: NDArray[np.bool_] | None = None  # from a model that can tell
    vectors: NDArray[np.floating] | None = (
        None  # [rows, 3, size]: what the aspect, the opinions and the sentence are about
    )

    def __len__(self) -> int:
        return len(self.sources)

    def __bool__(self) -> bool:
        return True

    @cached_property
    def offsets(self) -> Indices:
        """Where each question's rows begin."""
        return self.sources.searchsorted(np.arange(len(self.questions) + 1))

    def take(self, rows: Indices) -> "Answers":
        arrays: dict[str, Any] = {
            name: own[rows] for name, own in vars(self).items() if name in _ARRAYS and own is not None
        }
        topics = self.topics and [self.topics[row] for row in rows.tolist()]
        return replace(self, **arrays, opinions=self.opinions and self.opinions.take(rows), topics=topics)

    def part(self, start: int, end: int) -> "Answers":
        """Those of some of the questions."""
        own = self.take(np.arange(self.offsets[start], self.offsets[end]))
        return replace(own, questions=self.questions.part(start, end), sources=own.sources - start)

    def under(self, matcher: TopicMatcher) -> "Answers":
        """With topics. A found aspect that lists things of several, as "food and drinks" may, gets a row for each."""
        found = (self.spans[:, 0] != NOWHERE).nonzero()[0].tolist()
        aspects, parted = self.fields["aspect"], self
        if lists := matcher.parts({aspects[row] for row in found}):
            parts = {row: self.spans[row, 0] + as_ranges(lists[aspects[row]]) for row in found if aspects[row] in lists}
            counts = [len(parts[row]) if row in parts else 1 for row in range(len(self))]
            parted, offsets = self.take(np.arange(len(self)).repeat(counts)), offsets_of(counts)
            for row, spans in parts.items():
                parted.spans[offsets[row] : offsets[row + 1]] = spans
                if parted.vectors is not None:  # They were those of the whole list.
                    parted.vectors[offsets[row] : offsets[row + 1]] = 0
        parted = parted.take(np.lexsort((parted.starts(), parted.sources))) if found else parted
        return replace(parted, topics=matcher.topics(parted.remarks(), parted.vectors))

    def remarks(self) -> list[Remark]:
        return [*map(Remark, self.fields["text"], self.fields["aspect"], self.fields["end"], self.opinion_lists())]

    def predictions(self) -> list[Prediction]:
        """Each row as an object."""
        fields, shares = self.fields, [dict(zip(self.labels, row, strict=True)) for row in self.probabilities.tolist()]
        asked = (fields[name] for name in ("text", "aspect", "start", "end", "text_pair"))
        requests = repeat(None) if self.requests is None else self.requests.tolist()
        found = self.opinion_lists(), self.topics or repeat(None), repeat(None), requests, fields["question"]
        return [*map(Prediction, self.label_names, shares, *asked, *found)]

    def by_question(self) -> list[list[Prediction]]:
        predictions = self.predictions()
        return [predictions[start:end] for start, end in pairwise(self.offsets.tolist())]

    def table(self) -> "AnswerTable":
        """With a row and a note for each question that has no answer."""
        counts, notes = np.diff(self.offsets), list(self.questions.notes)
        for at in (counts > limits.ASPECTS).nonzero()[0]:  # Each row repeats the whole text.
            notes[at], counts[at] = f"too many aspects found: {counts[at]:,}; the limit is {limits.ASPECTS:,}", 0
        answered = self if counts.sum() == len(self) else self.take((counts[self.sources] > 0).nonzero()[0])
        sources = np.arange(len(counts)).repeat(counts.clip(min=1))
        return AnswerTable(answered, sources, counts[sources] > 0, notes)

    @cached_property
    def fields(self) -> Columns:
        """Each row's text, aspect and so on, as lists."""
        texts = [*map(self.questions.texts.__getitem__, self.sources.tolist())]
        starts, ends = np.where(self.spans == NOWHERE, None, self.spans).T.tolist()  # type: ignore[call-overload]
        aspects = [end and text[start:end] for text, start, end in zip(texts, starts, ends, strict=True)]
        fields = {"text": texts, "text_pair": [None] * len(texts), "aspect": aspects, "start": starts, "end": ends}
        fields["question"] = [*map(self.questions.prompts.__getitem__, self.sources.tolist())]
        for row, example in self._given.items():
            fields["text_pair"][row], fields["question"][row] = example.text_pair, example.question
            aspects[row] = example.aspect
            starts[row], ends[row] = example.start, example.end
        return fields

    @cached_property
    def _given(self) -> dict[int, Example]:
        each = zip(self.questions.asked, pairwise(self.offsets.tolist()), strict=True)
        return {row: own for own, rows in each if type(own) is not str for row in range(*rows)}

    @property
    def label_names(self) -> list[str]:
        return [self.labels[at] for at in self.label_ids.tolist()]

    def starts(self) -> Indices:
        """Where each row begins: at its aspect, or else at its first opinion."""
        if self.opinions is None:
            return self.spans[:, 0]
        first = np.append(self.opinions.members[:, 0], 0)[self.opinions.offsets[:-1]]
        return np.where(self.spans[:, 0] == NOWHERE, first, self.spans[:, 0])

    @cached_property
    def opinion_columns(self) -> tuple[list[str], Ranges, Indices]:
        """Their words, their spans, and the offsets. A question about nothing named keeps the opinions that it gave."""
        spans, offsets = self.opinions or Groups(as_ranges([]), np.zeros(len(self) + 1, np.int64))
        if unnamed := {row: own for row, own in self._given.items() if own.aspect is None and is_unnamed(own)}:
            each: list[Any] = np.split(spans, offsets[1:-1])
            for row, example in unnamed.items():
                each[row] = as_ranges([opinion[1:] for opinion in example.opinions or ()])
            spans, offsets = np.concatenate(each), offsets_of([*map(len, each)])
        texts, rows = self.fields["text"], owners_of(offsets).tolist()
        return [texts[row][start:end] for row, start, end in zip(rows, *spans.T.tolist(), strict=True)], spans, offsets

    def opinion_lists(self) -> list[list[Opinion] | None]:
        words, spans, offsets = self.opinion_columns
        opinions = [*map(Opinion, words, *spans.T.tolist())]
        lists: list[Any] = [opinions[start:end] for start, end in pairwise(offsets.tolist())]
        if self.opinions is None:
            return [
                own if row in self._given and is_unnamed(self._given[row]) else None for row, own in enumerate(lists)
            ]
        return lists


@dataclass(frozen=True, eq=False)
class AnswerTable:
    """The rows that every output shows: each question has one at least."""

    answers: Answers
    sources: Indices  # [rows]
    is_answered: NDArray[np.bool_]
    notes: list[str | None]  # of each question

    def column(self, name: str) -> list[Any]:
        """A field, the question, the topic or the label. A row with no answer has its fields as they were spelt."""
        answers = self.answers
        if name == "question":
            return [*map(answers.questions.prompts.__getitem__, self.sources.tolist())]
        if name not in FIELDS:
            return self._spread(answers.label_names if name == "label" else answers.topics or [None] * len(answers))
        return self._spread(answers.fields[name], (fields[name] for fields in self._unanswered_fields))

    def rows(self, own: Sequence[str], *, is_flat: bool) -> Iterator[dict[str, Any]]:
        """`own` are the columns before `label`. A row has a `note`, or else probabilities, flat or in one object."""
        answers, names = self.answers, [*own, "label"]
        columns = [*map(self.column, names)]
        if answers.requests is not None:
            names.append("request")
            columns.append(self._spread(answers.requests.tolist()))
        if answers.opinions is not None:
            words, spans, offsets = answers.opinion_columns
            each = zip(words, *spans.T.tolist(), strict=True)
            cells = [{"text": text, "start": start, "end": end} for text, start, end in each]
            lists = [cells[start:end] for start, end in pairwise(offsets.tolist())]
            names.append("opinions")
            columns.append(self._spread(lists, ([] if note == NONE_FOUND else None for note in self._unanswered_notes)))
        keys = flat_names(answers.labels) if is_flat else answers.labels
        shares, notes = iter(answers.probabilities.tolist()), iter(self._unanswered_notes)
        for is_answered, values in zip(self.is_answered.tolist(), zip(*columns, strict=True), strict=True):
            row = dict(zip(names, values, strict=True))
            if not is_answered:
                row |= {"note": next(notes)} if is_flat else {"probabilities": None, "note": next(notes)}
            elif is_flat:
                row.update(zip(keys, next(shares), strict=True))
            else:
                row["probabilities"] = dict(zip(keys, next(shares), strict=True))
            yield row

    def arrow_columns(self, names: Iterable[str]) -> dict[str, "pyarrow.Array"]:
        """Those of `answer_names`. A row with no answer has only its note, and no opinions if it was searched."""
        import pyarrow as pa

        from charas_fast.data.writers.arrow_columns import as_array

        answers, is_missing, names = self.answers, ~self.is_answered, list(names)
        schema = answer_schema(names)
        rows = pa.array(self.is_answered.cumsum() - 1, mask=is_missing)
        shares = dict(zip(flat_names(answers.labels), answers.probabilities.T.astype(np.float64), strict=True))
        given = {**answers.fields, "topic": answers.topics, "request": answers.requests, **shares}
        columns = {}
        for name in names:
            if name == "label":
                columns[name] = pa.array(answers.labels).take(answers.label_ids).take(rows)
            elif name == "question":
                columns[name] = as_array(self.column(name), pa.string())
            elif name == "note":
                columns[name] = pa.array(self._unanswered_notes, pa.string()).take(
                    pa.array(is_missing.cumsum() - 1, mask=~is_missing)
                )
            elif name == "opinions":
                words, spans, offsets = answers.opinion_columns
                cells = pa.StructArray.from_arrays(
                    [pa.array(words, pa.string()), *spans.T], fields=[*schema.field(name).type.value_type]
                )
                is_null = is_missing.copy()
                is_null[is_missing] = [note != NONE_FOUND for note in self._unanswered_notes]
                offsets = offsets[np.append(0, self.is_answered.cumsum())]
                columns[name] = pa.ListArray.from_arrays(pa.array(offsets, pa.int32()), cells, mask=pa.array(is_null))
            else:
                columns[name] = pa.array(given[name], schema.field(name).type).take(rows)
        return columns

    @cached_property
    def _unanswered_notes(self) -> list[str]:
        return [self.notes[at] or NONE_FOUND for at in self.sources[~self.is_answered].tolist()]

    @cached_property
    def _unanswered_fields(self) -> list[Mapping[str, Any]]:
        return [self.answers.questions[at].fields for at in self.sources[~self.is_answered].tolist()]

    def _spread(self, values: list[Any], others: Iterable[Any] = repeat(None)) -> list[Any]:
        """The values in the rows that are answered, and `others` in the rest."""
        return [*map(next, map((iter(others), iter(values)).__getitem__, self.is_answered.tolist()))]


def flat_names(labels: Iterable[str]) -> list[str]:
    return [FLAT + label for label in labels]


def answer_names(traits: ModelTraits, *, has_pairs: bool, has_topics: bool, is_flat: bool = True) -> list[str]:
    """A table's own columns, in order. They follow from the model and the options, never from what a batch holds."""
    is_present = {"text_pair": has_pairs, "topic": has_topics}
    is_present |= {"request": traits.finds_requests, "opinions": traits.finds_opinions}
    names = [name for name in (*FIELDS, "topic", "label", "request", "opinions") if is_present.get(name, True)]
    return [*names, *(flat_names(traits.labels) if is_flat else ["probabilities"]), "note"]


def answer_schema(names: Iterable[str]) -> "pyarrow.Schema":
    """The types of some of `answer_names`."""
    import pyarrow as pa

    from charas_fast.data.writers.arrow_columns import FIELD_TYPES

    return pa.schema(
        (name, pa.float64() if name.startswith(FLAT) else FIELD_TYPES.get(name, pa.string())) for name in names
    )
