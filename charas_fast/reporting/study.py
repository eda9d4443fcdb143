"""A second pass over the reviews, once aspects are merged: the reasons and complaints of what is shown."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from charas_fast.reporting.groups import BLANK, fitting_period, foremost, in_order, period_of, spanned
from charas_fast.reporting.mentions import Mention
from charas_fast.reporting.reasons import Reasons
from charas_fast.reporting.statistics import Share, wilson
from charas_fast.reporting.tally import Aspect, Review, Tally, by_complaints

GROUPS_SHOWN = 12
MOST_VALUED = 5  # subjects that the page shows for their praise

Cell = tuple[int | None, int | None]  # the places of a group and a period; None is all of them


@dataclass(eq=False)
class Subject:
    """A topic, an aspect, the opinions about nothing named, or all mentions."""

    kind: str
    aspect: Aspect
    splits: defaultdict[Cell, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # mentions by label
    complaints: Counter[Cell] = field(default_factory=Counter)  # reviews with a dislike, each once
    mentioning: Counter[Cell] = field(default_factory=Counter)  # reviews
    members: Counter[str] = field(default_factory=Counter)  # a topic's aspects
    squares: int = 0  # of each review's number of mentions

    @property
    def name(self) -> str:
        return self.aspect.name

    def interval(self, label: str) -> tuple[float, float]:
        """For a label's share of the mentions, as wide as if those of one review always agreed."""
        mentions = self.aspect.mentions
        return wilson(self.aspect.counts[label] / mentions, mentions**2 / self.squares)


class Study:
    """The topics and `top` aspects, most complained of first. The topics are `compared`, or else those aspects."""

    def __init__(self, tally: Tally, ranking: Sequence[Aspect], top: int) -> None:
        self.tally, self.ranking = tally, ranking
        self.topics = [Subject("topic", topic) for topic in by_complaints(tally.topic_ranking())]
        self.aspects = [Subject("aspect", aspect) for aspect in _shown_aspects(tally, ranking, top)]
        self.unnamed, self.overall = Subject("aspect", tally.unnamed), Subject("all", Aspect("(all)"))
        self.elsewhere = Subject("topic", tally.elsewhere)
        self.reasons = Reasons(tally.scale, {aspect.name for aspect in ranking if aspect.is_overall})
        self.compared = self.topics or self.aspects
        self.period = tally.axes.period or fitting_period(tally.months)
        self.periods = spanned(tally.months, self.period)
        self.groups, self.pooled, self._group_places = _shown_groups(tally)
        self.groups_overlap = tally.reviews.total() > tally.read
        self.reviews: Counter[Cell] = Counter()
        # For each set of compared subjects that are complained of: the reviews, their stars, and those squared.
        self.ratings: defaultdict[frozenset[int], list[float]] = defaultdict(lambda: [0, 0, 0])

        places = {name: at for at, name in enumerate(self.periods)}
        self._period_places = {month: places[period_of(month, self.period)] for month in tally.months}
        self._names = {spelling: aspect.name for aspect in ranking for spelling in aspect.spellings}
        self._topics = {subject.name: subject for subject in self.topics}
        self._aspects = {subject.name: subject for subject in self.aspects}
        # A complaint of the whole is the outcome of the others, and would take their cost in stars.
        self._compared_places = {
            subject: at for at, subject in enumerate(self.compared) if not subject.aspect.is_overall
        }
        for number, review in enumerate(tally.log):
            self._add(number, review)
        for subject in (*self.topics, *self.aspects, self.unnamed, self.overall):
            for cell, split in list(subject.splits.items()):
                for margin in _with_margins(cell) - {cell}:
                    subject.splits[margin].update(split)

    def share(self, subject: Subject, group: int | None = None, period: int | None = None) -> Share:
        """Of the reviews in this group and period, those that complain of the subject."""
        return Share(subject.complaints[group, period], self.reviews[group, period])

    def share_of_mentioning(self, subject: Subject, group: int | None = None) -> Share:
        """Of the group's reviews that mention the subject, those that complain of it."""
        return Share(subject.complaints[group, None], subject.mentioning[group, None])

    def subjects_of(self, mention: Mention) -> list[Subject]:
        """`overall`, and its aspect and its topic if those are shown."""
        own = self.unnamed if mention.aspect is None else self._aspects.get(self._names[mention.aspect])
        topic = self._topics.get(mention.topic or "", self.elsewhere) if self.topics else None
        return [*filter(None, (self.overall, own, topic))]

    def name_of(self, mention: Mention) -> str:
        """The aspect that it is counted under."""
        return self.unnamed.name if mention.aspect is None else self._names[mention.aspect]

    def cell_of(self, review: Review, group: str) -> tuple[int, int]:
        """A place is -1 where there is no such group or period."""
        return self._group_places.get(group, -1), self._period_places.get(review.month, -1)

    def _add(self, number: int, review: Review) -> None:
        disliking = self.tally.scale.disliking
        cells: set[Cell] = set()
        complaints: defaultdict[Subject, set[Cell]] = defaultdict(set)
        mentioned: defaultdict[Subject, list[int]] = defaultdict(list)  # each mention's group
        for group, mentions in review.groups.items():
            cell = self.cell_of(review, group)
            cells |= (margins := _with_margins(cell))
            for mention in mentions:
                name, label, subjects = self.name_of(mention), mention.label, self.subjects_of(mention)
                if topic := self._topics.get(mention.topic or ""):
                    topic.members[name] += 1
                self.reasons.hear(subjects, (number, *cell), mention, name, review.text)
                for subject in subjects:
                    subject.splits[cell][label] += 1
                    mentioned[subject].append(cell[0])
                    if label in disliking:
                        complaints[subject] |= margins
        self.reviews.update(cells)
        for subject, groups in mentioned.items():
            subject.squares += len(groups) ** 2
            for place in {None, *groups}:
                subject.mentioning[place, None] += 1
        for subject, held in complaints.items():
            subject.complaints.update(held)
        if review.stars is not None:
            places = self._compared_places
            moments = self.ratings[frozenset(places[subject] for subject in complaints if subject in places)]
            for power in range(3):
                moments[power] += review.stars**power


def _with_margins(cell: Cell) -> set[Cell]:
    return {cell, (cell[0], None), (None, cell[1]), (None, None)}


def _shown_aspects(tally: Tally, ranking: Sequence[Aspect], top: int) -> list[Aspect]:
    """The most complained of, which make room for a few of the most praised."""
    praised = sorted(ranking, key=lambda aspect: -tally.scale.likes(aspect.counts))[: min(MOST_VALUED, top // 4)]
    ranked, kept = by_complaints(ranking), set(map(id, praised))
    kept |= set([id(aspect) for aspect in ranked[:top] if id(aspect) not in kept][: top - len(kept)])
    return [aspect for aspect in ranked if id(aspect) in kept]


def _shown_groups(tally: Tally) -> tuple[list[str], int, dict[str, int]]:
    """The groups to show, how many the last of them pools, and each group's place. Dates are shown as periods."""
    if tally.axes.by in (None, tally.axes.date):
        return [], 0, {}
    rest = tally.reviews.keys() - foremost(tally.reviews, GROUPS_SHOWN) - {BLANK}
    rest = rest if len(rest) > 1 else set()
    own = [name for name in in_order(tally.reviews) if name not in rest]
    places = {name: at for at, name in enumerate(own)} | dict.fromkeys(rest, len(own))
    return [*own, *[f"{len(rest):,} others"] * bool(rest)], len(rest), places
