"""Splits a review into sentences, as offsets into it. The rules are for English."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache, lru_cache
from itertools import pairwise
from operator import itemgetter
from typing import Any

Span = tuple[int, int]

# Punkt would learn these from a corpus. Words that often end a sentence, such as "etc" and "no", are left out.
_ABBREVIATIONS = "a.m approx ave blvd cf dept dr e.g est i.e inc jr ltd mr mrs ms mt p.m prof sr st u.k u.s vs w"
# Reviewers end a sentence with a line break. One before a small letter is taken for a wrapped line.
_LINE_BREAK = re.compile(r"\n(?![^\S\n]*[a-z])")
_CONTINUATIONS = ")]},;!?."  # Punkt may start a sentence with one of these, as in "etc.), and" or "!!!"
_BLOCK = 2000  # characters that Punkt is given at once: NLTK raises an error if a pattern runs for some seconds


def split_sentences(text: str) -> list[Span]:
    """Each sentence's `(start, end)`, in order. They hold all of the text but the white space between them."""
    cuts, start = {0, len(text)}, 0
    for end in [*(found.end() for found in _LINE_BREAK.finditer(text)), len(text)]:
        cuts.update(_starts(text, start, end))
        start = end
    spans = (trimmed(text, *span) for span in pairwise(sorted(cuts)))
    return [(start, end) for start, end in spans if start < end]


def sentence_around(text: str, start: int, end: int) -> Span:
    """The sentence that holds these characters, or the run of sentences if they cross a boundary."""
    sentences = _recent_sentences(text)
    first, last = (sentences[max(bisect_right(sentences, at, key=itemgetter(0)) - 1, 0)] for at in (start, end - 1))
    return min(first[0], start), max(last[1], end)


def trimmed(text: str, start: int, end: int) -> Span:
    """The span without the white space at its ends."""
    part = text[start:end]
    start += len(part) - len(part.lstrip())
    return start, start + len(part.strip())


def _starts(text: str, start: int, end: int) -> Iterator[int]:
    """Where the sentences of one line begin."""
    yield start
    while start < end:
        stop = min(start + _BLOCK, end)
        _, *later = [start + at for at, _ in _punkt().span_tokenize(text[start:stop])] or [start]
        yield from (at for at in later if text[at] not in _CONTINUATIONS)
        start = later[-1] if later and stop < end else stop  # A block's last sentence may go on in the next.


_recent_sentences = lru_cache(maxsize=8)(split_sentences)  # A review's aspects come one after another.


@cache
def _punkt() -> Any:
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    return PunktSentenceTokenizer(parameters)
