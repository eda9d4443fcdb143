"""Answers as a person reads them: a text, and under it a line for each aspect."""

from collections.abc import Container, Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from rich.cells import cell_len

from charas_fast.inference.questions import NOTHING_NAMED
from charas_fast.terminal import defuse

_WIDEST = 30  # A longer aspect does not push the others' labels aside.


def readable_lines(rows: Iterable[Mapping[str, Any]], own: Container[str]) -> Iterator[str]:
    """From `predict`'s JSON rows. A key such as `topic` is the input's, unless it is among `own`."""

    def texts_of(row: Mapping[str, Any]) -> tuple[Any, ...]:
        return row.get("question") if "question" in own else None, row["text"], row.get("text_pair")

    for at, ((question, *texts), group) in enumerate(groupby(rows, texts_of)):
        if at:
            yield ""
        if question:
            yield f"[{one_line(question)}]"
        yield " | ".join(one_line(text) for text in texts if text is not None).strip() or "(blank)"
        cells = [_cells(row, own) for row in group]
        widths = [min(max(cell_len(row[column]) for row in cells), _WIDEST) for column in (0, 1, 2)]
        for row in cells:
            padded = (cell + " " * (width - cell_len(cell)) for cell, width in zip(row, widths, strict=False) if width)
            yield "  ".join(["", *padded, row[3]]).rstrip()


def because_of(opinions: Iterable[str]) -> str:
    listed = ", ".join(f'"{one_line(opinion)}"' for opinion in opinions)
    return listed and f"because of {listed}"


def one_line(text: object) -> str:
    return defuse(" ".join(str(text).split()))


def _cells(row: Mapping[str, Any], own: Container[str]) -> tuple[str, str, str, str]:
    aspect = "" if row["aspect"] is None else one_line(row["aspect"])
    if row["label"] is None:
        return aspect, "", "", f"({one_line(row['note'])})"
    label = one_line(row["label"]) + ", a request" * ("request" in own and row["request"])
    topic = f"[{one_line(row['topic'] or 'no topic')}]" if "topic" in own else ""
    if "opinions" not in own:
        return aspect, topic, label, ""
    return aspect or NOTHING_NAMED, topic, label, because_of(found["text"] for found in row["opinions"])
