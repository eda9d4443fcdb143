"""`charas-fast data`."""

import logging
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from charas_fast.cli import options
from charas_fast.cli.output import write_lines, write_rows
from charas_fast.data import Example
from charas_fast.data.example import quote
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import Reader, open_reader
from charas_fast.data.labels import describe_miss, near_misses
from charas_fast.data.rows import ExampleRow
from charas_fast.data.writers.converting import converted, converted_schema
from charas_fast.data.writers.output_files import format_of
from charas_fast.data.writers.replacing import check_nothing_lost
from charas_fast.errors import InputError
from charas_fast.storage import check_destination, is_among
from charas_fast.terminal import defuse

logger = logging.getLogger(__name__)

_EXAMPLES_SHOWN = 5
_NAMES_SHOWN = 20


def data(
    source: Annotated[str, typer.Argument(metavar="DATA", help=f"{options.DATA_HELP}.")],
    out: options.OutRows = None,
    split: Annotated[Literal["train", "test"], typer.Option(help="Which part of a named set.")] = "train",
    columns: options.Columns = None,
    label_map: options.LabelMap = None,
    sheet: options.Sheet = None,
    layout: options.Layout = None,
    encoding: options.Encoding = None,
    keep_conflict: options.KeepConflict = False,
    skip_bad_rows: options.SkipBadRows = False,
    overwrite: options.Overwrite = False,
) -> None:
    """Show how a file is read, its label counts and its problems. With --out, convert it."""
    check_destination(out, overwrite=overwrite)
    out_format = format_of(out)
    how = options.read_options(columns, label_map, sheet, keep_conflict, layout, encoding)
    with open_reader(source, ReadOptions(**how, skip_bad_rows=skip_bad_rows), split) as reader:
        if out is not None and is_among(out, [source]):
            check_nothing_lost(out, reader.options)
        summary = _Summary(reader)
        try:
            for row in reader.checked():
                if isinstance(row, ExampleRow):
                    summary.add(row.example)
        except InputError:
            summary.show()  # A file with bad rows is the one that most needs showing.
            raise
        summary.show()
        if out is not None:
            schema = converted_schema(reader, summary.filled) if out_format == "parquet" else None
            write_rows(*converted(reader, summary.filled, out_format), out, schema)
            logger.info("Wrote %d examples to %s.", summary.filled["text"], out)


class _Summary:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.filled: Counter[str] = Counter()  # how many examples have each field
        self.labels: Counter[str] = Counter()
        self.requests = 0
        self.first: list[Example] = []

    def add(self, example: Example) -> None:
        self.filled.update(name for name, value in vars(example).items() if value is not None)
        if example.label is not None:
            self.labels[str(example.label)] += 1
        self.requests += bool(example.request)
        self.first += [example][: _EXAMPLES_SHOWN - len(self.first)]

    def show(self) -> None:
        if not self.first:
            return
        write_lines(map(defuse, self._lines()))
        for label, missed in near_misses(self.labels, self.reader.options.label_map.values()).items():
            logger.warning("%s", describe_miss(label, self.labels[label], missed))

    def _lines(self) -> Iterator[str]:
        source, total = self.reader.source, self.filled["text"]
        yield f"{source.name}: {self.reader.layout.name}"
        if source.columns:
            yield "Columns: " + ", ".join(f"{field} from {quote(name)}" for field, name in source.columns.items())
        if others := [name for name in self.reader.other_columns if name not in source.columns.values()]:
            yield (
                "Other columns: "
                + ", ".join(map(quote, others[:_NAMES_SHOWN]))
                + ", ..." * (len(others) > _NAMES_SHOWN)
            )
        aspects, pairs = self.filled["aspect"], self.filled["text_pair"]
        kinds = {"with an aspect": aspects, "with a second text": pairs, "of a text alone": total - aspects - pairs}
        yield f"Examples: {total} (" + ", ".join(f"{count} {kind}" for kind, count in kinds.items() if count) + ")"
        if asked := self.filled["question"]:
            yield f"With a question: {asked}"
        if marked := self.filled["request"]:
            yield f"Requests: {self.requests}; marked as none: {marked - self.requests}; blank: {total - marked}"
        yield "Labels:"
        counts = self.labels.most_common(_NAMES_SHOWN)
        rest = self.labels.total() - sum(count for _, count in counts)
        for name, count in [*counts, ("(other labels)", rest), ("(no label)", total - self.labels.total())]:
            if count:
                yield f"  {count:>7}  {count / total:6.1%}  {name[:80]}"
        yield "First examples:"
        for example in self.first:
            place = "" if example.start is None else f" at {example.start}-{example.end}"
            second = example.aspect or example.text_pair
            yield (
                f"  {quote(example.text)}"
                + (f", {quote(second)}{place}" if second else "")
                + (f", in answer to {quote(example.question)}" if example.question else "")
                + f": {example.label or '(no label)'}"
                + ", a request" * bool(example.request)
            )
