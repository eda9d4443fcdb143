"""Writes results: JSON, tables of scores, and files."""

import io
import os
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rich.console import Console
from rich.table import Table
from rich.text import Text

from charas_fast.data.json_text import to_json
from charas_fast.data.writers.output_files import write_table
from charas_fast.errors import InputError
from charas_fast.storage import drafting
from charas_fast.terminal import defuse

if TYPE_CHECKING:
    from charas_fast.jobs.scores import Scores


@contextmanager
def printing() -> Iterator[None]:
    """Around writes to standard output, which may be a closed pipe or a file on a full disk."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        if error.filename is not None:
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or the flush at exit would complain
        if isinstance(error, BrokenPipeError):  # The reader has all it wants, as `head` does.
            sys.exit(0)
        raise InputError(f"cannot write to standard output: {error.strerror or error}") from error


def write_lines(lines: Iterable[str], path: Path | None = None) -> None:
    """Write UTF-8 to standard output, or to a file that appears only once it is whole."""
    ended = (line + "\n" for line in lines)
    if path is None:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")
        with printing():
            sys.stdout.writelines(ended)
        return
    with drafting(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(ended)


def write_rows(rows: Iterable[Mapping[str, Any]], names: Sequence[str], path: Path | None, schema: Any = None) -> None:
    """Write JSON Lines, or a table with these columns if the file's name asks for one."""
    if path is None:
        write_lines(map(to_json, rows))
    else:
        write_table(rows, names, path, schema)


@printing()
def show_scores(title: str, scores: "Scores") -> None:
    """The headline, then a row a true label: its scores, and what its examples were predicted as."""
    print(f"{title}: accuracy {scores.accuracy:.1%}, macro-F1 {scores.macro_f1:.1%}, on {scores.examples} examples")
    if scores.not_english:
        print(f"Examples that are not English, set aside: {scores.not_english}")
    if scores.calibration_error is not None:
        sureness = f"calibration error {scores.calibration_error:.1%}, mean confidence {scores.confidence:.1%}"
        print(f"Probabilities: {sureness}")
    if scores.span_f1 is not None:
        found = f"span F1 {scores.span_f1:.1%} (precision {scores.span_precision:.1%}, recall {scores.span_recall:.1%})"
        together = "" if scores.span_label_f1 is None else f", span and label F1 {scores.span_label_f1:.1%}"
        print(f"Aspects found: {found}{together}")
    if scores.span_label_f1_by_label:
        each = ", ".join(f"{label} {f1:.1%}" for label, f1 in scores.span_label_f1_by_label.items())
        print(defuse(f"Span and label F1 by label: {each}"))
    if scores.triplet_f1 is not None:
        paired = f"pair F1 {scores.pair_f1:.1%}, triplet F1 {scores.triplet_f1:.1%}"
        print(f"Opinions found: opinion F1 {scores.opinion_f1:.1%}, {paired}")
    if scores.request_f1 is not None:
        print(f"Requests: F1 {scores.request_f1:.1%}")
    kinds = {"accuracy": scores.topic_accuracy, "for opinions about nothing named": scores.unnamed_topic_accuracy}
    if placed := ", ".join(f"{kind} {share:.1%}" for kind, share in kinds.items() if share is not None):
        print(f"Topics: {placed}")
    if scores.topic_f1_by_topic:
        print(defuse("F1 by topic: " + ", ".join(f"{name} {f1:.1%}" for name, f1 in scores.topic_f1_by_topic.items())))
    table = Table("label", box=None, pad_edge=False)
    for heading in ("precision", "recall", "F1", "examples", *(f"as {label}" for label in scores.per_class)):
        table.add_column(Text(defuse(heading)), justify="right")
    for label, row in scores.per_class.items():
        shares = (f"{share:.1%}" for share in (row.precision, row.recall, row.f1))
        table.add_row(Text(defuse(label)), *shares, *map(str, (row.examples, *scores.confusion[label].values())))
    # Wide enough never to cut a number short: a narrow terminal wraps the lines instead.
    Console(width=10_000, highlight=False).print(table)
