"""Which of a table's rows is its header, and which other rows only look like data."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice, pairwise, zip_longest
from statistics import median_low
from typing import Any

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.labels import is_placeholder, may_be_missing
from charas_fast.data.tables.cells import is_blank
from charas_fast.data.tables.columns import USUAL_NAMES, field_of, fold_name, missing, suggest_texts

HEADER_WITHIN = 30  # rows

_FIGURE = re.compile(r"[-+$€£\s]*\d[\d\s.,:/%TZ+-]*")  # a number or a date
_SHORT_NAME = re.compile(r"[^\W\d][\w-]*( [\w-]+){0,2}")
_HEADER_WORD = re.compile(
    r"(review|customer|user|respondent|order|product|star)?"
    r"(id|date|time|name|email|rating|stars|score|title|product|pros|cons|verbatim|opinion)"
)
# Qualtrics and SurveyMonkey put the questions, or their ids, in more rows under the header.
_SURVEY_NAME = re.compile(r"""\{["']importid["']:.*|startdate|recordeddate|responseid|openendedresponse""")


@dataclass(slots=True)
class Cells:
    line: int
    values: Sequence[Any]
    fault: str | None = None
    is_unended: bool = False  # The file stops with no line end after it.
    is_hidden: bool = False


def filled(rows: Iterable[Cells]) -> Iterator[Cells]:
    return (row for row in rows if row.fault or not all(map(is_blank, row.values)))


def top_rows(rows: Iterable[Cells]) -> list[Cells]:
    return list(islice(filled(rows), HEADER_WITHIN))


def is_numbered(options: ReadOptions) -> bool:
    """Whether columns are given by their place."""
    given = [name for field in options.columns for name in options.names(field)]
    return "text" in options.columns and bool(given) and all(re.fullmatch(r"[1-9]\d{0,3}", name) for name in given)


def header_score(values: Sequence[Any], options: ReadOptions) -> tuple[int, bool]:
    """How like a header a row is: how many fields it names (0 unless the text is one), and if it has several cells."""
    names = [value for value in values if isinstance(value, str) and value.strip()]
    fields = {field_of(name, options) for name in names} - {None}
    fields -= {"question", "request"} - options.columns.keys()  # As often, they are a ticket's kind.
    return len(fields) if "text" in fields else 0, len(names) > 1 and not names[1].startswith(" ")


def find_header(top: Sequence[Cells], options: ReadOptions) -> Cells | None:
    """The row that names the most fields. One usual name is too little where the row may be a title, or data."""
    scores = [header_score(row.values, options) for row in top]
    for at in sorted(range(len(top)), key=scores.__getitem__, reverse=True):
        if not (fields := scores[at][0]):
            break
        if "text" in options.columns:
            return top[at]
        texts = _texts_under(top, at, options)
        if texts and all(map(is_figure, texts)) and "text" not in map(fold_name, top[at].values):
            continue  # "Reviews" may count them.
        # Two values may have usual names too: a "Review" of "Target".
        is_sure = fields > 1 and _has_no_figure(top[at]) and not any(score[0] and score[1] for score in scores[:at])
        if is_sure or not ((fields == 1 and _is_title(top, at, options)) or _is_data(top, at, texts)):
            return top[at]
    return None


def lone_question(top: Sequence[Cells]) -> Cells | None:
    """The first row, if it is a question with one column of answers under it."""
    is_alone = len(top) > 1 and all(_width(row) == 1 and not is_blank(row.values[0]) for row in top)
    return top[0] if is_alone and str(top[0].values[0]).rstrip().endswith("?") else None


def evident_header(top: Sequence[Cells], options: ReadOptions) -> Cells | None:
    """The row that plainly holds names, though none for the text. Any other may be a person's, and is never shown."""
    full = _first_full(top)
    named = [row for row in top if row.line <= full.line and _has_no_figure(row) and not row.fault]
    named = [row for row in named if not any(map(_is_a_value, row.values))]
    for row, under in pairwise(top):
        if row in named and is_survey_row(under, row) and _width(row) > 1:
            return row
    below = [row.values for row in top if row.line >= full.line and row not in named]
    cells = [[cell for cell in column if not is_blank(cell)] for column in zip_longest(*below)]
    figures = {at for at, column in enumerate(cells) if column and all(map(is_figure, column))}
    named = [row for row in named if 2 * _width(row) > _width(full)]
    if over_figures := [
        row for row in named if any(not is_blank(c) for at, c in enumerate(row.values) if at in figures)
    ]:
        return max(over_figures, key=_width)

    return max((row for row in named if _has_usual_names(row, options)), key=_width, default=None)


def _has_usual_names(row: Cells, options: ReadOptions) -> bool:
    """One cell is too little, since it may be a value such as "Review"; unless it is the text's, or nearly its name."""
    cells = [fold_name(cell or "")[:100] for cell in row.values]
    usual = [str(at) for at, cell in enumerate(cells, 1) if cell in USUAL_NAMES or _HEADER_WORD.fullmatch(cell)]
    if is_numbered(options):
        return len(usual) > 1 or not {*usual}.isdisjoint(options.names("text"))
    is_misspelt = any(get_close_matches(fold_name(name), cells, 1, 0.8) for name in options.names("text"))
    return is_misspelt or len(usual) > 1 or len(usual) == _width(row)


def ask_for_text(top: Sequence[Cells], options: ReadOptions) -> tuple[int, str]:
    """The line and the message for a table in which no row names the text."""
    by_number = argument("columns", {"text": 1, "label": 2})
    if header := evident_header(top, options):
        names = ["" if is_blank(cell) else str(cell).strip() for cell in header.values]
        cause = missing("text", "".join(options.names("text")[:1]), [name for name in names if name])
        body = [row for row in top if row.line > header.line and not is_survey_row(row, header)]
    else:
        names, body = [str(at) for at in range(1, _width(_first_full(top)) + 1)], list(top)
        given, naming = options.names("text"), argument("columns", {"text": "NAME"})
        cause = f"no column {quote(given[0])}" if given else "no text column"
        cause += f", and no row is plainly a header. With one, pass {naming}; without, count from 1: {by_number}"
    columns = zip(names, zip_longest(*(row.values for row in body)), strict=False)
    cause += suggest_texts({name: cells for name, cells in columns if name})
    for row in top:
        if name := next((v for v in row.values if isinstance(v, str) and field_of(v, options) == "text"), None):
            named = argument("columns", {"text": name.strip()})
            cause += f". Line {row.line} has {quote(name)}, as a title, a value or a column of counts may"
            cause += f"; if the texts are under it, pass {named}"
            break
    return (header or top[0]).line, cause


def is_survey_row(row: Cells, header: Cells) -> bool:
    """Whether it holds a survey's questions, in any language, or their ids."""
    under = dict(zip(map(fold_name, header.values), row.values, strict=False))
    has_date = any(under.get(name) for name in ("startdate", "recordeddate"))
    if has_date and under.get("responseid") and not str(under["responseid"]).startswith("R_") and _has_no_figure(row):
        return True
    return any(isinstance(value, str) and _SURVEY_NAME.fullmatch(fold_name(value)) for value in row.values)


def short_names(values: Sequence[Any]) -> list[str]:
    """Each cell as a folded name, if all are short enough for that."""
    if all(is_blank(value) or (isinstance(value, str) and _SHORT_NAME.fullmatch(value.strip())) for value in values):
        return [fold_name(value or "") for value in values]
    return []


def _width(row: Cells) -> int:
    """Its filled cells; and the first, which pandas leaves unnamed."""
    return 1 + sum(not is_blank(value) for value in row.values[1:])


def _first_full(rows: Sequence[Cells]) -> Cells:
    usual = median_low(map(_width, rows[len(rows) // 2 :]))
    return next(row for row in rows if _width(row) >= usual)


def is_figure(value: object) -> bool:
    return not isinstance(value, str) or bool(_FIGURE.fullmatch(value))


def _is_a_value(cell: object) -> bool:
    """Whether it is an address for mail, or stands for a missing value."""
    return isinstance(cell, str) and ("@" in cell or is_placeholder(cell) or may_be_missing(cell))


def _has_no_figure(row: Cells) -> bool:
    return all(value is None or not is_figure(value) for value in row.values)


def _texts_under(top: Sequence[Cells], at: int, options: ReadOptions) -> list[Any]:
    """The filled cells under a row's names for the text, formulas aside."""
    names = top[at].values
    places = [place for place, name in enumerate(names) if field_of(name, options) == "text"]
    cells = (cell for row in top[at + 1 :] for place in places for cell in row.values[place : place + 1])
    return [cell for cell in cells if not is_blank(cell) and not str(cell).startswith("=")]


def _is_title(top: Sequence[Cells], at: int, options: ReadOptions) -> bool:
    """Whether the table below starts with names of its own: more of them, or another for the text alone."""
    if not (below := top[at + 1 :]):
        return False
    first = _first_full(below)
    if _width(top[at]) == 1 and header_score(below[0].values, options)[0]:
        return short_names(below[0].values) != short_names(top[at].values)
    return _width(first) > _width(top[at]) and _has_no_figure(first)


def _is_data(top: Sequence[Cells], at: int, texts: Sequence[Any]) -> bool:
    """Whether a row above would do as well for its header, with no gap or sentences below to set the two apart."""
    row = top[at]
    is_set_apart = 0 < at < len(top) - 1 and row.line - top[at - 1].line > 1 == top[at + 1].line - row.line
    rivals = [above for above in top[:at] if _width(above) >= _width(row)]
    is_set_apart |= len(rivals) == 1 and 2 * sum(len(str(text).split()) > 2 for text in texts) >= len(texts) > 0
    return bool(rivals) and (not _has_no_figure(row) or (not is_set_apart and any(map(_has_no_figure, rivals))))
