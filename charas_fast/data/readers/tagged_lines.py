"""A text, `####`, and its words with their tags (E2E-ABSA); then perhaps `####` and the opinions' tags (ASTE-V1)."""

import re
from collections.abc import Iterator
from difflib import SequenceMatcher
from itertools import accumulate
from typing import Any

from charas_fast.data import limits
from charas_fast.data.example import quote
from charas_fast.data.options import ReadOptions
from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import BadRow, FileRow, make_row, without_aspects
from charas_fast.data.source import Source
from charas_fast.data.tags import TAG, tagged_spans
from charas_fast.errors import InputError

_SIGN = re.compile(rf"####\s*(?=\S{{1,200}}=(?:{TAG.pattern})(\s|$))")
_ATOM = re.compile(r"\w+|\S")  # on which a text and its words agree, however they were split


def recognise(source: Source, options: ReadOptions) -> bool:
    return 2 * sum(bool(_SIGN.search(line)) for line in source.head_lines) >= len(source.head_lines)


def read(source: Source, options: ReadOptions) -> Iterator[FileRow]:
    for number, line in source.filled_lines():
        try:
            text, aspects = _parse(line)
        except InputError as error:
            yield BadRow(number, str(error), {"text": line.partition("####")[0]})
            continue
        yield from (make_row(number, text, **fields) for fields in aspects)
        if not aspects:
            yield without_aspects(number, text, require_labels=options.require_labels)


def _parse(line: str) -> tuple[str, list[dict[str, Any]]]:
    if not (sign := _SIGN.search(line)):
        raise InputError(f"expected a text, ####, and words with tags such as fan=T-NEG, not {quote(line)}")
    text, (targets, _, opinions) = line[: sign.start()].rstrip(), line[sign.end() :].partition("####")
    words, tags = _split(targets)
    opinion_tags = _split(opinions)[1]
    if opinion_tags and len(opinion_tags) != len(tags):
        raise InputError(f"{len(tags)} words have an aspect's tag, and {len(opinion_tags)} an opinion's")
    places = _Places(text, words)
    aspects = []
    for first, last, label in tagged_spans(tags):
        fields: dict[str, Any] = {"label": label}
        if span := places.span(first, last):
            fields["start"], fields["end"] = span
        else:
            fields["aspect"] = " ".join(words[first : last + 1])
        if opinion_tags:  # S goes with T, SS with TT...
            own = "S" * len(tags[first].partition("-")[0])
            runs = tagged_spans(["T" if tag == own else "O" for tag in opinion_tags])
            fields["opinions"] = [places.span(a, b) or " ".join(words[a : b + 1]) for a, b, _ in runs]
        aspects.append(fields)
    return text, aspects


def _split(tagged: str) -> tuple[list[str], list[str]]:
    pairs = [item.rpartition("=") for item in tagged.split()]
    return [word for word, _, _ in pairs], [tag for _, _, tag in pairs]


class _Places:
    """Where tagged words stand in the text as typed, from which they may differ in case, marks and spelling."""

    def __init__(self, text: str, words: list[str]) -> None:
        self._atoms = list(_ATOM.finditer(text))
        split = [_ATOM.findall(word.lower()) for word in words]
        self._starts = [0, *accumulate(map(len, split))]
        ours, theirs = [atom for atoms in split for atom in atoms], [atom[0].lower() for atom in self._atoms]
        blocks: list[Any] = [(0, 0, len(ours))]
        if ours != theirs:
            limits.check(max(len(ours), len(theirs)), limits.TAGGED_WORDS, "words in a text that differs from its tags")
            blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
        self._matched = {a + step: b + step for a, b, size in blocks for step in range(size)}

    def span(self, first: int, last: int) -> tuple[int, int] | None:
        start, end = self._matched.get(self._starts[first]), self._matched.get(self._starts[last + 1] - 1)
        return None if start is None or end is None else (self._atoms[start].start(), self._atoms[end].end())


LAYOUTS = [FileLayout("tags", "lines of tagged words", 16, recognise, read)]
