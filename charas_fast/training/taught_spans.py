"""What a text's examples teach about where its aspects and opinions are. They are taken to mark all that it says."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from charas_fast.data.example import Example, is_passed_over
from charas_fast.inference.decode import spans_of
from charas_fast.nn.loss import NO_LABEL
from charas_fast.text.arrays import NOWHERE, Groups, Indices, Span, as_ranges, owners_of
from charas_fast.text.links import BEGIN, INSIDE, OUTSIDE, Links
from charas_fast.text.plans import Plans


class BatchMarks(NamedTuple):
    links: Links
    is_marked: NDArray[np.bool_]  # [passages, 2]: whether its aspects are known, and whether its opinions are
    requests: Indices  # [spans, 3]: the words that are known to ask for something, with a 1, or not to, with a 0

    def unknown(self) -> "BatchMarks":
        """Marks that teach nothing."""
        return BatchMarks(Links(*[as_ranges([])] * 3), np.zeros_like(self.is_marked), self.requests[:0])

    def tags(self, passage_offsets: Indices) -> Indices:
        tags = np.where(self.is_marked[owners_of(passage_offsets), 0], OUTSIDE, NO_LABEL)
        tags[Groups.of_ranges(*self.links.aspects.T).members] = INSIDE
        tags[self.links.aspects[:, 0]] = BEGIN
        return tags


class _Mark(NamedTuple):
    """In pieces, counted from the text's first."""

    aspect: Span | None
    is_passed_over: bool
    opinions: list[Span] | None
    is_request: bool | None


class TextMarks:
    """`plans` are those of the `examples`, whose aspects have offsets."""

    def __init__(self, examples: Sequence[Example], plans: Plans, *, with_opinions: bool) -> None:
        tokens, self._with_opinions = plans.tokens, with_opinions
        texts = np.arange(len(tokens.offsets) - 1)
        # Texts that a tagging model cannot tell apart share their marks.
        self._keys = (
            texts if with_opinions else plans.preparer.number_alike(tokens.ids, tokens.pieces_of(texts))
        ).tolist()
        each = [[(e.start or 0, e.end or 0), *(opinion[1:] for opinion in e.opinions or ())] for e in examples]
        owners = plans.texts.repeat([*map(len, each)])
        pieces = (
            tokens.pieces_at(owners, as_ranges([span for own in each for span in own])) - tokens.offsets[owners, None]
        )
        spans: Iterator[Span] = map(tuple, pieces.tolist())
        self._marks: dict[int, list[_Mark]] = defaultdict(list)
        for example, text, own in zip(examples, plans.texts.tolist(), each, strict=True):
            aspect, *opinions = (next(spans) for _ in own)
            mark = _Mark(
                aspect if example.aspect else None,
                is_passed_over(example),
                None if example.opinions is None else opinions,
                example.request,
            )
            self._marks[self._keys[text]].append(mark)

    def of(self, plans: Plans) -> BatchMarks:
        """In the words of a batch of those plans."""
        texts = plans.packed
        rows = np.unique(texts.row_passages, return_index=True)[1]
        numbers = plans.texts[owners_of(plans.offsets)[rows]]
        shifts, offsets = (plans.rows[rows, 0] - plans.tokens.offsets[numbers]).tolist(), texts.passage_offsets.tolist()
        starts, ends = texts.word_bounds.T.tolist()

        def words(pieces: Span | None, passage: int) -> Span | None:
            if not pieces or pieces[0] == pieces[1]:
                return None
            shift, bounds = shifts[passage], offsets[passage : passage + 2]
            first, last = (
                bisect_right(ends, pieces[0] - shift, *bounds),
                bisect_left(starts, pieces[1] - shift, *bounds),
            )
            return (first, last) if first < last else None

        aspects: dict[Span, None] = {}
        pairs: dict[tuple[Span | None, Span], None] = {}
        requests: dict[Span, bool] = {}
        is_marked = np.ones((len(rows), 2), bool)
        for passage, number in enumerate(numbers.tolist()):
            marks = self._marks[self._keys[number]]
            is_marked[passage, 1] = self._with_opinions and all(mark.opinions is not None for mark in marks)
            if not self._with_opinions:
                named = sorted((mark.aspect for mark in marks if mark.aspect), key=lambda span: span[1] - span[0])
                aspects |= dict.fromkeys(_as_tagged([own for span in named if (own := words(span, passage))]))
            for mark in marks if self._with_opinions else ():
                if (aspect := words(mark.aspect, passage)) and not mark.is_passed_over:
                    aspects[aspect] = None
                if is_marked[passage, 1]:
                    pairs |= {(aspect, own): None for span in mark.opinions or () if (own := words(span, passage))}
                if mark.is_request is not None:
                    asking = [words(span, passage) for span in mark.opinions or ()] or [aspect]
                    requests |= dict.fromkeys(filter(None, asking), mark.is_request)
        places = {aspect: at for at, aspect in enumerate(aspects)}
        linked = [(places[aspect] if aspect else NOWHERE, at) for at, (aspect, _) in enumerate(pairs)]
        links = Links(*map(as_ranges, ([*aspects], [own for _, own in pairs], linked)))
        sides = np.array([(*span, is_request) for span, is_request in requests.items()], np.int64).reshape(-1, 3)
        return BatchMarks(links, is_marked, sides)


def _as_tagged(aspects: list[Span]) -> list[Span]:
    """The spans that a tag for each word can hold. Of two that overlap, the later stands."""
    first = min((start for start, _ in aspects), default=0)
    tags = [OUTSIDE] * (max((end for _, end in aspects), default=0) - first)
    for start, end in aspects:
        tags[start - first : end - first] = [BEGIN] + [INSIDE] * (end - start - 1)
    return [(first + start, first + end) for start, end in spans_of(tags)]
