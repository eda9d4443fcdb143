"""Penn Treebank tags, and the units that constructions are made of: noun phrases and single words."""

import re
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from sys import intern
from typing import Any, NamedTuple

from charas_fast.errors import InputError

TAGGERS = ("lexicon", "perceptron", "none")  # The first two are for English.

_KEPT_PASSAGES = 8192  # The perceptron is slow, and each epoch asks about the same texts.
# A noun phrase is `PDT? (DT|PRP$)? (CD|JJ*)* NN*+`, or a pronoun. Each tag is a letter here, so that `re` finds them.
_UNIT = re.compile(r"(P?D?A*N+|R)|.")
_ROLES = {"PDT": "P", "DT": "D", "PRP$": "D", "CD": "A", "PRP": "R"}
_GUESSES = [  # The first that fits holds.
    (re.compile(pattern), tag)
    for pattern, tag in (
        (r"^[0-9,.:/%$-]+$", "CD"),
        (r"(?:ate|ify|i[sz]e)\Z", "VBP"),
        (r"ed\Z", "VBN"),
        (r"-|(?:[ai]ble|al|ful|ient|ish|ive|less|tic|ous)\Z", "JJ"),
        (r"(?<![is])s\Z", "NNS"),
        (r"ly\Z", "RB"),
        (r"ing\Z", "VBG"),
    )
]


class Unit(NamedTuple):
    """`NP` or a word's tag, and the range of words that it covers."""

    symbol: str
    start: int
    end: int


def tag_words(words: Sequence[str], tagger: str) -> list[str]:
    """One tag a word."""
    # Both taggers learnt from edited text: they know "I" and "great", but not "i" or "GREAT".
    usual = ["I" if word in ("i", "I") else word.lower() if word.isupper() else word for word in words]
    return list(map(_plain_tag, usual, load_tagger(tagger)(usual)))


def fold_noun_phrases(tags: Sequence[str]) -> list[Unit]:
    """Cover the words with units, each noun phrase being one."""
    found = _UNIT.finditer("".join(map(_role, tags)))
    return [Unit("NP" if unit[1] else tags[unit.start()], *unit.span()) for unit in found]


@cache
def load_tagger(name: str) -> Callable[[list[str]], list[str]]:
    """The function from words to their tags. NLTK is imported here, since that takes seconds."""
    if name == "lexicon":
        return look_up
    if name == "none":  # No construction has this tag, so each word's construction vector is its own.
        return lambda words: ["X"] * len(words)
    if name == "perceptron":
        from nltk.tag import PerceptronTagger

        try:
            tagger = PerceptronTagger()
        except LookupError:
            raise InputError(
                "the perceptron tagger's data is missing: run `python -m nltk.downloader "
                "averaged_perceptron_tagger_eng`, or set NLTK_DATA to a folder that holds it"
            ) from None
        return lambda words: _tag_passage(tagger, tuple(words))
    raise InputError(f"unknown tagger {name!r}; choose from {', '.join(TAGGERS)}")


@lru_cache(_KEPT_PASSAGES)
def _tag_passage(tagger: Any, words: tuple[str, ...]) -> list[str]:
    return [intern(tag) for _, tag in tagger.tag(words)]


def look_up(words: Sequence[str]) -> list[str]:
    """The "lexicon" tagger: a word's commonest tag in Brill's lexicon, else a guess from its form.

    It tags as TextBlob does, from TextBlob's copy of the lexicon. Importing that package would cost seconds and 170 MB,
    since it imports all of NLTK, and NLTK imports SciPy and scikit-learn.
    """
    lexicon = load_lexicon()
    tags = [lexicon.get(word) or _guess(word) for word in words]
    if words and words[0] not in lexicon:  # Its capital may be the sentence's.
        tags[0] = lexicon.get(words[0].lower(), tags[0])
    return tags


@cache
def load_lexicon() -> dict[str, str]:
    if not ((package := find_spec("textblob")) and package.origin):
        raise InputError('the tagger "lexicon" reads its words from the package textblob; install that')
    with Path(package.origin).with_name("en").joinpath("en-lexicon.txt").open(encoding="utf-8") as file:
        entries = (line.strip().split(" ") for line in file if not line.startswith(";;;"))
        return {entry[0]: intern(entry[1]) for entry in entries if len(entry) > 1}


@lru_cache(maxsize=1 << 14)
def _guess(word: str) -> str:
    return "NNP" if word.istitle() else next((tag for pattern, tag in _GUESSES if pattern.search(word)), "NN")


@cache
def _role(tag: str) -> str:
    return "N" if tag.startswith("NN") else "A" if tag.startswith("JJ") else _ROLES.get(tag, "-")


@lru_cache(maxsize=1 << 14)
def _plain_tag(word: str, tag: str) -> str:
    tag = tag.partition("|")[0]  # The lexicon lists alternatives for a few words.
    if tag.startswith("NN") and word.lower().endswith("n't"):
        return "VB"  # The lexicon lacks "wasn't" and a few more.
    is_guess = tag.startswith(("NN", "JJ", "CD")) and not any(map(str.isalnum, word))
    return "SYM" if is_guess else tag  # An unknown mark or emoji is no noun.
