"""What ratings that are bare numbers are out of, in a whole column or in parts of it."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

Ratings = Counter[float]  # reviews, by the number

_TOPS = (5, 10, 100, 1000)
_CODES = {97, 98, 99, 997, 998, 999}  # a survey's, for no answer
_STRAYS = 0.1  # Under this share of the ratings, those above a scale's top are slips or codes.
_FEWEST = 20  # ratings that may show a scale of their own
_SLIP = 8  # A rating above a top weighs as much as so many within it.


def top_of(bare: Ratings) -> int:
    """A lone value far above the others, such as 9 or 99, is a survey's code for no answer, however common.

    Many ratings of 6 or 7, and none higher, show a scale that ends there.
    """
    rated = sum(rows for value, rows in bare.items() if value > 0)
    for below, top in reversed(list(pairwise(_TOPS))):
        values = {value for value in bare if below < value <= top}
        rows = sum(bare[value] for value in values)
        is_scale_like = len(values - _CODES) > 1 or bool(values & {below + 1, top})
        is_most = 2 * rows > rated and (rows == rated or bool(values - _CODES))
        if is_most or (is_scale_like and rows >= _STRAYS * rated):
            highest = max(values)
            return int(highest) if highest in (6, 7) and bare[highest] >= max(5, rated / 20) else top
    return _TOPS[0]


def possible_tops(bare: Ratings) -> list[int]:
    """Those that a part of these ratings may stop at, while the others go on."""
    return [top for top in _TOPS[:-1] if bare[top] >= 3 and _goes_beyond(top, bare)]


def tops_in_order(steps: Sequence[Ratings]) -> list[int]:
    """For each day's ratings, what they are out of. The scale holds for long stretches."""
    if not (found := shorter_stretch(steps)):
        return [top_of(pooled(steps))] * len(steps)
    top, start, end = found
    before, after = (
        tops_in_order(side) if _goes_beyond(top, pooled(side)) else [top] * len(side)
        for side in (steps[:start], steps[end:])
    )
    return [*before, *[top] * (end - start), *after]


def shorter_stretch(steps: Sequence[Ratings]) -> tuple[int, int, int] | None:
    """The top, start and end of a stretch that is on a shorter scale than the rest."""
    whole = pooled(steps)
    for top in possible_tops(whole):
        best, gain, start = (0, 0, 0), 0, 0
        for end, step in enumerate(steps, 1):  # Kadane's search for the stretch of the greatest sum
            gain += step.total() - (1 + _SLIP) * _above(top, step)
            gain, start = (gain, start) if gain > 0 else (0, end)
            best = max(best, (gain, start, end))
        part = pooled(steps[best[1] : best[2]])
        if _stops_at(top, part, whole - part):
            return top, best[1], best[2]
    return None


def tops_by_group(groups: Sequence[Ratings]) -> list[int | None]:
    """None for a group that is too small to tell. Groups that merely part high ratings from low are on one scale."""
    whole = pooled(groups)
    for top in possible_tops(whole):
        is_longer = [top_of(group) > top for group in groups]
        rest = pooled(group for group, own in zip(groups, is_longer, strict=True) if own)
        is_shorter = [_stops_at(top, group, rest) for group in groups]
        if any(is_shorter) and any(0 < value <= top for value in rest):
            each = zip(is_shorter, is_longer, strict=True)
            return [top if shorter else top_of(rest) if longer else None for shorter, longer in each]
    return [top_of(whole)] * len(groups)


def hidden_top(bare: Ratings) -> int | None:
    """The top of a shorter scale that is mixed with a longer one, where the counts alone show it."""
    own = top_of(bare)
    for top in possible_tops(bare):
        if top >= own and _above(top, bare) >= max(5, bare.total() / 200):  # too many, and too varied, for slips
            return top
        next_up = sum(rows for value, rows in bare.items() if top < value <= top + own / 10)
        is_cliff = bare[top] >= 3 * next_up + _FEWEST and bare[top - 1] > next_up
        if 2 * top <= own and is_cliff and _above(0.8 * own, bare) > next_up:  # They rise again after it.
            return top
    return None


def pooled(parts: Iterable[Ratings]) -> Ratings:
    whole: Ratings = Counter()
    for part in parts:
        whole.update(part)
    return whole


def _above(top: float, bare: Ratings) -> int:
    return sum(rows for value, rows in bare.items() if top < value <= _TOPS[-1] and value not in _CODES)


def _goes_beyond(top: int, bare: Ratings) -> bool:
    higher = {value for value in bare.keys() - _CODES if top < value <= _TOPS[-1]}
    return len(higher) >= 3 or higher == {6, 7}


def _stops_at(top: int, part: Ratings, rest: Ratings) -> bool:
    """Unhappy customers give few high ratings too, but theirs thin out, and do not pile up at the top of a scale."""
    size, slips = part.total(), _above(top, part)
    if size < _FEWEST or part[top] < max(3, 10 * slips, size / 20) or not _goes_beyond(top, rest):
        return False
    # A run of so many low ratings comes by chance in about one of 3,000 columns, however long.
    return size * _above(top, rest) / rest.total() >= 8 + math.log(size + rest.total()) + 3 * slips
