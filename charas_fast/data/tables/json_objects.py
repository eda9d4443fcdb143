"""Rows from JSON objects, be they the lines of a file or the entries of a document."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

from charas_fast.data.example import quote
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.rows import BadRow, FileRow
from charas_fast.data.source import Source
from charas_fast.data.tables.cells import check_nesting
from charas_fast.data.tables.column_plan import SAMPLE_ROWS, ColumnPlan, without_false_friends
from charas_fast.data.tables.columns import (
    check_guessed_text,
    field_of,
    first_lacking,
    fold_name,
    missing,
    suggest_texts,
    unused_name,
)
from charas_fast.errors import InputError

_KEYS_WITHIN = 10_000  # rows


class Entry(NamedTuple):
    line: int
    value: Any
    place: str = ""  # for messages, since a document may be all on one line
    is_shallow: bool = False  # known to nest within the limit


Entries = Callable[[], Iterator[Entry | BadRow]]  # It starts from the top at each call.
Reshape = Callable[[dict[str, Any]], dict[str, Any]]  # from a tool's own object to a plain row


def read_objects(source: Source, options: ReadOptions, entries: Entries, reshape: Reshape = dict) -> Iterator[FileRow]:
    has_paths = any("." in name for field in options.columns for name in options.names(field))
    text_path = "".join(options.names("text")[:1]) if has_paths else None

    def objects() -> Iterator[Entry | BadRow]:
        for entry in entries():
            yield from [entry] if isinstance(entry, BadRow) else _objects(entry, text_path, reshape)

    needed = _survey(source, options, objects())
    first = islice(objects(), min(SAMPLE_ROWS, len(source.head_lines)) if source.is_arriving else SAMPLE_ROWS)
    sample = [entry for entry in first if isinstance(entry, Entry)]
    options = without_false_friends((entry.value for entry in sample), source, options)
    if sample and len(needed) == 1:
        try:
            check_guessed_text(needed[0], _texts_by_path(sample), options)
        except InputError as error:
            raise source.error(sample[0].line, str(error)) from None

    if any({"aspect", "question"} <= entry.value.keys() for entry in sample):
        needed.append("aspect")  # so that a text with no aspect keeps its question too

    @lru_cache(64)
    def plan_for(keys: tuple[str, ...]) -> tuple[tuple[str, ...], ColumnPlan]:
        """A key that a row lacks is an empty cell, unless the row has a name of its own for that field."""
        own = {field_of(key, options) for key in keys if key not in needed}
        keys = (*keys, *(key for key in needed if key not in keys and field_of(key, options) not in own))
        if lacking := first_lacking(keys, options):
            raise InputError(missing(*lacking, keys))
        return keys, ColumnPlan(keys, source, options)

    for number, entry in enumerate(objects(), 1):
        if isinstance(entry, BadRow):
            entry.number = number
            yield entry
            continue
        try:
            keys, plan = plan_for(tuple(entry.value))
            rows = plan.rows(entry.line, list(map(entry.value.get, keys)))
        except InputError as error:
            rows = [BadRow(entry.line, str(error), columns=entry.value)]
        for row in rows:
            row.number = number
            if isinstance(row, BadRow) and not row.is_blank:
                row.cause = entry.place + row.cause
            yield row


def _objects(entry: Entry, text_path: str | None, reshape: Reshape) -> list[Entry | BadRow]:
    try:
        if not isinstance(entry.value, dict):
            raise InputError(f"expected a JSON object, not {quote(entry.value)}")
        if not entry.is_shallow:
            check_nesting(entry.value)
        row = reshape(entry.value)
    except InputError as error:
        return [BadRow(entry.line, entry.place + str(error))]
    rows = [row] if text_path is None else flat_rows(row, text_path)
    return [Entry(entry.line, row, entry.place) for row in rows]


def _survey(source: Source, options: ReadOptions, objects: Iterator[Entry | BadRow]) -> list[str]:
    """The keys that the first rows have for the text and for the named fields. If there are none, ask."""
    needed: dict[str, None] = {}
    keys: dict[str, str | None] = {}  # with their fields
    sample: list[Entry] = []
    lacking = None
    for entry in islice(objects, _KEYS_WITHIN):
        if isinstance(entry, BadRow):
            continue
        sample += [entry][: SAMPLE_ROWS - len(sample)]
        for key, value in entry.value.items():
            field = keys[key] if key in keys else keys.setdefault(key, field_of(key, options))
            if not isinstance(value, dict | list) if field == "text" else field in options.columns:
                needed[key] = None
        if not (lacking := first_lacking(needed, options)):
            return list(needed)
    if not lacking:
        return []
    cause = missing(*lacking, list(keys))
    if lacking[0] == "text":
        nested = next((key for key, field in keys.items() if field == "text" and key not in needed), None)
        cause = f"{quote(nested)} holds a list or an object, not a text" if nested else cause
        cause += suggest_texts(_texts_by_path(sample))
    raise source.error(sample[0].line, cause)


def _texts_by_path(sample: list[Entry]) -> dict[str, list[str]]:
    texts = defaultdict(list)
    for entry in sample:
        for path, text in texts_within(entry.value):
            texts[path].append(text)
    return texts


def flat_rows(value: dict[str, Any], text_path: str) -> Iterator[dict[str, Any]]:
    """One row; or, where the path leads through a list of objects, one for each, with the values around that list."""
    row: dict[str, Any] = {}
    for path, leaf in _leaves(value, ""):
        row[unused_name(path, row)] = leaf
    for path, leaf in row.items():
        if isinstance(leaf, list) and after(path, text_path) and all(isinstance(item, dict) for item in leaf):
            for item in leaf or [{}]:
                around = {name: cell for name, cell in row.items() if name != path}
                yield from flat_rows(around | {path: item} if item else around, text_path)
            return
    yield row


def after(start: str, path: str) -> str:
    """The rest of `path`, if it leads on from `start`; else nothing."""
    steps, length = path.split("."), start.count(".") + 1
    return ".".join(steps[length:]) if fold_name(".".join(steps[:length])) == fold_name(start) else ""


def texts_within(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each string that a path can reach, with that path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for name, leaf in _leaves(value, f"{path}." if path else ""):
            yield from texts_within(leaf or None, name)
    elif isinstance(value, list):
        for item in value:
            yield from texts_within(item, path) if isinstance(item, dict) else ()


def _leaves(value: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from _leaves(item, f"{prefix}{key}.")
        else:
            yield prefix + key, item
