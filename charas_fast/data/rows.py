"""What a reader yields for each row of a file, and the rules that all readers share for making an example of one."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import partial
from itertools import chain, compress, count
from typing import Any

from charas_fast.data import limits
from charas_fast.data.aspects import find_candidates, find_series, nearest, parse_opinion
from charas_fast.data.example import Example, Opinion, doubtful_among, is_unnamed, quote
from charas_fast.data.labels import MISSING, is_placeholder, read_label, yes_or_no
from charas_fast.errors import InputError

CONFLICT = "conflict"
_BLANK_TEXT = "text is blank"
# What a database, a site or a person puts for no text
_NO_ANSWER = re.compile(
    r"""(?: [-\s(\[<#"'*_]* (?:
        n[/.\\ ]?a | na[nt] | \\n | nil+ | null | none | nothing | undefined | deleted | removed | redacted
        | (?<=[(\[<]) (?:empty|blank) | not\ (?:applicable|provided|specified|answered)
        | no\ (?:further\ |other\ )? (?:comment|answer|review|text|opinion|negative|positive)s? (?:\ given|\ provided)?
        | no\ (?:review\ text|feedback\ (?:given|provided)) | there\ are\ no\ comments\ available\ for\ this\ review
        | (?:the|this)\ (?:guest|customer|user|reviewer)\ (?:did\ not|didn['’]t)\ (?:leave|write)\ a\ (?:comment|review)
        | (?:none|nothing)\ (?:else|at\ all|really|so\ far|to\ (?:add|say|report)|(?:that\ )?i\ can\ think\ of)
    ) [-\s.!?)\]>"'*_]* | [-–—.?/_\s]+ ) \Z""",
    re.IGNORECASE | re.VERBOSE,
)
_LETTERS = re.compile("[A-Za-z]{2}")
_AT_THE_FIRST = "aspects with several mentions and no offsets, placed at the first"


class Reason(Enum):
    """Why a sound row makes no example. The value names such rows, for counting them."""

    BLANK = "rows with a blank text"
    CONFLICT = "aspects labelled conflict"
    FOOTER = "totals and notices"
    HEADER = "repeats of the header"
    HIDDEN = "hidden rows"
    NO_ASPECT = "sentences with no aspect"
    NULL_TARGET = "opinions with a NULL target"
    NO_OPINION = "opinions about nothing named that are not words of their text"
    PLACEHOLDER = "placeholders such as N/A"
    REPEAT = "repeats of an aspect"


# A row left out for one of these reasons gets an output row with no label, and this note. The others get no output.
NOTES = {
    Reason.BLANK: _BLANK_TEXT,
    Reason.NO_ASPECT: "no aspect",
    Reason.NULL_TARGET: "no aspect: the target is NULL",
    Reason.PLACEHOLDER: "text is a placeholder",
}
SET_ASIDE = (Reason.FOOTER, Reason.HIDDEN, Reason.PLACEHOLDER)  # no reviews at all; a report counts them apart


@dataclass(slots=True)
class _Numbered:
    line: int
    columns: Mapping[str, Any] = field(default_factory=dict, kw_only=True)  # the row's other cells, such as its id
    # The input's data row, counted from 1, which the texts or listed aspects of one row share. A `Reader` sets it.
    number: int = field(default=0, kw_only=True)
    question: str | None = field(default=None, kw_only=True)  # of a row with no example to hold it


@dataclass(slots=True)
class ExampleRow(_Numbered):
    """An example. Each warning names a kind of row, in the plural, so that rows can be counted by it."""

    example: Example
    warnings: tuple[str, ...] = ()


@dataclass(slots=True)
class LeftOutRow(_Numbered):
    """A sound row that makes no example to learn from or to score. Its text may still be asked about."""

    reason: Reason
    text: str | None = None


@dataclass(slots=True)
class BadRow(_Numbered):
    cause: str
    cells: Mapping[str, Any] = field(default_factory=dict)  # what it has of an example's fields

    @property
    def is_blank(self) -> bool:
        return self.cause == _BLANK_TEXT


FileRow = ExampleRow | LeftOutRow | BadRow


def make_row(
    line: int,
    text: Any,
    aspect: Any = None,
    start: Any = None,
    end: Any = None,
    text_pair: Any = None,
    label: Any = None,
    ordinal: Any = None,
    opinions: Any = None,
    category: Any = None,
    question: Any = None,
    request: Any = None,
) -> FileRow:
    """Make an example of a row's values as a file holds them, finding or mending its offsets where that is safe."""
    if question is not None:
        marked = label, ordinal, opinions, category
        return under_question(make_row(line, text, aspect, start, end, text_pair, *marked, request=request), question)
    try:
        is_alone = aspect is start is end is text_pair is label is ordinal is opinions is category is request is None
        if is_alone and type(text) is str and 0 < len(text) <= limits.TEXT_CHARACTERS and not _NO_ANSWER.match(text):
            return ExampleRow(line, Example(text))  # most rows, by the shortest way
        if text is None or (isinstance(text, str) and not text.strip()):
            raise InputError(_BLANK_TEXT)
        for part in (text, aspect, text_pair):
            limits.check(len(part) if isinstance(part, str) else 0, limits.TEXT_CHARACTERS, "characters in a text")
        is_unmarked = start in (None, "") and text_pair is None and opinions is None and read_label(label) is None
        if is_unmarked and isinstance(text, str) and _NO_ANSWER.match(text):
            return LeftOutRow(line, Reason.PLACEHOLDER, text)
        first, last, nth = whole_number("start", start), whole_number("end", end), whole_number("ordinal", ordinal)
        others: dict[str, Any] = {"text_pair": text_pair, "label": read_label(label), "category": category}
        others["request"] = yes_or_no("request", request)
        if aspect is None or (first is None) != (last is None) or _is_exact(text, aspect, first, last):
            row = ExampleRow(line, Example(text, aspect, first, last, **others))
            if aspect is None and any(at and _LETTERS.match(text, at - 1) for at in (first, last)):
                cause = f"the offsets mark {quote(row.example.aspect)}, which cuts a word; they must count characters"
                raise InputError(f"{cause}, and end past the last. If that is meant, give the aspect's words too")
        else:
            row = ExampleRow(line, *_place(Example(text, aspect, **others), first, last, nth))
        return (
            row if opinions is None else _with_opinions(row, opinions, is_placed=first is not None or nth is not None)
        )
    except InputError as error:
        return BadRow(
            line, str(error), {"text": text, "text_pair": text_pair, "aspect": aspect, "start": start, "end": end}
        )


def under_question(row: FileRow, cell: Any) -> FileRow:
    """The row as an answer to the question in this cell. A blank or a placeholder is none."""
    is_none = cell is None or (isinstance(cell, str) and (not cell.strip() or is_placeholder(cell)))
    question = None if is_none else str(cell).strip() if isinstance(cell, str | int | float) else cell
    if not isinstance(row, ExampleRow):
        return replace(row, question=question if isinstance(question, str) else None)
    try:
        limits.check(
            len(question) if isinstance(question, str) else 0, limits.TERM_CHARACTERS, "characters in a question"
        )
        return replace(row, example=replace(row.example, question=question))
    except InputError as error:
        return BadRow(row.line, str(error), vars(row.example), columns=row.columns, number=row.number)


def unusual_among(cells: Sequence[Any]) -> list[int]:
    """The places of all that `make_row` might not take as a sound text, found with no call of Python's for each."""
    texts = [cell if type(cell) is str else "" for cell in cells]
    is_long = map(limits.TEXT_CHARACTERS.__lt__, map(len, texts))
    return sorted({*doubtful_among(texts), *compress(count(), is_long), *placeholders_among(texts)})


def placeholders_among(texts: Sequence[str]) -> Iterator[int]:
    return compress(count(), map(_NO_ANSWER.match, texts))


def as_text_alone(row: FileRow) -> FileRow:
    """The row of a text that a file lists with no aspect. Any other row comes back as it is."""
    if isinstance(row, LeftOutRow) and row.reason in (Reason.NO_ASPECT, Reason.NULL_TARGET):
        alone = make_row(row.line, row.text, question=row.question)
        return replace(alone, columns=row.columns, number=row.number) if isinstance(alone, ExampleRow) else row
    return row


def warned(row: FileRow, *warnings: str) -> FileRow:
    return replace(row, warnings=(*row.warnings, *warnings)) if warnings and isinstance(row, ExampleRow) else row


def without_aspects(line: int, text: Any, *, require_labels: bool) -> FileRow:
    """A text in which nothing is marked: it may be asked about, but has no label to give."""
    row = make_row(line, text)
    return LeftOutRow(line, Reason.NO_ASPECT, text) if require_labels and isinstance(row, ExampleRow) else row


def merge_repeats(rows: Sequence[FileRow]) -> Iterator[FileRow]:
    """Keep the first of a text's rows that mark one span. If their labels differ, its label is `conflict`."""
    if any(isinstance(row, ExampleRow) and row.example.opinions is not None for row in rows):
        yield from merge_opinions(rows)  # Each label then has its own reason.
        return
    labels: dict[Example, set[object]] = {}
    unmarked = partial(replace, label=None, category=None, request=None)
    for row in rows:
        if isinstance(row, ExampleRow):
            labels.setdefault(unmarked(row.example), set()).add(row.example.label)
    for row in rows:
        if not isinstance(row, ExampleRow):
            yield row
        elif (given := labels.pop(unmarked(row.example), None)) is None:
            yield LeftOutRow(row.line, Reason.REPEAT)
        else:
            yield replace(row, example=replace(row.example, label=CONFLICT)) if len(given) > 1 else row


def merge_opinions(rows: Iterable[FileRow]) -> Iterable[FileRow]:
    """Join a text's rows with one aspect's place, label and category. An unnamed opinion joins only its repeats."""
    merged: dict[object, FileRow] = {}
    for at, row in enumerate(rows):
        if not isinstance(row, ExampleRow):
            merged[at] = row
            continue
        key = row.example if is_unnamed(row.example) else replace(row.example, opinions=None)
        if isinstance(first := merged.setdefault(key, row), ExampleRow) and first is not row:
            ours, theirs = first.example.opinions, row.example.opinions
            both = replace(first.example, opinions=None if ours is None or theirs is None else [*ours, *theirs])
            merged[key] = replace(first, example=both, warnings=tuple(dict.fromkeys(first.warnings + row.warnings)))
    return merged.values()


def marks(text: str, aspect: str, start: int, end: int) -> bool:
    """Whether the offsets mark the aspect, in any case and with any white space."""
    return 0 <= start < end <= len(text) and text[start:end].lower().split() == aspect.lower().split()


def whole_number(name: str, value: object) -> int | None:
    if type(value) is int and 0 <= value <= limits.TEXT_CHARACTERS:
        return value
    if value is None or str(value).strip() in MISSING or is_placeholder(str(value)):
        return None
    # Tables with empty cells save whole numbers as 4.0.
    if whole := re.fullmatch(r"(-?\d{1,18})([.,]0{0,2})?", str(value).strip()):
        return int(whole[1])
    raise InputError(f"{name} must be a whole number, not {quote(value)}")


def _with_opinions(row: ExampleRow, listed: Any, *, is_placed: bool) -> FileRow:
    """Where only words are given, the mentions of the aspect and of its opinions that are nearest each other."""
    example, text = row.example, row.example.text
    if not isinstance(listed, list | tuple):
        return warned(row, "opinions that are not a list, left unmarked")  # The name may have another meaning.
    limits.check(len(listed), limits.ASPECTS, "opinions of an aspect")
    given = [parse_opinion(item) for item in listed]
    placed = replace(example, opinions=[opinion for opinion in given if not isinstance(opinion, str)])  # type: ignore[misc]
    found = [find_series(text, opinion, 1) for opinion in given if isinstance(opinion, str)]
    if not all(found):
        if example.aspect is None:
            return LeftOutRow(row.line, Reason.NO_OPINION, text)
        return warned(row, "opinions that are not words of their text, left unmarked")
    spans, warnings = [opinion[1:] for opinion in placed.opinions or ()], row.warnings
    anchors = []
    if example.aspect is not None and example.start is not None and example.end is not None:
        anchors = [(example.start, example.end)]
        if given and not is_placed:
            anchors = [nearest(find_series(text, example.aspect, 1), sorted(chain(spans, *found)))]
            example = replace(example, aspect=None, start=anchors[0][0], end=anchors[0][1])
            warnings = tuple(warning for warning in warnings if warning != _AT_THE_FIRST)
    elif any(len(series) > 1 for series in found):
        warnings = (*warnings, "opinions with several mentions and no aspect to be near, placed at the first")
    spans += [nearest(series, anchors) for series in found]
    return ExampleRow(row.line, replace(example, opinions=[Opinion(text[a:b], a, b) for a, b in spans]), warnings)


def _is_exact(text: Any, aspect: Any, start: int | None, end: int | None) -> bool:
    """Whether the offsets need no mending."""
    if not isinstance(text, str) or start is None or end is None:
        return False
    return 0 <= start < end <= len(text) and text[start:end] == aspect


def _place(example: Example, start: int | None, end: int | None, nth: int | None) -> tuple[Example, tuple[str, ...]]:
    text, aspect = example.text, example.aspect or ""
    warnings: tuple[str, ...] = ()
    if start is not None and end is not None:
        if not marks(text, aspect, start, end):
            if len(candidates := find_candidates(text, aspect)) != 1:
                found = f"has {len(candidates)} mentions" if candidates else "is not a word"
                raise InputError(f"the aspect {quote(aspect)} is not at {start}-{end}, and {found} in {quote(text)}")
            start, end = candidates[0]
            warnings = ("aspects with wrong offsets, moved to their only mention",)
    elif nth is not None:
        if not 0 <= nth < len(series := find_series(text, aspect, nth + 1)):
            found = f"{quote(aspect)} has {len(series)} mention(s) in {quote(text)}"
            raise InputError(f"the ordinal is {nth}, counting from 0, but {found}")
        start, end = series[nth]
    elif candidates := find_candidates(text, aspect):
        start, end = candidates[0]
        if len(candidates) > 1:
            warnings = (_AT_THE_FIRST,)
    else:
        return example, ("aspects that are not words of their text, kept without offsets",)
    return replace(example, aspect=None, start=start, end=end), warnings
