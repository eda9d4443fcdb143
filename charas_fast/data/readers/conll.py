"""CoNLL, and PyABSA's ATEPC: a word and its tag a line, and a blank line after each text."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate, groupby, islice
from typing import NamedTuple

from charas_fast.data import limits
from charas_fast.data.example import quote
from charas_fast.data.options import ReadOptions
from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, make_row, merge_repeats, without_aspects
from charas_fast.data.source import Source
from charas_fast.data.tags import TAG, tagged_spans
from charas_fast.errors import InputError

_REMARK = re.compile(r"-DOCSTART-|# \S.*=|\x1a")
_TAGGED_SHARE = 0.8  # of the first lines


class _Sentence(NamedTuple):
    line: int
    rows: list[list[str]]  # a word's cells


def recognise(source: Source, options: ReadOptions) -> bool:
    rows, at = _head_rows(source), _tag_place(source)
    tags = [row[at] for row in rows if len(row) > at and " " not in row[0] and TAG.fullmatch(row[at])]
    return bool({"O", "o"} & {*tags}) and len(tags) >= max(2, _TAGGED_SHARE * len(rows))


def read(source: Source, options: ReadOptions) -> Iterator[FileRow]:
    at = _tag_place(source)
    if len(first := list(islice(_sentences(source), 20))) > 2 and all(len(rows) == 1 for _, rows in first):
        raise source.error(first[1].line, "every text is one word; put a blank line only after a text's last word")
    # ATEPC has the label after the tag, and XABSA the category. A word outside any aspect shows what stands for none.
    fillers = {
        "-100",
        "-999",
        *(row[at + 1] for row in _head_rows(source) if row[at : at + 1] in (["O"], ["o"]) and row[at + 1 :]),
    }
    # CoNLL-U and its kin number the words in a first column.
    is_numbered = at > 1 and all(row[0][:1].isdecimal() for sentence in first for row in sentence.rows)
    # ATEPC repeats a text for each of its aspects, and labels only that one.
    for words, copies in groupby(_sentences(source), lambda one: [row[: 1 + is_numbered][-1] for row in one.rows]):
        sentences = list(copies)
        text, starts = " ".join(words), [0, *accumulate(len(word) + 1 for word in words)]
        rows = [row for sentence in sentences for row in _rows(sentence, text, starts, at, fillers)]
        labelled = {row.example.start for row in rows if isinstance(row, ExampleRow) and row.example.label is not None}
        kept = [r for r in rows if not isinstance(r, ExampleRow) or r.example.label or r.example.start not in labelled]
        unmarked = (without_aspects(line, text, require_labels=options.require_labels) for line, _ in sentences)
        yield from merge_repeats(kept) if kept else unmarked


def _rows(sentence: _Sentence, text: str, starts: list[int], at: int, fillers: set[str]) -> Iterator[FileRow]:
    for line, row in enumerate(sentence.rows, sentence.line):
        if len(row) <= at or not TAG.fullmatch(row[at]):
            yield BadRow(
                line, f"expected a word and a tag such as O or B-POS, not {quote(' '.join(row))}", {"text": text}
            )
            return
    try:
        spans = tagged_spans([row[at] for row in sentence.rows])
    except InputError as error:
        yield BadRow(sentence.line, str(error), {"text": text})
        return
    for first, last, label in spans:
        extra = next((cell for cell in sentence.rows[first][at + 1 : at + 2] if cell not in fillers), None)
        given = {"label": label, "category": extra} if label else {"label": extra}
        yield make_row(sentence.line + first, text, None, starts[first], starts[last + 1] - 1, **given)


def _sentences(source: Source) -> Iterator[_Sentence]:
    sentence = None
    for number, line in source.raw_lines():
        if line.strip() and not _REMARK.match(line):
            sentence = sentence or _Sentence(number, [])
            sentence.rows.append(_cells(line))
            if 2 * len(sentence.rows) > limits.TEXT_CHARACTERS:
                raise source.error(sentence.line, "this text does not end; put a blank line after each")
        elif sentence:
            yield sentence
            sentence = None
    if sentence:
        yield sentence


def _cells(line: str) -> list[str]:
    line = line.strip()
    return [cell.strip() for cell in line.split("\t")] if "\t" in line else re.split(" +", line)


def _head_rows(source: Source) -> list[list[str]]:
    return [_cells(line) for line in source.head_lines[:1000] if not _REMARK.match(line)]


def _tag_place(source: Source) -> int:
    """The last column of tags: CoNLL-2003 has those of phrases before them."""
    counts = Counter(at for row in _head_rows(source) for at, cell in enumerate(row[:12]) if at and TAG.fullmatch(cell))
    return max((at for at in counts if counts[at] >= _TAGGED_SHARE * max(counts.values())), default=1)


LAYOUTS = [FileLayout("conll", "CoNLL tags", 18, recognise, read)]
