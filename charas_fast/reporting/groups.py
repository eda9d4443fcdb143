"""The groups and periods that reviews are compared by: their names, their order, and those that a page shows."""

import re
from collections.abc import Collection, Mapping
from typing import Literal, get_args

Period = Literal["month", "quarter", "year"]

BLANK = "(blank)"
PERIODS: tuple[Period, ...] = get_args(Period)
MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")

_PERIOD = re.compile(rf"{MONTH.pattern}|\d{{4}}-Q[1-4]")
_NUMBER = re.compile(r"-?\d+(\.\d+)?")
_MOST_BY_DEFAULT = 16


def period_of(month: str, period: Period) -> str:
    """`2025-03` as `2025-03`, `2025-Q1` or `2025`. A quarter or a year may be given, if it fits in the period."""
    quarter = f"-Q{month_number(month) % 12 // 3 + 1}"
    return month if period == "month" else month[:4] + quarter * (period == "quarter")


def fits_in(date: str, period: Period) -> bool:
    """Whether it lies within one such period, as `2025-Q1` does in a year, but not in a month."""
    return period == "year" or (len(date) > 4 and (period == "quarter" or "Q" not in date))


def month_number(date: str) -> int:
    """Of its first month, counted from the year 0."""
    return 12 * int(date[:4]) + (3 * int(date[6]) - 3 if "Q" in date else int(date[5:7] or 1) - 1)


def spanned(months: Collection[str], period: Period) -> list[str]:
    """Every period from the first month's to the last one's, so that a gap shows as one."""
    counted = [*map(month_number, months)]
    between = range(min(counted), max(counted) + 1) if counted else ()
    return list(dict.fromkeys(period_of(f"{at // 12}-{at % 12 + 1:02}", period) for at in between))


def fitting_period(months: Collection[str]) -> Period:
    """The shortest that they all name, and of which a chart can show all."""
    named = (period for period in PERIODS if all(fits_in(month, period) for month in months))
    return next((period for period in named if len(spanned(months, period)) <= _MOST_BY_DEFAULT), "year")


def _are_months(groups: Collection[str]) -> bool:
    """Whether most are, since a column of dates may have an "unknown" in it."""
    named = [group for group in groups if group != BLANK]
    return 2 * sum(bool(MONTH.fullmatch(group)) for group in named) > len(named)


def in_order(reviews: Mapping[str, int]) -> list[str]:
    """Periods and numbers rising, then the other groups from the largest, then the blank one."""

    def place(group: str) -> tuple[int, float, str]:
        if _PERIOD.fullmatch(group):
            return 0, 0, group
        if _NUMBER.fullmatch(group):
            return 1, float(group), group
        return 2 + (group == BLANK), -reviews[group], group

    return sorted(reviews, key=place)


def foremost(reviews: Mapping[str, int], most: int) -> set[str]:
    """The latest months, or else the largest groups."""
    if _are_months(reviews):
        return set(sorted(filter(MONTH.fullmatch, reviews))[-most:])
    return set(sorted(reviews.keys() - {BLANK}, key=lambda group: (-reviews[group], group))[:most])
