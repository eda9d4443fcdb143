"""What the columns that a report depends on hold, from a first pass over the rows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from copy import copy
from difflib import get_close_matches
from typing import NamedTuple, TypeVar

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.rows import ExampleRow, FileRow
from charas_fast.data.source import Source
from charas_fast.data.tables.columns import fold_name
from charas_fast.errors import InputError
from charas_fast.jobs.output_rows import SOURCE_ROW

Cells = Mapping[str, str]  # those of a row that are watched, and not blank
Learnt = TypeVar("Learnt")

_MOST_LISTED = 50


class Remark(NamedTuple):
    """The fact is for whoever reads the report; the advice, for whoever makes it."""

    fact: str
    advice: str


class Column(NamedTuple):
    name: str
    counts: Counter[str]  # of the input's rows, by value; blank cells are not counted
    places: Mapping[str, str]  # where each value first stands, as "line 7"

    def total(self, values: Iterable[str]) -> int:
        return sum(self.counts[value] for value in values)

    def cite(self, value: str) -> str:
        return f"{quote(value)} on {self.places[value]}"

    def some(self, values: Collection[str]) -> str:
        """As the subject of a sentence."""
        return f"{self.total(values):,} value(s) of {quote(self.name)}, such as {self.cite(next(iter(values)))},"


class ColumnValues:
    """Each of the input's rows counts once, however many answers were saved for it."""

    def __init__(self, source: Source, is_wanted: Callable[[str], bool]) -> None:
        self._source, self._is_wanted = source, is_wanted
        self.names: dict[str, None] = {}  # of all columns, in order
        self._watched: list[str] = []
        # For each set of cells: its first line, and its rows' numbers by their origin.
        self.rows: dict[tuple[tuple[str, str], ...], tuple[int, dict[int, int]]] = {}
        self._latest: tuple[list[object], Cells] = [], {}
        self._shares_lines = False  # as the entries of a JSON document may

    def watch(self, rows: Iterable[FileRow]) -> Iterator[FileRow]:
        line = number = 0
        for row in rows:
            if not self.names.keys() >= row.columns.keys():
                self.names.update(dict.fromkeys(row.columns))
                self._watched = [*filter(self._is_wanted, self.names)]
            self._shares_lines |= row.line == line and row.number != number
            line, number = row.line, row.number
            if self._watched and has_cells(row):
                cells = tuple(self.cells(row.columns).items())
                self.rows.setdefault(cells, (line, {}))[1].setdefault(_origin(row), number)
            yield row

    def cells(self, columns: Mapping[str, object]) -> Cells:
        """The answers to one review share them."""
        raw, (known, cells) = [*map(columns.get, self._watched)], self._latest
        if raw != known:
            cells = {name: text for name, text in zip(self._watched, map(_cell_text, raw), strict=True) if text}
            self._latest = raw, cells
        return cells

    def __iter__(self) -> Iterator[tuple[Cells, Collection[int]]]:
        """Each set of cells, with the numbers of its rows."""
        return ((dict(cells), numbers.values()) for cells, (_, numbers) in self.rows.items())

    def __len__(self) -> int:
        return len({origin for _, numbers in self.rows.values() for origin in numbers})

    def only(self, keeps: Callable[[Cells], bool]) -> "ColumnValues":
        part = copy(self)
        part.rows = {cells: rows for cells, rows in self.rows.items() if keeps(dict(cells))}
        return part

    def column(self, name: str) -> Column:
        counts: Counter[str] = Counter()
        places: dict[str, str] = {}
        for cells, (line, numbers) in self.rows.items():
            if value := dict(cells).get(name):
                counts[value] += len(numbers)
                places.setdefault(value, f"entry {min(numbers.values())}" if self._shares_lines else f"line {line}")
        return Column(name, counts, places)

    def named(self, name: str) -> list[str]:
        """The column of this name, or else those that differ from it only in case and spaces."""
        return [name] if name in self.names else [own for own in self.names if fold_name(own) == fold_name(name)]

    def find(self, name: str, asked_as: str) -> str:
        if len(matches := self.named(name)) == 1:
            return matches[0]
        asked, source = f"{argument(asked_as)} {quote(name)}", self._source
        for held, column in source.columns.items():
            if held != "text" and fold_name(column) == fold_name(name):
                freed = argument("columns", {held: ""})
                raise InputError(f"{asked}: that column was read as the {held}; free it with {freed}")
        if not self.names:
            raise InputError(f"{asked}: {source.name} has no columns beside its texts and aspects")
        among = listed(nearest_first(name, self.names), _MOST_LISTED)
        raise InputError(f"{asked}: choose one of the columns that {source.name} has beside its texts: {among}")


def learnt(learn: Callable[[ColumnValues], Learnt], whole: ColumnValues, kept: ColumnValues) -> Learnt:
    """All rows show a scale or an order best. Where they disagree, those that are kept may not."""
    try:
        return learn(whole)
    except InputError:
        if kept is whole:
            raise
    return learn(kept)


def has_cells(row: FileRow) -> bool:
    """A total, a hidden row and one that cannot be parsed have none, though they may name their sheet."""
    return isinstance(row, ExampleRow) or bool(row.columns.keys() - {"sheet"})


def nearest_first(wanted: str, options: Iterable[str]) -> list[str]:
    """Those that hold it or look like it, and then the others in their order."""
    folded, part = {option: fold_name(option)[:100] for option in options}, fold_name(wanted)[:100]
    close = {own: at for at, own in enumerate(get_close_matches(part, {*folded.values()}, 5))}
    return sorted(folded, key=lambda option: (part not in folded[option], close.get(folded[option], len(close))))


def listed(values: Collection[str], most: int) -> str:
    return ", ".join(map(quote, list(values)[:most])) + f" and {len(values) - most:,} more" * (len(values) > most)


def _origin(row: FileRow) -> int:
    """The input's row. The text tells apart the rows of saved answers that were joined from several files."""
    text = row.example.text if isinstance(row, ExampleRow) else getattr(row, "text", None)
    return hash((str(row.columns.get(SOURCE_ROW, row.number)), "text_column" in row.columns or text))


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else " ".join(str(cell).split())  # a workbook's date reads as an ISO one
