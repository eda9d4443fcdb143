"""A table with a row for each opinion, as `review` writes one, read as a row for each aspect."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

from charas_fast.data.example import Example, is_bare, text_key
from charas_fast.data.ingest import Reader
from charas_fast.data.rows import ExampleRow, FileRow, LeftOutRow, Reason, as_text_alone, make_row, under_question
from charas_fast.data.tables.columns import field_of
from charas_fast.data.writers.correction_sheet import NO_OPINION, is_mark_column

_Cells = tuple[FileRow, Example, str]  # a row, its example, and its opinion's words or ""


def by_aspect(rows: Iterable[FileRow], reader: Reader) -> Iterator[FileRow]:
    """The rows of any other file come back as they are."""
    field = cache(lambda name: field_of(name, reader.options))
    held = reader.source.columns

    def cells(row: FileRow) -> _Cells | None:
        column = next((name for name in row.columns if field(name) == "opinion"), None) if "aspect" in held else None
        if column is None or not isinstance(alone := as_text_alone(row), ExampleRow):
            return None
        words = "" if row.columns[column] is None else str(row.columns[column]).strip()
        return row, alone.example, "" if words.upper() == NO_OPINION else words

    def merged(review: Sequence[_Cells]) -> Iterable[FileRow]:
        kept: dict[object, FileRow] = {}
        for own in review:
            row = _placed(*own, has_offsets="start" in held or "ordinal" in held, is_alone=len(review) == 1)
            others = [
                cell
                for name, cell in row.columns.items()
                if field(name) not in ("opinion", "label", "request") and not is_mark_column(name)
            ]
            is_named = isinstance(row, ExampleRow) and row.example.aspect is not None
            place = (row.example.aspect, row.example.start) if isinstance(row, ExampleRow) and is_named else own[2]
            kept.setdefault((place, repr(others)), row)
        return kept.values()

    for text, run in groupby(((row, cells(row)) for row in rows), key=lambda pair: pair[1] and text_key(pair[1][1])):
        if text is None:
            yield from (row for row, _ in run)
        else:
            yield from (row for review in _reviews(own for _, own in run if own) for row in merged(review))


def _reviews(run: Iterable[_Cells]) -> Iterator[list[_Cells]]:
    """An aspect and an opinion that are paired more often than the text has them start another review."""
    review: list[_Cells] = []
    seen: Counter[tuple[str, str]] = Counter()
    for row, example, words in run:
        pair = example.aspect or "", words
        aspects, opinions = (max(example.text.count(part), 1) if part else 1 for part in pair)
        if seen[pair] >= aspects * opinions:
            yield review
            review, seen = [], Counter()
        seen[pair] += 1
        review.append((row, example, words))
    yield review


def _placed(row: FileRow, example: Example, words: str, *, has_offsets: bool, is_alone: bool) -> FileRow:
    """With its aspect at the mention nearest its opinion, as `train` reads it."""
    start, end = (example.start, example.end) if has_offsets else (None, None)
    fields = example.text, example.aspect, start, end
    placed = make_row(row.line, *fields, opinions=[words], question=example.question) if words else None
    if isinstance(placed, ExampleRow):
        return replace(placed, columns=row.columns, number=row.number)
    if is_bare(example) and not is_alone:  # To search its text would repeat the review's other rows.
        left_out = LeftOutRow(row.line, Reason.NULL_TARGET, example.text, columns=row.columns, number=row.number)
        return under_question(left_out, example.question)
    return row
