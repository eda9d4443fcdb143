"""A workbook of a model's answers for a person to mend. The ordinary readers read it back, less what is unchecked."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import Any

from charas_fast.data import limits
from charas_fast.data.example import Example, quote, text_key
from charas_fast.data.labels import yes_or_no
from charas_fast.data.rows import ExampleRow, FileRow
from charas_fast.data.tables.cells import SPAN_COLUMNS
from charas_fast.data.tables.columns import CHECKED, USUAL_NAMES, fold_name
from charas_fast.data.tables.sheet_formats import sheet_titles
from charas_fast.data.writers.output_files import rename_apart
from charas_fast.data.writers.workbooks import Book, new_book, sheet_value
from charas_fast.errors import InputError
from charas_fast.storage import drafting

logger = logging.getLogger(__name__)

NO_OPINION = "NULL"  # An empty cell would say that the review's opinions are not marked.

SheetRow = Mapping[str, Any]

_WIDTHS = {"text": 90, "text_pair": 60, "aspect": 24, "opinion": 32, "label": 14, "topic": 18, CHECKED: 15}
_WIDTHS |= {"question": 28, "request": 10}
_OTHER_WIDTH = 16
_HINTS = {  # Excel shows at most 255 characters.
    "text": "Leave the text as it is. To add a row, copy one of this review's rows and change the copy. "
    "Delete a row that is wrong.",
    "aspect": "What is judged, in the review's own words. Leave it empty if the review does not name it.",
    "opinion": f"The words that judge it, as the review has them; one opinion a row. {NO_OPINION} if there are none.",
    "label": "Choose from the list.",
    "question": "What the text answers. Leave it as it is.",
    "request": "Choose yes if the opinion asks for something, such as a wish or a suggestion. It keeps its label.",
    "topic": "Choose from the list, type a new topic, or leave it empty.",
    CHECKED: "Choose yes on any row of a review once all its rows are right. Other reviews are not learnt from.",
}
_SPARE_ROWS = 10_000  # below the last, which have the lists too
_LINE_POINTS, _MOST_POINTS = 15, 409


def write_correction_sheet(
    reviews: Iterable[Sequence[SheetRow]], names: Sequence[str], choices: Mapping[str, Sequence[str]], path: Path
) -> None:
    """Each review's rows under the columns `names`. A column in `choices` has a drop-down list."""
    sheets: list[list[Sequence[SheetRow]]] = [[]]
    lines = 1
    for rows in reviews:  # A review's rows stay on one sheet.
        if (lines := lines + len(rows)) > limits.SHEET_ROWS:
            sheets.append([])
            lines = 1 + len(rows)
        sheets[-1].append(rows)
    with drafting(path) as draft, new_book(draft) as book:
        for own, title in zip(sheets, sheet_titles("Corrections"), strict=False):
            with book.sheet(title, [_WIDTHS.get(name, _OTHER_WIDTH) for name in names]) as sheet:
                _add_hints(sheet, names, choices, min(_fill(book, sheet, own, names) + _SPARE_ROWS, limits.SHEET_ROWS))
        with book.sheet("Lists") as lists:
            lists.sheet_state = "hidden"
            for line in zip_longest(*(choices.get(name, ()) for name in names)):
                lists.append([_cell(book, lists, choice) for choice in line])


def is_mark_column(name: object) -> bool:
    return str(name).replace("_", " ").casefold().split() == CHECKED.split()


def names_beside_corrections(columns: Iterable[str]) -> dict[str, str]:
    """A name for each of the input's other columns, which no reader will take for a part of the corrections."""
    names, meaningful = list(columns), {*USUAL_NAMES, *SPAN_COLUMNS, "topic", fold_name(CHECKED)}
    return rename_apart(names, [name for name in names if fold_name(name) in meaningful])


def checked_reviews(rows: Iterable[FileRow], source: str) -> Iterator[FileRow]:
    """Less the reviews that nobody marked as checked, whose labels are only a model's, if there is such a column."""
    rest = iter(rows)
    for row in rest:
        if isinstance(row, ExampleRow) and (column := next(filter(is_mark_column, row.columns), None)):
            yield from _marked([row, *rest], column, source)
        else:
            yield row


def _marked(rows: Sequence[FileRow], column: str, source: str) -> list[FileRow]:
    marks: dict[object, set[bool | None]] = defaultdict(set)
    for row in rows:
        if isinstance(row, ExampleRow):
            try:
                marks[_review_of(row.example)].add(yes_or_no(column, row.columns.get(column)))
            except InputError as error:
                raise InputError(f"{source}, line {row.line}: {error}") from None
    checked = {texts for texts, own in marks.items() if own - {None} == {True}}
    if not checked:
        advice = f"choose yes under {quote(column)} on a row of each review that you have read and mended"
        raise InputError(f"no review in {source} is marked as checked; {advice}")
    if len(checked) < len(marks):
        message = "%s: %d of the %d reviews are left out, since they have no yes under %s"
        logger.warning(message, source, len(marks) - len(checked), len(marks), quote(column))
    return [r for r in rows if not isinstance(r, ExampleRow) or _review_of(r.example) in checked]


def _review_of(example: Example) -> object:
    return text_key(example), example.text_pair


def _fill(book: Book, sheet: Any, reviews: Iterable[Sequence[SheetRow]], names: Sequence[str]) -> int:
    """Returns the last row's number."""
    from openpyxl.styles import Alignment, Font, PatternFill

    header = [_cell(book, sheet, name) for name in names]
    for cell in header:
        cell.font = Font(bold=True)
    sheet.append(header)
    line, shade = 1, PatternFill("solid", fgColor="EEF2F7")
    for number, rows in enumerate(reviews):
        for at, row in enumerate(rows):  # A review is shown whole once; its other rows hold it too, and show a line.
            line += 1
            sheet.row_dimensions[line].height = _LINE_POINTS if at else _height(row)
            cells = [_cell(book, sheet, row.get(name)) for name in names]
            for name, cell in zip(names, cells, strict=True):
                cell.alignment = Alignment(vertical="top", wrap_text=True)
                if name in _WIDTHS and name not in ("text", "text_pair", "question"):
                    cell.number_format = "@"  # What is typed stays text: "1/2" is no date.
                elif at:
                    cell.font = Font(color="808080")
                if number % 2:
                    cell.fill = shade
            sheet.append(cells)
    return line


def _cell(book: Book, sheet: Any, value: Any) -> Any:
    cell = book.cell(sheet, sheet_value(None if value == "" else value))
    if isinstance(value, str) and value.startswith(tuple("=+-@")):
        cell.quotePrefix = True  # or it would be a formula once it is edited
    return cell


def _height(row: SheetRow) -> int:
    """Spreadsheet programs do not all fit a row to its text when they open a file."""
    lines = (sum(1 + len(line) // wide for line in (row.get(name) or "").split("\n")) for name, wide in _WIDTHS.items())
    return min(_LINE_POINTS * max(lines), _MOST_POINTS)


def _add_hints(sheet: Any, names: Sequence[str], choices: Mapping[str, Sequence[str]], last: int) -> None:
    """The lists lie on a hidden sheet: written into the rule, they could hold no comma, and only 255 characters."""
    from openpyxl.utils import get_column_letter
    from openpyxl.worksheet.datavalidation import DataValidation

    for column, name in enumerate(names, 1):
        if name not in _WIDTHS:
            break
        letter, rule = get_column_letter(column), DataValidation(allow_blank=True, showInputMessage=True)
        rule.prompt = _HINTS.get(name) if "aspect" in names or name in ("label", CHECKED) else None
        if listed := choices.get(name):
            rule.type, rule.formula1 = "list", f"Lists!${letter}$1:${letter}${len(listed)}"
            rule.showErrorMessage = name in ("label", "request")
        rule.add(f"{letter}2:{letter}{last}")
        sheet.data_validations.append(rule)
