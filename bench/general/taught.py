"""Real texts that the teacher labels for the student. The file holds offsets into their sources, and no words."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from random import Random
from unittest.mock import patch

from bench.general.feedback.choosing import for_the_teacher
from bench.general.feedback.sources import Place, question_at, text_at
from bench.general.feedback.texts import LABELLED, LATER, label_files, read_files
from charas_fast import Example, Predictor

FILE = Path(__file__).with_name("taught.jsonl.gz")
_TEXTS_AT_ONCE = 500
_OPINION_FLOOR = 0.4  # The usual one leans to recall, and a student that leant on top of that would overdo it.
_LEAST_PROBABILITY = 0.5  # A text with a less sure label is left out.


def teach(teacher: Path, count: int) -> None:
    """Label texts until the file has `count`. A stopped call goes on where it was."""
    places = for_the_teacher([text.place for text in read_files(label_files(LABELLED, LATER)) if text.place])
    Random(0).shuffle(places)
    predictor, lines = Predictor.load(teacher, engine="int8"), _lines()
    while some := places[len(lines) : min(len(lines) + _TEXTS_AT_ONCE, count)]:
        with patch("charas_fast.inference.decode.OPINION_FLOOR", _OPINION_FLOOR):
            found = predictor.find(map(text_at, some), question=map(question_at, some))
        for place, rows in zip(some, found, strict=True):
            marks = [
                (
                    r.start,
                    r.end,
                    r.label,
                    r.is_request,
                    [o[1:] for o in r.opinions or ()],
                    max(r.probabilities.values()),
                )
                for r in rows
            ]
            lines.append(
                json.dumps([*place, [(*own, round(share, 2)) for *own, share in marks]], separators=(",", ":"))
            )
        FILE.with_suffix(".draft").write_bytes(gzip.compress("\n".join(lines).encode(), mtime=0))
        FILE.with_suffix(".draft").replace(FILE)


def taught_texts() -> Iterator[list[Example]]:
    for *where, rows in map(json.loads, _lines()):
        text, question = text_at(Place(*where)), question_at(Place(*where))
        rows = [row for row in rows if row[4] or question]  # Only a question can give a bare aspect its side.
        if all(share >= _LEAST_PROBABILITY for *_, share in rows):
            yield [
                Example(text, None, start, end, label=label, opinions=opinions, question=question, request=request)
                for start, end, label, request, opinions, _ in rows
            ] or [Example(text, opinions=(), question=question)]


def _lines() -> list[str]:
    return gzip.decompress(FILE.read_bytes()).decode().splitlines() if FILE.exists() else []
