"""Counts mentions as they stream by, in memory that grows only with the distinct aspects, opinions and groups."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from charas_fast.inference.queries import NOTHING_NAMED
from charas_fast.reporting.folding import fold, merge
from charas_fast.reporting.quotes import Quote, offer
from charas_fast.reporting.scale import Scale

_LINES_KEPT = 5


class Mention(NamedTuple):
    aspect: str | None  # None for an opinion about nothing named
    label: str
    quote: Quote


@dataclass
class Aspect:
    name: str = ""
    spellings: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)  # by label
    groups: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    quotes: defaultdict[str, list[Quote]] = field(default_factory=lambda: defaultdict(list))  # by label

    @property
    def mentions(self) -> int:
        return self.counts.total()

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

    def absorb(self, other: "Aspect") -> None:
        self.spellings.update(other.spellings)
        self.counts.update(other.counts)
        for group, counts in other.groups.items():
            self.groups[group].update(counts)
        for label, quotes in other.quotes.items():
            for quote in quotes:
                offer(self.quotes[label], quote)


class Tally:
    """The reviews so far. `by` is the column that their groups come from, if they are compared."""

    def __init__(self, labels: Sequence[str], by: str | None = None) -> None:
        self.scale, self.by = Scale(labels), by
        self.read = 0
        self.reviews: Counter[str] = Counter()  # by group; one review may be in several
        self.without_aspect = 0
        self.unlabelled: Counter[str] = Counter()  # rows that were read and gave no mention, by the reason
        self.unread = 0
        self.unread_lines: list[int] = []  # the first few
        self.unnamed = Aspect(NOTHING_NAMED)
        self.unnamed_opinions: defaultdict[str, Counter[str]] = defaultdict(Counter)  # by label
        self._aspects: defaultdict[str, Aspect] = defaultdict(Aspect)

    def add_review(self, groups: Mapping[str, Sequence[Mention]]) -> None:
        """A review's mentions by group. It has several groups if the column describes aspects, as a category does."""
        for group, mentions in groups.items():
            for spelling, label, quote in mentions:
                if spelling is None:
                    aspect = self.unnamed
                    self.unnamed_opinions[label].update(map(fold, quote.opinions))
                else:
                    aspect = self._aspects[fold(spelling)]
                    aspect.spellings[" ".join(spelling.split())] += 1
                aspect.counts[label] += 1
                aspect.groups[group][label] += 1
                offer(aspect.quotes[label], quote)
            self.reviews[group] += 1
        self.read += 1
        self.without_aspect += not any(mention.aspect for mentions in groups.values() for mention in mentions)

    def add_unread(self, line: int) -> None:
        self.unread += 1
        self.unread_lines += [line][: _LINES_KEPT - len(self.unread_lines)]

    def ranking(self, synonyms: Mapping[str, str]) -> list[Aspect]:
        """The aspects, most mentioned first. Plurals fold only now, since their singular may come last."""
        merged: defaultdict[str, Aspect] = defaultdict(Aspect)
        spellings = {term: aspect.commonest_spelling for term, aspect in self._aspects.items()}
        for term, into in merge(spellings, synonyms).items():
            merged[into].absorb(self._aspects[term])
        for term, aspect in merged.items():
            aspect.name = synonyms.get(term) or aspect.commonest_spelling
        return sorted(merged.values(), key=lambda aspect: (-aspect.mentions, fold(aspect.name)))
