"""Dates as spreadsheets and shops write them. dateutil reads them, but may not guess a missing part or an order."""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from itertools import permutations
from typing import Literal

from dateutil import parser

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.errors import InputError

Order = Literal["month/day/year", "day/month/year", "year/month/day"]
# Each date that a text may mean, by the order that this assumes; by None if it assumes none. Never to be changed.
Meanings = dict[Order | None, datetime]


class _PosixYears(parser.parserinfo):
    def convertyear(self, year: int, century_specified: bool = False) -> int:
        """By default, the century would depend on the day on which a file is read."""
        return year if century_specified or year > 99 else year + (1900 if year >= 69 else 2000)


_CALENDAR = _PosixYears()
_PARSER = parser.parser(_CALENDAR)
_MONTH_NAME = "|".join(name for names in _CALENDAR.MONTHS for name in names)
_FORMATS: dict[str, Order | None] = {
    "%Y/%m/%d": None,
    "%m/%d/%Y": "month/day/year",
    "%m/%d/%y": "month/day/year",
    "%d/%m/%Y": "day/month/year",
    "%d/%m/%y": "day/month/year",
    "%y/%m/%d": "year/month/day",
}
_LONGEST = 100  # characters
_MANY_YEARS = 20

_THREE_NUMBERS = re.compile(r"(?<!\d)(\d{1,4})[-/., ]+(\d\d?)[-/., ]+(\d{1,4})(?![\d:])")
_FIRST_PART = re.compile(rf"\d|\b(?:{_MONTH_NAME})(?![a-z])", re.IGNORECASE)
_HAS_MONTH_NAME = re.compile(rf"(?<![a-z])(?:{_MONTH_NAME})(?![a-z])", re.IGNORECASE)
# The library would take the versions 1.2.10 and 2024.1.2, the code 10-12-14 and most numbers for dates too.
_PLAIN = re.compile(r"\d{4}([-/]\d\d?){2}|\d{4}-\d\d$|\d\d?[-/.]\d\d?[-/.]\d{4}|\d\d?/\d\d?/\d\d|\d\d/\d{4}$")
_CODE_LIKE = re.compile(r"\d{8}|(\d{4}[-/. ]\d\d?|\d\d?[-/. ]\d{4})$")
# A time after the year, or a remark, changes no month, and the library refuses many spellings of a zone.
_CLOCK = re.compile(r"(?<=\d)[T:, ]+\d\d?:\d\d(?!.*(?<![-+:.,\d])\d{4}).*| \([^\d()]*\)$")
_SIGNS = re.compile("[年月년월] ?")  # for the year and the month
_UNIX_TIME = re.compile(r"(\d{9,10})((?:\d{3}){1,3}|\.\d+)?")  # in seconds, or down to nanoseconds
_SHEET_DAY = re.compile(r"([34]\d{4})(\.\d+)?")  # from 1982 to 2036
_YEAR = re.compile(r"((?:19|20)\d\d)(?:\.0|年|년)?")
_QUARTER = re.compile(r"((?:19|20)\d\d)[-/ ]?Q([1-4])|Q([1-4])[-/, ]{0,2}((?:19|20)\d\d)", re.IGNORECASE)
_SAMPLE = datetime(2025, 3, 14, tzinfo=timezone.utc)
_WHOLE = re.compile(
    r"(?:[1-9]\d{3}[-/]\d\d[-/]\d\d|\d\d?[-/.]\d\d?[-/.][1-9]\d{3}"
    rf"|\d\d?[ -](?:{_MONTH_NAME})[ -][1-9]\d{{3}}|(?:{_MONTH_NAME}) \d\d?,? [1-9]\d{{3}})"
    r"(?:[T ]\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: [ap]m)?)?",
    re.IGNORECASE | re.ASCII,
)


def whole_dates(text: str) -> Meanings:
    """Of a text that a date can stand for with nothing lost: a day with its full year, and a time with no zone."""
    return _meanings(text) if _WHOLE.fullmatch(text) else {}


@lru_cache(4096)
def dates_in(text: str, *, among_dates: bool = False, date_format: str | None = None) -> Meanings:
    """Of any text that gives a year and a month. Only those two are sure to be right.

    What may as well be a number, a version or a name counts only `among_dates`. Beside a `date_format`, only the
    spellings that have one meaning are read.
    """
    if len(text) > _LONGEST:
        return {}
    if date_format and _read_back(date_format) == "2025-03":
        for spelling in (text, _CLOCK.sub("", text), *[found[0] for found in _THREE_NUMBERS.finditer(text)][:1]):
            with suppress(ValueError):
                return {None: datetime.strptime(spelling, date_format)}
    if date_format:
        return meant if None in (meant := dates_in(text)) else {}
    if among_dates and (found := _UNIX_TIME.fullmatch(text)):
        return {None: datetime(1970, 1, 1) + timedelta(seconds=int(found[1]))}
    if among_dates and (found := _SHEET_DAY.fullmatch(text)):
        return {None: datetime(1899, 12, 30) + timedelta(days=int(found[1]))}
    if not (first := _FIRST_PART.search(text)):
        return {}
    lead, rest = text[: first.start()].split(), text[first.start() :]
    rest = re.sub(r"^(?=\d\d[年년])", "20", rest)
    rest = _CLOCK.sub("", re.sub("[日일]", " ", _SIGNS.sub("-", rest)).strip(" -"))
    has_name = _HAS_MONTH_NAME.search(rest)
    if among_dates:
        is_date = has_name or _THREE_NUMBERS.match(rest) or (not lead and _CODE_LIKE.match(rest))
    else:  # Words before it must be a weekday, or end as in "Reviewed in Spain on".
        is_led_in = not lead or lead[-1] == "on" or _CALENDAR.weekday(lead[-1].strip(".,")) is not None
        is_date = (has_name or _PLAIN.match(rest)) if is_led_in else None
    return {order: day for order, day in _meanings(rest).items() if 1900 <= day.year < 2100} if is_date else {}


def year_or_quarter(text: str, date_format: str | None = None) -> str:
    """As `2025` or `2025-Q1`, if the text gives no more than that."""
    if date_format and _read_back(date_format) == "2025-01":
        with suppress(ValueError):
            return f"{datetime.strptime(text, date_format):%Y}"
    if found := _QUARTER.fullmatch(text):
        return f"{found[1] or found[4]}-Q{found[2] or found[3]}"
    return found[1] if (found := _YEAR.fullmatch(text)) else ""


def check_date_format(date_format: str) -> None:
    month = _read_back(date_format) if isinstance(date_format, str) else ""
    if month != "2025-03" and (month != "2025-01" or date_format.count("%") > 1):
        example = f"{argument('date_format', '%y/%m/%d')} reads 25/03/14"
        raise InputError(f"{quote(date_format)} is no format of a year, or of a year and a month; {example}")


@lru_cache(16)
def _read_back(date_format: str) -> str:
    """What is left of the sample's year and month in this format."""
    with suppress(ValueError, re.error):
        return f"{datetime.strptime(_SAMPLE.strftime(date_format), date_format):%Y-%m}"
    return ""


class DateOrder:
    """The order of day, month and year in one column, as far as its dates show it."""

    def __init__(self) -> None:
        self._fitting: set[Order] | None = None  # every date so far
        self._years: dict[Order, set[int]] = {order: set() for order in _FORMATS.values() if order}
        self._doubts: dict[tuple[Order, Order], str] = {}  # a date whose month differs between two orders
        self._against: dict[Order, str] = {}  # the first date that does not fit

    def see(self, text: str, meant: Meanings) -> None:
        if ordered := {order: day for order, day in meant.items() if order}:
            self._fitting = set(ordered) if self._fitting is None else self._fitting & ordered.keys()
            for order in self._years.keys() - ordered.keys():
                self._against.setdefault(order, text)
            for order, day in ordered.items():
                self._years[order].add(day.year)
            for one, other in permutations(ordered, 2):
                if (ordered[one].year, ordered[one].month) != (ordered[other].year, ordered[other].month):
                    self._doubts.setdefault((one, other), text)

    @property
    def possible(self) -> list[Order]:
        """Nearly every day/month/yy is also a yy/month/day, but then the days of one month span decades."""
        fitting, years = set(self._fitting or ()), {order: len(seen) for order, seen in self._years.items()}
        if "day/month/year" in fitting and years["year/month/day"] > max(_MANY_YEARS, 2 * years["day/month/year"]):
            fitting.discard("year/month/day")
        return sorted(fitting)

    def check(self, column: str, cite: Callable[[str], str]) -> None:
        """Refuse a column in which a date's month is in doubt. `cite` quotes a date, with its place."""
        subject, possible = f"the dates in {quote(column)}", self.possible
        if self._fitting == set():
            last = [*self._against.values()][-1]  # which no order of the earlier dates fits
            pair = self._against[_orders(last)[0]], last
            both = ", and ".join(f"{cite(text)} is {_choice(text, _orders(text)[0])}" for text in pair)
            advice = "mend them, or give one format, and the dates that do not fit it are left out"
            raise InputError(f"{subject} have several orders of day, month and year: {both}; {advice}")
        if text := next((self._doubts[pair] for pair in permutations(possible, 2) if pair in self._doubts), None):
            choices = " or ".join(_choice(text, order) for order in possible)
            raise InputError(f"{subject} are ambiguous: {quote(text)} may be {choices}")


def _orders(text: str) -> list[Order]:
    return [*filter(None, dates_in(text, among_dates=True))]


def _choice(text: str, order: Order) -> str:
    """What three numbers mean in this order, and how to ask for it."""
    numbers = next(_THREE_NUMBERS.finditer(_SIGNS.sub("-", text)))
    parts = zip(order.split("/"), numbers.groups(), strict=True)
    codes = ["%Y" if len(number) == 4 else f"%{part[0]}" for part, number in parts]
    date_format = re.sub(r"\d+", "{}", numbers[0]).format(*codes)
    return f"{dates_in(text, among_dates=True)[order]:%Y-%m-%d} ({argument('date_format', date_format)})"


@lru_cache(4096)
def _meanings(text: str) -> Meanings:
    spellings: dict[Order | None, str] = {None: text}
    if found := _THREE_NUMBERS.match(text):  # Where one order fails, the library would try another in silence.
        spellings = {}
        for date_format, order in _FORMATS.items():
            with suppress(ValueError):
                day = datetime.strptime("/".join(found.groups()), date_format)
                spellings[order] = day.date().isoformat() + text[found.end() :]
    return {order: parsed for order, spelling in spellings.items() if (parsed := _parsed(spelling))}


def _parsed(text: str) -> datetime | None:
    """The date, if the text gives its month. Without a year, it lies in the year 4."""
    try:
        day = _PARSER.parse(text, datetime(4, 1, 1), ignoretz=True)
        has_month = day.month > 1 or _PARSER.parse(text, datetime(4, 3, 1), ignoretz=True).month == 1
    except (ValueError, ArithmeticError):
        return None
    return day if has_month else None
