"""A column of ratings, put on one scale though it may hold several."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import groupby
from typing import NamedTuple

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.labels import Rating, is_placeholder
from charas_fast.errors import InputError
from charas_fast.reporting import bare_ratings
from charas_fast.reporting.bare_ratings import Ratings, pooled
from charas_fast.reporting.column_values import Cells, ColumnValues, Remark, listed
from charas_fast.reporting.stars import StarScale, rating_in
from charas_fast.reporting.statistics import CLEAR, correlation_score
from charas_fast.reporting.tally import Tally
from charas_fast.spool import Spool

SOURCE_NAME = re.compile(r"(source|site|platform|channel|provider|survey|sheet)(.?name)?$", re.IGNORECASE)

_MOST_UNPLACED = 0.1  # of the ratings, whose scale a clue may leave open
_FEWEST_DOUBTED = 20  # Fewer rated reviews show no costs.


class Clue(NamedTuple):
    """A column that may tell which scale a rating is on: each value's date, or its group."""

    column: str
    keys: Mapping[str, str]
    is_dates: bool

    def key(self, cells: Cells) -> str | None:
        return self.keys.get(cells.get(self.column, ""))


class StarColumn:
    """`clues` is called only if the ratings may be on several scales."""

    def __init__(
        self,
        name: str,
        given: StarScale | None,
        clues: Callable[[ColumnValues], Iterator[Clue]],
        values: ColumnValues,
    ) -> None:
        self.name, column = name, values.column(name)
        worded = given or StarScale.worded_as(column.counts)
        self._knows_its_best = worded is not None
        read = partial(rating_in, words=worded.words if worded else ())
        self._ratings = {text: rating for text in column.counts if (rating := read(text))}
        unread = [text for text in column.counts if text not in self._ratings and not is_placeholder(text)]
        is_worded = len(unread) > 2 and column.total(unread) > column.total(self._ratings)  # not just "no rating"
        if is_worded or not self._ratings:
            held = "holds no ratings" if not self._ratings else "holds few ratings"
            example = f", but values such as {column.cite(unread[0])}" if unread else ""
            raise InputError(f"{argument('stars')} {quote(name)}: that column {held}{example}; {_spelling_advice()}")
        self._clue: Clue | None = None
        self._tops: dict[str | None, int | None] = {}  # by the clue's key
        if not worded:
            self._part_scales(values, clues)
        ratings: Counter[Rating] = Counter()
        for cells, rows in values:
            if rating := self._rating(cells):
                ratings[rating] += len(rows)
        self.scale = worded or StarScale.shown_by(ratings, name)
        if all(self.scale.stars(rating) is None for rating in ratings):
            cause = f"none of the ratings in {quote(name)} is {self.scale}"
            raise InputError(f"{cause}; give another {argument('stars_scale')}")

    def stars_of(self, cells: Cells) -> float | None:
        return self.scale.stars(rating) if (rating := self._rating(cells)) else None

    def remarks(self, kept: ColumnValues) -> Iterator[Remark]:
        if self._clue:
            fact = f"The ratings in {quote(self.name)} are {self._parts(self._clue)}, and are put on one scale"
            yield Remark(fact, f"if they are on one already, give it with {argument('stars_scale')}")
        unrated = kept.only(lambda cells: self.stars_of(cells) is None)
        column, fate = unrated.column(self.name), "and their reviews count as unrated"
        if unread := [text for text in column.counts if text not in self._ratings and not is_placeholder(text)]:
            yield Remark(f"{column.some(unread)} are not read as stars, {fate}", _spelling_advice())
        if (outside := unrated.only(lambda cells: bool(self._rating(cells))).column(self.name)).counts:
            fact = f"{outside.some(outside.counts)} lie outside its scale, {fate}"
            yield Remark(fact, f"if they are ratings, give their scale with {argument('stars_scale')}")
        column = unrated.only(lambda cells: not self._rating(cells)).column(self.name)
        if unplaced := [text for text in column.counts if text in self._ratings]:
            yield Remark(f"{column.some(unplaced)} may be on either scale, {fate}", "write them as 4/5 or 4/10")

    def faced(self, tally: Tally) -> list[Remark]:
        """Turn the tally's stars round if the reviews that praise clearly have the lower ones."""
        rated = (review for review in tally.log if review.stars is not None)
        labelled = ((own.stars or 0, Counter(mention.label for _, mention in own.mentions())) for own in rated)
        pairs = [(stars, tally.scale.balance(labels) / labels.total()) for stars, labels in labelled if labels]
        score, turned = correlation_score(pairs), self.scale._replace(worst=self.scale.best, best=self.scale.worst)
        if score >= 0 or (score > -CLEAR and len(pairs) < _FEWEST_DOUBTED):
            return []
        if score > -CLEAR or self._knows_its_best:
            fact = f"Reviews that complain have no worse ratings in {quote(self.name)} than those that praise"
            return [Remark(fact, f"if its best is the other end, give {turned.as_argument()}")]
        ends = self.scale.worst + self.scale.best
        tally.log = Spool(
            own if own.stars is None else own._replace(stars=round(ends - own.stars, 6)) for own in tally.log
        )
        tally.axes = tally.axes._replace(stars_scale=str(turned))
        fact = f"Reviews that complain have higher ratings in {quote(self.name)}, so the lowest is taken for the best"
        return [Remark(fact, f"{self.scale.as_argument()} keeps them as they are")]

    def _rating(self, cells: Cells) -> Rating | None:
        rating = self._ratings.get(cells.get(self.name, ""))
        if not self._clue or not rating or rating.out_of:
            return rating
        top = self._tops.get(self._clue.key(cells))
        return Rating(rating.value, top) if top else None

    def _bare(self, values: ColumnValues, key: Callable[[Cells], str | None]) -> dict[str | None, Ratings]:
        parts: defaultdict[str | None, Ratings] = defaultdict(Counter)
        for cells, rows in values:
            if (rating := self._ratings.get(cells.get(self.name, ""))) and not rating.out_of:
                parts[key(cells)][rating.value] += len(rows)
        return parts

    def _part_scales(self, values: ColumnValues, clues: Callable[[ColumnValues], Iterator[Clue]]) -> None:
        """Take the first clue that parts several scales. Several that no clue parts are refused."""
        whole = pooled(self._bare(values, lambda _: None).values())
        if not bare_ratings.possible_tops(whole):
            return
        shorter = None
        for clue in clues(values):
            parts = self._bare(values, clue.key)
            keys = sorted(filter(None, parts))
            find = bare_ratings.tops_in_order if clue.is_dates else bare_ratings.tops_by_group
            tops: dict[str | None, int | None] = dict(zip(keys, find([parts[key] for key in keys]), strict=True))
            if len(found := {top for top in tops.values() if top}) > 1:
                shorter = min(found)
                each = [pooled(parts[key] for key in keys if tops[key] == top) for top in found]
                is_enough = sum(own.total() for own in each) >= (1 - _MOST_UNPLACED) * whole.total()
                if is_enough and not any(map(bare_ratings.hidden_top, each)):
                    self._clue, self._tops = clue, tops
                    return
        if shorter := shorter or bare_ratings.hidden_top(whole) or self._top_of_some_rows(values):
            raise self._mixed(values, shorter)

    def _top_of_some_rows(self, values: ColumnValues) -> int | None:
        """As where two exports were joined. A file that is sorted by its ratings has a stretch of low ones too."""
        rated = ((self._ratings.get(cells.get(self.name, "")), rows) for cells, rows in values)
        placed = sorted((row, own.value) for own, rows in rated if own and not own.out_of for row in rows)
        numbers = [number for _, number in placed]
        steps = {number: Counter([number]) for number in set(numbers)}
        if not (found := bare_ratings.shorter_stretch([steps[number] for number in numbers])):
            return None
        top, start, end = found
        is_sorted = sum(1 for _ in groupby(numbers[start:end])) <= 2 * len(set(numbers[start:end]))
        return None if is_sorted or min(numbers[:start] + numbers[end:]) > top else top

    def _mixed(self, values: ColumnValues, top: int) -> InputError:
        column = values.column(self.name)
        above = [text for text, own in self._ratings.items() if not own.out_of and own.value > top]
        longer = bare_ratings.top_of(Counter({self._ratings[text].value: column.counts[text] for text in above}))
        one_scale = argument("stars_scale", f"{int(longer < 10)}-{longer}")
        return InputError(
            f"the ratings in {quote(self.name)} seem to be on two scales: many stop at {top}, and "
            f"{column.total(above):,} are higher, such as {column.cite(above[0])}. Name the column that parts them "
            f"with {argument('date')} or {argument('by')}, keep one part with {argument('where')}, or write them as "
            f"4/{top}. If they are on one scale, give it, as in {one_scale}"
        )

    def _parts(self, clue: Clue) -> str:
        known = [(top, str(key)) for key, top in self._tops.items() if top]
        runs = groupby(known if clue.is_dates else sorted(known), lambda pair: pair[0])
        parts = [(top, [key for _, key in run]) for top, run in runs]
        told = (
            f"out of {top} " + (f"from {keys[0]} to {keys[-1]}" if clue.is_dates else f"for {listed(keys, 3)}")
            for top, keys in parts
        )
        return f"{' and '.join(told)}, going by {quote(clue.column)}"


def _spelling_advice() -> str:
    words = argument("stars_scale", ["poor", "fair", "good"])
    return f"write them as 4, 4.5 or 4 out of 5, or list their words from worst to best, as in {words}"
