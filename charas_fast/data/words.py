"""From the words of a tokenised file to offsets in characters."""

import re

from charas_fast.errors import InputError


def word_spans(text: str) -> list[tuple[int, int]]:
    return [word.span() for word in re.finditer(r"\S+", text)]


def span_of(words: list[tuple[int, int]], first: int, last: int) -> tuple[int, int]:
    if not 0 <= first <= last < len(words):
        raise InputError(f"words {first} to {last}, counting from 0, are not among the text's {len(words)}")
    return words[first][0], words[last][1]
