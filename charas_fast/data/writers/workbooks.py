"""Rows to a workbook. A value is a number or a date only where Excel holds it exactly; all else is text."""

import math
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from charas_fast.data import limits
from charas_fast.data.dates import DateOrder, whole_dates
from charas_fast.data.example import quote
from charas_fast.data.json_text import to_text
from charas_fast.data.tables.sheet_formats import escape, sheet_titles
from charas_fast.errors import InputError

# Excel would drop the zeros of 007, and shows twelve digits as 1.2E+11.
_CODE = re.compile(r"0[0-9]+|[0-9]{12,}")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,10})(\.[0-9]+)?(e-[0-9]{2})?")
_EXACT_DIGITS, _MOST_PLACES = 15, 30
_FIRST_DAY = datetime(1900, 3, 1)  # Excel counts earlier days wrongly, or not at all.
_LONG_CELLS = "Long cells"
_PIECE = 4_000  # characters; one may take seven in a cell


class CellTypes:
    """The numbers and dates in a table of strings. What is in doubt stays text.

    A first pass through `watch` shows which columns hold codes, and whether dates start with the day or month.
    """

    def __init__(self) -> None:
        self._codes: set[str] = set()
        self._orders: defaultdict[str, DateOrder] = defaultdict(DateOrder)

    def watch(self, cells: Mapping[str, Any]) -> None:
        for name, cell in cells.items():
            if not isinstance(cell, str):
                continue
            if _CODE.fullmatch(cell.strip()):
                self._codes.add(name)
            elif meant := whole_dates(cell.strip()):
                self._orders[name].see(cell, meant)

    def typed(self, name: str, cell: Any) -> Any:
        if not isinstance(cell, str) or name in self._codes:
            return cell
        if found := _NUMBER.fullmatch(text := cell.strip()):
            if not any(found.groups()):
                return int(text)
            if repr(float(text)) == text:
                return float(text)
            # A Decimal keeps its places, as in 4.50.
            return Decimal(text) if not found[2] and len(text) <= _EXACT_DIGITS else cell
        if meant := whole_dates(text):
            orders = self._orders[name].possible
            day = meant.get(None) or (meant.get(orders[0]) if len(orders) == 1 else None)
            if day and day >= _FIRST_DAY:
                return day if ":" in text else day.date()
        return cell


class Book:
    """A workbook that is written a sheet at a time.

    Left to itself, openpyxl keeps each sheet in a named temporary file, which outlives a killed process. Here its
    writer gets a file with no name.
    """

    def __init__(self, archive: ZipFile) -> None:
        from openpyxl import Workbook
        from openpyxl.cell import WriteOnlyCell

        self._book, self._archive, self._cell = Workbook(write_only=True), archive, WriteOnlyCell

    @contextmanager
    def sheet(self, title: str, widths: Iterable[int] = ()) -> Iterator[Any]:
        """One to append rows to, with its first row frozen."""
        from openpyxl.utils import get_column_letter
        from openpyxl.worksheet._writer import WorksheetWriter

        sheet = self._book.create_sheet(title)
        sheet.freeze_panes = "A2"
        for column, width in enumerate(widths, 1):
            sheet.column_dimensions[get_column_letter(column)].width = width
        with TemporaryFile() as xml:
            sheet._writer = writer = WorksheetWriter(sheet, xml)  # noqa: SLF001
            writer.write_top()
            try:
                yield sheet
            finally:
                sheet.close()
            member = ZipInfo(f"xl/worksheets/sheet{len(self._book.worksheets)}.xml")
            member.compress_type, member.file_size = ZIP_DEFLATED, xml.tell()  # The size tells if it needs ZIP64.
            xml.seek(0)
            with self._archive.open(member, "w") as packed:
                shutil.copyfileobj(xml, packed)

    def cell(self, sheet: Any, held: Any) -> Any:
        """For a value from `sheet_value`."""
        cell = self._cell(sheet, repr(held) if isinstance(held, float) else held)
        if isinstance(held, str):
            cell.data_type = "s"  # or "=1+1" would be a formula, and "#N/A" an error
        elif isinstance(held, float):
            cell.data_type = "n"  # openpyxl would write 16 digits of the 17
        elif isinstance(held, Decimal):
            cell.number_format = re.sub(r"\d", "0", f"{held.copy_abs() % 1:f}")
        return cell

    def add_filter(self, sheet: Any, rows: int, columns: int) -> None:
        from openpyxl.utils import get_column_letter

        sheet.auto_filter.ref = f"A1:{get_column_letter(columns)}{rows}"

    def finish(self) -> None:
        from openpyxl.packaging.relationship import RelationshipList
        from openpyxl.writer.excel import ExcelWriter

        class AroundTheSheets(ExcelWriter):
            def write_worksheet(self, sheet: Any) -> None:
                sheet._drawing, sheet._rels = None, RelationshipList()  # noqa: SLF001
                self.manifest.append(sheet)

        AroundTheSheets(self._book, self._archive).write_data()


@contextmanager
def new_book(file: Path) -> Iterator[Book]:
    with file.open("wb") as stream, ZipFile(stream, "w", ZIP_DEFLATED) as archive:
        yield (book := Book(archive))
        book.finish()


def write_workbook(
    tables: Mapping[str, Iterable[Sequence[Any]]], file: Path, widths: Mapping[str, int], *, has_filters: bool = False
) -> None:
    """Each table has its header first. `widths` has those of some columns, by their names.

    Nothing overflows, since the rows may have taken hours: a full sheet is followed by another with the same header,
    and what is too long for its cell goes in pieces to a last sheet.
    """
    too_long: dict[str, int] = {}

    def held(value: Any) -> Any:
        if _length(own := sheet_value(value)) <= limits.CELL_CHARACTERS:
            return own
        number = too_long.setdefault(to_text(value), len(too_long) + 1)
        return f'(too long for a cell: it is number {number} in the sheet "{_LONG_CELLS}")'

    def write(title: str, rows: Iterator[Sequence[Any]]) -> None:
        names = next(rows)
        _check_width(len(names))
        own_widths = [widths.get(name, len(name) + 4) for name in names] if widths else []
        ahead: list[Sequence[Any]] = []
        for own_title in sheet_titles(title):
            with book.sheet(own_title, own_widths) as sheet:
                count = 0
                for values in islice(chain([names], ahead, rows), limits.SHEET_ROWS):
                    sheet.append([value if value is None else book.cell(sheet, held(value)) for value in values])
                    count += 1
                if has_filters:
                    book.add_filter(sheet, count, len(names))
            if not (ahead := [*islice(rows, 1)]):
                return

    with new_book(file) as book:
        for title, table in tables.items():
            write(title, iter(table))
        if too_long:
            pieces = (
                (number, text[at : at + _PIECE])
                for text, number in too_long.items()
                for at in range(0, len(text), _PIECE)
            )
            write(_LONG_CELLS, chain([("number", "piece")], pieces))


def check_fit(cells: Mapping[str, Any]) -> None:
    """Refuse, before the work, an input's row that a sheet could not show as it is."""
    _check_width(len(cells))
    for name, value in cells.items():
        if (length := _length(sheet_value(value))) > limits.CELL_CHARACTERS:
            sizes = f"{length:,} characters, and the limit is {limits.CELL_CHARACTERS:,}"
            cause = f"{quote(value)} in the column {quote(name)} is too long for a workbook's cell"
            raise InputError(f"{cause}: {sizes}; write .csv instead")


def sheet_value(value: Any) -> Any:
    """The value itself if a cell holds it exactly, or else its text as a workbook spells it."""
    if type(value) is str:
        return escape(value)
    if isinstance(value, datetime | time) and value.tzinfo:
        return value.isoformat()
    return value if _is_held(value) else escape(to_text(value))


def _is_held(value: Any) -> bool:
    if isinstance(value, float):
        return math.isfinite(value)
    if isinstance(value, int):
        return abs(value) < 10**_EXACT_DIGITS
    if isinstance(value, Decimal):
        whole, _, places = f"{value.copy_abs():f}".partition(".")
        return len((whole + places.rstrip("0")).lstrip("0")) <= _EXACT_DIGITS and len(places) <= _MOST_PLACES
    if isinstance(value, date) and value.toordinal() < _FIRST_DAY.toordinal():
        return False
    # Excel keeps milliseconds. Nanoseconds come in pandas' types.
    if isinstance(value, datetime | time):
        return not (value.microsecond % 1000 or getattr(value, "nanosecond", 0))
    if isinstance(value, timedelta):
        return value.days >= 0 and not (value.microseconds % 1000 or getattr(value, "nanoseconds", 0))
    return value is None or isinstance(value, date)


def _length(held: Any) -> int:
    """Excel counts an emoji as two."""
    return len(held.encode("utf-16-le")) // 2 if isinstance(held, str) else 0


def _check_width(columns: int) -> None:
    if columns > limits.SHEET_COLUMNS:
        sizes = f"{columns:,}, and the limit is {limits.SHEET_COLUMNS:,}"
        raise InputError(f"too many columns for a workbook: {sizes}; write .csv instead")
