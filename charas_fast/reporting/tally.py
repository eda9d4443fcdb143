"""Counts mentions as they stream by, in memory that grows with the distinct aspects, groups and sets of complaints."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from charas_fast.data.term_lists import fold
from charas_fast.inference.questions import NOTHING_NAMED
from charas_fast.reporting.groups import Period
from charas_fast.reporting.label_scale import Scale
from charas_fast.reporting.mentions import Mention
from charas_fast.spool import Spool
from charas_fast.topics.aspect_spellings import SAMPLE, has_english_plurals, merge

_LINES_KEPT = 5
_GAP = re.compile(r"(?<=[a-z])[ -](?=[a-z]{2})")


class Review(NamedTuple):
    """It has several groups if the column describes aspects, as a category does."""

    text: str
    groups: Mapping[str, Sequence[Mention]]
    month: str = ""  # or its quarter or year, if the date is no finer
    stars: float | None = None

    def mentions(self) -> Iterator[tuple[str, Mention]]:
        return ((group, mention) for group, mentions in self.groups.items() for mention in mentions)


class Axes(NamedTuple):
    """The columns that reviews are compared by, and the period that was asked for."""

    by: str | None = None
    date: str | None = None
    stars: str | None = None
    period: Period | None = None
    stars_scale: str = ""  # in words
    kept: str = ""  # which rows, as a sentence; empty if all were
    remarks: tuple[str, ...] = ()  # on dates and stars that were not taken as they stand


@dataclass
class Gaps:
    """The rows that gave no mention."""

    unlabelled: Counter[str] = field(default_factory=Counter)  # read, by the reason
    set_aside: Counter[str] = field(default_factory=Counter)  # no reviews at all, by their kind
    unread: int = 0
    unread_lines: list[int] = field(default_factory=list)  # the first few

    def add_unread(self, line: int) -> None:
        self.unread += 1
        self.unread_lines += [line][: _LINES_KEPT - len(self.unread_lines)]


@dataclass(slots=True)
class Aspect:
    """The counts of an aspect, or of a topic."""

    name: str = ""
    spellings: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)  # by label
    grouped: Counter[tuple[str, str]] = field(default_factory=Counter)  # by group and label
    complaints: Counter[str | None] = field(default_factory=Counter)  # reviews, by group; None is all of them
    is_overall: bool = False  # It stands for the thing that is reviewed.

    @property
    def mentions(self) -> int:
        return self.counts.total()

    @property
    def groups(self) -> dict[str, Counter[str]]:
        groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
        for (group, label), count in self.grouped.items():
            groups[group][label] = count
        return groups

    @property
    def commonest_spelling(self) -> str:
        # Of equals, the one with the fewest capitals, which the start of a sentence may have added; then the singular.
        return min(self.spellings, key=lambda name: (-self.spellings[name], sum(map(str.isupper, name)), len(name)))

    @property
    def other_spellings(self) -> list[str]:
        """Those that differ from the name by more than case, commonest first."""
        distinct = {fold(self.name): self.name}
        for spelling, _ in self.spellings.most_common():
            distinct.setdefault(fold(spelling), spelling)
        return list(distinct.values())[1:]

    def add(self, group: str, label: str) -> None:
        self.counts[label] += 1
        self.grouped[group, label] += 1

    def absorb(self, other: "Aspect") -> None:
        self.spellings.update(other.spellings)
        self.counts.update(other.counts)
        self.grouped.update(other.grouped)
        self.is_overall |= other.is_overall


def by_complaints(aspects: Iterable[Aspect]) -> list[Aspect]:
    """Those that most reviews complain of come first, however many others praise them. The whole comes last."""
    return sorted(aspects, key=lambda aspect: (aspect.is_overall, -aspect.complaints[None]))


def _count_complaints(complaints: Iterable[tuple[str, Aspect]], reviews: int = 1) -> None:
    """`complaints` has the group and the subject of each dislike in one review, or in several that are alike."""
    each = {(key, id(aspect)): aspect for group, aspect in complaints for key in (group, None)}
    for (group, _), aspect in each.items():
        aspect.complaints[group] += reviews


class Tally:
    """The reviews so far: their counts, and in `log`, on disk, themselves."""

    def __init__(self, labels: Sequence[str], axes: Axes, gaps: Gaps, topics: Sequence[str] = ()) -> None:
        self.scale, self.axes, self.gaps = Scale(labels), axes, gaps
        self.log: Spool[Review] = Spool()
        self.read = self.without_aspect = self.mentions = self.characters = self.rated = 0
        self.reviews: Counter[str] = Counter()  # by group; one review may be in several
        self.months: Counter[str] = Counter()
        self.unnamed, self.elsewhere = Aspect(NOTHING_NAMED), Aspect("(no topic)")
        self._sample: list[str] = []
        self._topics = defaultdict(Aspect, {name: Aspect() for name in topics})
        self._aspects: defaultdict[str, Aspect] = defaultdict(Aspect)
        # The groups and terms that a review complains of. They wait until plurals are merged, so that it counts once.
        self._disliked: Counter[tuple[tuple[str, str], ...]] = Counter()
        self._pairs: dict[tuple[str, str], tuple[str, str]] = {}  # so that each is held once

    def add_review(self, review: Review) -> None:
        named, terms, others = 0, [], []
        for group, mentions in review.groups.items():
            for mention in mentions:
                aspect, is_dislike = self.unnamed, mention.label in self.scale.disliking
                if mention.aspect is not None:
                    aspect = self._aspects[term := fold(mention.aspect)]
                    aspect.spellings[mention.aspect] += 1
                    named += 1
                    if is_dislike:
                        terms.append((group, term))
                elif is_dislike:
                    others.append((group, aspect))
                aspect.add(group, mention.label)
                topic = self.elsewhere if mention.topic is None else self._topics[mention.topic]
                topic.add(group, mention.label)
                if is_dislike:
                    others.append((group, topic))
            self.mentions += len(mentions)
            self.reviews[group] += 1
        if terms:
            self._disliked[tuple(self._pairs.setdefault(pair, pair) for pair in sorted({*terms}))] += 1
        if others:
            _count_complaints(others)
        self.log.append(review)
        if self.read < SAMPLE:
            self._sample.append(review.text[:1000])
        if review.month:
            self.months[review.month] += 1
        self.read += 1
        self.rated += review.stars is not None
        self.characters += len(review.text)
        self.without_aspect += not named

    def mark_overall(self, is_overall: Callable[[str], bool]) -> None:
        """Once all are counted. It is asked about each aspect and topic."""
        for name, aspect in (*self._aspects.items(), *self._topics.items()):
            aspect.is_overall = is_overall(name)

    def ranking(self, synonyms: Mapping[str, str]) -> list[Aspect]:
        """The aspects, most mentioned first. Plurals fold only now, since their singular may come last."""
        merged: defaultdict[str, Aspect] = defaultdict(Aspect)
        spellings = {term: aspect.commonest_spelling for term, aspect in self._aspects.items()}
        names = {fold(term): name for term, name in synonyms.items()}
        into = merge(spellings, synonyms, plurals=has_english_plurals(self._sample))
        closed = {_GAP.sub("", term): term for term in sorted(into.values(), key=lambda term: (term in names, term))}
        # `leg room` is `legroom`.
        into = {term: own if own in names else closed[_GAP.sub("", own)] for term, own in into.items()}
        for term, own in into.items():
            merged[own].absorb(self._aspects[term])
        for disliked, reviews in self._disliked.items():
            _count_complaints(((group, merged[into[term]]) for group, term in disliked), reviews)
        for term, aspect in merged.items():
            aspect.name = names.get(term) or aspect.commonest_spelling
        return sorted(merged.values(), key=lambda aspect: (-aspect.mentions, fold(aspect.name)))

    def topic_ranking(self) -> list[Aspect]:
        for name, topic in self._topics.items():
            topic.name = name
        return sorted(self._topics.values(), key=lambda topic: -topic.mentions)
