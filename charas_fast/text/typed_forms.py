"""What people type or paste that is not what they say: a second language, unticked options, and stretched words."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from charas_fast.text.tags import load_lexicon

# The English notice means that the translation is English. It may stand before its original or after it.
_NOTICE = re.compile(r"\(Translated by \w+\)\s*")
_ORIGINAL = re.compile(r"\s*\(Original\)\s*")

_EMPTY_BOX, _TICKED_BOX = r"(?:[☐□▢◻⬜🔲]\ufe0f?|\[[ _]{1,2}\])", r"(?:[☑☒🗷🗹✅✔✓]\ufe0f?|\[ ?[xX✓✔] ?\])"
_EMPTY, _TICKED = re.compile(_EMPTY_BOX), re.compile(_TICKED_BOX)
_BOX = re.compile(rf"(?:(?P<empty>{_EMPTY_BOX})|{_TICKED_BOX})[ \t]*")
_NEXT_BOX = re.compile(rf"\s*{_BOX.pattern}")
_BOX_AT_AN_END = re.compile(rf"{_BOX.pattern}(?:$|[.,;!)]+(?!\S))")
_LINE = re.compile(r"[^\r\n]+")
_SENTENCE_END = re.compile(r"(?<=[.!?]) ")
_BEFORE_OPTION = re.compile(r":|[.!?] (?=\w)")

_LIGATURE = re.compile("[\ufb00-\ufb06]")
_RUN = re.compile(r"([^\W\d_])\1{2,}", re.IGNORECASE)
_WORD = re.compile(r"[^\W_]+")
_NUMERAL = re.compile("[ivxlc]+", re.IGNORECASE)  # or a size, such as XXXL
_MOST_RUNS = 4  # in a word
_STILL_STRETCHED = {"doo", "goo", "hadd", "likee", "mee", "nott", "shitt", "soo", "thatt", "yess"}  # yet in the lexicon


class Edit(NamedTuple):
    """`text` takes the place of the characters from `start` to `end`."""

    start: int
    end: int
    text: str


def one_language(text: str, *, keeps_original: bool) -> Iterator[Edit]:
    """Of a review that comes with its translation, one of the two. A notice alone is dropped."""
    if not (notice := _NOTICE.search(text)):
        return
    if original := _ORIGINAL.search(text, notice.end()):
        unread = (
            [(notice.start(), original.end())] if keeps_original else [notice.span(), (original.start(), len(text))]
        )
    elif text[: notice.start()].strip() and notice.end() < len(text):
        unread = [(notice.start(), len(text))] if keeps_original else [(0, notice.end())]
    else:
        unread = [notice.span()]
    yield from (Edit(start, end, "") for start, end in unread)


def is_form(text: str) -> bool:
    """Boxes of one kind alone are bullets, or praise."""
    return bool(_TICKED.search(text) and _EMPTY.search(text))


def ticked_options(text: str) -> Iterator[Edit]:
    """In a form, the ticked options without their boxes. Each line shows on which side of its options they stand."""
    for line in _LINE.finditer(text) if is_form(text) else ():
        if boxes := [*_BOX.finditer(text, *line.span())]:
            head = text[line.start() : boxes[0].start()].rstrip()
            has_option = _WORD.search(head) and not head.endswith((":", "?"))
            if has_option and _BOX_AT_AN_END.search(text, *line.span()):
                yield from _options_before(text, boxes, line.start())
            else:
                yield from _options_after(text, boxes, line.end())


def _options_before(text: str, boxes: list[re.Match[str]], done: int) -> Iterator[Edit]:
    """An option begins with its line or its sentence, or after a heading or a box."""
    for box in boxes:
        starts = [done, *(found.end() for found in _BEFORE_OPTION.finditer(text, done, box.start()))]
        yield Edit(starts[-1] if box["empty"] else box.start(), done := box.end(), " ")


def _options_after(text: str, boxes: list[re.Match[str]], line_end: int) -> Iterator[Edit]:
    """An option ends at the next box, or with its line. Unless it is a line in a list, it ends with its sentence."""
    is_listed = len(boxes) == 1 and _NEXT_BOX.match(text, line_end)
    for box, limit in zip(boxes, [*(box.start() for box in boxes[1:]), line_end], strict=True):
        stop = None if is_listed else _SENTENCE_END.search(text, box.end(), limit)
        yield Edit(box.start(), (stop.start() if stop else limit) if box["empty"] else box.end(), " ")


def ligatures(text: str) -> Iterator[Edit]:
    return (Edit(*found.span(), unicodedata.normalize("NFKC", found[0])) for found in _LIGATURE.finditer(text))


def stretched_letters(text: str) -> Iterator[Edit]:
    """Each run of three letters or more becomes two or one, whichever spells an English word.

    If neither does, only a longer run is cut, to one letter: German and some names have three.
    """
    for word in _WORD.finditer(text) if _RUN.search(text) else ():
        runs, small = [*_RUN.finditer(text, *word.span())], word[0].lower()
        if not 0 < len(runs) <= _MOST_RUNS or len(set(small)) == 1 or not small.isalpha() or _NUMERAL.fullmatch(small):
            continue
        ends = [word.start(), *(end for run in runs for end in run.span()), word.end()]
        first, *between = (text[start:end] for start, end in zip(ends[::2], ends[1::2], strict=True))
        for counts in product((2, 1), repeat=len(runs)):
            plain = first + "".join(
                run[0][:count] + rest for run, count, rest in zip(runs, counts, between, strict=True)
            )
            if plain.lower() in load_lexicon() and plain.lower() not in _STILL_STRETCHED:
                yield from (Edit(*run.span(), run[0][:count]) for run, count in zip(runs, counts, strict=True))
                break
        else:
            yield from (Edit(*run.span(), run[1]) for run in runs if len(run[0]) > 3)
