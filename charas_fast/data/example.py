"""The unit of data: a text, what is asked about it, and perhaps the answer."""

import re
import reprlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import compress
from numbers import Integral
from typing import Any, NamedTuple

from charas_fast.errors import InputError

POLARITIES = {name: full for full in ("negative", "neutral", "positive") for name in (full, full[:3])}
SURROGATE = re.compile("[\ud800-\udfff]")

_short = reprlib.Repr()
_short.maxstring = _short.maxother = 80


def quote(value: object) -> str:
    """A user's value as a message may show it: shortened, with control characters escaped."""
    return _short.repr(value)


def fold_label(label: str) -> str:
    """`Positive` and `POS` become `positive`, and so for the other polarities; any other label is only stripped."""
    label = label.strip()
    return POLARITIES.get(label.lower(), label)


class Opinion(NamedTuple):
    """The words that give a judgement, and their place in the whole text."""

    text: str
    start: int
    end: int


@dataclass(frozen=True)
class Example:
    """A text alone, a text and an aspect, or a pair of texts, with its label if that is known.

    `start` and `end` count characters, so that `text[start:end] == aspect`; given alone, they fill `aspect` in.
    An aspect without offsets need not occur in the text.

    `opinions` are the words that give the label, each as `(text, start, end)` or `(start, end)`. None means that
    opinions are not marked, and an empty list that there is none. With opinions and no aspect, the example is about
    something that the text does not name. `category` is a class of aspects, such as "food quality".

    `question` is what the text answers, such as "What could we do better?". `request` says whether the opinions ask
    for something; None means that this is not marked.
    """

    text: str
    aspect: str | None = None
    start: int | None = None
    end: int | None = None
    text_pair: str | None = None
    label: str | int | None = None
    opinions: Sequence[Opinion] | None = None
    category: str | None = None
    question: str | None = None
    request: bool | None = None

    def __post_init__(self) -> None:
        _check_string("text", self.text)
        if self.start is not None or self.end is not None:
            self._check_offsets()
        if self.aspect is not None:
            _check_string("aspect", self.aspect)
        if self.text_pair is not None:
            _check_string("text_pair", self.text_pair)
            if self.aspect is not None:
                raise InputError("an example takes an aspect or a text_pair, not both")
        if isinstance(self.label, str):
            _check_string("label", self.label)
        elif self.label is not None:
            self._store_integer("label", "a string or an integer")
        if self.category is not None:
            _check_string("category", self.category)
        if self.question is not None:
            _check_string("question", self.question)
        if self.request is not None:
            if type(self.request).__name__ not in ("bool", "bool_"):  # A frame's cell is NumPy's.
                raise InputError(f"request must be True, False or None, not {quote(self.request)}")
            object.__setattr__(self, "request", bool(self.request))
        if self.opinions is not None:
            self._store_opinions()

    def _store_opinions(self) -> None:
        if self.text_pair is not None:
            raise InputError("an example takes opinions or a text_pair, not both")
        if not isinstance(self.opinions, list | tuple):
            raise InputError(f"opinions must be a list of (text, start, end), not {quote(self.opinions)}")
        object.__setattr__(self, "opinions", tuple(checked_opinions(self.text, self.opinions)))

    def _check_offsets(self) -> None:
        if self.start is None or self.end is None:
            raise InputError("start and end go together: give both or neither")
        start, end = self._store_integer("start"), self._store_integer("end")
        if not 0 <= start < end <= len(self.text):
            raise InputError(f"start {start} and end {end} do not mark a span of a text of {len(self.text)} characters")
        span = self.text[start:end]
        if self.aspect is None:
            object.__setattr__(self, "aspect", span)
        elif self.aspect != span:
            raise InputError(f"text[{start}:{end}] is {quote(span)}, not the aspect {quote(self.aspect)}")

    def _store_integer(self, field: str, expected: str = "an integer") -> int:
        value = getattr(self, field)
        if not _is_integer(value):
            raise InputError(f"{field} must be {expected}, not {quote(value)}")
        object.__setattr__(self, field, int(value))  # NumPy's integers would not serialise
        return int(value)


def doubtful_among(cells: Sequence[Any]) -> set[int]:
    """The places of all that `Example` might refuse as a text, found with no call of Python's for each."""
    texts = [cell if type(cell) is str and cell else " " for cell in cells]
    beyond_ascii = [at for at, is_ascii in enumerate(map(str.isascii, texts)) if not is_ascii]
    broken = compress(beyond_ascii, map(SURROGATE.search, map(texts.__getitem__, beyond_ascii)))
    return {*compress(range(len(texts)), map(str.isspace, texts)), *broken}


def text_key(example: Any) -> tuple[str, str | None]:
    """Equal for the examples or predictions of one text. Under another question, the same words are another text."""
    return example.text, example.question


def is_bare(example: Example) -> bool:
    """Whether it is a text alone."""
    return example.aspect is None and example.text_pair is None and not is_unnamed(example)


def is_unnamed(example: Example) -> bool:
    """Whether it is about an aspect that no words of the text name."""
    is_judgement = bool(example.opinions) or (example.opinions is not None and example.label is not None)
    return example.aspect is None and is_judgement


def lacks_place(example: Example) -> bool:
    """Whether a reader found the aspect nowhere in its text."""
    return example.aspect is not None and example.start is None


def is_passed_over(example: Example) -> bool:
    """Whether it is a neutral aspect about which nothing is said: one to judge if it is given, but not to find."""
    return example.opinions == () and example.label == "neutral"


def judged_span(example: Example) -> tuple[int, int] | None:
    """The characters that a label is read from: the aspect, or if none is named, the opinions."""
    if example.start is not None and example.end is not None:
        return example.start, example.end
    if is_unnamed(example):
        return (example.opinions[0].start, example.opinions[-1].end) if example.opinions else (0, len(example.text))
    return None


def checked_opinions(text: str, given: Iterable[Any]) -> list[Opinion]:
    """Each once, left to right."""
    return sorted({_opinion(text, one) for one in given}, key=lambda opinion: opinion[1:])


def _opinion(text: str, given: Any) -> Opinion:
    is_span = isinstance(given, list | tuple) and len(given) in (2, 3)
    if not is_span or not (_is_integer(given[-2]) and _is_integer(given[-1])):
        raise InputError(f"an opinion must be (text, start, end) or (start, end), not {quote(given)}")
    start, end = map(int, given[-2:])
    if not 0 <= start < end <= len(text) or text[start:end].isspace():
        raise InputError(f"the opinion from {start} to {end} marks no words of a text of {len(text)} characters")
    if len(given) == 3 and given[0] != text[start:end]:
        raise InputError(f"text[{start}:{end}] is {quote(text[start:end])}, not the opinion {quote(given[0])}")
    return Opinion(text[start:end], start, end)


def _is_integer(value: object) -> bool:
    return type(value) is int or (isinstance(value, Integral) and not isinstance(value, bool))  # The first is quicker.


def _check_string(field: str, value: object) -> None:
    if not isinstance(value, str):
        raise InputError(f"{field} must be a string, not {quote(value)}")
    if not value.strip():
        raise InputError(f"{field} is blank")
    if not value.isascii() and (broken := SURROGATE.search(value)):  # tokenizers and UTF-8 output both fail on these
        raise InputError(f"{field} is not valid Unicode: {quote(broken[0])} at character {broken.start()}")
