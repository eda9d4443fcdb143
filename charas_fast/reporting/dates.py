"""The month of a date, as spreadsheets and shops write one."""

import datetime
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal

Order = Literal["month/day/year", "day/month/year"]

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {
    spelling: number for number, name in enumerate(_MONTHS.split(), 1) for spelling in (name, name[:3])
} | {"sept": 9}
_DAY, _MONTH_NAME = r"(?P<day>\d\d?)(?:st|nd|rd|th)?", r"(?P<month>[a-z]{3,9})\.?"
# After a dot, a year has four digits, and no year comes before one: 1.2.10 and 2024.1.2 are versions.
_YEAR_LAST = r"(?P<year>\d{4}|(?<=/)\d\d)"
# dateutil and dateparser would take those versions, and the code 10-12-14, for dates.
# Forms with no order mean the same everywhere.
_FORMS: list[tuple[Order | None, str]] = [
    (None, r"(?P<year>\d{4})[-/](?P<month>\d\d?)[-/](?P<day>\d\d?)"),
    (None, rf"{_MONTH_NAME} (?:{_DAY},? )?(?P<year>\d{{4}})"),
    (None, rf"{_DAY}[ -]{_MONTH_NAME},?[ -](?P<year>\d{{4}}|\d\d)"),
    ("month/day/year", rf"(?P<month>\d\d?)[-/.](?P<day>\d\d?)[-/.]{_YEAR_LAST}"),
    ("day/month/year", rf"(?P<day>\d\d?)[-/.](?P<month>\d\d?)[-/.]{_YEAR_LAST}"),
]
_TIME = r"(?:(?:T|,? (?:at )?)\d\d?:\d\d.*)?"
_PATTERNS = [(order, re.compile(form + _TIME, re.IGNORECASE | re.ASCII)) for order, form in _FORMS]


def readings(text: str) -> Iterator[tuple[Order | None, str]]:
    """Each month that the text may mean, as `2025-03`, with the order that this assumes. A non-date has none."""
    for order, pattern in _PATTERNS:
        if found := pattern.fullmatch(text):
            year = int(found["year"])
            if len(found["year"]) == 2:
                year += 1900 if year >= 69 else 2000  # as POSIX reads it
            with suppress(ValueError):  # 1234-56-78 is some product's code
                month = _MONTH_NUMBERS.get(found["month"].lower()) or int(found["month"])
                yield order, datetime.date(year, month, int(found["day"] or 1)).isoformat()[:7]
