"""CSV and its kin, with commas, semicolons, tabs or bars between the cells."""

import csv
import re
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from itertools import chain, repeat
from typing import Any, NamedTuple

from charas_fast.data import limits
from charas_fast.data.aspects import BEGIN_MARK, LABEL_MARK
from charas_fast.data.example import POLARITIES
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.rows import FileRow
from charas_fast.data.source import Source
from charas_fast.data.tables import grid
from charas_fast.data.tables.formula_guard import GUARD, unguarded
from charas_fast.data.tables.header import HEADER_WITHIN, Cells, find_header, header_score, is_figure, is_numbered

_DELIMITERS = ",;\t|"
_ONE_COLUMN = "\ud800"  # a delimiter that no text can hold
_TITLES = 4  # lines
_SUFFIXES = (".csv", ".tsv")
_AMOUNT = re.compile(r"(?<=[ $€£])\d{1,3}(,\d{3})+(?!\d)")  # in a sentence
_NAME = re.compile(r"[^.!?$[{<]{0,40}")


class _Header(NamedTuple):
    score: tuple[int, bool]
    is_first: bool
    delimiter: str
    names: list[str]


def has_header(source: Source, options: ReadOptions) -> bool:
    if not (header := _find_header(source, options)):
        return False
    fields, is_several = header.score
    if source.head_lines[0].startswith(("{", "[{", "<?xml")):
        return False
    if source.suffix in _SUFFIXES or fields > 1 or (header.is_first and is_several):
        return True
    # A line of prose may hold the word "review" between two commas, and an aspect may be that word.
    return (
        (header.is_first or is_several)
        and all(map(_NAME.fullmatch, header.names))
        and _is_alone_or_regular(source, header)
    )


def lacks_header(source: Source, options: ReadOptions) -> bool:
    """Whether it is a table all the same, which must not pass for plain lines."""
    if source.suffix in _SUFFIXES or is_numbered(options):
        return True
    is_named = any(map(options.names, options.columns))
    if is_named and not any(mark in source.head_text for mark in ("$T$", BEGIN_MARK, LABEL_MARK)):
        return True
    return any(_is_regular(source, delimiter) for delimiter in _DELIMITERS)


def read(source: Source, options: ReadOptions) -> Iterator[FileRow]:
    csv.field_size_limit(max(csv.field_size_limit(), limits.ROW_CHARACTERS))
    dialect: dict[str, Any]
    if not is_numbered(options) and (header := _find_header(source, options)):
        is_spaced = len(header.names) > 1 and all(name.startswith(" ") for name in header.names[1:])
        dialect = {
            "delimiter": header.delimiter if len(header.names) > 1 else _ONE_COLUMN,
            "skipinitialspace": is_spaced,
        }
    elif "text" not in options.columns and _opens_with_lone_question(source):
        dialect = {"delimiter": _ONE_COLUMN}
    else:
        best = max(
            _DELIMITERS, key=lambda delimiter: (_regularity(source.head_lines, delimiter), _width(source, delimiter))
        )
        dialect = {"delimiter": best}
    return grid.read(source, options, lambda: _rows(source, dialect), ragged=False)


def _opens_with_lone_question(source: Source) -> bool:
    first = source.head_lines[0]
    is_one_cell = re.fullmatch(r'"[^"]*\?\s*"|[^,;\t|]*\?', first)
    return bool(is_one_cell) and not any(_is_regular(source, delimiter) for delimiter in _DELIMITERS)


def _rows(source: Source, dialect: dict[str, Any]) -> Iterator[Cells]:
    delimiter = dialect["delimiter"]
    may_be_unquoted = delimiter in ("\t", _ONE_COLUMN)
    coming, again = source.raw_lines(), deque[tuple[int, str]]()
    taken: list[tuple[int, str]] = []  # the lines of the row being read
    width, names = 0, list[str]()

    def lines() -> Iterator[str]:
        """It starts anew when lines are to be read again."""
        size = 0
        for numbered in chain(map(deque.popleft, repeat(again, len(again))), coming):
            size = (size if taken else 0) + len(numbered[1])
            taken.append(numbered)
            if size > limits.ROW_CHARACTERS:
                raise source.error(
                    taken[0][0], f"a row runs past {limits.ROW_CHARACTERS:,} characters; is a quote left open?"
                )
            yield numbered[1]

    reader = csv.reader(lines(), strict=True, **dialect)
    while True:
        del taken[:]
        try:
            values = next(reader)
        except StopIteration:
            return
        except csv.Error:
            values = None
        line, first = taken[0]
        if values is None or (len(values) > width and '"' in first):
            padded = _without_padding([text for _, text in taken], dialect)
            values = padded if values is None or (padded and len(padded) == width) else values
        if (values is None and may_be_unquoted) or (values and taken[1:] and _are_rows(taken, delimiter, width)):
            source.note("quotes that are not CSV's are read as part of their text")
            values = first.rstrip("\r\n").split(delimiter)
            again.extendleft(reversed(taken[1:]))
            del taken[1:]
            reader = csv.reader(lines(), strict=True, **dialect)
        if values is None:
            if taken[1:]:  # Rows may have been swallowed, so skipping it is not safe.
                raise source.error(line, "a quote opens here and is not closed properly")
            cause = 'a stray quote or carriage return; put the cell in quotes, and double its own: "a ""b"" c"'
            yield Cells(line, [first.strip()], cause)
            continue
        width = width if width > 1 else len(values)
        if values[limits.SHEET_COLUMNS :]:
            raise source.error(line, f"a row has {len(values):,} cells, and the limit is {limits.SHEET_COLUMNS:,}")
        if not names and line <= HEADER_WITHIN and "text" in (folded := [name.strip().lower() for name in values]):
            names = folded  # It may be a file that the writers made.
        if taken[1:] or ("'" in first and GUARD.search(first)):
            values = unguarded(values, names)
        yield Cells(line, values, None, taken[-1][1][-1:] not in "\r\n")


def _are_rows(lines: list[tuple[int, str]], delimiter: str, width: int) -> bool:
    """Whether two stray quotes have joined these lines, each of which is a whole row like the others."""
    rows = [text.rstrip("\r\n").split(delimiter) for _, text in lines if text.strip()]
    shapes = {tuple(map(is_figure, row)) for row in rows}
    if width < 2 or len(rows) < 2 or any(len(row) != width or '""' in "".join(row) for row in rows):
        return False
    is_prose = any(cell.startswith(" ") for row in rows for cell in row[1:])
    has_figures = any(map(all, zip(*shapes, strict=True)))  # in one column of every row, as ids or stars are
    return (delimiter == "\t" or not is_prose) and (has_figures or len(rows) > 2)


def _without_padding(lines: list[str], dialect: dict[str, Any]) -> list[str] | None:
    """The row, if all that is wrong with it is spaces around its quotes."""
    tight = re.sub(f'" +(?={re.escape(dialect["delimiter"])}|[\r\n]*\\Z)', '"', "".join(lines))
    try:
        return next(csv.reader([tight], strict=True, **{**dialect, "skipinitialspace": True}))
    except csv.Error:
        return None


def _split(lines: Iterable[str], delimiter: str) -> list[list[str]]:
    """Each line apart, leniently: good enough to recognise a table by."""
    return [next(csv.reader([re.sub("[\r\n\0]", " ", line)], delimiter=delimiter), []) for line in lines]


def _find_header(source: Source, options: ReadOptions) -> _Header | None:
    # By the header's names: csv.Sniffer and CleverCSV fail under a title, and on one column of prose with commas.
    tables = [_split(source.head_lines[:HEADER_WITHIN], delimiter) for delimiter in _DELIMITERS]
    headers = [
        _Header(header_score([name.replace('"', "") for name in names], options), at == 0, delimiter, names)
        for at, splits in enumerate(zip(*tables, strict=True))
        for delimiter, names in zip(_DELIMITERS, splits, strict=True)
    ]
    best = max(headers, key=lambda header: header.score)
    if not best.score[0]:
        return None
    for delimiter, rows in zip(_DELIMITERS, tables, strict=True) if len(best.names) == 1 else ():
        if not find_header([Cells(*row) for row in enumerate(rows)], options) and _is_regular(source, delimiter):
            return None  # It is the title of a wider table.
    # Stripping the line took the tab after an unnamed first column.
    if len(best.names) == 1 and re.search(f"^\t{re.escape(best.names[0])}\r?$", source.head_text, re.MULTILINE):
        return best._replace(delimiter="\t", names=["", *best.names])
    return best


def _is_alone_or_regular(source: Source, header: _Header) -> bool:
    if len(header.names) == 1 or not header.names[0]:
        return True
    rows = _split(source.head_lines, header.delimiter)
    below = rows[rows.index(header.names) + 1 :] if header.names in rows else rows
    return 2 * sum(len(row) == len(header.names) for row in below) > len(below)


def _width(source: Source, delimiter: str) -> int:
    return len(_split(source.head_lines[:1], delimiter)[0])


def _is_regular(source: Source, delimiter: str) -> bool:
    """Whether most lines are rows of cells, under a title if there is one."""
    lines = source.head_lines
    titles = next((at for at, line in enumerate(lines[:_TITLES]) if delimiter in line), 0)
    return _regularity(lines[titles:], delimiter) > 0.6


def _regularity(lines: list[str], delimiter: str) -> float:
    """The share of lines that have a label in a cell of its own, or else one same number of cells."""
    texts = (_AMOUNT.sub("0", line.partition(LABEL_MARK)[0].strip()) for line in lines)
    rows = [row for row in _split(texts, delimiter) if row]
    labelled = sum(any(cell.strip().lower() in POLARITIES for cell in row[1:]) for row in rows)
    widths = Counter(
        1 + sum(_is_cell(cell, delimiter) for cell in row[1:])
        for row in rows
        if delimiter == "\t" or not _is_sentence(row)
    )
    regular = max((count for width, count in widths.items() if width > 1 and count > 1), default=0)
    return max(labelled, regular) / max(len(rows), 1)


def _is_sentence(row: list[str]) -> bool:
    """Whether it runs on to a full stop, with no id, number or class among its cells."""
    return row[-1].endswith((".", "!", "?")) and all(" " in cell.strip() for cell in row)


def _is_cell(cell: str, delimiter: str) -> bool:
    """Prose puts a space after a comma or a semicolon; programs do not."""
    return delimiter == "\t" or cell.strip().isdecimal() or (bool(cell) and not cell[0].isspace())
