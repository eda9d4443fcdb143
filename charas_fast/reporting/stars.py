"""The one scale that the ratings of a column are put on."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.data.labels import NUMBER, Rating, is_placeholder, read_rating
from charas_fast.data.term_lists import fold
from charas_fast.errors import InputError
from charas_fast.reporting.bare_ratings import top_of

StarsScaleLike = str | tuple[float, float] | Sequence[str]

_SCALE = re.compile(rf"({NUMBER}) ?(?:-|–|to|\.\.) ?({NUMBER})")
_MANY = 30  # ratings, among which one would be at the top of its scale
_COUNTING = "zero one two three four five six seven eight nine ten"
_NUMBER_WORDS = {word: str(at) for at, word in enumerate(_COUNTING.split())}
_OUT_OF = re.compile(r"(?<=\d) (?:von|sur|de|su|van|av|af|z) (?=\d)")
_AMONG_WORDS = re.compile(r"\D*?(?<![\w-])(\d\d?(?:[.,]\d+)?(?: ?(?:/|out of|of) ?\d+)?)\D*")
# The usual verbal scales, from worst to best. A bar parts words for one step.
_LADDERS = (
    "poor|bad, fair, good, very good, excellent",
    "terrible|awful|very poor|very bad, poor|bad, average|fair|ok|okay|neutral, good, excellent|great|very good",
    "terrible|awful|very poor|very bad, poor|bad, average|ok|okay|neutral, very good, excellent",
    "terrible|awful|very poor|very bad, poor|bad, average|fair|ok|okay|neutral, good, very good, excellent",
    *(
        f"very {bad}|extremely {bad}|strongly {bad}, {bad}|somewhat {bad}|fairly {bad}, "
        f"neutral|neither|neither {good} nor {bad}, {good}|somewhat {good}|fairly {good}, "
        f"very {good}|extremely {good}|strongly {good}"
        for good, bad in [
            ("satisfied", "dissatisfied"),
            ("satisfied", "unsatisfied"),
            ("happy", "unhappy"),
            ("likely", "unlikely"),
            ("agree", "disagree"),
        ]
    ),
)


class StarScale(NamedTuple):
    worst: float
    best: float
    bare_top: float | None = None  # what a bare number is out of. Only a scale that was inferred has it.
    words: tuple[str, ...] = ()  # for 1, 2 and so on

    @classmethod
    def given(cls, scale: object) -> "StarScale":
        parts = scale.split(",") if isinstance(scale, str) else scale if isinstance(scale, tuple | list) else ()
        words = tuple(_plain(str(part)) for part in parts)
        if len({*words}) == len(words) > 1 and all(any(map(str.isalpha, word)) for word in words):
            return cls(1, len(words), words=words)
        spelt = " to ".join(map(str, scale)) if isinstance(scale, tuple | list) else str(scale)
        found = _SCALE.fullmatch(spelt.strip().lower())
        if not found or _number(found[1]) == _number(found[2]):
            example = argument("stars_scale", "1-5")
            raise InputError(f"{quote(scale)} is no scale; give the worst rating and the best, as in {example}")
        return cls(_number(found[1]), _number(found[2]))

    @classmethod
    def worded_as(cls, values: Counter[str]) -> "StarScale | None":
        """The usual verbal scale that has most of the values, if it has nine in ten. No two may share a step."""
        plain: Counter[str] = Counter()
        for text, rows in values.items():
            plain[_plain(text)] += rows * (not is_placeholder(text))
        ladders = [
            tuple(max(step.split("|"), key=plain.__getitem__) for step in ladder.split(", ")) for ladder in _LADDERS
        ]
        words = max(ladders, key=lambda words: sum(plain[word] for word in words))
        return cls(1, len(words), words=words) if sum(plain[word] for word in words) > 0.9 * plain.total() else None

    @classmethod
    def shown_by(cls, ratings: Counter[Rating], column: str) -> "StarScale":
        """The scale that most are on. A 0 is how exports say "unrated", but in bare numbers up to 10 or more."""
        bare = Counter({rating.value: rows for rating, rows in ratings.items() if not rating.out_of})
        votes: Counter[int] = Counter()
        for rating, rows in ratings.items():
            votes[rating.out_of or 0] += rows
        del votes[0]
        own = top_of(bare)
        if not votes and _reaches_below_one(bare, own):
            advice = f"give its worst rating and its best, as in {argument('stars_scale', _span(bare, own))}"
            raise InputError(f"the ratings in {quote(column)} do not show their scale; {advice}")
        is_stated = own in votes
        votes[own] += sum(rows for value, rows in bare.items() if value > 0)
        top = min(votes, key=lambda top: (-votes[top], top))
        return cls(0 if min(own, top) >= 10 or (top == 6 and 0 in bare) else 1, top, own if is_stated else top)

    def stars(self, rating: Rating) -> float | None:
        """So that more is better; None if the rating is outside the scale."""
        low, high = sorted((self.worst, self.best))
        out_of = rating.out_of or self.bare_top or high
        floor = min(low, 0)  # from which a share of the scale is measured
        value = rating.value if out_of == high else floor + rating.value * (high - floor) / out_of
        # 1/10 and half a star are ratings on a scale of five, though they are less than 1.
        is_a_part = low == 1 and (out_of != high or self.bare_top is not None) and 0 < value < 1
        is_stated_zero = value == 0 and self.bare_top is not None and (rating.out_of or 0) > 5
        if not (low <= value <= high or is_a_part or is_stated_zero):
            return None
        return round(value if self.worst < self.best else low + high - value, 6)

    def as_argument(self) -> str:
        steps = list(self.words if self.worst < self.best else reversed(self.words))
        return argument("stars_scale", steps or f"{self.worst:g}-{self.best:g}")

    def __str__(self) -> str:
        if self.words:
            return f"on a scale from 1 ({self.words[0]}) to {len(self.words)} ({self.words[-1]})"
        turned = f", turned round so that {self.worst:g} is the best" * (self.worst > self.best)
        return f"on a scale from {self.worst:g} to {self.best:g}{turned}"


@lru_cache(1024)
def rating_in(text: str, words: tuple[str, ...] = ()) -> Rating | None:
    """As `read_rating`; and of one of `words`, `FIVE`, `four and a half stars`, `5 - Excellent` or `Rated 4 of 5`."""
    if (plain := _plain(text)) in words:
        return Rating(words.index(plain) + 1)
    if (rating := read_rating(text)) or len(text) > 100:
        return rating
    in_digits = re.sub(r"[a-z]+", lambda word: _NUMBER_WORDS.get(word[0], word[0]), plain)
    found = _AMONG_WORDS.fullmatch(_OUT_OF.sub("/", plain))
    return read_rating(found[1] if found else in_digits.replace(" and a half", ".5").replace("-star", " star"))


def _plain(text: str) -> str:
    return fold(text.replace("_", " "))


def _number(text: str) -> float:
    return float(text.replace(",", "."))


def _reaches_below_one(bare: Counter[float], top: int) -> bool:
    """Whether the zeros and the negative numbers may be ratings, as from -2 to 2, or from 0 to 4."""
    if sum(-top <= value < 0 for value in bare) > 1:
        return True
    highest = max((value for value in bare if value <= top), default=math.inf)
    return 0 < highest <= (4 if bare.total() >= _MANY else 2) and any(-1 <= value <= 0 for value in bare)


def _span(bare: Counter[float], top: int) -> str:
    within = [value for value in bare if abs(value) <= top]
    return f"{min(within):g} to {max(within):g}"
