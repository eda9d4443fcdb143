"""A text as someone in a hurry would type it."""

import re
from collections.abc import Iterator, Sequence
from random import Random

from charas_fast.data import Example
from charas_fast.text.editing import edited
from charas_fast.text.rewriting import Edit

_LONG_WORD = re.compile(r"\b[A-Za-z]{4,}\b")
_APOSTROPHE = re.compile(r"(?<=[a-zA-Z])['’](?=[a-z])")
_PUNCTUATION = re.compile(r"(?<=[a-zA-Z])[.,!]+(?= |$)")
_SLIP_SHARE = 0.1  # of the long words


def carelessly_typed(examples: Sequence[Example], random: Random) -> list[Example]:
    """One text's examples with one habit: slips of the finger, no punctuation, or one case throughout."""
    habit = random.choice((_slips, _slips, _no_punctuation, _no_apostrophes, _one_case))
    return edited(examples, habit(examples, random))


def _slips(examples: Sequence[Example], random: Random) -> Iterator[Edit]:
    for word in _LONG_WORD.finditer(examples[0].text):
        if random.random() < _SLIP_SHARE:
            at = random.randrange(1, len(word[0]) - 1)
            one, other = word[0][at], word[0][at + 1]
            slip = random.choice((other + one, other, one + one + other))  # swapped, dropped, doubled
            yield Edit(*word.span(), word[0][:at] + slip + word[0][at + 2 :])


def _no_punctuation(examples: Sequence[Example], random: Random) -> Iterator[Edit]:
    starts = {at for e in examples for at in (e.start, *(opinion.start for opinion in e.opinions or ()))}
    marks = (mark for mark in _PUNCTUATION.finditer(examples[0].text) if starts.isdisjoint(range(*mark.span())))
    yield from (Edit(*mark.span(), "") for mark in marks)
    yield from _no_apostrophes(examples, random)


def _no_apostrophes(examples: Sequence[Example], _: Random) -> Iterator[Edit]:
    starts = {at for e in examples for at in (e.start, *(opinion.start for opinion in e.opinions or ()))}
    return (Edit(*mark.span(), "") for mark in _APOSTROPHE.finditer(examples[0].text) if mark.start() not in starts)


def _one_case(examples: Sequence[Example], random: Random) -> Iterator[Edit]:
    case = random.choice((str.lower, str.upper))
    letters = enumerate(examples[0].text)
    return (Edit(at, at + 1, case(letter)) for at, letter in letters if letter.isascii() and case(letter) != letter)
