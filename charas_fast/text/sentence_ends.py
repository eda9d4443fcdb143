"""Which of `.`, `!` and `?` end a sentence: the rules of Punkt (Kiss and Strunk, 2006) before it has learnt anything.

NLTK's Punkt is the tests' oracle. It is not used here, since importing NLTK takes seconds.
"""

import re
from collections.abc import Iterator
from itertools import pairwise

# Punkt would learn its abbreviations from a corpus. These never end a sentence.
ABBREVIATIONS = frozenset("approx cf dept dr e.g i.e jr mr mrs ms mt prof sr st vs w".split())  # noqa: SIM905

_QUOTES = "\"'‘’“”«»"
_APART = rf"[{_QUOTES}()[\]{{}};:*@?!]"  # never within a word
_RUN = r"-{2,}|\.{2,}|(?:\.\s){2,}\."  # a dash or an ellipsis
_WORD_END = rf"\s|$|{_APART}|{_RUN}"
_TOKEN = re.compile(rf'{_RUN}|[^\s()[\]{{}}"`:;&#*@,-]\S*?(?=,?(?:{_WORD_END}))|\S')
_MARK = re.compile(rf"[.!?](?=({_APART})|\s+(\S+))")
_CLOSERS = re.compile(rf"[{_QUOTES})\]}}]+?(?:\s+|(?=--)|$)", re.MULTILINE)
_NUMBER, _INITIAL = re.compile(r"-?[.,]?\d[\d,.-]*"), re.compile(r"[^\W\d]\.")
_SPACES = " \t\n\r\v\f"


def later_starts(text: str) -> list[int]:
    """Where each sentence after the first begins. Closing quotes and brackets stay with the sentence before."""
    breaks = [mark for first, mark in _candidates(text) if _has_end(text[first : mark.end(mark.lastindex or 0)])]
    starts = [mark.start(mark.lastindex or 0) for mark in breaks]
    ends = [*(mark.end() for mark in breaks), len(text.rstrip())]
    moved = []
    for start, end in zip(starts, ends[1:], strict=True):
        closers = _CLOSERS.match(text, start, end)
        moved += [at for at in [closers.end() if closers else start] if at < end]
    return moved


def _candidates(text: str) -> Iterator[tuple[int, re.Match[str]]]:
    """The marks to consider, each with the start of its word. Of a word's marks: the last, and one that opens it."""
    placed, first, searched = [], 0, 0
    for mark in _MARK.finditer(text):
        if (space := max(text.rfind(kind, searched, mark.start()) for kind in _SPACES)) > searched:
            first = space + 1
        placed.append((first, mark))
        searched = mark.start()
    yield from (this for this, following in pairwise(placed) if this[1].start() <= following[0])
    yield from placed[-1:]


def _has_end(words: str) -> bool:
    tokens = [token for line in words.split("\n") for token in _TOKEN.findall(line)]
    return any(_is_end(token, following) for token, following in pairwise(tokens) if token[-1] in ".!?")


def _is_end(token: str, following: str) -> bool:
    if len(token) == 1:
        return True
    stem = token[:-1].lower()
    if token[-1] != "." or stem.endswith(".") or stem.rpartition("-")[2] in ABBREVIATIONS:
        return False
    goes_on = following in tuple(";:,.!?") or following[0].islower()
    if _INITIAL.fullmatch(token):
        return not (goes_on or following[0].isupper())
    return not (goes_on and _NUMBER.fullmatch(stem))
