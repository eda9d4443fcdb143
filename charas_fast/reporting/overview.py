"""What a reader wants first: what to fix, what is asked for and valued, and what changed; with reasons and quotes."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from charas_fast.reporting.findings import Comparison, describe, find, star_costs
from charas_fast.reporting.groups import BLANK
from charas_fast.reporting.label_scale import COMPLAINTS, PRAISE, REQUESTS
from charas_fast.reporting.mentions import sentences_of
from charas_fast.reporting.quotes import Quote, most_typical
from charas_fast.reporting.reasons import Reason
from charas_fast.reporting.shown_text import group_label
from charas_fast.reporting.statistics import Share
from charas_fast.reporting.study import MOST_VALUED, Study, Subject

_MOST_REASONS, _MOST_QUOTES = 8, 3
_CANDIDATES = 20  # reviews that are read for one reason's quote

_Wanted = tuple[Subject, str, int | None]  # with a side, and a reason or any


class Cited(NamedTuple):
    """A quote, and whose it is."""

    quote: Quote
    group: str
    month: str


class Voice(NamedTuple):
    """What the reviews say of a subject on one side."""

    share: Share  # of all reviews
    reasons: list[Reason]
    quotes: list[Cited]  # of the first reasons, in their order, but that the unreadable come last


class Finding(NamedTuple):
    comparison: Comparison
    sentence: str
    reasons: list[Reason]  # in its own group and periods


class Overview:
    def __init__(self, study: Study) -> None:
        self._study, reasons = study, study.reasons
        found, self.comparisons = find(study)
        self.findings = [
            Finding(one, describe(study, one), reasons.commonest(one.subject, COMPLAINTS, 3, one.group, one.since))
            for one in found
        ]
        changes = [one for one in found if one.group is None and one.since is not None]
        self.trends = {one.subject: one for one in reversed(changes)}  # the surest of each
        self.costs = {cost.subject: cost for cost in star_costs(study)}

        subjects = [*study.compared, study.elsewhere if study.topics else study.unnamed]
        commonest = {
            (subject, side): reasons.commonest(subject, side, _MOST_REASONS)
            for subject in subjects
            for side in study.tally.scale.sides
        }
        # Requests are few, and seldom in the same words. So they go by topic, and a reason needs two reviews.
        asking = subjects if study.topics else [study.overall]
        for subject in dict.fromkeys([*asking, *subjects]):
            own = reasons.commonest(subject, REQUESTS, _MOST_REASONS)
            commonest[subject, REQUESTS] = [reason for reason in own if reason.reviews > 1]
        wanted = {
            key: [(*key, reason.number) for reason in own[:_MOST_QUOTES]] + [(*key, None)] * (len(own) < _MOST_QUOTES)
            for key, own in commonest.items()
        }
        quotes = self._typical_quotes(one for own in wanted.values() for one in own)
        self.voices: dict[tuple[Subject, str], Voice] = {}
        leading: list[Cited] = []  # "Poor food and drinks" should not stand for both on one screen.
        for key, own in commonest.items():
            chosen = _distinct([quotes[one] for one in wanted[key]], leading)
            self.voices[key] = Voice(self.share(*key), own, chosen)
            leading += chosen[:1]
        asked = {subject: self.voices[subject, REQUESTS].share.hits for subject in asking}
        self.asked = sorted(filter(asked.get, asked), key=lambda subject: -asked[subject])
        self.blamed = [subject for subject in study.compared if study.share(subject).hits]
        praised = {
            subject: self.share(subject, PRAISE).hits for subject in study.compared if not subject.aspect.is_overall
        }
        self.valued = sorted(filter(praised.get, praised), key=lambda subject: -praised[subject])[:MOST_VALUED]

    def share(self, subject: Subject, side: str) -> Share:
        """Of all reviews, those that speak of the subject on this side."""
        return Share(len(self._study.reasons.reviews(subject, side)), self._study.tally.read)

    def _typical_quotes(self, wanted: Iterable[_Wanted]) -> defaultdict[_Wanted, list[Cited]]:
        """For each, best first, those of a few reviews that are spread over the whole input."""
        study = self._study
        asked: defaultdict[int, set[_Wanted]] = defaultdict(set)  # by review
        for one in wanted:
            numbers = study.reasons.reviews(*one)
            for number in numbers[:: len(numbers) // _CANDIDATES + 1].tolist():
                asked[number].add(one)
        found: defaultdict[_Wanted, list[tuple[Cited, float]]] = defaultdict(list)
        for number, review in enumerate(study.tally.log):
            if number not in asked:
                continue
            sentences, labels = sentences_of(review.text), Counter(mention.label for _, mention in review.mentions())
            for group, mention in review.mentions():
                whose = group_label(study.tally.axes.by or "", group) if study.groups and group != BLANK else ""
                said = study.reasons.of_mention(mention, study.name_of(mention), review.text)
                subjects = study.subjects_of(mention)
                own = {(subject, side, at) for subject in subjects for side, reason in said for at in (reason, None)}
                # A lone complaint amid praise is more often misread: "Gone are the days of rude staff."
                agreement = 1 if mention.is_request else (1 + labels[mention.label] / labels.total()) / 2
                for one in own & asked[number]:
                    cited = Cited(mention.quote(review.text, sentences), whose, review.month)
                    found[one].append((cited, mention.confidence * agreement))
        typical: defaultdict[_Wanted, list[Cited]] = defaultdict(list)
        for one, pairs in found.items():
            order = most_typical([cited.quote for cited, _ in pairs], [confidence for _, confidence in pairs])
            typical[one] = [pairs[at][0] for at in order]
        return typical


def _distinct(candidates: list[list[Cited]], used: Sequence[Cited]) -> list[Cited]:
    """The best of each list that is like no earlier one, and if it can be is unused. The last list fills any gap."""
    texts, chosen = {one.quote.text for one in used}, list[Cited]()
    for own in (*candidates, *candidates[-1:] * _MOST_QUOTES):
        if len(chosen) < _MOST_QUOTES:
            unused_first = sorted(own, key=lambda one: one.quote.text in texts)
            fresh = (one for one in unused_first if not any(one.quote.is_like(earlier.quote) for earlier in chosen))
            chosen += islice(fresh, 1)
    return sorted(chosen, key=lambda one: not one.quote.is_readable)
