"""Reads back the rows that `predict` wrote, so that a report needs no model."""

from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np

from charas_fast.chunking import chunked
from charas_fast.data.aspects import parse_opinion
from charas_fast.data.example import Example, Opinion, checked_opinions, quote
from charas_fast.data.labels import read_label, yes_or_no
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, LeftOutRow, as_text_alone
from charas_fast.data.source import Source
from charas_fast.data.tables.cells import parse_list
from charas_fast.errors import InputError
from charas_fast.inference.answers import FLAT, Answers
from charas_fast.inference.questions import CHUNK_CHARACTERS, CHUNK_QUESTIONS, Question, Questions
from charas_fast.jobs.output_rows import SOURCE_ROW
from charas_fast.text.arrays import NOWHERE, Groups, as_ranges, offsets_of


class _Shape(NamedTuple):
    """What the names of a row's columns show. The input's follow the probabilities, and one may be "topic" too."""

    has_probabilities: bool
    has_opinions: bool
    has_topic: bool
    has_request: bool
    flat: dict[str, str]  # each label's column, in a table

    @staticmethod
    @lru_cache(64)
    def of(columns: tuple[str, ...]) -> "_Shape":
        own = [*takewhile(lambda name: not holds_probabilities(name), columns)]
        shares = [name for name in takewhile(lambda name: name != "note", columns) if name.startswith(FLAT)]
        flat = {name.removeprefix(FLAT): name for name in shares}
        return _Shape(len(own) < len(columns), "opinions" in own, "topic" in own, "request" in own, flat)


class _Saved(NamedTuple):
    label: str
    shares: Mapping[str, float]
    opinions: list[Opinion]
    topic: str | None
    is_request: bool | None


class SavedAnswers:
    """The labels and the topics are known once all rows are read."""

    def __init__(self, rows: Iterable[FileRow], source: Source) -> None:
        self._rows, self._source = rows, source
        self.labels: dict[str, object] = {}
        self.topics: dict[str, None] = {}

    def __iter__(self) -> Iterator[Answers]:
        read = map(self._read, self._rows)
        for chunk in chunked(
            read, lambda pair: len(getattr(pair[0].asked, "text", "")), CHUNK_QUESTIONS, CHUNK_CHARACTERS
        ):
            yield self._joined(Questions.of([question for question, _ in chunk]), [saved for _, saved in chunk])
        if not self.labels:
            raise InputError(f"{self._source.name} has no row with a label")

    def _joined(self, questions: Questions, each: list[_Saved | None]) -> Answers:
        sources, rows = np.array([at for at, own in enumerate(each) if own], np.int64), [own for own in each if own]
        places = {label: at for at, label in enumerate(self.labels)}
        label_ids = np.array([places[row.label] for row in rows], np.int64)
        shares = np.array([[row.shares.get(label, 0) for label in places] for row in rows]).reshape(
            len(rows), len(places)
        )
        spans = as_ranges([opinion[1:] for row in rows for opinion in row.opinions])
        opinions, topics = Groups(spans, offsets_of([len(row.opinions) for row in rows])), [row.topic for row in rows]
        marks = [row.is_request for row in rows]
        found = opinions, topics, None if {*marks} <= {None} else np.array(marks, bool)
        return Answers(questions, (*places,), sources, np.full((len(rows), 2), NOWHERE), label_ids, shares, *found)

    def _read(self, row: FileRow) -> tuple[Question, _Saved | None]:
        alone = as_text_alone(row)  # A table's reader leaves out a row whose aspect is empty.
        example = alone.example if isinstance(alone, ExampleRow) else None
        try:
            saved = self._saved(example, row.columns) if example else None
        except InputError as error:
            raise self._source.error(row.line, str(error)) from None
        note, unread = (
            None if saved else str(row.columns.get("note")),
            row if isinstance(row, BadRow | LeftOutRow) else None,
        )
        prompt = example.question if example else row.question
        return Question(example, note, unread, row.columns, row.line, _source_row(row), prompt=prompt), saved

    def _saved(self, example: Example, columns: Mapping[str, Any]) -> _Saved | None:
        shape = _Shape.of(tuple(columns))
        if not shape.has_probabilities:
            raise InputError("it has no probabilities, so `predict` did not write it; name a model to judge it with")
        if example.text_pair is not None:
            raise InputError("a report is for reviews, and these are pairs of texts")
        if (label := read_label(columns.get("label"))) is None:
            if not columns.get("note"):
                raise InputError("it has neither a label nor a note that says why")
            return None
        shares = _probabilities(columns, shape)
        own_label = label if label in shares else next((name for name in shares if label == read_label(name)), None)
        if own_label is None:
            raise InputError(f"the label {quote(label)} is none of the model's: {', '.join(map(quote, shares))}")
        opinions = _opinions(example, columns["opinions"]) if shape.has_opinions else None
        if example.aspect is None and opinions is None:
            raise InputError("its label is for a whole text, and a report needs aspects")
        topic = str(columns["topic"]) if shape.has_topic and columns["topic"] not in (None, "") else None
        self.labels.update(shares)
        if topic is not None:
            self.topics[topic] = None
        is_request = yes_or_no("request", columns["request"]) if shape.has_request else None
        return _Saved(own_label, shares, opinions or [], topic, is_request)


def _source_row(row: FileRow) -> int:
    """The input's row that `predict` answered. The first release did not say, and its rows count as they come."""
    cell = str(row.columns.get(SOURCE_ROW))
    return int(cell) if cell.isdecimal() and len(cell) < 19 else row.number


def holds_probabilities(column: str) -> bool:
    return column == "probabilities" or column.startswith(FLAT)


def _probabilities(columns: Mapping[str, Any], shape: _Shape) -> dict[str, float]:
    shares = columns.get("probabilities")
    if not isinstance(shares, dict):
        shares = {label: columns[name] for label, name in shape.flat.items()}
    try:
        return {label: float(share) for label, share in shares.items()}
    except (TypeError, ValueError):
        raise InputError(f"probabilities must be numbers, not {quote(list(shares.values()))}") from None


def _opinions(example: Example, cell: object) -> list[Opinion]:
    listed = parse_list(cell) if isinstance(cell, str) and cell else cell or []
    if not isinstance(listed, list):
        raise InputError(f"opinions must be a list, not {quote(cell)}")
    return checked_opinions(example.text, map(parse_opinion, listed))
