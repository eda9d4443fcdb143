"""Aspects as one tag a word, and back: outside any aspect, the beginning of one, or inside one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from charas_fast.data import Example
from charas_fast.text.pairings import Planner
from charas_fast.text.passages import Passage
from charas_fast.text.plans import Plan
from charas_fast.text.template import Pieces

TAGS = OUTSIDE, BEGIN, INSIDE = range(3)


def tags_of(examples: Sequence[Example], plans: Sequence[Plan], planner: Planner) -> dict[Pieces, list[int]]:
    """The tags of each passage that the plans read. A text's examples are taken to name all of its aspects."""
    tokenised = [planner.tokenise(example) for example in examples]
    aspects: dict[Pieces, list[range]] = defaultdict(list)
    for given, example in zip(examples, tokenised, strict=True):
        aspects[example.text] += [example.aspect] if example.aspect and given.aspect else []
    tags = {}
    for example, plan in zip(tokenised, plans, strict=True):
        shift = planner.pieces_skipped(example)
        for (passage,) in plan.rows:
            if passage.pieces not in tags:
                tags[passage.pieces] = _tag(passage, shift, aspects[example.text])
            shift += len(passage.pieces)
    return tags


def spans_of(tags: Iterable[int]) -> list[range]:
    """The words of each aspect. A window may open inside one."""
    spans: list[range] = []
    for at, tag in enumerate(tags):
        if tag == INSIDE and spans and spans[-1].stop == at:
            spans[-1] = range(spans[-1].start, at + 1)
        elif tag != OUTSIDE:
            spans.append(range(at, at + 1))
    return spans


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


def _tag(passage: Passage, shift: int, aspects: Iterable[range]) -> list[int]:
    """`aspects` count the pieces of the whole text, in which the passage starts at `shift`."""
    tags = [OUTSIDE] * len(passage.words)
    for aspect in sorted(aspects, key=len):  # Of two that overlap, the longer stands.
        if aspect.stop > shift and aspect.start < shift + len(passage.pieces):
            for place, word in enumerate(passage.words_at(range(aspect.start - shift, aspect.stop - shift))):
                tags[word] = INSIDE if place else BEGIN
    return tags
