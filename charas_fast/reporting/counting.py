"""Gathers answers, be they a model's or saved ones, into reviews."""

import pickle
import re
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, pairwise
from operator import attrgetter
from typing import Any, NamedTuple

from charas_fast.data.example import Example
from charas_fast.data.rows import SET_ASIDE, BadRow, LeftOutRow, Reason
from charas_fast.data.tables.columns import fold_name
from charas_fast.errors import InputError
from charas_fast.inference.answers import Answers
from charas_fast.inference.questions import NONE_FOUND, NOT_ENGLISH, Question
from charas_fast.jobs.output_rows import SOURCE_ROW
from charas_fast.reporting.axes import AxisReader, ReviewRows
from charas_fast.reporting.mentions import Mention, mentions_in
from charas_fast.reporting.saved_answers import holds_probabilities
from charas_fast.reporting.tally import Gaps

COPIES, FOREIGN = "copies of an earlier row", "texts that are not English"

_NOT_THE_INPUTS = ("label", "opinions", "topic", "note", "text_column", SOURCE_ROW)
# A product's id or a shop's tells no two reviews apart.
_ID = re.compile(
    r"(review|response|respondent|submission|comment|feedback|message|tweet|post|ticket|case|record|row|user|author|"
    r"reviewer|customer)(id|uuid|url|link|no|nr|number|#|ref|key)|id|uuid|guid|permalink|#"
)
_INDEX = re.compile(r"column_1|Unnamed: 0(\.\d)?|index|__index_level_0__")  # that pandas saves before a table's own
_UNREPEATABLE_WORDS = 15  # No two people write so many alike.
_IN_ORDER = """
    SELECT number, identity, entry
    FROM (SELECT *, rowid AS at, row_number() OVER (PARTITION BY number, identity, part, place) AS copy FROM rows)
    ORDER BY number, identity, copy, part, at
"""
# Unless files were joined, a number is one row of the input, though a user's own column may differ among its answers.
_ARE_JOINED = """
    SELECT 1 FROM rows GROUP BY number, text_column HAVING count(DISTINCT part) > 1 OR count(DISTINCT place) < count(*)
"""
_ONE_ROW_A_NUMBER = """
    CREATE INDEX numbers ON rows (number, identity);
    UPDATE rows SET identity = (SELECT min(identity) FROM rows AS others WHERE others.number = rows.number);
"""


class Entry(NamedTuple):
    """What one question adds to a review."""

    number: int  # of the input's row
    identity: int  # a hash of that row's other cells
    is_unique: bool  # Those cells, with the text, can be only one review's.
    part: str | None  # the text's column, if the row has several texts
    text: str
    place: tuple[object, ...] | None  # what was asked about, if a review can have that only once
    cells: Mapping[str, str]
    mentions: list[Mention]
    note: str | None
    prompt: str | None  # the question that the text answers


@dataclass
class _OpenReview:
    text: str
    entries: list[Entry] = field(default_factory=list)
    places: set[object] = field(default_factory=set)


def entries_in(chunks: Iterable[Answers], axes: AxisReader, gaps: Gaps) -> Iterator[Entry]:
    """Blank and bad rows, and texts that the model cannot read, are only counted, in `gaps`."""
    for answers in chunks:
        mentions, ends = mentions_in(answers), pairwise(answers.offsets.tolist())
        for question, text, (start, end) in zip(answers.questions, answers.questions.texts, ends, strict=True):
            reason = question.unread.reason if isinstance(question.unread, LeftOutRow) else None
            if reason in SET_ASIDE:  # The reader has counted it.
                continue
            if text is None or isinstance(question.unread, BadRow) or reason is Reason.BLANK:
                gaps.add_unread(question.line)
            elif question.note == NOT_ENGLISH:
                gaps.set_aside[FOREIGN] += not question.is_further
            else:
                columns = question.columns
                names, ids = _inputs_among(tuple(columns))
                is_long = text.count(" ") >= _UNREPEATABLE_WORDS
                is_unique = (is_long and bool(names)) or any(columns[name] not in (None, "") for name in ids)
                # One text may hold several opinions with a NULL target.
                place = None if question.is_further or reason is Reason.NULL_TARGET else _place(question)
                note = None if start < end else question.note or NONE_FOUND
                row = (
                    question.number,
                    _checksum([columns[name] for name in names]),
                    is_unique,
                    columns.get("text_column"),
                )
                yield Entry(*row, text, place, axes.cells(columns), mentions[start:end], note, question.prompt)


def in_input_order(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Saved answers may have been sorted, or several files of them joined. All are read before this returns."""
    rows = (
        (
            own.number,
            own.identity,
            own.part and _checksum(own.part),
            _checksum((own.part, own.text)),
            hash(own.place),
            pickle.dumps(own[2:]),  # all but the number and the identity, as a plain tuple, which is quicker
        )
        for own in entries
    )
    store = sqlite3.connect("")  # a temporary file with no name
    try:
        store.execute("CREATE TABLE rows (number, identity, text_column, part, place, entry)")
        store.executemany("INSERT INTO rows VALUES (?, ?, ?, ?, ?, ?)", rows)
        has_several_texts = store.execute("SELECT 1 FROM rows WHERE text_column").fetchone()
        if has_several_texts and not store.execute(_ARE_JOINED).fetchone():
            store.executescript(_ONE_ROW_A_NUMBER)
        ordered = store.execute(_IN_ORDER)
    except BaseException as error:
        store.close()
        if isinstance(error, sqlite3.OperationalError):
            raise InputError(
                f"cannot keep the answers in a temporary file: {error}; name another folder in TMPDIR"
            ) from error
        raise

    def read() -> Iterator[Entry]:
        with closing(store):
            yield from (Entry(number, identity, *pickle.loads(entry)) for number, identity, entry in ordered)

    return read()


def gather_reviews(entries: Iterable[Entry], gaps: Gaps) -> Iterator[ReviewRows]:
    """A review that is an earlier one again, in every cell, counts once if that cannot be chance."""
    seen: set[int] = set()
    for review in _reviews(entries):
        if review.entries[0].is_unique:
            asked = frozenset((own.identity, own.place, own.prompt) for own in review.entries)
            if (key := hash((review.text, asked))) in seen:
                gaps.set_aside[COPIES] += 1
                continue
            seen.add(key)
        rows = ReviewRows(review.text, [])
        for entry in review.entries:
            rows.add(entry.cells, entry.mentions)
            if entry.note:
                gaps.unlabelled[entry.note] += 1
        yield rows


def _reviews(entries: Iterable[Entry]) -> Iterator[_OpenReview]:
    """Neighbouring rows of the input with one text are one review, until an aspect repeats with the same opinions."""
    earlier: dict[object, _OpenReview] = {}
    for _, of_number in groupby(entries, attrgetter("number")):
        current: dict[object, _OpenReview] = {}
        for text, own in _by_text(of_number):
            key = text, own[0].prompt
            review, places = current.get(key) or earlier.pop(key, None), {entry.place for entry in own} - {None}
            if review is None or not review.places.isdisjoint(places):
                yield from filter(None, [review])
                review = _OpenReview(text)
            review.entries += own
            review.places |= places
            current[key] = review
        yield from earlier.values()
        earlier = current
    yield from earlier.values()


def _by_text(entries: Iterable[Entry]) -> Iterator[tuple[str, list[Entry]]]:
    """A row's several texts, such as what was liked and what was not, are one person's review: they are joined."""
    for (_, is_alone), run in groupby(entries, lambda entry: (entry.identity, entry.part is None)):
        if is_alone:
            yield from ((entry.text, [entry]) for entry in run)
            continue
        starts: dict[tuple[Any, str], int] = {}
        joined, moved = "", []
        for entry in sorted(run, key=lambda entry: str(entry.part)):
            if (entry.part, entry.text) not in starts:
                joined += "\n\n" * bool(joined)
                starts[entry.part, entry.text], joined = len(joined), joined + entry.text
            shift = starts[entry.part, entry.text]
            moved.append(entry._replace(mentions=[mention.moved(shift) for mention in entry.mentions]))
        yield joined, moved


@lru_cache(64)
def _inputs_among(columns: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The columns that `predict` did not add, and those of them that hold a review's or a person's id."""
    names = [name for name in columns if name not in _NOT_THE_INPUTS and not holds_probabilities(name)]
    shares = next((at for at, name in enumerate(columns) if holds_probabilities(name)), 0)
    names = [name for name in names if name not in ("question", "request") or name not in columns[:shares]]
    if SOURCE_ROW in columns:
        names = [
            name for name in names if not (_INDEX.fullmatch(name) and name in columns[: columns.index(SOURCE_ROW)])
        ]
    return names, [name for name in names if _ID.fullmatch(fold_name(name))]


def _checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())


def _place(question: Question) -> tuple[object, ...]:
    """What was asked about, which a review can have only once."""
    listed = question.columns.get("opinions")
    if isinstance(asked := question.asked, Example):
        return asked.aspect, asked.start, str(asked.opinions or listed)
    return None, None, str(listed)
