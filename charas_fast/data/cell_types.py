"""The numbers and dates in a table of strings, as a workbook should hold them. What is in doubt stays text."""

import re
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from datetime import date, datetime
from decimal import Decimal
from typing import Any

# Excel would drop the zeros of 007, and shows twelve digits as 1.2E+11.
_CODE = re.compile(r"0[0-9]+|[0-9]{12,}")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]{0,10})(\.[0-9]+)?(e-[0-9]{2})?")
_EXACT_DIGITS = 15
_DATE = re.compile(
    r"(?P<day>\d{4}[-/]\d\d[-/]\d\d|(?P<either>\d\d?[-/.]\d\d?[-/.]\d{4})|\d\d?[ -][a-z]{3,9}[ -]\d{4}"
    r"|[a-z]{3,9} \d\d?,? \d{4})(?:[T ](?P<time>\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: [ap]m)?))?",
    re.IGNORECASE | re.ASCII,
)
_PLAIN_DAYS = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y")
_EITHER_DAYS = ("%m %d %Y", "%d %m %Y")
_TIMES = ("%H:%M:%S", "%H:%M", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")
_FIRST_DAY = datetime(1900, 3, 1)  # Excel counts earlier days wrongly, or not at all.


class CellTypes:
    """A first pass through `watch` shows which columns hold codes, and whether dates start with the day or month."""

    def __init__(self) -> None:
        self._codes: set[str] = set()
        self._orders: defaultdict[str, set[str]] = defaultdict(set)

    def watch(self, cells: Mapping[str, Any]) -> None:
        for name, cell in cells.items():
            if not isinstance(cell, str):
                continue
            if _CODE.fullmatch(cell.strip()):
                self._codes.add(name)
            elif (found := _DATE.fullmatch(cell.strip())) and found["either"]:
                fitting = [order for order in _EITHER_DAYS if _day(found["day"], (order,))]
                self._orders[name].update(fitting if len(fitting) == 1 else ())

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
        if found := _DATE.fullmatch(text):
            orders = self._orders[name]
            return _date(found, (*_PLAIN_DAYS, *(orders if len(orders) == 1 else ()))) or cell
        return cell


def _date(found: re.Match[str], forms: tuple[str, ...]) -> date | None:
    day = _day(found["day"], forms)
    if day is None or day < _FIRST_DAY:
        return None
    if not found["time"]:
        return day.date()
    moment = _parsed(found["time"], _TIMES)
    return moment and datetime.combine(day, moment.time())


def _day(text: str, forms: tuple[str, ...]) -> datetime | None:
    return _parsed(re.sub("[-/., ]+", " ", text), forms)


def _parsed(text: str, forms: tuple[str, ...]) -> datetime | None:
    for form in forms:
        with suppress(ValueError):
            return datetime.strptime(text, form)
    return None
