"""One judged place in a review. It holds offsets, since few of a large input's mentions are ever quoted."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import pairwise, repeat
from typing import NamedTuple

import numpy as np

from charas_fast.inference.answers import Answers
from charas_fast.reporting.quotes import LONGEST, Quote, Span, excerpt
from charas_fast.text.sentences import split_sentences


class Mention(NamedTuple):
    aspect: str | None  # with single spaces; None for an opinion about nothing named
    span: Span | None  # also None for an aspect that its text only implies
    opinions: tuple[Span, ...]  # the words that give its label
    label: str
    confidence: float
    topic: str | None
    line: int
    is_request: bool = False

    def moved(self, shift: int) -> "Mention":
        """In a longer text, in which its own starts at `shift`."""
        opinions = tuple((start + shift, end + shift) for start, end in self.opinions)
        return self._replace(span=self.span and (self.span[0] + shift, self.span[1] + shift), opinions=opinions)

    def opinion_words(self, text: str) -> list[str]:
        return [text[start:end] for start, end in self.opinions]

    def passage(self, text: str, sentences: Sequence[Span]) -> Span:
        """Its sentence, and its opinions' if they are near: `We had the soup.` tells nothing without `It was cold.`"""
        if not (spans := [*filter(None, [self.span]), *self.opinions]):
            return 0, len(text)
        shown = _around(sentences, *spans[0])
        for start, end in self.opinions:
            if start < shown[0] or end > shown[1]:
                wider = _around(sentences, min(start, shown[0]), max(end, shown[1]))
                shown = wider if wider[1] - wider[0] <= LONGEST else shown
        return shown

    def quote(self, text: str, sentences: Sequence[Span]) -> Quote:
        start = self.opinions[0][0] if self.opinions else 0
        return excerpt(text, self.passage(text, sentences), self.span or (start, start), self.opinions)


def sentences_of(text: str) -> list[Span]:
    return split_sentences(text, any_language=not text.isascii())


def _around(sentences: Sequence[Span], start: int, end: int) -> Span:
    if not sentences:
        return start, end
    first, last = (max(bisect_right(sentences, at, key=lambda span: span[0]) - 1, 0) for at in (start, end - 1))
    return min(sentences[first][0], start), max(sentences[last][1], end)


def mentions_in(answers: Answers) -> list[Mention]:
    """One for each row."""
    fields, (_, opinions, offsets) = answers.fields, answers.opinion_columns
    names = [aspect and " ".join(aspect.split()) for aspect in fields["aspect"]]
    spans = [None if start is None else (start, end) for start, end in zip(fields["start"], fields["end"], strict=True)]
    each = tuple(map(tuple, opinions.tolist()))
    reasons = [each[start:end] for start, end in pairwise(offsets.tolist())]
    confidences = answers.probabilities[np.arange(len(answers)), answers.label_ids].tolist()
    lines = map(answers.questions.lines.__getitem__, answers.sources.tolist())
    topics, requests = answers.topics or repeat(None), repeat(False) if answers.requests is None else answers.requests
    return [*map(Mention, names, spans, reasons, answers.label_names, confidences, topics, lines, map(bool, requests))]
