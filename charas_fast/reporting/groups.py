"""The groups that reviews are compared by: a column's values, with dates as their months."""

import datetime
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from charas_fast.data.columns import fold_name
from charas_fast.data.example import quote
from charas_fast.errors import InputError

BLANK = "(blank)"

_DATE = re.compile(r"(\d{4})-(\d\d)-(\d\d)(?:[T ]\d\d?:\d\d.*)?")
_MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")


def find_column(name: str, columns: Collection[str], source: str) -> str:
    """The column of this name, in any case unless that leaves a choice."""
    matches = [name] if name in columns else [column for column in columns if fold_name(column) == fold_name(name)]
    if len(matches) == 1:
        return matches[0]
    if not columns:
        raise InputError(f"--by {quote(name)}: {source} has no columns beside its texts and aspects")
    among = ", ".join(map(quote, list(columns)[:50])) + f" and {len(columns) - 50} more" * (len(columns) > 50)
    raise InputError(f"--by {quote(name)}: choose one of the columns that {source} has beside its texts: {among}")


def group_of(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    name = "" if cell is None else " ".join(str(cell).split())  # a workbook's date reads as an ISO one
    if date := _DATE.fullmatch(name):
        with suppress(ValueError):  # 1234-56-78 is some product's code
            return datetime.date(*map(int, date.groups())).isoformat()[:7]
    return name or BLANK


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
