"""Reads back the rows that `predict` wrote, so that a report needs no model."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import takewhile
from typing import Any

from charas_fast.data.cells import parse_list
from charas_fast.data.example import Example, Opinion, checked_opinions, quote
from charas_fast.data.labels import read_label
from charas_fast.data.opinions import parse_opinion
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, as_text_alone
from charas_fast.data.source import Source
from charas_fast.errors import InputError
from charas_fast.inference import Prediction
from charas_fast.inference.queries import RowQuery
from charas_fast.reporting.counting import AnsweredRow

_FLAT = "probability_"


class SavedAnswers:
    """The labels and the topics are known once all rows are read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self.labels: dict[str, None] = {}
        self.topics: dict[str, None] = {}

    def read(self, rows: Iterable[FileRow]) -> Iterator[AnsweredRow]:
        for row in rows:
            if isinstance(row, BadRow):
                yield AnsweredRow(row, RowQuery(row.line, row.columns), [])
                continue
            alone = as_text_alone(row)  # A table's reader leaves out a row whose aspect is empty.
            example = alone.example if isinstance(alone, ExampleRow) else None
            try:
                found = self._predictions(example, row.columns)
            except InputError as error:
                raise self._source.error(row.line, str(error)) from None
            cells = {} if isinstance(row, ExampleRow) else {"text": row.text}
            yield AnsweredRow(row, RowQuery(row.line, row.columns, example, row.columns.get("note"), cells), found)
        if not self.labels:
            raise InputError(f"{self._source.name} has no row with a label")

    def _predictions(self, example: Example | None, columns: Mapping[str, Any]) -> list[Prediction]:
        if example is None:
            return []
        # The input's columns come after the probabilities, and one of them may be called "topic" too.
        own = [*takewhile(lambda name: not holds_probabilities(name), columns)]
        if len(own) == len(columns):
            raise InputError("it has no probabilities, so `predict` did not write it; name a model to judge it with")
        if example.text_pair is not None:
            raise InputError("a report is for reviews, and these are pairs of texts")
        if (label := read_label(columns.get("label"))) is None:
            if not columns.get("note"):
                raise InputError("it has neither a label nor a note that says why")
            return []
        shares = _probabilities(columns)
        self.labels.update(dict.fromkeys(shares))
        if (own_label := next((name for name in shares if label in (name, read_label(name))), None)) is None:
            raise InputError(f"the label {quote(label)} is none of the model's: {', '.join(map(quote, shares))}")
        opinions = _opinions(example, columns["opinions"]) if "opinions" in own else None
        if example.aspect is None and opinions is None:
            raise InputError("its label is for a whole text, and a report needs aspects")
        topic = str(columns["topic"]) if "topic" in own and columns["topic"] not in (None, "") else None
        if topic is not None:
            self.topics[topic] = None
        place = example.aspect, example.start, example.end
        return [Prediction(own_label, shares, example.text, *place, opinions=opinions, topic=topic)]


def holds_probabilities(column: str) -> bool:
    return column == "probabilities" or column.startswith(_FLAT)


def _probabilities(columns: Mapping[str, Any]) -> dict[str, float]:
    shares = columns.get("probabilities")
    if not isinstance(shares, dict):
        own = takewhile(lambda name: name != "note", columns)
        shares = {name.removeprefix(_FLAT): columns[name] for name in own if name.startswith(_FLAT)}
    try:
        return {label: float(share) for label, share in shares.items()}
    except (TypeError, ValueError):
        raise InputError(f"probabilities must be numbers, not {quote(list(shares.values()))}") from None


def _opinions(example: Example, cell: object) -> list[Opinion]:
    listed = parse_list(cell) if isinstance(cell, str) and cell else cell or []
    if not isinstance(listed, list):
        raise InputError(f"opinions must be a list, not {quote(cell)}")
    return checked_opinions(example.text, map(parse_opinion, listed))
