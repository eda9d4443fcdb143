"""From a path or a name to examples, with an account of every row that did not become one."""

import io
import logging
import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any, get_args

from charas_fast.arguments import argument
from charas_fast.data.example import Example, is_bare, is_unnamed, lacks_place, quote
from charas_fast.data.file_options import Columns, ReadOptions
from charas_fast.data.labels import LabelMap, ask_about_none, may_be_missing, read_label
from charas_fast.data.layouts import FileLayout, find_layout
from charas_fast.data.named_sets import NAMES, Split, fetch
from charas_fast.data.rows import (
    CONFLICT,
    NOTES,
    SET_ASIDE,
    BadRow,
    ExampleRow,
    FileRow,
    LeftOutRow,
    Reason,
    as_text_alone,
    make_row,
    under_question,
    warned,
)
from charas_fast.data.source import Source, display, open_source
from charas_fast.data.writers.correction_sheet import checked_reviews, is_mark_column
from charas_fast.errors import InputError

logger = logging.getLogger(__name__)

_BAD_ROWS_SHOWN = 20
_LINES_SHOWN = 5
LOOK_AHEAD = 1_000  # rows, in an input that is still arriving

DataSource = str | os.PathLike[str] | Iterable[Example | str]  # a path, "-" or a named set; or the rows themselves

GIVEN_LIST = "the given list"


def read_examples(
    source: str | os.PathLike[str],
    *,
    split: Split = "train",
    skip_bad_rows: bool = False,
    require_labels: bool = False,
    columns: Columns | None = None,
    label_map: Mapping[str, str] | None = None,
    sheet: str | None = None,
    keep_conflict: bool = False,
    layout: str | None = None,
    encoding: str | None = None,
) -> list[Example]:
    """Read a table, JSON, a research data set, an annotation tool's export or plain lines, whichever the content is.

    Labels come as strings.

    Args:
        source: A path, `"-"` for standard input, or `"sample"`, `"laptop"`, `"restaurant"` or `"twitter"`.
            A file that has one of these names is read as `"./sample"`, or as a `Path`.
        split: Which part of a named set to read.
        skip_bad_rows: Log bad rows and go on. By default they raise one `InputError` that lists them.
        require_labels: Count a row without a label as bad.
        columns: The column or key for a field, where it has no usual name: `{"text": "Opinion"}`.
            `""` means none; numbers count the columns of a table without a header, from 1; `"a.b"` is a path in JSON.
            A list names several texts in a row: `{"text": ["Liked", "Disliked"]}`.
        label_map: New names for labels: `{"0": "negative", "1": "positive"}`. `""` means no label.
        sheet: A workbook's sheet. By default, those that have texts.
        keep_conflict: Keep aspects labelled `conflict`, as a class of their own.
        layout: The file's layout, such as `"lines"`, `"table"` or `"conll"`. By default its content decides.
        encoding: A text file's encoding, such as `"cp1251"`. By default it is detected.
    """
    options = ReadOptions(
        columns or {},
        label_map or {},
        sheet,
        keep_conflict,
        require_labels,
        skip_bad_rows,
        layout=layout,
        encoding=encoding,
    )
    if not isinstance(source, str | os.PathLike):
        raise _not_a_path(source)
    return read_all(source, options, split)


def read_all(source: DataSource, options: ReadOptions, split: Split) -> list[Example]:
    examples: list[Example] = []
    skipped_texts: set[tuple[str, str | None]] = set()
    with open_reader(source, options, split) as reader:
        for row in checked_reviews(reader.checked(), reader.source.name):
            if isinstance(row, ExampleRow):
                examples.append(row.example)
            elif isinstance(row, BadRow):
                skipped_texts.add((str(row.cells.get("text")).strip(), row.question))
    if "request" in reader.source.columns and {example.request for example in examples} == {True, None}:
        # Only the requests are ticked, so the blanks say no.
        examples = [replace(own, request=False) if own.request is None else own for own in examples]
    if options.for_finding and options.skip_bad_rows:
        examples = _fully_marked(examples, skipped_texts, reader.source.name)
    unused = [name for name in reader.other_columns if name not in reader.source.columns.values()]
    unused = [name for name in unused if not is_mark_column(name)]
    if unused and reader.source.columns:  # One of them may be the aspect, under a name that is not usual.
        logger.info("%s: columns not used: %s", reader.source.name, ", ".join(map(quote, unused[:20])))
    return examples


def _fully_marked(examples: list[Example], skipped_texts: set[tuple[str, str | None]], name: str) -> list[Example]:
    """Leave out each text that has lost an aspect: its words would pass for no aspect."""
    partial = skipped_texts | {(own.text.strip(), own.question) for own in examples if lacks_place(own)}
    # A row that is broken may have lost its question too.
    kept = [own for own in examples if partial.isdisjoint((own.text.strip(), asked) for asked in (own.question, None))]
    if lost := len(examples) - len(kept):
        message = "%s: %d more examples are left out, since an aspect of their text was skipped or has no place in it"
        logger.warning(message, name, lost)
    return kept


class Reader:
    """An open file's rows, read by its layout's module as often as they are asked for, and never held."""

    def __init__(self, source: Source, options: ReadOptions, layout: FileLayout | None = None) -> None:
        self.source, self.options = source, options
        self.layout = layout or find_layout(source, options)
        self.other_columns: dict[str, None] = {}  # in order, once `checked` has run
        self.set_aside: Counter[str] = Counter()  # by kind, once `checked` has run
        self._label_map = LabelMap(options.label_map)

    def __iter__(self) -> Iterator[FileRow]:
        unit, options = self.source.offset_unit, self.options
        takes_any_text = not options.require_labels and not options.for_finding
        done = number = line = 0
        try:
            rows = self.layout.read(self.source, options)
            for row in rows:
                if unit.is_awaited:  # Read on, to learn what offsets count, and then come back.
                    deque(islice(rows, LOOK_AHEAD if self.source.is_arriving else None), 0)
                    unit.settle()
                    yield from islice(self, done, None)
                    return
                # Unless its reader counts the rows, a row is a line.
                number, line = row.number or number + (row.line != line), row.line
                if options.question is not None:
                    row = under_question(row, options.question)
                if not (takes_any_text and type(row) is ExampleRow and row.example.label is None):
                    row = self._settled(row)
                row.number, done = number, done + 1
                yield row
        except InputError as error:
            raise InputError(f"{error}{self._other_layout() * (not done)}") from error.__cause__

    def _other_layout(self) -> str:
        """Advice for a file whose layout was a guess, and gave nothing."""
        is_sure = self.options.layout or self.layout.is_binary or self.source.suffix not in ("", ".txt")
        if is_sure or self.source.columns or self.layout.key in ("", "lines"):
            return ""
        return f"\nIf it is not {self.layout.name}, name its layout: {argument('layout', 'lines')} reads a text a line."

    def checked(self) -> Iterator[FileRow]:
        """The rows; after the last, a warning for each kind of untidy row, and one error for all the bad ones."""
        bad_rows: list[BadRow] = []
        counts: Counter[str] = Counter()
        lines: dict[str, list[int]] = defaultdict(list)
        good = bad = 0
        known, self.set_aside = self.other_columns.keys(), Counter()
        for row in self:
            if not known >= row.columns.keys():
                self.other_columns.update(dict.fromkeys(row.columns))
            if type(row) is LeftOutRow and row.reason in SET_ASIDE:
                self.set_aside[row.reason.value] += 1
            if type(row) is ExampleRow and not row.warnings:
                good += 1
            elif self.options.for_prediction and is_unanswered(row):
                good += 1  # It gets an output row that says why.
            elif isinstance(row, BadRow):
                bad += 1
                bad_rows += [row][: _BAD_ROWS_SHOWN - len(bad_rows)]
            else:
                good += isinstance(row, ExampleRow)
                for kind in row.warnings if isinstance(row, ExampleRow) else [f"{row.reason.value} left out"]:
                    counts[kind] += 1
                    lines[kind] += [row.line][: _LINES_SHOWN - len(lines[kind])]
            yield row

        name = self.source.name
        for note in self.source.notes:
            logger.warning("%s: %s", name, note)
        for kind, count in counts.items():
            shown = ", ".join(map(str, lines[kind])) + ", ..." * (count > _LINES_SHOWN)
            logger.warning("%s: %s: %d (line%s %s)", name, kind, count, "s" * (count > 1), shown)
        if bad:
            self._report(bad_rows, bad, good)
        if not good:
            raise InputError(f"{name} holds no examples: {'every row was left out' if counts else 'it has no rows'}")

    def _report(self, shown: list[BadRow], bad: int, good: int) -> None:
        lines = [f"  {self.source.name}, line {row.line}: {row.cause}" for row in shown]
        listing = "\n".join(lines + [f"  and {bad - len(shown)} more"] * (bad > len(shown)))
        count = f"{bad} bad row{'s' * (bad > 1)} in {self.source.name}, read as {self.layout.name}"
        if not good:
            raise InputError(f"{count}, and no good one:\n{listing}{self._other_layout()}")
        if not self.options.skip_bad_rows:
            raise InputError(
                f"{count}:\n{listing}\nMend them, or read the rest with {argument('skip_bad_rows', True)}."
            )
        logger.warning("skipped %s:\n%s", count, listing)

    def _settled(self, row: FileRow) -> FileRow:
        """The row with its label renamed, required, or found to be `conflict`."""
        if not isinstance(row, ExampleRow):
            return as_text_alone(row) if self.options.for_finding else row
        example, options = row.example, self.options
        kept: dict[str, Any] = {"columns": row.columns, "question": example.question}
        if example.label is None:
            needs_label = options.require_labels and not (options.for_finding and is_bare(example))
            if needs_label and is_bare(example) and example.opinions is not None:
                return LeftOutRow(row.line, Reason.NO_ASPECT, example.text, **kept)
            return BadRow(row.line, "no label", vars(example), **kept) if needs_label else row
        if options.for_prediction:
            return replace(row, columns={"label": example.label, **row.columns})
        try:
            label = self._label_map(given := read_label(example.label) or str(example.label))
        except InputError as error:
            return BadRow(row.line, str(error), vars(example), **kept)
        if label is None:
            unlabelled = replace(row, example=replace(example, label=None))
            return self._settled(warned(unlabelled, f"rows with {quote(given)} for a label, read as having none"))
        if may_be_missing(given) and given not in self._label_map:
            self.source.note(ask_about_none(given))
        if (example.aspect is not None or is_unnamed(example)) and label.lower() == CONFLICT:
            if not options.keep_conflict:
                unlabelled = replace(row, example=replace(example, label=None))
                return unlabelled if options.for_finding else LeftOutRow(row.line, Reason.CONFLICT)
            label = CONFLICT
        return row if label == example.label else replace(row, example=replace(example, label=label))


def is_unanswered(row: FileRow) -> bool:
    """Whether this is a row that a model cannot be asked about, though nothing is wrong with the file."""
    if isinstance(row, LeftOutRow):
        return row.reason in NOTES
    return isinstance(row, BadRow) and row.is_blank


@contextmanager
def open_reader(source: DataSource, options: ReadOptions, split: Split = "train") -> Iterator[Reader]:
    if isinstance(source, str | os.PathLike):
        if source in NAMES:
            options = replace(options, layout=None, encoding=None)
        with open_source(_resolve(source, split), options.encoding) as opened:
            yield Reader(opened, options)
    else:
        yield Reader(Source(io.BytesIO(), GIVEN_LIST), options, _layout_of_list(source))


def name_of(source: DataSource) -> str:
    return os.fspath(source) if isinstance(source, str | os.PathLike) else GIVEN_LIST


def _resolve(source: str | os.PathLike[str], split: Split) -> Path | None:
    if split not in get_args(Split):
        raise InputError(f"split must be 'train' or 'test', not {quote(split)}")
    if source == "":
        raise _not_a_path(source)
    if source == "-":
        return None
    if isinstance(source, str) and source in NAMES:
        return fetch(source, split)
    path = Path(source)
    if not os.path.lexists(path):
        raise InputError(f"{display(path)}: no such file, and not a named data set ({', '.join(NAMES)})")
    return path


def _not_a_path(source: object) -> InputError:
    return InputError(f"expected a path or the name of a data set, not {quote(source)}")


def is_list(items: object) -> bool:
    """Whether it yields rows. A data frame or a dictionary would give its columns' names for them."""
    return isinstance(items, Iterable) and not isinstance(items, Mapping | bytes) and not hasattr(items, "columns")


def _layout_of_list(items: Iterable[Example | str]) -> FileLayout:
    """Each item is a line, counted from 1."""
    if not is_list(items):
        raise InputError(f"expected a path, the name of a data set, or a list of texts or examples, not {quote(items)}")
    held = list(items)
    if held and all(isinstance(item, str | os.PathLike) and os.path.isfile(item) for item in held):  # noqa: PTH113
        raise InputError(f"a list holds the texts themselves, and {quote(held)} names files; give one file, not a list")

    def rows(*_: object) -> Iterator[FileRow]:
        for line, item in enumerate(held, 1):
            yield make_row(line, **vars(item)) if isinstance(item, Example) else make_row(line, item)

    return FileLayout("", "texts or examples", lambda *_: True, rows)
