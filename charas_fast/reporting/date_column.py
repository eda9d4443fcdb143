"""A column that may hold dates: their order, how fine they are, and those that a trend must leave out."""

import re
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, pairwise

from charas_fast.arguments import argument
from charas_fast.data.dates import DateOrder, Meanings, dates_in, year_or_quarter
from charas_fast.data.example import quote
from charas_fast.errors import InputError
from charas_fast.reporting.column_values import Column, Remark
from charas_fast.reporting.groups import PERIODS, Period, fits_in, month_number
from charas_fast.reporting.statistics import SMALL

# As in `review_date` and `createdAt`, but not in `candidate` or `lead_time`.
DATE_NAME = re.compile(
    r"(?:(?<![A-Za-z])|(?=[A-Z][a-z]))(?i:date|timestamp|created|posted|published)|^(?i:(unix)?(review)?_?time)$"
)
_NO_DATES = ("1900-01-01", "1969-12-31", "1970-01-01", "2099-12-31")  # what programs write for none


class DateColumn:
    """The order of day and month is never guessed. A date reads `2025-03-14`, `2025-Q1` or `2025`."""

    def __init__(
        self, column: Column, asked_as: str, date_format: str | None, period: Period | None, *, needs_dates: bool
    ) -> None:
        self.name, self._asked, self._format = column.name, f"{argument(asked_as)} {quote(column.name)}", date_format
        plain = column.total(text for text in column.counts if dates_in(text, date_format=date_format))
        has_dates = needs_dates or bool(DATE_NAME.search(column.name)) or 2 * plain > column.counts.total()
        self._is_remarked = has_dates or bool(plain)
        self.order, self.dates = self._read(column, has_dates=has_dates)
        self.is_dated = has_dates and 2 * column.total(self.dates) > column.counts.total()
        if needs_dates:
            self._check_undated(column)
        if date_format and has_dates:
            self._check_format(column)
        self.step = self._step(column, period)
        fitting = {text: date for text, date in self.dates.items() if fits_in(date, self.step)}
        months: Counter[int] = Counter()
        for text, date in fitting.items():
            if date not in _NO_DATES:
                months[month_number(date)] += column.counts[text]
        span = _main_span(months) if months else None
        self.in_trend = {
            text: date
            for text, date in fitting.items()
            if span is None or (month_number(date) in span and date not in _NO_DATES)
        }

    def remarks(self, kept: Column, fate: str) -> Iterator[Remark]:
        """`fate` is that of the values that are no dates."""
        if self._is_remarked and (undated := [text for text in kept.counts if text not in self.dates]):
            yield Remark(f"{kept.some(undated)} are not read as dates, and {fate}", self._advice())
        apart = [text for text in kept.counts if self.is_dated and text in self.dates and text not in self.in_trend]
        if coarse := [text for text in apart if not fits_in(self.dates[text], self.step)]:
            fact = f"{kept.some(coarse)} name no {self.step}, and are left out of the trend"
            yield Remark(fact, f"{argument('period', 'year')} takes them in")
        if strays := [text for text in apart if fits_in(self.dates[text], self.step)]:
            first, last = min(self.in_trend.values())[:7], max(self.in_trend.values())[:7]
            fact = f"{kept.some(strays)} lie far from the others, of {first} to {last}, and are left out of the trend"
            yield Remark(fact, f"their reviews count in all else, unless {argument('where')} leaves them out")

    def _read(self, column: Column, *, has_dates: bool) -> tuple[str | None, dict[str, str]]:
        dates = {text: own for text in column.counts if has_dates and (own := year_or_quarter(text, self._format))}
        meanings, seen = _meanings(column, self._format, among_dates=has_dates)
        if has_dates:
            seen.check(column.name, column.cite)
        orders = seen.possible
        order = orders[0] if len(orders) == 1 or (orders and has_dates) else None  # Those left then agree.
        for text, meant in meanings.items():
            agreed = len({(day.year, day.month) for day in meant.values()}) == 1
            if day := meant.get(order) or (agreed and min(meant.values())):
                dates[text] = day.date().isoformat()
        return order, dates

    def _advice(self) -> str:
        if self._format:
            return f"they do not fit {argument('date_format', self._format)}"
        return f"write them as 2025-03-14, or give {argument('date_format')}"

    def _check_undated(self, column: Column) -> None:
        """A trend of the few dates that happen to be read, such as the months that German spells as English does,
        would mislead.
        """
        undated = [text for text in column.counts if text not in self.dates]
        if not self.dates:
            example = f", but values such as {column.cite(undated[0])}" if undated else ""
            raise InputError(f"{self._asked}: that column holds no dates{example}; {self._advice()}")
        numbered = [text for text in undated if any(map(str.isdigit, text))]
        if column.total(numbered) > column.total(self.dates):
            cause = f"most values, such as {column.cite(numbered[0])}, are not read as dates"
            raise InputError(f"{self._asked}: {cause}; {self._advice()}")

    def _check_format(self, column: Column) -> None:
        """A format with day and month swapped reads many dates, wrongly, and fails only on the others."""
        unread = (text for text in column.counts if text not in self.dates and dates_in(text, among_dates=True))
        if (example := next(unread, None)) is None:
            return
        meanings, seen = _meanings(column, None, among_dates=True)
        if len(orders := seen.possible) == 1 and orders[0] in meanings[example]:
            both = ((date, meanings.get(text, {}).get(orders[0])) for text, date in self.dates.items())
            if any(day and date[:7] != f"{day:%Y-%m}" for date, day in both):
                cause = f"{column.cite(example)} does not fit {argument('date_format', self._format)}"
                raise InputError(f"{self._asked}: {cause}, and every date fits {orders[0]}; give that order, or none")

    def _step(self, column: Column, period: Period | None) -> Period:
        """The one that was asked for, or the shortest that half of the dates name."""
        named = {step: column.total(text for text, own in self.dates.items() if fits_in(own, step)) for step in PERIODS}
        steps = [step for step in PERIODS if 2 * named[step] >= named["year"]]
        if period and period not in steps:
            example = column.cite(next(text for text, date in self.dates.items() if not fits_in(date, period)))
            cause = f"most dates, such as {example}, name no {period}"
            raise InputError(f"{self._asked}: {cause}; give {argument('period', steps[0])}")
        return period or steps[0]


def _meanings(column: Column, date_format: str | None, *, among_dates: bool) -> tuple[dict[str, Meanings], DateOrder]:
    meanings, order = {}, DateOrder()
    for text in column.counts:
        if meant := dates_in(text, among_dates=among_dates, date_format=date_format):
            meanings[text] = meant
            order.see(text, meant)
    return meanings, order


def _main_span(reviews: Counter[int]) -> range:
    """The months, but for the few at either end that lie beyond a gap which is longer than the bulk's own span."""
    months = sorted(reviews)
    reached = [*accumulate(reviews[month] for month in months)]
    first, last, total = months[0], months[-1], reached[-1]
    # Up to a quarter of the reviews may lie ten years off; a hundredth, or one among many, two years off.
    for spared, shortest_gap in ((max(total // 4, total > 2), 120), (max(total // 100, total >= SMALL), 24)):
        low, high = (months[bisect_left(reached, at)] for at in (spared + 1, total - spared))
        gaps = [(one, other) for one, other in pairwise(months) if other - one > max(shortest_gap, high - low)]
        first = max([first, *(other for _, other in gaps if other <= low)])
        last = min([last, *(one for one, _ in gaps if one >= high)])
    return range(first, last + 1)
