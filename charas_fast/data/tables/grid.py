"""Rows under a header, from a CSV file, a workbook's sheet or Parquet."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import dropwhile, islice, zip_longest
from typing import Any

from charas_fast.data.example import is_bare, quote
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.labels import MISSING
from charas_fast.data.limits import TEXT_CHARACTERS
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, LeftOutRow, Reason, marks, warned, whole_number
from charas_fast.data.source import Source
from charas_fast.data.tables.cells import is_blank, is_list, lists_spans, read_fields, span_column
from charas_fast.data.tables.column_plan import SAMPLE_ROWS, SPREADSHEET_ERROR, ColumnPlan, without_false_friends
from charas_fast.data.tables.columns import (
    check_guessed_text,
    distinct_names,
    field_of,
    first_lacking,
    missing,
    suggest_texts,
    unused_name,
)
from charas_fast.data.tables.header import (
    HEADER_WITHIN,
    Cells,
    ask_for_text,
    evident_header,
    find_header,
    is_numbered,
    is_survey_row,
    lone_question,
    top_rows,
)
from charas_fast.data.tables.stray_rows import SHORT, StrayRows
from charas_fast.errors import InputError

Rows = Callable[[], Iterator[Cells]]  # It starts from the top at each call.

_UNTIDY = re.compile(r"\A\s+|\r(?=\n)")


def read(
    source: Source, options: ReadOptions, rows: Rows, *, ragged: bool, sheet: str | None = None
) -> Iterator[FileRow]:
    """A table whose header has to be found. Unless `ragged`, each row should be as wide as that."""
    if not (top := top_rows(rows())):
        raise InputError(f"{source.name} has no rows that can be read")
    header = evident_header(top, options) if is_numbered(options) else find_header(top, options)
    if not header and "text" not in options.columns and (header := lone_question(top)):
        source.note(f"line {header.line} is a question, so it is taken for the header")
        options = replace(options, columns={**options.columns, "text": _names(header.values)[0]})
    last, headings = 0, []
    if header:
        if titles := sum(row.line < header.line for row in top):
            source.note(f"the header is on line {header.line}; the {titles} line(s) above it are taken for a title")
        below = [row for row in top if row.line > header.line][:2]
        last = max((row.line for row in below if is_survey_row(row, header)), default=header.line)
        if headings := [row.values for row in below if row.line <= last]:
            source.note(f"a survey's header runs from line {header.line} to line {last}; the first names the columns")
    if is_numbered(options):
        header, options = _by_number(source, options, header, top)
    elif not header:
        raise source.error(*ask_for_text(top, options))
    sample = [row for row in top if row.line > last]

    def body() -> Iterator[Cells]:
        return dropwhile(lambda row: row.line <= last, rows())

    return _rows(source, options, header, body, sample, headings, ragged=ragged, sheet=sheet)


def _by_number(
    source: Source, options: ReadOptions, header: Cells | None, top: Sequence[Cells]
) -> tuple[Cells, ReadOptions]:
    """A header with a name for every column, and the options with those names for their numbers."""
    numbers = {field: list(map(int, options.names(field))) for field in options.columns}
    width = max(len((header or top[0]).values), *(number for some in numbers.values() for number in some))
    if width > max(len(row.values) for row in top):
        raise source.error(top[0].line, f"there is no column {width}")
    if header:
        source.note(f"line {header.line} is taken for the header")
    own = header.values if header else ()
    names = distinct_names(_names([*own, *[None] * (width - len(own))]))
    named = {field: [names[number - 1] for number in some] for field, some in numbers.items()}
    columns = {field: some if len(some) > 1 else "".join(some) for field, some in named.items()}
    return Cells(header.line if header else 0, names), replace(options, columns=columns)


def _names(header: Sequence[Any]) -> list[str]:
    return [f"column_{at + 1}" if is_blank(cell) else str(cell).strip() for at, cell in enumerate(header)]


def plan_columns(source: Source, options: ReadOptions, header: Cells, body: Rows, **about: Any) -> ColumnPlan:
    """`about` has the other arguments of `ColumnPlan`."""
    names, line = _names(header.values), max(header.line, 1)
    first = dict(zip(names, zip_longest(*(row.values for row in islice(body(), HEADER_WITHIN))), strict=False))
    if lacking := first_lacking(names, options):
        raise source.error(line, missing(*lacking, names) + suggest_texts(first) * (lacking[0] == "text"))
    # The rows that say something of an aspect may come late.
    places = [at for at, name in enumerate(names) if field_of(name, options) in ("aspect", "start", "ordinal")]
    telling = (row for row in body() if not all(is_blank(cell) for at in places for cell in row.values[at : at + 1]))
    sample = [dict(zip(names, row.values, strict=False)) for row in islice(telling, SAMPLE_ROWS if places else 0)]
    options = without_false_friends(sample, source, options)
    aspects = [
        cell
        for row in sample
        for name, cell in row.items()
        if field_of(name, options) == "aspect" and not is_blank(cell)
    ]
    read = partial(_read_cells, source=source, options=options, has_aspects=bool(aspects))
    try:
        plan = ColumnPlan(names, source, options, read=read, **about)
        check_guessed_text(names[plan.texts[0]], first, options)
    except InputError as error:
        raise source.error(line, str(error)) from None
    has_lists = any(is_list(cell) or lists_spans(cell) for cell in aspects[:1]) or span_column(names, options)
    if options.require_labels and "label" not in plan.chosen and not has_lists:
        raise source.error(line, missing("label", "", names))
    return plan


def _rows(
    source: Source,
    options: ReadOptions,
    header: Cells,
    body: Rows,
    sample: Sequence[Cells],
    headings: Sequence[Sequence[Any]],
    *,
    ragged: bool,
    sheet: str | None,
) -> Iterator[FileRow]:
    seen = (lambda: iter(sample)) if source.is_arriving else body
    plan = plan_columns(source, options, header, seen, sheet=sheet, headings=headings)
    strays = StrayRows(source, options, header, plan.texts[0], sample, ragged=ragged)
    names, count, taken = plan.names, len(plan.names), {*plan.names, "sheet", "text_column"}
    unnamed = {name for name, cell in zip(names, header.values, strict=True) if is_blank(cell)}
    number = 0
    for row, verdict in strays.judged(body()):
        line, values, extra = row.line, row.values, None
        number += verdict is not Reason.HEADER
        if len(values) != count:
            extra = {
                unused_name(f"column_{at + 1}", taken): cell
                for at, cell in enumerate(values)
                if at >= count and not is_blank(cell)
            }
            values = [*values, *[None] * count][:count]
        made: list[FileRow]
        if verdict is None:
            made = plan.rows(line, values)
        elif verdict is SHORT:
            made = [warned(one, SHORT) for one in plan.rows(line, values)]
        elif isinstance(verdict, Reason):
            made = [LeftOutRow(line, verdict, columns={} if sheet is None else {"sheet": sheet})]
        else:
            fields, columns = plan.split(values)
            made = [BadRow(line, verdict, fields, columns=columns)]
        for one in made:
            one.number = number
            if (unnamed or extra) and not isinstance(verdict, Reason):
                kept = {name: cell for name, cell in one.columns.items() if name not in unnamed or not is_blank(cell)}
                one.columns = kept | (extra or {})
            yield one


def _read_cells(
    line: int, fields: dict[str, Any], columns: dict[str, Any], source: Source, options: ReadOptions, has_aspects: bool
) -> list[FileRow]:
    for name in ("text", "aspect", "text_pair", "label"):
        value = fields.get(name)
        if name == "label" and str(value).strip() in MISSING:
            continue
        if name != "label" and not isinstance(value, list | dict | bytes | None):
            fields[name] = str(value)  # a sheet's cell may hold a number
        if isinstance(value, str) and SPREADSHEET_ERROR.match(value):
            cause = f"the {name} is {quote(value)}, an error that a spreadsheet left in its place"
            return [BadRow(line, cause, fields, columns=columns)]
    rows = read_fields(line, _count_stray_spaces(fields), columns, source, options)
    for at, row in enumerate(rows):
        if isinstance(row, ExampleRow):
            if has_aspects and is_bare(row.example) and row.example.opinions is None:
                rows[at] = LeftOutRow(line, Reason.NO_ASPECT, row.example.text, columns=columns)
            elif not options.for_prediction:
                rows[at] = _tidied(row)
    return rows


def _tidy(text: str) -> str:
    return _UNTIDY.sub("", text).rstrip()


def _kept(text: str) -> list[int]:
    """The place in `text` of each character of `_tidy(text)`."""
    dropped = {at for match in _UNTIDY.finditer(text) for at in range(*match.span())}
    return [at for at in range(len(text.rstrip())) if at not in dropped]


def _count_stray_spaces(fields: dict[str, Any]) -> dict[str, Any]:
    """Move offsets that were counted before the text gained a leading space or a carriage return."""
    text, aspect = fields["text"], fields.get("aspect")
    if (
        not isinstance(text, str)
        or not isinstance(aspect, str)
        or len(text) > TEXT_CHARACTERS
        or not _UNTIDY.search(text)
    ):
        return fields
    try:
        start, end = whole_number("start", fields.get("start")), whole_number("end", fields.get("end"))
    except InputError:  # `make_row` reports it
        return fields
    if start is None or end is None or not marks(_tidy(text), aspect, start, end):
        return fields
    if marks(text, aspect, start, end) and text[start:end] == text[start:end].strip():
        return fields
    kept = _kept(text)
    return {**fields, "start": kept[start], "end": kept[end - 1] + 1}


def _tidied(row: ExampleRow) -> ExampleRow:
    example = row.example
    text, pair = _tidy(example.text), example.text_pair and _tidy(example.text_pair)
    changes: dict[str, Any] = {"text": text, "text_pair": pair}
    if example.start is None:
        changes["aspect"] = _tidy(example.aspect or "") or None
    if text != example.text:
        moved = partial(bisect_left, _kept(example.text))
        if example.start is not None and example.end is not None:
            changes |= {"aspect": None, "start": moved(example.start), "end": moved(example.end)}
        if example.opinions:
            changes["opinions"] = [(moved(start), moved(end)) for _, start, end in example.opinions]
    return replace(row, example=replace(example, **changes))
