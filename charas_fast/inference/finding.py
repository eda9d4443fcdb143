"""Finds aspects and judges them, from one pass of the encoder."""

import unicodedata
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import torch
from torch import Tensor

from charas_fast.data import Example
from charas_fast.inference.passes import Passes, not_finite
from charas_fast.models.head import CharAsHead, mean_over
from charas_fast.text.layout import Plan, distinct_rows, split_by_row
from charas_fast.text.passages import Passage
from charas_fast.text.sentences import trimmed
from charas_fast.text.spans import likeliest_tags, spans_of
from charas_fast.text.template import Pieces


class Found(NamedTuple):
    """An aspect's place, in pieces of its passage or characters of its text, and each label's probability."""

    start: int
    end: int
    probabilities: list[float]


def find_aspects(passes: Passes, texts: Sequence[str]) -> list[list[Found]]:
    """Each text's aspects, with the probabilities that they would get if they were given."""
    processor = passes.model.processor()
    plans = [processor._plan(Example(text)) for text in texts]
    in_passage = _search(passes, [part for plan in plans for part in split_by_row(plan)])
    answers = []
    for text, plan in zip(texts, plans, strict=True):
        characters, shift = processor._planner.featuriser.tokenise(text)[1], 0
        aspects: list[Found] = []
        for (passage,) in plan.rows:
            if (found := in_passage[passage.pieces]) is None:
                raise not_finite(text)
            for first, stop, probabilities in found:
                start, end = _tidied(text, int(characters[shift + first, 0]), int(characters[shift + stop - 1, 1]))
                # Some tokenizers make a word of their word-start mark alone, or three words of one "½".
                if (aspects[-1].end if aspects else 0) <= start < end:
                    aspects.append(Found(start, end, probabilities))
            shift += len(passage.pieces)
        answers.append(_judged_again(passes, text, aspects) if len(plan.rows) > 1 else aspects)
    return answers


def _tidied(text: str, start: int, end: int) -> tuple[int, int]:
    """With an accent that a tokenizer dropped from its end, and without an emoji that it joined to the word."""
    start, end = trimmed(text, start, end)
    while start < end < len(text) and unicodedata.combining(text[end]):
        end += 1
    kept = [
        at
        for at in range(start, end)
        if unicodedata.category(text[at]) not in ("So", "Sk", "Cf") and text[at] != "\ufe0f"
    ]
    return trimmed(text, kept[0], kept[-1] + 1) if kept else (start, end)


def _search(passes: Passes, plans: Sequence[Plan]) -> dict[Pieces, list[Found] | None]:
    """The aspects of each passage, or None where its tags are not finite. Each plan has one passage."""
    head = passes.model.classifier
    answers: dict[Pieces, list[Found] | None] = {}
    with passes.inference():
        for indices, batch in passes.batches(plans):
            passages = [passage for (passage,) in distinct_rows(plans[index] for index in indices)]
            fused = passes.fuse(batch)
            logits = head.tag(fused).float().cpu().split([len(passage.words) for passage in passages])
            spans = [spans_of(likeliest_tags(rows.tolist())) for rows in logits]
            probabilities = iter(_judge(head, fused, passages, spans))
            for passage, rows, aspects in zip(passages, logits, spans, strict=True):
                words = passage.words
                found = [Found(words[span[0]].start, words[span[-1]].end, next(probabilities)) for span in aspects]
                answers[passage.pieces] = found if rows.isfinite().all() else None
    return answers


def _judge(
    head: CharAsHead, fused: Tensor, passages: Sequence[Passage], spans: Sequence[Sequence[range]]
) -> list[list[float]]:
    starts = [0, *accumulate(len(passage.words) for passage in passages)]
    owners = [at for at, aspects in enumerate(spans) for _ in aspects]
    if not owners:
        return []
    words = [starts[at] + word for at, aspects in enumerate(spans) for span in aspects for word in span]
    ends = [0, *accumulate(len(span) for aspects in spans for span in aspects)]
    starts_at, owners_at, words_at, ends_at = (
        torch.tensor(values, device=fused.device) for values in (starts, owners, words, ends)
    )
    u = mean_over(fused, torch.arange(len(fused), device=fused.device), starts_at)[owners_at]
    return head.classify(u, mean_over(fused, words_at, ends_at), u.new_ones(len(u))).float().softmax(1).tolist()


def _judged_again(passes: Passes, text: str, aspects: Sequence[Found]) -> list[Found]:
    """A text too long for the encoder is searched in wide windows, but an aspect is judged in a narrow one."""
    plans = [passes.model.processor()._plan(Example(text, start=start, end=end)) for start, end, _ in aspects]
    rows = passes.logits(plans).softmax(1).tolist()
    return [aspect._replace(probabilities=row) for aspect, row in zip(aspects, rows, strict=True)]
