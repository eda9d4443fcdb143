"""Keeps the rows that meet conditions such as `cabin=economy,premium`, `date>=2015-06` and `stars=1..2`."""

import csv
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.labels import is_placeholder
from charas_fast.data.term_lists import fold
from charas_fast.errors import InputError
from charas_fast.reporting.column_values import Cells, Column, ColumnValues, Remark, learnt, listed, nearest_first
from charas_fast.reporting.date_column import DateColumn
from charas_fast.reporting.groups import BLANK, Period, fits_in, period_of
from charas_fast.reporting.stars import rating_in

Where = str | Iterable[str] | Mapping[str, Any]
ReadDates = Callable[[str, bool, ColumnValues], DateColumn]  # of a column, which must have dates or need not

_SIGN = re.compile(r"[!<>=]=|<>|[=<>]")
_SAME_SIGNS = {"==": "=", "<>": "!="}
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_IN_WORDS = {"=": "", "!=": "not ", "<": "under ", "<=": "at most ", ">": "over ", ">=": "at least "}
_OF_DATES = _IN_WORDS | {"<": "before ", "<=": "no later than ", ">": "after ", ">=": "no earlier than "}
_DATE = re.compile(r"(19|20)\d\d(-Q[1-4]|-(0[1-9]|1[0-2])(-(0[1-9]|[12]\d|3[01]))?)?")
_AMOUNT = re.compile(r"[$€£¥]? ?([-+]?)(?:([1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?)|(\d+(?:[.,]\d+)?))(?: ?[$€£¥%])?")
_VERSION = re.compile(r"v?(\d{1,9}(?:\.\d{1,9})*)", re.IGNORECASE)
_UNSPOKEN = re.compile(r"\s|(?<=[^\W\d])[-_](?=[^\W\d])|(?<=^\d)\.0+$|(?<=^\d\d)\.0+$")
_VALUES_SHOWN = 8


class Condition(NamedTuple):
    column: str
    sign: str
    values: str


class RowFilter:
    """A row must meet every condition, but for those that give one column further values to equal."""

    def __init__(self, where: Where | None) -> None:
        self._readings = _readings(where)
        self.columns = [reading.column for readings in self._readings for reading in readings]
        self._allowed: dict[str, set[str]] = {}  # each column's values; a blank is ""
        self.in_words = ""
        self.remarks: list[Remark] = []

    def settle(self, values: ColumnValues, read_dates: ReadDates) -> ColumnValues:
        """Find the values that meet the conditions, and give the rows that have them."""
        merged: dict[tuple[str, int], list[Condition]] = {}
        for at, readings in enumerate(self._readings):
            own = next((one for one in readings if values.named(one.column)), readings[0])
            merged.setdefault((values.find(own.column, "where"), -1 if own.sign == "=" else at), []).append(own)
        kept, told = values, []
        for (name, _), conditions in merged.items():
            matcher = _Matcher(values.column(name), partial(read_dates, name), values, kept)
            found = [matcher.match(part, own.sign) for own in conditions for part in matcher.parts(own)]
            allowed, is_negated = {text for texts, _ in found for text in texts}, conditions[0].sign == "!="
            allowed = {"", *matcher.column.counts} - allowed if is_negated else allowed
            self._allowed[name] = self._allowed.get(name, allowed) & allowed
            told.append(f"{name} is " + (" and " if is_negated else " or ").join(words for _, words in found))
            self.remarks += matcher.remarks()
            if not len(kept := values.only(self.keeps)):
                raise InputError(f"{argument('where')} keeps no row: there is none where {', and '.join(told)}")
        self.in_words = ", and ".join(told)
        return kept

    def keeps(self, cells: Cells) -> bool:
        return all(cells.get(name, "") in allowed for name, allowed in self._allowed.items())


class _Matcher:
    """Finds a column's values by their spelling, or else by the date or the number that they stand for."""

    def __init__(
        self,
        column: Column,
        read_dates: Callable[[bool, ColumnValues], DateColumn],
        whole: ColumnValues,
        kept: ColumnValues,
    ) -> None:
        self.column = column
        self._dates = lambda needed: learnt(partial(read_dates, needed), whole, kept)
        self._spelt: dict[str, list[str]] = {"": [""]}
        for text, _ in column.counts.most_common():
            self._spelt.setdefault(_spoken(text), []).append(text)
        self._unread: list[str] = []

    def parts(self, condition: Condition) -> list[str]:
        """A comma parts several values, unless it is in quotes or one of the column's values has it."""
        if condition.sign not in ("=", "!=") or _spoken(condition.values) in self._spelt:
            return [condition.values]
        parts = [part.strip() for part in next(csv.reader([condition.values], skipinitialspace=True))]
        return [*filter(None, parts)] or [""]

    def match(self, value: str, sign: str) -> tuple[list[str], str]:
        """The values that are meant, be they wanted or not; and the condition in words."""
        if sign not in ("=", "!="):
            texts, words = self._compared([(sign, value)])
        elif texts := self._spelt.get("" if fold(value) == BLANK else _spoken(value), []):
            return texts, _IN_WORDS[sign] + (texts[0] or "blank")
        else:
            first, is_range, last = (part.strip() for part in value.partition(".."))
            bounds = [bound for bound in ((">=", first), ("<=", last)) if bound[1]] if is_range else [("=", value)]
            texts, words = self._compared(bounds) if is_range or _DATE.fullmatch(value) or _number(value) else ([], "")
            if not texts:
                among = listed(nearest_first(value, [own[0] for own in self._spelt.values() if own[0]]), _VALUES_SHOWN)
                cause = f"no row has {quote(value)} in {quote(self.column.name)}"
                raise InputError(f"{argument('where')}: {cause}, which {f'holds {among}' if among else 'is blank'}")
            words = _IN_WORDS[sign] + (f"from {first} to {last}" if len(bounds) == 2 else words)
        return texts, words

    def remarks(self) -> list[Remark]:
        if not self._unread:
            return []
        fact = f"{self.column.some(self._unread)} cannot be compared, and are in no range"
        return [Remark(fact, f"mend them, or if they are dates, give {argument('date_format')}")]

    def _compared(self, bounds: list[tuple[str, str]]) -> tuple[list[str], str]:
        column, limits = self.column, [limit for _, limit in bounds]
        is_dates = all(map(_DATE.fullmatch, limits))
        dates = self._dates(not all(map(str.isdecimal, limits))) if is_dates else None
        keys: Mapping[str, Any]
        if dates and dates.is_dated:
            keys = {text: date for text, date in dates.dates.items() if all(_as(date, by) for by in limits)}
            if 2 * column.total(keys) < column.total(dates.dates):
                example = column.cite(next(text for text in dates.dates if text not in keys))
                cause = f"most dates, such as {example}, are coarser than {quote(max(limits, key=len))}"
                raise InputError(f"{argument('where')} {quote(column.name)}: {cause}")
            words = _OF_DATES
            texts = [t for t, date in keys.items() if all(_COMPARISONS[s](_as(date, by), by) for s, by in bounds)]
        else:
            read = _version if "version" in column.name.lower() else _number
            keys, words = {text: key for text in column.counts if (key := read(text))}, _IN_WORDS
            tests = [(_COMPARISONS[sign], read(limit)) for sign, limit in bounds]
            is_comparable = (
                bounds and all(limit for _, limit in tests) and 2 * column.total(keys) > column.counts.total()
            )
            if not is_comparable and bounds[:1] != [("=", *limits[:1])]:
                raise self._incomparable(limits)
            texts = [t for t, key in keys.items() if is_comparable and all(test(key, by) for test, by in tests)]
        self._unread = [text for text in column.counts if text not in keys and not is_placeholder(text)]
        return texts, "".join(words[sign] + limit for sign, limit in bounds)

    def _incomparable(self, limits: list[str]) -> InputError:
        held = listed([text for text, _ in self.column.counts.most_common(3)], 3) or "nothing"
        cause = f"{quote(self.column.name)} holds {held}, which cannot be compared with {quote('..'.join(limits))}"
        advice = "a limit is a number, or a date written as 2025, 2025-Q1, 2025-03 or 2025-03-14"
        return InputError(f"{argument('where')}: {cause}; {advice}")


def _readings(where: Where | None) -> list[list[Condition]]:
    """The ways to read each condition."""
    if isinstance(where, Mapping):
        each = {name: own if isinstance(own, list | tuple | set) else [own] for name, own in where.items()}
        if all(each.values()):
            return [[Condition(str(name), "=", _quoted(one))] for name, own in each.items() for one in own]
    if isinstance(where, Iterable) and not isinstance(where, str | Mapping):
        return [*map(_cuts, where)]
    return [] if where is None else [_cuts(where)]


def _cuts(text: object) -> list[Condition]:
    """At each of its signs, since a column's name may hold one: `Score (1=worst)>=4`."""
    line = " ".join(text.split()) if isinstance(text, str) else ""
    if not (signs := [sign for sign in _SIGN.finditer(line) if sign.start()]):
        examples = f"{argument('where', 'cabin=economy')} or {argument('where', 'stars<=2')}"
        raise InputError(f"{quote(text)} is no condition; write one as in {examples} (in a shell, < and > need quotes)")
    return [
        Condition(line[: sign.start()].strip(), _SAME_SIGNS.get(sign[0], sign[0]), line[sign.end() :].strip())
        for sign in signs
    ]


def _quoted(value: object) -> str:
    return '"{}"'.format("" if value is None else " ".join(str(value).split()).replace('"', '""'))


def _spoken(text: str) -> str:
    """`British Airways` and `british-airways` are one value, and so are `4` and `4.0`."""
    return _UNSPOKEN.sub("", fold(text))


def _as(date: str, limit: str) -> str:
    """As coarse as the limit, so that `<=2025-03` takes in all of March. It is empty if the date is coarser."""
    period: Period = "year" if len(limit) == 4 else "quarter" if "Q" in limit else "month"
    if not fits_in(date, period):
        return ""
    return date[: len(limit)] if period == "month" else period_of(date, period)


def _number(text: str) -> tuple[float, ...]:
    """Of `1,200.50`, `4,5`, `€12` or a rating. It is empty for any other text."""
    if found := _AMOUNT.fullmatch(text):
        return (float(found[1] + (found[2].replace(",", "") if found[2] else found[3].replace(",", "."))),)
    return (rating.value,) if (rating := rating_in(text)) else ()


def _version(text: str) -> tuple[float, ...]:
    """2.10 comes after 2.9."""
    found = _VERSION.fullmatch(text)
    return tuple(map(int, re.sub(r"(\.0+)+$", "", found[1]).split("."))) if found else ()
