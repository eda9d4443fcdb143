"""Rows under a header, from a CSV file or a workbook's sheet."""

import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import islice, takewhile
from typing import Any, NamedTuple

from charas_fast.arguments import argument
from charas_fast.data.cells import is_list, read_fields, split_row
from charas_fast.data.columns import choose, field_of, first_lacking, missing, unused_name
from charas_fast.data.example import is_bare, quote
from charas_fast.data.limits import TEXT_CHARACTERS
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, LeftOutRow, Reason, marks, whole_number
from charas_fast.data.source import Source
from charas_fast.errors import InputError

HEADER_WITHIN = 30  # rows

_SPREADSHEET_ERROR = re.compile(r"#(NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|SPILL!|ERROR!|N/A)|Err:5\d\d")
_UNTIDY = re.compile(r"\A\s+|\r(?=\n)")


class Cells(NamedTuple):
    line: int
    values: Sequence[Any]
    fault: str | None = None


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def header_score(values: Sequence[Any], options: ReadOptions) -> tuple[int, bool]:
    """How like a header a row is: how many fields it names (0 unless the text is one), and if it has several cells."""
    names = [value for value in values if isinstance(value, str) and value.strip()]
    fields = {field_of(name, options) for name in names} - {None}
    return len(fields) if "text" in fields else 0, len(names) > 1 and not names[1].startswith(" ")


def find_header(rows: Iterable[Cells], options: ReadOptions) -> Cells | None:
    filled = islice(_filled(rows), HEADER_WITHIN)
    best = max(filled, key=lambda row: header_score(row.values, options), default=None)
    return best if best and header_score(best.values, options)[0] else None


def is_numbered(options: ReadOptions) -> bool:
    """Whether columns are given by their place, which means that there is no header."""
    given = [str(name) for name in options.columns.values() if name != ""]
    return "text" in options.columns and bool(given) and all(re.fullmatch(r"[1-9]\d{0,3}", name) for name in given)


def read(
    source: Source, options: ReadOptions, rows: Callable[[], Iterator[Cells]], *, ragged: bool
) -> Iterator[FileRow]:
    """`rows` starts from the top at each call. Unless `ragged`, a row may not be wider than the header."""
    header = _header(source, options, rows)
    names, chosen = _columns(source, options, header)
    above = takewhile(lambda row: row.line < header.line, rows())
    if titles := len(list(_filled(above))):
        source.note(f"the header is on line {header.line}; the {titles} line(s) above it are taken for a title")

    def body() -> Iterator[Cells]:
        return (row for row in rows() if row.line > header.line)

    first_aspect = _first_cell(body(), chosen["aspect"]) if "aspect" in chosen else None
    if options.require_labels and "label" not in chosen and not is_list(first_aspect):
        raise source.error(max(header.line, 1), missing("label", names, options))
    unnamed = {name for name, cell in zip(names, header.values, strict=True) if is_blank(cell)}
    has_one_column = len(names) - len(unnamed) == 1
    for line, values, fault in _with_gaps(body()) if has_one_column else _filled(body()):
        if not fault and all(map(is_blank, values)):
            yield LeftOutRow(line, Reason.BLANK)
            continue
        if len(names) > 1 and list(values) == list(header.values):
            yield LeftOutRow(line, Reason.HEADER)
            continue

        fields, columns = split_row(names, [*values, *[None] * len(names)][: len(names)], chosen)
        columns = {name: value for name, value in columns.items() if name not in unnamed or not is_blank(value)}
        if extra := [(at, value) for at, value in enumerate(values) if at >= len(names) and not is_blank(value)]:
            columns |= {unused_name(f"column_{at + 1}", names): value for at, value in extra}
            if not ragged and not fault:
                fault = f"{len(values)} cells for {len(names)} columns; put a text that holds the delimiter in quotes"
        if fault:
            yield BadRow(line, fault, fields, columns=columns)
        else:
            yield from _read_cells(line, fields, columns, options, has_aspects=first_aspect is not None)


def _filled(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if row.fault or not all(map(is_blank, row.values)))


def _with_gaps(rows: Iterable[Cells]) -> Iterator[Cells]:
    """In a table of one column, an empty line is a blank cell, unless only such lines follow it."""
    first_empty = None
    for row in rows:
        if not row.values:
            first_empty = first_empty or row.line
            continue
        yield from (Cells(line, []) for line in range(first_empty or row.line, row.line))
        yield row
        first_empty = None


def _first_cell(rows: Iterator[Cells], at: int) -> object:
    return next((cell for row in rows for cell in row.values[at : at + 1] if not is_blank(cell)), None)


def _header(source: Source, options: ReadOptions, rows: Callable[[], Iterator[Cells]]) -> Cells:
    top = list(islice(_filled(rows()), HEADER_WITHIN))
    if not top:
        raise InputError(f"{source.name} has no rows that can be read")
    if is_numbered(options):
        width = max(len(top[0].values), *(int(number or 0) for number in options.columns.values()))
        if width > max(len(row.values) for row in top):
            raise source.error(top[0].line, f"there is no column {width}")
        return Cells(0, [str(number + 1) for number in range(width)])
    if header := find_header(top, options):
        return header
    widest = max(top, key=lambda row: sum(not is_blank(value) for value in row.values))
    cause = missing("text", [str(value) for value in widest.values if value is not None], options)
    counted = argument("columns", {"text": 1, "label": 2})
    raise source.error(widest.line, f"{cause}. Without a header, count them from 1: {counted}")


def _columns(source: Source, options: ReadOptions, header: Cells) -> tuple[list[str], dict[str, int]]:
    given = [f"column_{at + 1}" if is_blank(cell) else str(cell).strip() for at, cell in enumerate(header.values)]
    try:
        chosen = choose(given, options)
    except InputError as error:
        raise source.error(header.line, str(error)) from None
    if field := first_lacking(chosen, options):
        raise source.error(max(header.line, 1), missing(field, given, options))
    source.columns.update({field: given[at] for field, at in chosen.items()})
    names: dict[str, None] = {}
    for name in given:
        names[unused_name(name if header.line else f"column_{name}", names)] = None
    return list(names), chosen


def _read_cells(
    line: int, fields: dict[str, Any], columns: dict[str, Any], options: ReadOptions, *, has_aspects: bool
) -> Iterator[FileRow]:
    for name in ("text", "aspect", "text_pair"):
        value = fields.get(name)
        if value is not None:
            fields[name] = str(value)  # a sheet's cell may hold a number
        if isinstance(value, str) and _SPREADSHEET_ERROR.fullmatch(value.strip()):
            cause = f"the {name} is {quote(value)}, an error that a spreadsheet left in its place"
            yield BadRow(line, cause, fields, columns=columns)
            return
    for row in read_fields(line, _count_stray_spaces(fields), columns, options):
        if not isinstance(row, ExampleRow):
            yield row
        elif has_aspects and is_bare(row.example) and row.example.opinions is None:
            yield LeftOutRow(line, Reason.NO_ASPECT, row.example.text, columns=columns)
        else:
            yield row if options.for_prediction else _tidied(row)


def _tidy(text: str) -> str:
    return _UNTIDY.sub("", text).rstrip()


def _kept(text: str) -> list[int]:
    """The place in `text` of each character of `_tidy(text)`."""
    dropped = {at for match in _UNTIDY.finditer(text) for at in range(*match.span())}
    return [at for at in range(len(text.rstrip())) if at not in dropped]


def _count_stray_spaces(fields: dict[str, Any]) -> dict[str, Any]:
    """Move offsets that were counted before the text gained a leading space or a carriage return."""
    text, aspect = fields["text"], fields.get("aspect")
    if not text or not aspect or len(text) > TEXT_CHARACTERS or not _UNTIDY.search(text):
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
