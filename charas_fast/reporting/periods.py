"""Months, quarters and years."""

import re
from collections.abc import Collection
from typing import Literal, get_args

Period = Literal["month", "quarter", "year"]

PERIODS: tuple[Period, ...] = get_args(Period)
MONTH = re.compile(r"\d{4}-(0[1-9]|1[0-2])")

_MOST_BY_DEFAULT = 16


def period_of(month: str, period: Period) -> str:
    """`2025-03` as `2025-03`, `2025-Q1` or `2025`."""
    return month if period == "month" else month[:4] + f"-Q{(int(month[5:]) + 2) // 3}" * (period == "quarter")


def spanned(months: Collection[str], period: Period) -> list[str]:
    """Every period from the first month's to the last one's, so that a gap shows as one."""
    counted = [12 * int(month[:4]) + int(month[5:]) - 1 for month in months]
    between = range(min(counted), max(counted) + 1) if counted else ()
    return list(dict.fromkeys(period_of(f"{at // 12}-{at % 12 + 1:02}", period) for at in between))


def fitting_period(months: Collection[str]) -> Period:
    """The shortest of which a chart can show all."""
    return next((period for period in PERIODS if len(spanned(months, period)) <= _MOST_BY_DEFAULT), "year")
