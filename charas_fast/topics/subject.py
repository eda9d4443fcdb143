"""The thing that is reviewed, as its reviewers call it: by its kind, such as `lounge`, or by its name."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import takewhile

from charas_fast.text.tags import load_lexicon
from charas_fast.topics.aspect_words import VAGUE, head_of
from charas_fast.topics.vectors import words_of

SAMPLE = 2000  # the first reviews, from which its kind is told

# "This" points at what is reviewed, and "the" at its parts.
_POINTED_AT = re.compile(r"\b(?:this|these) (?=((?:[a-z-]+ ){0,2}[a-z]+))")
_LEAST_REVIEWS, _LEAST_SHARE, _LEAST_OF_FIRST = 3, 0.02, 0.15  # of the reviews, and of the commonest kind's
_SHARE_OF_MENTIONS = 0.15  # of the reviews that have the kind as an aspect
_OCCASIONS = {
    "day",
    "days",
    "evening",
    "issue",
    "month",
    "morning",
    "problem",
    "review",
    "time",
    "update",
    "way",
    "week",
    "year",
}


class Subject:
    """`reviews` has each one's text and aspects. `names` are other names for the thing, in any case."""

    def __init__(self, reviews: Sequence[tuple[str, Iterable[str]]], names: Iterable[str] = ()) -> None:
        heads = Counter(head for _, aspects in reviews for head in {word for own in aspects for word in head_of(own)})
        pointed = Counter(head for text, _ in reviews for head in _pointed_at(text, heads))
        least = max(_LEAST_REVIEWS, _LEAST_SHARE * len(reviews), _LEAST_OF_FIRST * max(pointed.values(), default=0))
        self.kinds = {head for head, count in pointed.items() if count >= max(least, _SHARE_OF_MENTIONS * heads[head])}
        self.kinds |= VAGUE | {kind + ("es" if kind.endswith("s") else "s") for kind in self.kinds}
        self._names = {tuple(words_of(name)) for name in names} - {()}
        self.is_meant = lru_cache(1 << 16)(self._is_meant)

    def is_named(self, aspect: str) -> bool:
        """`Acme Notes` and `the new Acme Notes` are, but not `Acme Notes support`."""
        words = tuple(words_of(aspect))
        return any(words[at:] in self._names for at in range(len(words)))

    def _is_meant(self, aspect: str) -> bool:
        return self.is_named(aspect) or not self.kinds.isdisjoint(head_of(aspect))


def _pointed_at(text: str, heads: Counter[str]) -> set[str]:
    """The first word after each "this" that is some aspect's head: `this little lounge`, but not `this is food`."""
    lexicon, each = load_lexicon(), map(str.split, _POINTED_AT.findall(text.lower()))
    after = (takewhile(lambda word: lexicon.get(word, "NN").startswith(("NN", "JJ")), words) for words in each)
    return {head for words in after for head in [word for word in words if word in heads][:1]} - _OCCASIONS
