"""What a command asks a model about each input row, or why it asks nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from charas_fast.data import Example, limits
from charas_fast.data.aspects import find_mentions
from charas_fast.data.example import is_bare
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, Reason, as_text_alone
from charas_fast.errors import InputError

FIELDS = ("text", "text_pair", "aspect", "start", "end")
TOO_MANY = "too many mentions of the aspects"

_NOTES = {
    Reason.BLANK: "text is blank",
    Reason.NO_ASPECT: "no aspect",
    Reason.NULL_TARGET: "no aspect: the target is NULL",
}


@dataclass(frozen=True)
class Question:
    """An input row, or one mention in it. Without an example, `note` says why, and `cells` holds its remains.

    A text that its file lists as having no aspect has both an example and a note: it may be searched, but not judged.
    """

    line: int
    columns: Mapping[str, Any]
    example: Example | None = None
    note: str | None = None
    cells: Mapping[str, Any] = field(default_factory=dict)

    @property
    def fields(self) -> dict[str, Any]:
        cells = vars(self.example) if self.example else self.cells
        return {name: cells.get(name) for name in FIELDS}

    def declined(self, note: str) -> "Question":
        return replace(self, example=None, note=note, cells=self.fields)


def split_terms(aspects: str) -> list[str]:
    if terms := [term.strip() for term in aspects.split(",") if term.strip()]:
        return terms
    raise InputError("--aspects names no term; list some, as in --aspects fan,battery")


def ask(records: Iterable[FileRow], terms: Sequence[str]) -> Iterator[Question]:
    """A question a record, in order. A text with no aspect of its own makes one for each mention of a term."""
    for record in records:
        if isinstance(record, BadRow):
            yield Question(record.line, record.columns, note=record.cause, cells=record.cells)
        elif isinstance(record, ExampleRow):
            yield from _mentions(Question(record.line, record.columns, record.example), terms)
        elif record.reason in _NOTES:  # The others repeat a row that is answered.
            question = Question(record.line, record.columns, note=_NOTES[record.reason], cells={"text": record.text})
            if record.reason is Reason.NO_ASPECT and isinstance(alone := as_text_alone(record), ExampleRow):
                question = replace(question, example=alone.example)
            yield from _mentions(question, terms)


def _mentions(question: Question, terms: Sequence[str]) -> Iterator[Question]:
    if not (terms and question.example and is_bare(question.example)):
        yield question
        return
    text = question.example.text
    spans = sorted({span for term in terms for span in find_mentions(text, term)})
    if not spans:
        yield question.declined("mentions none of the aspects")
    elif len(spans) > limits.ASPECTS:
        yield question.declined(f"{TOO_MANY}: {len(spans):,}; the limit is {limits.ASPECTS:,}")
    else:
        yield from (replace(question, example=Example(text, start=start, end=end), note=None) for start, end in spans)
