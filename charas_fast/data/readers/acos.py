"""ACOS: a text, then a tab before each quad of aspect, category, polarity and opinion: `1,2 FAN#NOISE 0 3,4`."""

import re
from collections.abc import Iterator
from typing import Any

from charas_fast.data import limits
from charas_fast.data.example import quote
from charas_fast.data.options import ReadOptions
from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import BadRow, FileRow, make_row, merge_opinions
from charas_fast.data.source import Source
from charas_fast.data.words import span_of, word_spans
from charas_fast.errors import InputError

_QUAD = re.compile(r"(-?\d{1,9}),(-?\d{1,9}) +(\S+) +(\S+) +(-?\d{1,9}),(-?\d{1,9})")
_SIGN = re.compile(rf"\t *{_QUAD.pattern}")
_POLARITY_OF = {"0": "negative", "1": "neutral", "2": "positive"}


def recognise(source: Source, options: ReadOptions) -> bool:
    return 2 * sum(bool(_SIGN.search(line)) for line in source.head_lines) >= len(source.head_lines)


def read(source: Source, options: ReadOptions) -> Iterator[FileRow]:
    for number, line in source.filled_lines():
        text, *quads = (cell.strip() for cell in line.split("\t"))
        try:
            limits.check(len(quads), limits.ASPECTS, "aspects in a text")
            words = word_spans(text)
            rows = [make_row(number, text, **_fields(quad, words)) for quad in quads or [""]]
        except InputError as error:
            rows = [BadRow(number, str(error), {"text": text})]
        yield from merge_opinions(rows)


def _fields(quad: str, words: list[tuple[int, int]]) -> dict[str, Any]:
    if not (found := _QUAD.fullmatch(quad)) or found[4] not in _POLARITY_OF:
        raise InputError(f"expected a tab and a quad such as '1,2 FAN#NOISE 0 3,4', with 0, 1 or 2, not {quote(quad)}")
    # A span ends before its second number, and -1,-1 is none.
    aspect, opinion = (
        None if found[at] == "-1" else span_of(words, int(found[at]), int(found[at + 1]) - 1) for at in (1, 5)
    )
    start, end = aspect or (None, None)
    opinions = [opinion] if opinion else []
    return {"start": start, "end": end, "category": found[3], "label": _POLARITY_OF[found[4]], "opinions": opinions}


LAYOUTS = [FileLayout("acos", "ACOS quads", 17, recognise, read)]
