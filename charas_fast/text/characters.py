"""The 96 symbols that words are spelt in."""

import unicodedata
from functools import lru_cache

ALPHABET = "".join(map(chr, range(32, 127)))  # printable ASCII
OTHER = len(ALPHABET)
SYMBOLS = OTHER + 1
MAX_CHARACTERS = 16

_SYMBOL_OF = {character: symbol for symbol, character in enumerate(ALPHABET)}


@lru_cache(maxsize=1 << 14)
def spell(word: str) -> bytes:
    """A word's symbols. Accents fold to their base letter, and a long word keeps its first and last 8."""
    if not word.isascii():
        decomposed = unicodedata.normalize("NFD", word)
        word = "".join(character for character in decomposed if not unicodedata.combining(character)) or word
    if len(word) > MAX_CHARACTERS:
        word = word[: MAX_CHARACTERS // 2] + word[-MAX_CHARACTERS // 2 :]
    return bytes([_SYMBOL_OF.get(character, OTHER) for character in word])
