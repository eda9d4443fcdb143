"""Whether a text is plainly not English, and whether an encoder knows only English.

Language identifiers take a second to load and guess on short texts. This looks only for plain signs.
"""

import re

import regex

from charas_fast.text.lexicon import load_lexicon
from charas_fast.text.tokeniser import Tokeniser

_LOOKED_AT = 300  # characters
_ENGLISH = re.compile(r"\b(?:the|and|it|this|that|with|but|very|not|you|they|have|are|were)\b", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+")
# In runs, since a face such as ಠ_ಠ is no word.
_OTHER_SCRIPT = regex.compile(r"[[\p{L}\p{M}]--[\p{Latin}\p{Common}\p{Inherited}]]{3,}", regex.V1)
_LATIN = regex.compile(r"\p{Latin}")
_SMALL_WORDS = [
    frozenset(words.split())
    for words in (
        "der die das und ist war nicht sehr ein eine mit zu ich wir es aber für auch sind hat den dem von",
        "le la les un une et est était pas très trop de des du je nous mais pour avec que qui ce il au sont",
        "el la los las un una y es está estaba muy de del que pero para por con en lo se fue más no",
        "il la lo le gli un una e è era non molto di del che ma per con sono troppo",
        "o os um uma e é era não muito de do da que mas para com em foi está",
        "de het een en is was niet erg heel van ik wij maar voor met te zijn ook",
        "och og är er var inte ikke en ett et det jag jeg men för med på som mycket meget",
        "i w na nie jest był była bardzo się że ale z do to",
        "dan yang tidak sangat ini itu di saya tapi dengan untuk",
        "ve bir bu çok değil ama için ile da de",
    )
]
_ENGLISH_PROBES = "the and with was this very but would".split()  # noqa: SIM905
_FOREIGN_PROBES = "jedoch toujours también perché muito niet очень который nhưng".split()  # noqa: SIM905


def is_foreign(text: str) -> bool:
    """It is mostly in another script; or it has another language's small words, and few English ones."""
    text = text[:_LOOKED_AT]
    if _ENGLISH.search(text):
        return False
    if not text.isascii() and sum(map(len, _OTHER_SCRIPT.findall(text))) > 4 + len(_LATIN.findall(text)):
        return True
    words = _WORD.findall(text)
    # Capitals within a sentence mark a name, as in "La Casa De Las Flores".
    plain = {word.lower() for at, word in enumerate(words) if not (at and word.istitle())}
    small = max((plain & listed for listed in _SMALL_WORDS), key=len)
    if len(small) < 2 or len(words) < 4:
        return False
    lexicon, others = load_lexicon(), [word.lower() for word in words if word.lower() not in small]
    english = sum(word in lexicon for word in others)
    return 2 * english < len(others) + (len(small) > 2) and any(word in plain for word in others)


def is_for_english(tokeniser: Tokeniser) -> bool:
    """Its vocabulary has the common words of English whole, and not those of other languages."""

    def has_most(words: list[str]) -> bool:
        split = [tokeniser.split(f" {word}")[0] for word in words]
        return 2 * sum(len(pieces) == 1 and pieces[0] != tokeniser.unknown for pieces in split) > len(words)

    return has_most(_ENGLISH_PROBES) and not has_most(_FOREIGN_PROBES)
