"""Why reviews complain of a subject or praise it: each reason, and the reviews that give it."""

import re
from array import array
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterable, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charas_fast.reporting.label_scale import REQUESTS, Scale
from charas_fast.reporting.mentions import Mention
from charas_fast.reporting.wordings import Wording, aspect_key, only_asks, phrase, reason_keys

NO_REASON = -1  # of a mention that has no opinion's words

_JOINT = re.compile(r"\s+(?:(?:a|an|the|some|of|for)\s+)?")
_EXTREME = re.compile(r"\b(?:best|worst)\b")
_UNNAMED = 0  # among `_aspects`
_REVIEW, _GROUP, _PERIOD, _SIDE, _REASON = range(5)


class Reason(NamedTuple):
    number: int
    phrase: str
    reviews: int


class Reasons:
    """All mentions are heard first. Their wordings are grouped into reasons at the first question."""

    def __init__(self, scale: Scale, wholes: Container[str] = ()) -> None:
        self._side_of, self._wholes = scale.side_of, wholes
        self.sides = [*scale.sides, REQUESTS]
        self._places = {side: at for at, side in enumerate(self.sides)}
        self._wordings: dict[tuple[str, str, str, str | None, str | None], int] = {}
        self._heard: defaultdict[Hashable, array[int]] = defaultdict(lambda: array("i"))  # rows of five, flat
        self._uses: Counter[int] = Counter()  # of each wording
        self._phrases: dict[int, str] = {}

    def hear(
        self, subjects: Iterable[Hashable], place: tuple[int, int, int], mention: Mention, aspect: str, text: str
    ) -> None:
        """`place` has the review's number, group and period; `aspect` is the name that the mention is counted under."""
        rows: list[int] = []
        for side, wording in self._said(mention, aspect, text):
            if wording != NO_REASON:
                self._uses[wording] += 1
            rows += (*place, self._places[side], wording)
        for subject in subjects:
            self._heard[subject].extend(rows)

    def of_mention(self, mention: Mention, aspect: str, text: str) -> list[tuple[str, int]]:
        """The sides and reasons of one that was heard."""
        return [*dict.fromkeys((side, int(self._reasons[at])) for side, at in self._said(mention, aspect, text))]

    def commonest(
        self, subject: Hashable, side: str, most: int | None = None, group: int | None = None, since: int | None = None
    ) -> list[Reason]:
        """A review counts once for each. With `group` or `since`, only those of that group, or from that period on."""
        rows = self._rows(subject, side)
        rows = rows[rows[:, _REASON] != NO_REASON]
        rows = rows if group is None else rows[rows[:, _GROUP] == group]
        rows = rows if since is None else rows[rows[:, _PERIOD] >= since]
        numbers, counts = np.unique(np.unique(rows[:, _REASON] << 32 | rows[:, _REVIEW]) >> 32, return_counts=True)
        # Of equally common reasons, the first is about what most of them are about.
        aspects = self._aspects[numbers]
        typical = np.bincount(aspects, counts)[aspects] * (aspects != _UNNAMED)
        order = np.lexsort((self._oddities[numbers], -typical, -counts))[:most]
        return [Reason(at, self.phrase(at), count) for at, count in np.c_[numbers, counts][order].tolist()]

    def reviews(self, subject: Hashable, side: str, reason: int | None = None) -> NDArray[np.int64]:
        """The numbers of those that speak on this side, or give this reason."""
        rows = self._rows(subject, side)
        return np.unique(rows[:, _REVIEW] if reason is None else rows[rows[:, _REASON] == reason, _REVIEW])

    def phrase(self, reason: int) -> str:
        """That of its commonest wordings. It is no "worst lounge" if some say only "poor lounge"."""
        if reason not in self._phrases:
            uses: Counter[str] = Counter()
            for at in self._members[reason]:
                uses[phrase(self._listed[at])] += self._uses[at]
            self._phrases[reason] = min(
                uses, key=lambda own: (bool(_EXTREME.search(own)), -uses[own], sum(map(str.isupper, own)), len(own))
            )
        return self._phrases[reason]

    def _said(self, mention: Mention, aspect: str, text: str) -> Iterator[tuple[str, int]]:
        """A request is on its label's side too. It needs no opinion: its aspect is what is asked for."""
        span, known, aspect = mention.span, self._wordings, aspect if mention.aspect else ""
        opinions = mention.opinions
        if mention.is_request:
            opinions = tuple(own for own in opinions if not only_asks(text[slice(*own)])) or opinions * bool(aspect)
        for side in (self._side_of[mention.label], REQUESTS)[: 1 + mention.is_request]:
            for start, end in opinions:
                joint = span and _JOINT.fullmatch(text, end, span[0])
                wording = side, aspect, text[start:end], joint[0] if joint else None, mention.topic
                yield side, known.setdefault(wording, len(known))
            if not opinions:
                wording = side, aspect, "", None, mention.topic
                yield side, known.setdefault(wording, len(known)) if aspect and side == REQUESTS else NO_REASON

    def _rows(self, subject: Hashable, side: str) -> NDArray[np.int64]:
        rows = np.asarray(self._heard[subject]).reshape(-1, 5)
        rows = rows[rows[:, _SIDE] == self._places.get(side, -1)].astype(np.int64)
        rows[:, _REASON] = self._reasons[rows[:, _REASON]]
        return rows

    @cached_property
    def _listed(self) -> list[Wording]:
        return [*map(Wording._make, self._wordings)]

    @cached_property
    def _members(self) -> list[list[int]]:
        """Each reason's wordings."""
        members: defaultdict[Hashable, list[int]] = defaultdict(list)
        for at, key in enumerate(reason_keys(self._listed, self._wholes)):
            members[key].append(at)
        return list(members.values())

    @cached_property
    def _reasons(self) -> NDArray[np.int64]:
        """Each wording's reason. The last place, which NO_REASON indexes, keeps that."""
        reasons = np.full(len(self._listed) + 1, NO_REASON, np.int64)
        for reason, members in enumerate(self._members):
            reasons[members] = reason
        return reasons

    @cached_property
    def _aspects(self) -> NDArray[np.int64]:
        """A number for what each reason is about."""
        numbers: dict[Hashable, int] = {frozenset(): _UNNAMED}
        keys = (aspect_key(self._listed[own[0]]) for own in self._members)
        return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)

    @cached_property
    def _oddities(self) -> NDArray[np.float64]:
        """Low for a reason whose opinion is often given of other things, or is short."""
        said = [(one.side, one.opinion.lower()) for one in self._listed]
        uses = Counter(said)
        return np.array([min(len(said[at][1]) / 1000 - uses[said[at]] for at in own) for own in self._members])
