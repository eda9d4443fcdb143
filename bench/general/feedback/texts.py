"""Reads and stores labelled feedback: a written text as its marked line, and a real one as offsets into its source."""

import json
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

from bench.general.feedback.sources import LABELLED, Place, question_at, text_at, typed_offsets
from bench.general.marked import Mark, MarkedText, parse

WRITTEN, LATER, CONTRASTS = map(Path(__file__).with_name, ("written", "later", "contrasts"))
VALIDATION_KINDS = frozenset(
    {
        "benefits-office",
        "buses-and-taxis",
        "business-software",
        "dentist",
        "energy-supplier",
        "museum-and-attraction",
        "parcel-delivery",
        "shift-work-employer",
    }
)


class Feedback(NamedTuple):
    kind: str
    marked: MarkedText  # the text, its question, its marks and its examples
    place: Place | None = None  # of a real text


def read_feedback(part: Literal["train", "validation"]) -> list[Feedback]:
    """One side of the split. The real texts are all for training, and their sources are fetched if need be."""
    is_set_aside = {"train": False, "validation": True}[part]
    return read_files(
        file for file in label_files(WRITTEN, LABELLED) if (file.stem in VALIDATION_KINDS) == is_set_aside
    )


def label_files(*folders: Path) -> list[Path]:
    return [file for folder in folders for pattern in ("*.txt", "*.jsonl") for file in sorted(folder.glob(pattern))]


def read_files(files: Iterable[Path]) -> list[Feedback]:
    return [
        Feedback(file.stem, parse(line)) if file.suffix == ".txt" else _resolved(file.stem, **json.loads(line))
        for file in files
        for line in file.read_text(encoding="utf-8").splitlines()
    ]


def real_text(place: Place, marks: Iterable[Mark] = ()) -> Feedback:
    return Feedback(place.kind, MarkedText(text_at(place), question_at(place), tuple(marks)), place)


def write_unmarked(file: Path, texts: Iterable[Feedback]) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text("".join(text.marked._replace(marks=()).line + "\n" for text in texts), encoding="utf-8")


def with_marks(texts: Sequence[Feedback], file: Path) -> list[Feedback]:
    """`file` has a marked line for each text, in order. Every line is named that differs by more than its marks."""
    lines = file.read_text(encoding="utf-8").splitlines()
    if len(lines) != len(texts):
        raise ValueError(f"{file} has {len(lines)} lines, for {len(texts)} texts")
    labelled, faults = [], []
    for number, (text, line) in enumerate(zip(texts, lines, strict=True), 1):
        try:
            marked = parse(line)
        except ValueError as error:
            faults.append(f"{file}:{number}: {error}")
            continue
        if marked._replace(marks=()) != (bare := text.marked._replace(marks=())):
            faults.append(f"{file}:{number}: without its marks, the line must be: {bare.line}")
        labelled.append(text._replace(marked=marked))
    if faults:
        raise ValueError("\n".join(faults))
    return labelled


def store(texts: Iterable[Feedback], folder: Path) -> None:
    """Writes a file for each kind."""
    files = defaultdict(list)
    for kind, marked, place in texts:
        if place is None:
            files[f"{kind}.txt"].append(marked.line)
        else:
            offsets = typed_offsets(place)
            marks = [(offsets[a] - place.start, offsets[b - 1] + 1 - place.start, tag) for a, b, tag in marked.marks]
            files[f"{kind}.jsonl"].append(json.dumps({"start": place.start, "end": place.end, "marks": marks}))
    folder.mkdir(exist_ok=True)
    for name, lines in files.items():
        (folder / name).write_text("\n".join(lines) + "\n", encoding="utf-8")


def _resolved(kind: str, start: int, end: int, marks: list[tuple[int, int, str]]) -> Feedback:
    place = Place(kind, start, end)
    offsets = typed_offsets(place)
    moved = (Mark(bisect_left(offsets, start + a), bisect_left(offsets, start + b), tag) for a, b, tag in marks)
    return real_text(place, moved)
