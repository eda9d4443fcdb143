"""What each column of a table or key of an object is read as, worked out once for all its rows."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from charas_fast.arguments import argument
from charas_fast.data import limits
from charas_fast.data.aspects import find_mentions
from charas_fast.data.example import quote
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.labels import is_placeholder, yes_or_no
from charas_fast.data.rows import FileRow, make_row, under_question, whole_number
from charas_fast.data.source import Source
from charas_fast.data.tables.cells import SPAN_COLUMNS, is_blank, is_list, lists_spans, read_fields, split_row
from charas_fast.data.tables.columns import choose, distinct_names, field_of, text_places, unused_name
from charas_fast.data.tables.headings import heading_question
from charas_fast.errors import InputError

ReadFields = Callable[[int, dict[str, Any], dict[str, Any]], list[FileRow]]

SAMPLE_ROWS = 100  # that show what a column holds
_QUESTION_ID = re.compile(r"[A-Za-z]{0,8}[\W_]?\d\S*")
SPREADSHEET_ERROR = re.compile(r"\s*(#(NAME\?|VALUE!|REF!|DIV/0!|NUM!|NULL!|SPILL!|ERROR!|N/A)|Err:5\d\d)\s*\Z")


class ColumnPlan:
    """Turns the values under one list of names into rows: one for each text, or for each aspect that is listed.

    `headings` are the further rows of a survey's header, where a column named `Q5` has its question.
    """

    def __init__(
        self,
        names: Sequence[str],
        source: Source,
        options: ReadOptions,
        *,
        read: ReadFields | None = None,
        sheet: str | None = None,
        headings: Sequence[Sequence[Any]] = (),
    ) -> None:
        self.chosen = choose(names, options)
        source.columns.update({field: names[at] for field, at in self.chosen.items()})
        self.texts = text_places(names, options) if options.has_several_texts else [self.chosen["text"]]
        self._read = read or partial(read_fields, source=source, options=options)
        self._origin = {} if sheet is None else {"sheet": sheet}
        own = [*self._origin, *["text_column"] * options.has_several_texts]
        self.names = distinct_names([unused_name(f"input_{name}", names) if name in own else name for name in names])
        self._question = self.chosen.pop("question", None)
        self._headed: dict[int, str | None] = {}
        if (options.for_prediction or options.reads_headings) and options.question is self._question is None:
            for at in self.texts:
                each = (heading_question(row[at]) for row in (*headings, names) if at < len(row))
                self._headed[at] = next(filter(None, each), None)
        # The model of a prediction may read no questions, and a report may compare them, so their column stays.
        used = [*self.texts, None if options.for_prediction else self._question]
        self._others = [(name, at) for at, name in enumerate(self.names) if at not in used]
        # A text with nothing else to it takes a short way, unless one of these cells lists spans.
        self._is_plain = len(self.chosen) == 1 and (read is None or options.for_prediction)
        self._may_list = [
            at for name, at in self._others if name.lower() in SPAN_COLUMNS or field_of(name, options) == "label"
        ]

    def rows(self, line: int, values: Sequence[Any]) -> list[FileRow]:
        if len(self.texts) > 1:
            return self._several(line, values)
        question = self._headed.get(self.texts[0]) if self._question is None else values[self._question]
        rows = self._of_one(line, values)
        return rows if question is None else [under_question(row, question) for row in rows]

    def _of_one(self, line: int, values: Sequence[Any]) -> list[FileRow]:
        text = values[self.texts[0]]
        is_plain = self._is_plain and type(text) is str and not SPREADSHEET_ERROR.match(text)
        for at in self._may_list:
            is_plain = is_plain and not lists_spans(values[at])
        if not is_plain:
            return self._read(line, *self.split(values))
        row = make_row(line, text)
        row.columns = columns = {**self._origin}
        for name, at in self._others:
            columns[name] = values[at]
        return [row]

    def split(self, values: Sequence[Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The fields, and the other columns."""
        fields, columns = split_row(self.names, values, self.chosen)
        return fields, self._origin | {name: columns[name] for name, _ in self._others if name in columns}

    def _several(self, line: int, values: Sequence[Any]) -> list[FileRow]:
        """A blank text beside a filled one is no row. Spans in another cell would not say which text they are in."""
        rows = []
        for at in [at for at in self.texts if not is_blank(values[at])] or self.texts[:1]:
            columns = self._origin | {"text_column": self.names[at]} | {name: values[i] for name, i in self._others}
            (row,) = self._read(line, {"text": values[at]}, {})
            row.columns = columns
            rows.append(under_question(row, self._headed[at]) if self._headed.get(at) else row)
        return rows


def without_false_friends(sample: Iterable[Mapping[str, Any]], source: Source, options: ReadOptions) -> ReadOptions:
    """Free the columns that have a usual name and, by the values in these rows, another meaning.

    A survey's "Term" is a semester, a "target" is a class, "Start" is a time, and "Request" is a ticket's number.
    """
    fits: dict[str, list[bool]] = {field: [] for field in _FITS}
    names: dict[str, str] = {}
    for row in sample:
        fields = {field: (name, cell) for name, cell in row.items() if (field := field_of(name, options))}
        text = str(fields.get("text", (None, ""))[1])
        for field in fields.keys() & (fits.keys() - options.columns.keys()):
            name, cell = fields[field]
            if not is_blank(cell) and not is_placeholder(str(cell)) and cell != "noaspectterm":
                names[field] = name
                fits[field].append(_FITS[field](name, cell, text))
    is_placed = any(fits["start"])
    freed = [field for field in ("start", "ordinal") if fits[field] and not any(fits[field])]
    freed += [field for field in ("request", "question") if 2 * sum(fits[field]) < len(fits[field])]
    freed += ["aspect"] * (2 * sum(fits["aspect"]) < len(fits["aspect"]) and not (is_placed and any(fits["aspect"])))
    if "aspect" in freed:
        named = argument("columns", {"aspect": names["aspect"]})
        cause = f"the values of {quote(names['aspect'])} are not words of their texts"
        source.note(f"{cause}, so it is an ordinary column; if they are aspects, pass {named}")
    freed += ["end"] * ("start" in freed and "end" not in options.columns)
    return replace(options, columns={**options.columns, **dict.fromkeys(freed, "")})


def _is_aspect(name: str, cell: Any, text: str) -> bool:
    if "aspect" in name.lower() or is_list(cell) or lists_spans(cell):
        return True
    term = str(cell)[: limits.TERM_CHARACTERS]
    return any(map(str.isalpha, term)) and bool(find_mentions(text, term))


def _is_place(name: str, cell: Any, text: str) -> bool:
    try:
        return (whole_number("", cell) or 0) <= 4 * len(text)  # Bytes may have been counted.
    except InputError:
        return False


def _is_mark(name: str, cell: Any, text: str) -> bool:
    try:
        return yes_or_no(name, cell) is not None
    except InputError:
        return False


_FITS: dict[str, Callable[[str, Any, str], bool]] = {
    "aspect": _is_aspect,
    "start": _is_place,
    "ordinal": _is_place,
    "request": _is_mark,
    "question": lambda name, cell, text: isinstance(cell, str) and not _QUESTION_ID.fullmatch(cell.strip()),
}
