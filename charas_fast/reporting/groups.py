"""The groups that reviews are compared by: a column's values, with dates as their months."""

import logging
import re
from collections.abc import Collection, Iterable, Iterator, Mapping

from charas_fast.arguments import argument
from charas_fast.data.columns import fold_name
from charas_fast.data.example import quote
from charas_fast.data.rows import FileRow
from charas_fast.data.source import Source
from charas_fast.errors import InputError
from charas_fast.reporting.dates import Order, readings

logger = logging.getLogger(__name__)

BLANK = "(blank)"

_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


class Grouping:
    """The column to compare by. A first pass through `watch` shows whether its dates start with day or month."""

    def __init__(self, name: str) -> None:
        self.column = name
        self._proven: dict[str, set[Order]] = {}  # for each column of this name that has such dates
        self._order: Order | None = None

    def watch(self, rows: Iterable[FileRow]) -> Iterator[FileRow]:
        name = fold_name(self.column)
        for row in rows:
            for column, cell in row.columns.items():
                if fold_name(column) == name and (orders := {order for order, _ in readings(_name(cell)) if order}):
                    self._proven.setdefault(column, set()).update(orders if len(orders) == 1 else ())
            yield row

    def settle(self, columns: Collection[str], source: Source) -> None:
        """Choose the column, and the order of its dates. Neither is guessed."""
        self.column = _find_column(self.column, columns, source)
        if (proven := self._proven.get(self.column)) is None:
            return
        if len(proven) == 1:
            (self._order,) = proven
            logger.info("The dates in %s are read as %s.", quote(self.column), self._order)
        else:
            cause = "have both orders of day and month" if proven else "may start with the day or with the month"
            message = "the dates in %s %s, so they are not grouped by month; write them as 2025-03-14"
            logger.warning(message, quote(self.column), cause)

    def group_of(self, columns: Mapping[str, object]) -> str:
        name = _name(columns.get(self.column))
        return next((month for order, month in readings(name) if order in (None, self._order)), name or BLANK)


def _find_column(name: str, columns: Collection[str], source: Source) -> str:
    """The column of this name, in any case unless that leaves a choice."""
    matches = [name] if name in columns else [column for column in columns if fold_name(column) == fold_name(name)]
    if len(matches) == 1:
        return matches[0]
    asked = f"{argument('by')} {quote(name)}"
    for field, column in source.columns.items():
        if field != "text" and fold_name(column) == fold_name(name):
            freed = argument("columns", {field: ""})
            raise InputError(f"{asked}: that column was read as the {field}; free it with {freed}")
    if not columns:
        raise InputError(f"{asked}: {source.name} has no columns beside its texts and aspects")
    among = ", ".join(map(quote, list(columns)[:50])) + f" and {len(columns) - 50} more" * (len(columns) > 50)
    raise InputError(f"{asked}: choose one of the columns that {source.name} has beside its texts: {among}")


def _name(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return "" if cell is None else " ".join(str(cell).split())  # a workbook's date reads as an ISO one


def are_months(groups: Collection[str]) -> bool:
    """Whether most are, since a column of dates may have an "unknown" in it."""
    named = [group for group in groups if group != BLANK]
    return 2 * sum(bool(_MONTH.fullmatch(group)) for group in named) > len(named)


def in_order(reviews: Mapping[str, int]) -> list[str]:
    """Months and numbers rising, then the other groups from the largest, then the blank one."""

    def place(group: str) -> tuple[int, float, str]:
        if _MONTH.fullmatch(group):
            return 0, 0, group
        if _NUMBER.fullmatch(group):
            return 1, float(group), group
        return 2 + (group == BLANK), -reviews[group], group

    return sorted(reviews, key=place)


def foremost(reviews: Mapping[str, int], most: int) -> set[str]:
    """The latest months, or else the largest groups."""
    if are_months(reviews):
        return set(sorted(filter(_MONTH.fullmatch, reviews))[-most:])
    return set(sorted(reviews.keys() - {BLANK}, key=lambda group: (-reviews[group], group))[:most])
