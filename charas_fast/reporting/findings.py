"""What a report concludes: where complaints changed or differ by more than chance, and what each costs in stars."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from charas_fast.reporting.quotes import shorten
from charas_fast.reporting.ranking_table import percent
from charas_fast.reporting.shown_text import group_label
from charas_fast.reporting.statistics import Share, beyond_noise, p_of_difference, regress
from charas_fast.reporting.study import Study, Subject

_FEWEST_COMPLAINTS = 5  # on both sides together; fewer are not worth a test, which makes the others stricter

FEWEST_RATED = 10  # rated reviews with a complaint, and without it
_MOST_SUBJECTS = 30  # whose costs are fitted


class Comparison(NamedTuple):
    """A group against all the others; or with `since`, the periods from that one on against those before."""

    subject: Subject
    group: int | None
    since: int | None
    share: Share
    other: Share
    among_mentions: bool = False  # The shares are of the reviews that mention the subject.

    @property
    def is_worse(self) -> bool:
        return self.share.value > self.other.value


def find(study: Study) -> tuple[list[Comparison], int]:
    """The comparisons beyond noise, surest first but those among mentions last, and how many were made."""
    made = [
        one
        for subject in ([study.overall, *study.compared] if study.tally.scale.disliking else ())
        for one in _comparisons(study, subject)
        if not (one.share.is_small or one.other.is_small) and one.share.hits + one.other.hits >= _FEWEST_COMPLAINTS
    ]
    found: dict[object, Comparison] = {}
    passed = [made[at] for at in beyond_noise([p_of_difference(one.share, one.other) for one in made])]
    # One change may show from two starting points, and one difference among all reviews and among the mentions.
    for one in sorted(passed, key=lambda one: one.among_mentions):
        found.setdefault((one.subject, one.group, one.since is None, one.is_worse), one)
    return list(found.values()), len(made)


def _comparisons(study: Study, subject: Subject) -> Iterator[Comparison]:
    groups = range(len(study.groups) - bool(study.pooled)) if len(study.groups) > 1 else range(0)
    if not study.groups_overlap:
        yield from _between_groups(subject, groups, study.share, len(study.groups))
        if subject is not study.overall and subject.mentioning[None, None] < study.tally.read:
            compared = _between_groups(subject, groups, study.share_of_mentioning, len(study.groups))
            yield from (one._replace(among_mentions=True) for one in compared)
    for group in (None, *groups):
        yield from _changes(study, subject, group)


def _between_groups(
    subject: Subject, groups: range, share_of: Callable[[Subject, int | None], Share], all_groups: int
) -> Iterator[Comparison]:
    whole, shares = share_of(subject, None), {group: share_of(subject, group) for group in groups}
    if all_groups == 2:  # Each is the other's rest.
        shares = dict([max(shares.items(), key=lambda pair: pair[1].hits / (pair[1].total or 1))])
    return (Comparison(subject, group, None, share, whole.without(share)) for group, share in shares.items())


def _changes(study: Study, subject: Subject, group: int | None = None) -> Iterator[Comparison]:
    series = [study.share(subject, group, period) for period in range(len(study.periods))]
    for since in _starts([share.total for share in series]):
        yield Comparison(subject, group, since, _pooled(series[since:]), _pooled(series[:since]))


def _starts(reviews: Sequence[int]) -> list[int]:
    """Where the later half of the reviews starts, and the latest period. Neither depends on what they say."""
    filled, before = [at for at, count in enumerate(reviews) if count][1:], [0, *accumulate(reviews)]
    return sorted({min(filled, key=lambda at: abs(2 * before[at] - before[-1])), filled[-1]}) if filled else []


def _pooled(shares: Sequence[Share]) -> Share:
    return Share(sum(share.hits for share in shares), sum(share.total for share in shares))


def describe(study: Study, one: Comparison) -> str:
    """As a sentence."""
    about = "overall" if one.subject is study.overall else f"about {shorten(one.subject.name, 60)}"
    share, other = (percent(*share) for share in (one.share, one.other))
    group = "" if one.group is None else group_label(study.tally.axes.by or "", study.groups[one.group])
    group = f"“{group}”" if ": " in group else group
    if one.since is None:
        gap = f"{'more' if one.is_worse else 'fewer'} complaints {about}"
        whose = "its reviews that mention it" if one.among_mentions else "its reviews"
        return f"{group} has {gap}: {share} of {whose}, against {other} of the others."
    within = group and f" for {group}"
    when = f"{'in' if one.since == len(study.periods) - 1 else 'from'} {study.periods[one.since]}"
    change = f"{'rose' if one.is_worse else 'fell'}{within}"
    return f"Complaints {about} {change}: {share} of reviews {when}, against {other} before."


class Cost(NamedTuple):
    subject: Subject
    share: Share  # of the rated reviews, those that complain
    stars: float  # lost in each of them
    low: float
    high: float
    is_clear: bool  # beyond noise

    @property
    def overall(self) -> float:
        """Stars off the mean of all reviews."""
        return self.stars * self.share.value


def star_costs(study: Study) -> list[Cost]:
    """The clear ones first, and the dearest of them."""
    rated = sum(int(moments[0]) for moments in study.ratings.values())
    hits: Counter[int] = Counter()
    for complaints, (count, _, _) in study.ratings.items():
        hits.update(dict.fromkeys(complaints, int(count)))
    candidates = [at for at, count in hits.most_common() if FEWEST_RATED <= count <= rated - FEWEST_RATED][
        :_MOST_SUBJECTS
    ]
    if not candidates:
        return []
    design = np.array([[1, *(at in complaints for at in candidates)] for complaints in study.ratings], float)
    gram, columns = design.T @ design, [0]
    for column in range(1, len(gram)):  # A complaint that always comes with others has no cost of its own.
        tried = [*columns, column]
        columns = tried if np.linalg.matrix_rank(gram[np.ix_(tried, tried)]) == len(tried) else columns
    _, *effects = regress(design[:, columns], np.array(list(study.ratings.values())))
    clear = beyond_noise([effect.p_value for effect in effects])
    places = [candidates[column - 1] for column in columns[1:]]
    costs = [
        Cost(study.compared[at], Share(hits[at], rated), -effect.size, -effect.high, -effect.low, index in clear)
        for index, (at, effect) in enumerate(zip(places, effects, strict=True))
    ]
    return sorted(costs, key=lambda cost: (not cost.is_clear, -cost.overall))
