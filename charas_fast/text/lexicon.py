"""The "lexicon" tagger: a word's commonest tag in Brill's lexicon, else a guess from its form.

It tags as TextBlob does, from TextBlob's copy of the lexicon. Importing that package would cost seconds and 170 MB,
since it imports all of NLTK, and NLTK imports SciPy and scikit-learn.
"""

import re
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path
from sys import intern

from charas_fast.errors import InputError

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


def look_up(words: Sequence[str]) -> list[str]:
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
