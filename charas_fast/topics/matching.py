"""Puts each aspect under one topic or none, by its own words, its opinions' and those around it.

A model that has topic vectors adds what the aspect, its opinions and its sentence are about in their context.
"""

import re
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from charas_fast.data.example import Opinion
from charas_fast.data.term_lists import fold
from charas_fast.text.arrays import Floats, Span, as_ranges, offsets_of, sizes_of
from charas_fast.text.cleaning import without_markup
from charas_fast.topics.aspect_words import CATCH_ALLS, MEASURES, WHOLES, head_of
from charas_fast.topics.vectors import Meanings, unit, words_of

# These were chosen on validation data; docs/accuracy.md says which.
_NEIGHBOURS, _NEIGHBOURS_WEIGHT, _ROUNDS = 100, 2.0, 2  # how a topic grows from its name and terms
_CLEAR = 0.4  # the likeness from which a member of a list counts for a topic of its own
_TERM_WEIGHT = 0.8  # of the likeness to one example term, beside that to the whole topic
_MEANT = 0.5  # the likeness from which a word such as `hotel` stands for a topic, and not for the thing reviewed
_WORTH_WIDENING = 0.12  # A word less like every topic seldom reaches the floor, and widening is most of the cost.
_SUPPORT = 0.3  # the share that the other evidence adds to the best

# A row's aspect is a thing, a measure such as `choice`, not named, or the thing that is reviewed. For each of these:
_THING, _MEASURE, _UNNAMED, _WHOLE = range(4)
# the weights of the aspect's head, its other words, its opinions' words and those around it, and the least best;
_WORD_WEIGHTS = np.array([[1, 0.8, 0.6, 0.6], [0, 0, 0.6, 0.8], [0, 0, 0.8, 0.6], [0, 0.6, 0.6, 0]], np.float32)
_WORD_FLOORS = np.array([0.26, 0.26, 0.26, 0.3])
# and with topic vectors, the weights of those and of the aspect, the opinions and the sentence, and the least mean.
_WEIGHTS = np.array(
    [[3, 0, 0, 4, 6, 1, 4], [0, 0, 1, 3, 1, 2, 3], [0, 0, 0.5, 1, 0, 3, 3], [0, 1, 3, 0, 0, 3, 1]], np.float32
)
_FLOORS = np.array([0.12, 0.1, 0.2, 0.22])

_REACH, _CONTEXT_WORDS, _MOST_WORDS = 80, 5, 200  # _REACH is in characters
_KEPT_WORDS = 100_000
_CLAUSE_END = re.compile(r"[.,;:!?()\n]|\s-+\s|\b(?:and|but|though|although|while)\b", re.IGNORECASE)
_COMPLEMENT = re.compile(r"\s+(?:of|for)\s", re.IGNORECASE)  # a good choice | of wines
_JOINT = re.compile(r"\s*[,/&+]\s*(?:(?:and|or)\s+)?|\s+(?:and|or)\s+", re.IGNORECASE)

_Evidence = tuple[list[str], list[str], list[str], list[str]]  # the words that `_WORD_WEIGHTS` weighs
_Member = tuple[int, int, list[str]]  # of a list: its place in the aspect, and its head


class Remark(NamedTuple):
    """What is said of one aspect, or of nothing named. `end` is the aspect's."""

    text: str
    aspect: str | None
    end: int | None
    opinions: Sequence[Opinion] | None


class TopicMatcher:
    def __init__(self, meanings: Meanings, topics: Mapping[str, Sequence[str]]) -> None:
        self.names, self.terms, self.meanings = tuple(topics), topics, meanings
        self._listed = {fold(term): name for name, terms in topics.items() for term in (name, *terms)}
        self._named = {
            own for term in self._listed for word in words_of(term) for own in (word, word.removesuffix("s"))
        }
        names = _told_apart(meanings, self.names)
        terms = [np.vstack([name, meanings.plain(own)]) for name, own in zip(names, topics.values(), strict=True)]
        centres = seeds = unit(np.stack([own.sum(0) for own in terms]))
        for _ in range(_ROUNDS):
            centres = unit(seeds + _NEIGHBOURS_WEIGHT * meanings.shared_out(centres, _NEIGHBOURS))
        anchors = [np.vstack([centre, _TERM_WEIGHT * own]) for centre, own in zip(centres, terms, strict=True)]
        self._anchors, self._starts = np.concatenate(anchors), np.cumsum([0, *map(len, anchors[:-1])])
        self._kept: dict[str, Floats] = {}
        read = np.split(
            meanings.as_read([term for name, own in topics.items() for term in (name, *own)]),
            self._starts[1:] - np.arange(1, len(topics)),
        )
        self._read_anchors = np.concatenate([np.vstack([unit(own.sum(0)), _TERM_WEIGHT * own]) for own in read])
        self._is_specific = np.array([fold(name) not in CATCH_ALLS or bool(own) for name, own in topics.items()])
        self._catch_all = next((name for name in topics if fold(name) in CATCH_ALLS), None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_kept": {}}  # They are words of users' texts, and another thread may be adding more.

    def topics(self, remarks: Sequence[Remark], vectors: NDArray[np.floating] | None = None) -> list[str | None]:
        """`vectors` are those of the remarks' rows, from a model that has them. A row of zeros goes by its words."""
        topics = [self._listed_topic(remark) for remark in remarks]
        if not (rows := [at for at, name in enumerate(topics) if name is None]):
            return topics
        evidence = [_evidence(remarks[at], self._named) for at in rows]
        alike = self._best_likeness([words for own in evidence for words in own]).reshape(len(rows), 4, -1)
        kinds = np.array([_kind(remarks[at], own) for at, own in zip(rows, evidence, strict=True)])
        for at in ((kinds == _WHOLE) & (alike[:, 0].max(1) > _MEANT)).nonzero()[0]:
            (head,) = evidence[at][0]
            if head not in self._named or not self._listed.keys().isdisjoint((head, f"{head}s")):
                kinds[at] = _THING  # A `course` is not `course content`.
        each = alike * _WORD_WEIGHTS[kinds, :, None] * self._is_specific
        best = each.max(1)
        scores, is_near = best + _SUPPORT * (each.sum(1) - best), best.max(1) >= _WORD_FLOORS[kinds]
        if vectors is not None:
            read, has_any = unit(vectors[rows].astype(np.float32)).reshape(3 * len(rows), -1), vectors[rows].any((1, 2))
            each = np.concatenate([alike, self._cosines(read, self._read_anchors).reshape(len(rows), 3, -1)], axis=1)
            means = (each * (_WEIGHTS / _WEIGHTS.sum(1, keepdims=True))[kinds, :, None]).sum(1) * self._is_specific
            scores[has_any], is_near[has_any] = means[has_any], (means.max(1) >= _FLOORS[kinds])[has_any]
        for at, topic, is_own, kind in zip(rows, scores.argmax(1).tolist(), is_near, kinds, strict=True):
            topics[at] = self.names[topic] if is_own else self._catch_all if kind in (_UNNAMED, _WHOLE) else None
        return topics

    def parts(self, aspects: Iterable[str]) -> dict[str, list[Span]]:
        """For each aspect that lists things of several topics, as `food and drinks` does, where those stand in it."""
        lists = [aspect for aspect in aspects if _JOINT.search(without_markup(aspect).text)]
        members = {aspect: _members(aspect, self._named) for aspect in lists if fold(aspect) not in self._listed}
        likeness = self._likeness([word for own in members.values() for _, _, head in own for word in head])
        return {aspect: runs for aspect, own in members.items() if len(runs := _runs(own, likeness)) > 1}

    def _listed_topic(self, found: Remark) -> str | None:
        terms = [found.aspect] if found.aspect else [opinion.text for opinion in found.opinions or ()]
        return next((name for term in terms if (name := self._listed.get(fold(term)))), None)

    def _best_likeness(self, lists: Sequence[Sequence[str]]) -> Floats:
        """For each list and topic, that of the likest word; or 0."""
        words, offsets = [word for own in lists for word in own], offsets_of([*map(len, lists)])
        best, is_filled = np.zeros((len(lists), len(self.names)), np.float32), sizes_of(offsets) > 0
        if words:
            each = np.array([*map(self._likeness(words).__getitem__, words)])
            best[is_filled] = np.maximum.reduceat(each, offsets[:-1][is_filled])
        return best

    def _likeness(self, words: Sequence[str]) -> Mapping[str, Floats]:
        """Each word's likeness to each topic: to the topic as a whole, or to the nearest of its terms."""
        if len(self._kept) > _KEPT_WORDS:
            self._kept = {}  # Another thread may be reading the old one.
        kept = self._kept
        if new := [word for word in dict.fromkeys(words) if word not in kept]:
            vectors = self.meanings.plain(new)
            if not self._read_anchors.size:  # Beside topic vectors, widening adds nothing.
                near = self._cosines(vectors, self._anchors).max(1) > _WORTH_WIDENING
                vectors[near] = self.meanings.widened(vectors[near])
            rows = self._cosines(vectors, self._anchors)
            for word, row in zip(new, rows, strict=True):
                if name := self._listed.get(word):
                    row[self.names.index(name)] = 1
            kept.update(zip(new, rows, strict=True))
        return kept

    def _cosines(self, vectors: Floats, anchors: Floats) -> Floats:
        # Unlike BLAS, einsum adds up a row in the same order whatever its batch.
        return np.maximum.reduceat(np.einsum("wd,ad->wa", vectors, anchors), self._starts, axis=1).clip(min=0)


def _members(aspect: str, named: Container[str]) -> list[_Member]:
    read = without_markup(aspect)  # `&amp;` is one joint, and `&eacute;` and `</b>` are none.
    cuts = [0, *(at for joint in _JOINT.finditer(read.text) for at in joint.span()), len(read.text)]
    spans = [(start, end) for start, end in zip(cuts[::2], cuts[1::2], strict=True) if start < end]
    places = zip(read.as_given(as_ranges(spans)).tolist(), spans, strict=True)
    return [(start, end, head_of(read.text[first:last], named)) for (start, end), (first, last) in places]


def _runs(members: Sequence[_Member], likeness: Mapping[str, Floats]) -> list[tuple[int, int]]:
    """Neighbours stay together unless they are clearly of different topics: `hot and cold food` is one run."""
    runs: list[tuple[int, int]] = []
    last = None
    for start, end, head in members:
        own = likeness[head[0]].argmax() if head and likeness[head[0]].max() > _CLEAR else last
        is_new = not runs or last not in (None, own)
        runs.append((start if is_new else runs.pop()[0], end))
        last = own
    return runs


def _told_apart(meanings: Meanings, names: Sequence[str]) -> Floats:
    """Each name's vector, in which a word counts less if it is like another name: `room amenities` beside `rooms`."""
    whole = meanings.plain(names)
    vectors = np.empty_like(whole)
    for at, name in enumerate(names):
        words = meanings.plain(words_of(name))
        shared = (words @ np.delete(whole, at, axis=0).T).max(1, initial=0)
        vectors[at] = (1 - shared).clip(min=0.05) @ words
    return unit(vectors)


def _evidence(found: Remark, named: Container[str]) -> _Evidence:
    text, opinions = found.text, found.opinions or []
    said = [word for opinion in opinions for word in words_of(opinion.text)][:_MOST_WORDS]
    if found.aspect:
        is_continued = found.end is not None and _COMPLEMENT.match(text, found.end)
        head = head_of(found.aspect, named)
        rest = [word for word in words_of(found.aspect)[:_MOST_WORDS] if word not in head and word not in MEASURES]
        return head, rest, said, _after(text, found.end or 0) if is_continued else []
    if opinions:
        return [], [], said, _before(text, opinions[0].start) + _after(text, opinions[-1].end)
    return words_of(text)[:_MOST_WORDS], [], [], []


def _kind(found: Remark, evidence: _Evidence) -> int:
    if not found.aspect:
        return _UNNAMED if found.opinions else _THING
    return _MEASURE if not evidence[0] else _WHOLE if evidence[0][0] in WHOLES else _THING


def _before(text: str, at: int) -> list[str]:
    return words_of(_CLAUSE_END.split(text[max(at - _REACH, 0) : at])[-1])[-_CONTEXT_WORDS:]


def _after(text: str, at: int) -> list[str]:
    return words_of(_CLAUSE_END.split(text[at : at + _REACH])[0])[:_CONTEXT_WORDS]
