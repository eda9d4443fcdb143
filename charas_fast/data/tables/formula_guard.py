"""The apostrophe that keeps a spreadsheet from computing a CSV cell: putting it in, and taking it out.

A row's offsets count the text as the file has it, so that `text[start:end]` is the aspect's cell for any reader. For
that, an aspect's own apostrophe stands before it in the text too.
"""

import json
import math
import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from charas_fast.data.json_text import to_json, to_text

GUARD = re.compile(r"'[=+\-@\t\r]")  # A line without this has no guarded cell.

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_STARTS = frozenset("'=+-@\t\r")
_PLAIN = {int, bool, type(None)}
_NEGATIVE_NUMBER = re.compile(r"-[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_OFFSET = re.compile(r"([0-9]{1,9})(\.0)?")  # pandas saves a column with empty cells as floats

Move = Callable[[int, int], tuple[int, int]]


def guarded_rows(rows: Iterable[Mapping[str, Any]], names: Sequence[str]) -> Iterator[list[Any]]:
    """The header, and each row's cells."""
    yield [*map(_guarded, names)]
    marked = [(at, name) for at, name in enumerate(names) if name in ("text", "aspect")]
    for row in rows:
        if type(request := row.get("request")) is bool:  # as JSON spells it
            row = {**row, "request": to_text(request)}
        values: Iterable[Any] = map(row.get, names)
        cells = [  # Most need no call.
            cell
            if (cell[:1] not in _STARTS if (kind := type(cell)) is str else kind in _PLAIN)
            or (kind is float and math.isfinite(cell))
            else _guarded(to_text(cell))
            for cell in values
        ]
        for at, name in marked:
            if cells[at] is not row.get(name):
                cells = [*map(_counting_guards(row).get, names, cells)]
                break
        yield cells


def unguarded(cells: list[str], names: Sequence[str]) -> list[str]:
    """A row as it was before. Offsets that do not count the apostrophes, as other writers' do not, stay."""
    plain = [cell[1:] if _has_guard(cell) else cell for cell in cells]
    row = dict(zip(names, cells, strict=False))
    text, aspect = row.get("text", ""), row.get("aspect", "")
    places, span = {0} if _has_guard(text) else set(), None
    if (start := _OFFSET.fullmatch(row.get("start", ""))) and (end := _OFFSET.fullmatch(row.get("end", ""))):
        span = (int(start[1]), int(end[1])) if _is_at(text, aspect, int(start[1]), int(end[1])) else None
    if span and _has_guard(aspect):
        places.add(span[0])
    if not (guards := sorted(places)):
        return plain

    def move(start: int, end: int) -> tuple[int, int]:
        return start - bisect_left(guards, start), end - bisect_left(guards, end)

    bare = text
    for at in reversed(guards):
        bare = bare[:at] + bare[at + 1 :]
    changed = {"text": bare} | _moved_opinions(row.get("opinions"), text, bare, move)
    if span:
        changed |= zip(("start", "end"), map(str, move(*span)), strict=True)
    for name, cell in changed.items():
        plain[names.index(name)] = cell
    return plain


def _guarded(cell: str) -> str:
    return "'" + cell if _FORMULA.match(cell) and not _NEGATIVE_NUMBER.fullmatch(cell) else cell


def _has_guard(cell: str) -> bool:
    return cell[:1] == "'" and bool(_FORMULA.match(cell))


def _counting_guards(row: Mapping[str, Any]) -> dict[str, Any]:
    """The cells that change. A bad row's offsets mark nothing, and stay as they were given."""
    text, aspect, start, end = map(row.get, ("text", "aspect", "start", "end"))
    if not isinstance(text, str):
        return {}
    is_placed = _is_at(text, aspect, start, end)
    own = {row["start"]} if is_placed and _guarded(row["aspect"]) != aspect else set()
    guards = sorted(own | {0} if _guarded(text) != text else own)

    def move(start: int, end: int) -> tuple[int, int]:
        return start + bisect_right(guards, start), end + bisect_left(guards, end)

    written = text
    for at in reversed(guards):
        written = f"{written[:at]}'{written[at:]}"
    changed: dict[str, Any] = {"text": written} | _moved_opinions(row.get("opinions"), text, written, move)
    if is_placed:
        first, last = move(row["start"], row["end"])
        changed |= {"start": first - len(own), "end": last}
    return changed


def _moved_opinions(cell: Any, old: str, new: str, move: Move) -> dict[str, str]:
    """The cell for the new text, if it lists opinions that are all in their places in the old one."""
    try:
        listed = json.loads(cell) if isinstance(cell, str) else cell
        if not listed or not all(_is_at(old, one["text"], one["start"], one["end"]) for one in listed):
            return {}
    except (ValueError, TypeError, KeyError, RecursionError):
        return {}
    moved = [(one, *move(one["start"], one["end"])) for one in listed]
    return {"opinions": to_json([one | {"text": new[a:b], "start": a, "end": b} for one, a, b in moved])}


def _is_at(text: str, words: Any, start: Any, end: Any) -> bool:
    return type(start) is type(end) is int and 0 <= start < end <= len(text) and text[start:end] == words
