"""Reads each review's group, month and stars from the columns that a user names, and which rows are kept."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from charas_fast.arguments import argument
from charas_fast.data.dates import check_date_format
from charas_fast.data.example import quote
from charas_fast.data.rows import SET_ASIDE, FileRow, LeftOutRow
from charas_fast.data.source import Source
from charas_fast.data.tables.columns import fold_name
from charas_fast.data.term_lists import fold
from charas_fast.errors import InputError
from charas_fast.reporting.column_values import Cells, Column, ColumnValues, Remark, has_cells, learnt
from charas_fast.reporting.date_column import DATE_NAME, DateColumn
from charas_fast.reporting.groups import BLANK, PERIODS, Period, fits_in, period_of
from charas_fast.reporting.mentions import Mention
from charas_fast.reporting.row_filter import RowFilter, Where
from charas_fast.reporting.star_column import SOURCE_NAME, Clue, StarColumn
from charas_fast.reporting.stars import StarScale, StarsScaleLike
from charas_fast.reporting.tally import Axes, Review, Tally

logger = logging.getLogger(__name__)


class ReviewRows(NamedTuple):
    """A review's text, and its mentions, each run of them after the cells that it is compared by."""

    text: str
    rows: list[tuple[Cells, list[Mention]]]

    def add(self, cells: Cells, mentions: Iterable[Mention]) -> None:
        if not self.rows or self.rows[-1][0] != cells:
            self.rows.append((cells, []))
        self.rows[-1][1].extend(mentions)


class AxisReader:
    """A first pass through `watch`, and then `settle`, choose the columns and learn their order or scale."""

    def __init__(
        self,
        by: str | None,
        date: str | None,
        stars: str | None,
        period: Period | None,
        date_format: str | None = None,
        stars_scale: StarsScaleLike | None = None,
        where: Where | None = None,
    ) -> None:
        self._asked = {"by": by, "date": date, "stars": stars}
        for name, column in self._asked.items():
            if not isinstance(column, str | None):
                raise InputError(f"{argument(name)} is the name of one column, not {quote(column)}")
        if period not in (None, *PERIODS):
            raise InputError(f"{argument('period')} is one of {', '.join(PERIODS)}, not {quote(period)}")
        self._filter, self._period, self._format = RowFilter(where), period, date_format
        self.is_filtered = bool(self._filter.columns)
        if date_format is not None:
            check_date_format(date_format)
            if date is None and by is None and not self.is_filtered:
                raise InputError(f"{argument('date_format')} needs a column of dates; name it with {argument('date')}")
        if stars_scale is not None and stars is None:
            raise InputError(f"{argument('stars_scale')} needs a column of ratings; name it with {argument('stars')}")
        self._given_scale = None if stars_scale is None else StarScale.given(stars_scale)
        self.columns = [name for name in (by, date, stars, *self._filter.columns) if name is not None]
        self._by: DateColumn | None = None
        self._date: DateColumn | None = None
        self._stars: StarColumn | None = None
        self._groups: dict[str, str] = {}  # by the cell
        if by is None and date is None:
            self._check_period()

    def watch(self, rows: Iterable[FileRow], source: Source) -> Iterator[FileRow]:
        named, needs_clues = {*map(fold_name, self.columns)}, self._asked["stars"] and not self._given_scale

        def is_wanted(name: str) -> bool:
            is_clue = needs_clues and (DATE_NAME.search(name) or SOURCE_NAME.search(name))
            return bool(is_clue) or fold_name(name) in named

        self._values = ColumnValues(source, is_wanted)
        return self._values.watch(rows)

    def cells(self, columns: Mapping[str, object]) -> Cells:
        """Those of a watched row that may be needed."""
        return self._values.cells(columns)

    def settle(self) -> Axes:
        whole = self._values
        by, date, stars = (None if own is None else whole.find(own, flag) for flag, own in self._asked.items())
        kept = self._filter.settle(
            whole, lambda name, needed, rows: self._dates(name, "where", needed or name == date, rows)
        )
        remarks = list(self._filter.remarks)
        if date is not None:
            self._date = learnt(partial(self._dates, date, "date", True), whole, kept)
            remarks += self._date.remarks(kept.column(date), "are left out of the trend")
        if by is not None:
            needs_dates = bool(self._format) and date is None and not self.is_filtered
            self._by = self._date if by == date else learnt(partial(self._dates, by, "by", needs_dates), whole, kept)
        if self._by:
            self._groups = self._group_names(self._by, kept.column(self._by.name))
            remarks += self._by.remarks(kept.column(self._by.name), "are groups of their own") if by != date else ()
            self._date = self._date or (self._by if self._by.is_dated else None)
        self._check_period()
        for column in dict.fromkeys(filter(None, (self._by, self._date))):
            if column.order:
                logger.info("The dates in %s are read as %s.", quote(column.name), column.order)
        if stars is not None:
            self._stars = learnt(partial(StarColumn, stars, self._given_scale, self._clues), whole, kept)
            message = "The ratings in %s are read %s; %s sets another."
            logger.info(message, quote(stars), self._stars.scale, argument("stars_scale"))
            remarks += self._stars.remarks(kept)
        scale, dated = str(self._stars.scale) if self._stars else "", self._date.name if self._date else None
        told = f"Only where {self._filter.in_words}: {len(kept):,} of {len(whole):,} rows." if self.is_filtered else ""
        return Axes(by, dated, stars, self._period, scale, told, _told(remarks))

    def kept(self, rows: Iterable[FileRow], set_aside: Counter[str]) -> Iterator[FileRow]:
        """After `settle`. Those that are `set_aside` are counted anew."""
        set_aside.clear()
        for row in rows:
            if not has_cells(row) or self._filter.keeps(self.cells(row.columns)):
                if isinstance(row, LeftOutRow) and row.reason in SET_ASIDE:
                    set_aside[row.reason.value] += 1
                yield row

    def face_stars(self, tally: Tally) -> None:
        """Only the judged reviews show which end of the scale is the best."""
        if self._stars and (told := _told(self._stars.faced(tally))):
            tally.axes = tally.axes._replace(remarks=(*tally.axes.remarks, *told))

    def reviews(self, gathered: Iterable[ReviewRows]) -> Iterator[Review]:
        """A review's date and stars are those of its first row that has any."""
        for text, rows in gathered:
            groups: dict[str, list[Mention]] = {}
            month, stars = "", None
            for cells, mentions in rows:
                group = self._groups.get(cells.get(self._by.name, ""), BLANK) if self._by else ""
                groups.setdefault(group, []).extend(mentions)
                if self._date and not month:
                    month = self._date.in_trend.get(cells.get(self._date.name, ""), "")[:7]
                if self._stars and stars is None:
                    stars = self._stars.stars_of(cells)
            yield Review(text, groups, month, stars)

    def _dates(self, name: str, asked_as: str, needs_dates: bool, values: ColumnValues) -> DateColumn:
        period = None if asked_as == "where" else self._period
        return DateColumn(values.column(name), asked_as, self._format, period, needs_dates=needs_dates)

    def _group_names(self, by: DateColumn, column: Column) -> dict[str, str]:
        """A date's period; or else the commonest spelling of those letters, in any case."""
        spellings = {fold(text): text for text, _ in reversed(column.counts.most_common())}
        dates = {text: date for text, date in by.dates.items() if fits_in(date, by.step)}
        return {
            text: period_of(dates[text][:7], by.step) if text in dates else spellings[fold(text)]
            for text in column.counts
        }

    def _clues(self, values: ColumnValues) -> Iterator[Clue]:
        """The columns that were named, and those whose names suggest a date or a source."""
        if self._date:
            yield Clue(self._date.name, self._date.in_trend, is_dates=True)
        for name in filter(DATE_NAME.search, values.names):
            with suppress(InputError):  # Nobody asked for this column to be read.
                if not self._date or name != self._date.name:
                    yield Clue(name, self._dates(name, "where", True, values).in_trend, is_dates=True)
        for name in dict.fromkeys([*([self._by.name] if self._by else ()), *filter(SOURCE_NAME.search, values.names)]):
            yield Clue(name, {text: fold(text) for text in values.column(name).counts}, is_dates=False)

    def _check_period(self) -> None:
        if self._period and not self._date:
            raise InputError(f"{argument('period')} needs a column of dates; name it with {argument('date')}")


def _told(remarks: Iterable[Remark]) -> tuple[str, ...]:
    """Warn of each, and give the facts as sentences."""
    distinct = dict.fromkeys(remarks)
    for fact, advice in distinct:
        logger.warning("%s; %s", fact, advice)
    return tuple(f"{fact}." for fact, _ in distinct)
