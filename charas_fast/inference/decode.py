"""From what an engine gives for each word to rows of answers: spans, links, sides and character offsets.

csrc/text/decode.h does the work, without the GIL. The `plain_` functions are its reference, and run where it was not
built. A model that only tags aspects is one that finds no opinions, and a given aspect stands in for those found.
"""

import math
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from charas_fast.data.example import quote
from charas_fast.engines.protocol import WordScores
from charas_fast.errors import InputError
from charas_fast.text import links as layout
from charas_fast.text import native
from charas_fast.text.arrays import NOWHERE, Floats, Groups, Indices, Ranges, Span, as_ranges, offsets_of, sizes_of
from charas_fast.text.links import BEGIN, INSIDE, KEY, KEY_SIZE, MOST_WORDS, OUTSIDE, PLACES, QUERY, TAGS, Links
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import PackedTexts
from charas_fast.text.sentences import trimmed

# All of these were chosen on validation data. The floors are the least probabilities.
OPINION_FLOOR = 0.25
ASPECT_FLOOR, LINKED_ASPECT_FLOOR = 0.5, 0.1
SECOND_LINK_FLOOR = 0.2
OPINIONS_SHARE = 0.5  # of an aspect's logits, the rest being its own
DISSENT_LEAD = 1.5  # An opinion whose own logit, before any temperature, leads by this much gets a row to itself.

_NO_SPAN = (NOWHERE, NOWHERE)


class Verdicts(NamedTuple):
    """Rows of answers, with spans in characters. A given aspect has no span here, nor has one that is not named."""

    owners: Indices  # the example that each row answers
    spans: Ranges
    logits: Floats
    opinions: Groups  # of ranges
    requests: NDArray[np.bool_]
    vectors: Floats  # [rows, 3, size]: what its aspect, its opinions and its sentence are about. The size may be 0.

    @classmethod
    def given(cls, owners: Indices, logits: Floats, vector_size: int) -> "Verdicts":
        count = len(owners)
        no_opinions, vectors = Groups(as_ranges([]), np.zeros(count + 1, np.int64)), (count, 3, vector_size)
        spans, requests = np.full((count, 2), NOWHERE), np.zeros(count, bool)
        return cls(owners, spans, logits, no_opinions, requests, np.zeros(vectors, np.float32))

    @classmethod
    def in_order(cls, parts: Sequence["Verdicts"]) -> "Verdicts":
        """By their owners. One owner's rows keep their order."""
        whole, *others = [part for part in parts if len(part.owners)] or parts[:1]
        if others:
            columns: Any = zip(whole, *others, strict=True)
            whole = cls._make(Groups.joined(own) if type(own[0]) is Groups else np.concatenate(own) for own in columns)
        is_sorted = (whole.owners[1:] >= whole.owners[:-1]).all()
        return whole if is_sorted else whole.take(whole.owners.argsort(kind="stable"))

    def take(self, rows: Indices) -> "Verdicts":
        columns: list[Any] = [own.take(rows) if isinstance(own, Groups) else own[rows] for own in self]
        return Verdicts(*columns)

    def moved(self, owners: Indices, shifts: Indices) -> "Verdicts":
        """With each example as one of `owners`, in whose text it starts at one of `shifts`."""
        own, (opinions, offsets) = shifts[self.owners, None], self.opinions
        spans = np.where(self.spans == NOWHERE, NOWHERE, self.spans + own)
        moved = Groups(opinions + own.repeat(sizes_of(offsets), 0), offsets)
        return self._replace(owners=owners[self.owners], spans=spans, opinions=moved)


def decode(plans: Plans, texts: PackedTexts, scores: WordScores, *, is_given: bool, temperature: float) -> Verdicts:
    """For plans of one row each: the verdict on each one's B, or all that is found in it, left to right."""
    tokens, passages, numbers = plans.tokens, texts.row_passages, scores.numbers
    if not np.isfinite(numbers).all():
        passage = texts.passage_offsets.searchsorted(np.isfinite(numbers).all(1).argmin(), "right") - 1
        raise not_finite(tokens.characters.text(plans.texts[(passages == passage).argmax()]))
    words = texts.passage_offsets[passages[:, None] + (0, 1)]
    links = find_links(_barred(numbers, plans, texts, words), texts.passage_offsets, texts.is_stop)
    spans = np.concatenate([links.aspects, links.opinions])
    owners = texts.passage_offsets.searchsorted(spans[:, 0], "right") - 1
    given = np.full((len(plans), 2), NOWHERE)
    if is_given:
        sizes = sizes_of(texts.b.offsets)
        starts = np.append(texts.b.members, 0)[texts.b.offsets[:-1]] * (sizes > 0)  # An empty B must overlap nothing.
        given = np.stack([starts, starts + sizes], axis=1)
        spans, owners = np.concatenate([spans, given]), np.concatenate([owners, passages])

    characters = tokens.characters.offsets[plans.texts[:, None] + (0, 1)]
    placements = np.concatenate([words, plans.rows[:, :1], characters, given], axis=1)
    arrays = *links, scores.judge(owners, spans), placements, texts.word_bounds, tokens.spans, tokens.characters.points
    # Some tokenizers make three words of one "½", and so a model that tags them may find it thrice.
    rules = OPINIONS_SHARE, DISSENT_LEAD / temperature, numbers.shape[1] == len(TAGS)
    kernels = native.kernels()
    judged: Any = (
        kernels.judge(*arrays, native.character_table(), *rules) if kernels else plain_verdicts(*arrays, *rules)
    )
    owners, spans, logits, (opinions, offsets), *own_words = judged
    requests, vectors = np.zeros(len(owners), bool), np.zeros((len(owners), 3, 0), np.float32)
    if numbers.shape[1] > layout.REQUEST:
        requests = _requests(numbers[:, layout.REQUEST :], offsets, *own_words)
    if scores.vectors is not None:
        vectors = _vectors(scores.vectors, texts, offsets, *own_words)
    return Verdicts(owners, spans, logits, Groups(opinions, offsets), requests, vectors)


def _barred(numbers: Floats, plans: Plans, texts: PackedTexts, passages: Ranges) -> Floats:
    """So that no span starts in a question, whose pieces end at character 0."""
    ends = plans.tokens.spans[:, 1]
    if not len(numbers) or ends.take(plans.rows[:, 0], mode="clip").all():
        return numbers
    words, offsets = Groups.of_ranges(*passages.T)
    asked = words[ends[plans.rows[:, 0].repeat(sizes_of(offsets)) + texts.word_bounds[words, 1] - 1] == 0]
    numbers = numbers.copy()
    numbers[asked[:, None], (BEGIN, INSIDE) if numbers.shape[1] == len(TAGS) else layout.FIRSTS] = -1e4
    return numbers


def _requests(logits: Floats, offsets: Indices, aspects: Ranges, opinions: Ranges) -> NDArray[np.bool_]:
    """A row asks for something if one of its opinions does; or where it has none, if its aspect's words do."""
    asks = Groups.of_ranges(*np.concatenate([opinions, aspects]).T).means(logits)[:, 0] > 0
    return np.where(sizes_of(offsets), sizes_of(offsets_of(asks.astype(np.int64))[offsets]) > 0, asks[len(opinions) :])


def _vectors(vectors: Floats, texts: PackedTexts, offsets: Indices, aspects: Ranges, opinions: Ranges) -> Floats:
    """A row's sentence is that of its first opinion, or if it has none, of its aspect."""
    words = Groups.of_ranges(*opinions.T)
    firsts = np.where(sizes_of(offsets), np.append(opinions[:, 0], 0)[offsets[:-1]], aspects[:, 0])
    cuts = np.union1d(texts.passage_offsets, texts.is_stop.nonzero()[0] + 1)
    ends = cuts.searchsorted(firsts, "right").clip(max=len(cuts) - 1)
    sentences = Groups.of_ranges(cuts[ends - 1], cuts[ends])
    parts = Groups.of_ranges(*aspects.T), Groups(words.members, words.offsets[offsets]), sentences
    return np.stack([part.means(vectors) for part in parts], axis=1)


def find_links(numbers: Floats, passage_offsets: Indices, is_stop: NDArray[np.bool_]) -> Links:
    """What each passage says, from its words' numbers or the logits of their tags."""
    if not native.kernels():
        return plain_links(numbers, passage_offsets, is_stop)
    if numbers.shape[1] == len(TAGS):
        return Links(*native.kernels().find_tagged(numbers, passage_offsets))
    sizes = MOST_WORDS, layout.MOST_STOPS, KEY_SIZE, layout.DISTANCES
    floors = [*map(_logit, (OPINION_FLOOR, ASPECT_FLOOR, LINKED_ASPECT_FLOOR))]
    return Links(*native.kernels().find_opinions(numbers, passage_offsets, is_stop, *sizes, floors, SECOND_LINK_FLOOR))


def not_finite(text: str) -> InputError:
    return InputError(f"the model's answer for {quote(text)} is not finite; its weights may be damaged")


def plain_links(numbers: Floats, passage_offsets: Indices, is_stop: NDArray[np.bool_]) -> Links:
    aspects: list[Span] = []
    opinions: list[Span] = []
    pairs: list[tuple[int, int]] = []
    for start, end in pairwise(passage_offsets.tolist()):
        if numbers.shape[1] == len(TAGS):
            own, pointing = spans_of(likeliest_tags(numbers[start:end].tolist())), dict[Span, list[Any]]()
        else:
            own, pointing = _aspects_and_opinions(numbers[start:end], is_stop[start:end])
        for (first, last), targets in pointing.items():
            pairs += [(len(aspects) + own.index(target) if target else NOWHERE, len(opinions)) for target in targets]
            opinions.append((start + first, start + last))
        aspects += [(start + first, start + last) for first, last in own]
    return Links(*map(as_ranges, (aspects, opinions, pairs)))


def likeliest_tags(logits: Iterable[Sequence[float]]) -> list[int]:
    """By Viterbi's algorithm, the tags with the highest sum of logits in which INSIDE only follows an aspect's word."""
    totals = (0.0, -math.inf, -math.inf)
    before = []  # for each word and tag, the best tag of the word before
    for outside, begin, inside in logits:
        in_aspect = BEGIN if totals[BEGIN] >= totals[INSIDE] else INSIDE
        best = OUTSIDE if totals[OUTSIDE] >= totals[in_aspect] else in_aspect
        before.append((best, best, in_aspect))
        totals = (totals[best] + outside, totals[best] + begin, totals[in_aspect] + inside)
    tags = [max(TAGS, key=totals.__getitem__)]
    for choices in reversed(before):
        tags.append(choices[tags[-1]])
    return tags[-2::-1]


def spans_of(tags: Iterable[int]) -> list[Span]:
    """The words of each aspect."""
    spans: list[Span] = []
    for at, tag in enumerate(tags):
        if tag == INSIDE and spans and spans[-1][1] == at:
            spans[-1] = spans[-1][0], at + 1
        elif tag != OUTSIDE:
            spans.append((at, at + 1))
    return spans


def span_logits(numbers: Floats) -> Floats:
    """`[words, 2, MOST_WORDS]`: of an aspect and of an opinion that start at each word, by their length."""
    first, last, inside, only = numbers[:, layout.SPANS].reshape(-1, 2, 4).transpose(2, 0, 1)
    padded = np.concatenate([np.stack([last, inside], axis=1), np.zeros((MOST_WORDS, 2, 2), numbers.dtype)])
    ahead = sliding_window_view(padded, MOST_WORDS, axis=0)[: len(numbers)]
    logits = first[:, :, None] + ahead[:, 0] + ahead[:, 1].cumsum(2)
    logits[:, :, 0] += only
    return logits


def link_logits(numbers: Floats, opinion: Span, is_stop: NDArray[np.bool_]) -> NDArray[np.float64]:
    """For an opinion in one passage: of no aspect, then of each word."""
    own = numbers[slice(*opinion)].mean(0, dtype=np.float64)
    buckets = layout.candidates_for(as_ranges(opinion), np.array([0, len(numbers)]), is_stop).buckets[:, 0]
    return np.append(own[layout.UNNAMED], numbers[:, KEY] @ own[QUERY] * KEY_SIZE**-0.5 + own[PLACES][buckets].sum(0))


def _aspects_and_opinions(numbers: Floats, is_stop: NDArray[np.bool_]) -> tuple[list[Span], dict[Span, list[Any]]]:
    """One passage's aspects, and the aspects that each of its opinions is about. None stands for nothing named."""
    logits = np.where(layout.fitting_spans(np.array([0, len(numbers)]))[:, None], span_logits(numbers), -np.inf)
    aspects, pointing = _apart(logits[:, 0], LINKED_ASPECT_FLOOR), dict[Span, list[Any]]()
    sure = {span for span, logit in aspects.items() if logit > _logit(ASPECT_FLOOR)}
    for opinion in _apart(logits[:, 1], OPINION_FLOOR):
        pointers = link_logits(numbers, opinion, is_stop)
        totals = np.exp(pointers - pointers.max()).cumsum()
        totals /= totals[-1]
        shares = {(start, end): totals[end] - totals[start] for start, end in aspects}
        best = max(shares, key=shares.__getitem__, default=None)
        others = {span for span in sure if shares[span] > SECOND_LINK_FLOOR}
        pointing[opinion] = sorted({best, *others}) if best and shares[best] > totals[0] else [None]
    return sorted(sure.union(*pointing.values()) - {None}), pointing


def _apart(logits: Floats, floor: float) -> dict[Span, float]:
    """The likeliest spans that do not overlap, left to right, with their logits."""
    firsts, lengths = np.nonzero(logits > np.float32(_logit(floor)))
    taken: set[int] = set()
    kept = {}
    above = zip(logits[firsts, lengths].tolist(), firsts.tolist(), lengths.tolist(), strict=True)
    for logit, first, more in sorted(above, reverse=True):
        if taken.isdisjoint(span := range(first, first + more + 1)):
            taken.update(span)
            kept[span.start, span.stop] = logit
    return dict(sorted(kept.items()))


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


class _Verdict(NamedTuple):
    """In words."""

    aspect: Span | None
    opinions: list[Span]
    logits: Floats


def plain_verdicts(*arrays: Any) -> tuple[Any, ...]:
    """It takes what `decode` hands to the C++, and gives four fields of `Verdicts`, then those spans in words."""
    aspects, opinions, pairs, logits, placements, word_bounds, piece_spans, points, share, lead, keeps_apart = arrays
    spans = [*map(tuple, chain(aspects.tolist(), opinions.tolist()))]
    linked = [(spans[one] if one != NOWHERE else None, spans[len(aspects) + other]) for one, other in pairs.tolist()]
    of_aspect, of_opinion = (
        dict(zip(spans[part], logits[part], strict=False)) for part in (slice(len(aspects)), slice(len(aspects), None))
    )

    def weighed(aspect: Span | None, own: Floats, some: list[Span]) -> _Verdict:
        return _Verdict(aspect, some, own + share * (_mean(some, of_opinion) - own) if some else own)

    rows, opinion_words = [], list[Span]()
    for at, (first, last, piece, start, end, *given) in enumerate(placements.tolist()):
        own = [pair for pair in linked if first <= pair[1][0] < last]
        if is_given := given[0] != NOWHERE:  # It takes the opinions of the found aspects that it overlaps.
            taken = (opinion for aspect, opinion in own if aspect and aspect[0] < given[1] and given[0] < aspect[1])
            verdicts = [weighed(None, logits[len(spans) + at], list(dict.fromkeys(taken)))]
        else:
            verdicts = [_Verdict(None, [opinion], of_opinion[opinion]) for aspect, opinion in own if aspect is None]
            for named in (aspect for aspect in of_aspect if first <= aspect[0] < last):
                whole = weighed(named, of_aspect[named], [opinion for aspect, opinion in own if aspect == named])
                verdicts += _sides(whole, of_opinion, lead)
            verdicts.sort(key=lambda verdict: (verdict.aspect or verdict.opinions[0])[0])

        text, last_end = points[start:end].tobytes().decode("utf-32-le", "surrogatepass"), 0
        for verdict in verdicts:
            span, *reasons = _in_characters([verdict.aspect, *verdict.opinions], word_bounds, piece_spans[piece:], text)
            kept = {own: reason for own, reason in zip(verdict.opinions, reasons, strict=True) if reason != _NO_SPAN}
            if (is_given or kept or span != _NO_SPAN) and not (keeps_apart and span[0] < last_end):
                aspect_words = given if is_given else verdict.aspect or _NO_SPAN
                rows.append((at, span, verdict.logits, [*kept.values()], aspect_words))
                opinion_words += kept
                last_end = span[1]
    owners, places, mixed, each, named = zip(*rows, strict=True) if rows else ((),) * 5
    found = Groups(as_ranges([*chain.from_iterable(each)]), offsets_of([*map(len, each)]))
    mixed_logits = np.array(mixed, np.float32).reshape(-1, logits.shape[1])
    return np.array(owners, np.int64), as_ranges(places), mixed_logits, found, *map(as_ranges, (named, opinion_words))


def _mean(opinions: Sequence[Span], logits: dict[Span, Floats]) -> Any:
    return sum(logits[opinion] for opinion in opinions) / len(opinions)


def _sides(whole: _Verdict, logits: dict[Span, Floats], lead: float) -> list[_Verdict]:
    """One verdict, or for "tasty but overpriced", one for each side."""
    label, sides = whole.logits.argmax(), defaultdict(list)
    for opinion in whole.opinions:
        own = logits[opinion]
        sides[own.argmax() if own.max() - own[label] > np.float32(lead) else label].append(opinion)
    return [whole] if len(sides) < 2 else [_Verdict(whole.aspect, side, _mean(side, logits)) for side in sides.values()]


def _in_characters(spans: Iterable[Span | None], word_bounds: Ranges, piece_spans: Ranges, text: str) -> Iterator[Span]:
    """Words may have no characters, as a tokenizer's word-start mark has none."""
    for words in spans:
        start = end = 0
        if words:
            first, last = word_bounds[words[0], 0], word_bounds[words[1] - 1, 1] - 1
            start, end = tidied(text, int(piece_spans[first, 0]), int(piece_spans[last, 1]))
        yield (start, end) if start < end else _NO_SPAN


def tidied(text: str, start: int, end: int) -> Span:
    """With an accent that a tokenizer dropped from its end, and without an emoji that it joined to the word."""
    start, end = trimmed(text, start, end)
    while start < end < len(text) and unicodedata.combining(text[end]):
        end += 1
    kept = [at for at in range(start, end) if not native.is_ornament(text[at])]
    return trimmed(text, kept[0], kept[-1] + 1) if kept else (start, end)
