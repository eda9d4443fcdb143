"""The public files that the real texts come from, and the way from a place in one to its text as typed."""

import json
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple
from zipfile import ZipFile

from bench.corpora import needless_spaces
from charas_fast.data.named_sets import cached

LABELLED = Path(__file__).with_name("labelled")
SOURCES: dict[str, dict[str, str]] = json.loads((LABELLED / "sources.json").read_text(encoding="utf-8"))


class Place(NamedTuple):
    """Offsets count the characters of `content(kind)`."""

    kind: str
    start: int
    end: int


@cache
def content(kind: str) -> str:
    """A source file, with its line ends as they are. An archive is its members, joined in the order of their names."""
    file = cached(**SOURCES[kind])
    if file.suffix != ".zip":
        return file.read_bytes().decode()
    with ZipFile(file) as archive:
        return b"".join(map(archive.read, sorted(archive.namelist()))).decode()


def is_tokenised(kind: str) -> bool:
    return kind.startswith(("amazon", "roast"))


def typed_offsets(place: Place) -> list[int]:
    """Where the characters are that the writer typed: not a tokeniser's spaces, nor the quotes that CSV doubles."""
    stored = content(place.kind)[place.start : place.end]
    added = set(needless_spaces(stored)) if is_tokenised(place.kind) else set()
    if place.kind == "steam":
        added = {pair.start() for pair in re.finditer('""', stored)}
    return [place.start + at for at in range(len(stored)) if at not in added]


def text_at(place: Place) -> str:
    return "".join(map(content(place.kind).__getitem__, typed_offsets(place)))


def question_at(place: Place) -> str | None:
    """The heading of a pro or a con, which is the tag before it."""
    return content(place.kind)[place.start - 5 : place.start - 1] if place.kind == "pros-and-cons" else None
