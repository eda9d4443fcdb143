"""JSON Lines, and JSON documents that hold an array of rows or an object of rows by their ids."""

import json
import math
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from charas_fast.data import limits
from charas_fast.data.cells import check_nesting, read_fields, split_row
from charas_fast.data.columns import choose, field_of, first_lacking, missing, unused_name
from charas_fast.data.example import quote
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import BadRow, FileRow
from charas_fast.data.source import Source
from charas_fast.errors import InputError

# Loose on purpose: a damaged file must be reported as damaged JSON, not read as plain text.
_LOOKS_LIKE_A_ROW = re.compile(r"""^\{\s*(["'“}]|\w+\s*:)|"(text|aspect|label)"\s*:""")
_ARRAY = re.compile(r"""\s*\[\s*(\{|\[["\d\[]|"[^"]*("\s*[,\]]|\Z)|\]\s*$)""")
_INDENTED = re.compile(r"""^[{\[][ \t]*\r?\n\s*["{\[]""", re.MULTILINE)
_OBJECT_OF_ROWS = re.compile(r"""\s*\{\s*"[^"]*"\s*:\s*[{\[]""")
_SPACE = re.compile(r"\s*")
_TOO_DEEP = f"the JSON is nested more than {limits.NESTING} deep, or holds too long a number"

# Python's `json` writes a table's empty cells as NaN.
_decoder = json.JSONDecoder(
    strict=False,
    parse_constant=lambda name: None if name == "NaN" else name,
    parse_float=lambda digits: float(digits) if math.isfinite(float(digits)) else digits,
)


def is_lines(source: Source, settings: ReadOptions) -> bool:
    return source.suffix in (".jsonl", ".ndjson") or any(map(_LOOKS_LIKE_A_ROW.search, source.head_lines))


def is_document(source: Source, settings: ReadOptions) -> bool:
    text = source.head_text
    if _ARRAY.match(text) or _INDENTED.search(text):
        return True
    return bool(_OBJECT_OF_ROWS.match(text)) and not any(_is_row(line, settings) for line in source.head_lines)


def read_lines(source: Source, settings: ReadOptions) -> Iterator[FileRow]:
    read_row = _row_reader(source, settings)
    for number, line in source.filled_lines():
        try:
            value = _decoder.decode(line)
        except json.JSONDecodeError as error:
            yield BadRow(number, _describe(error), {"text": line})
        except (ValueError, RecursionError):
            yield BadRow(number, _TOO_DEEP)
        else:
            yield from read_row(number, value)


def read_document(source: Source, settings: ReadOptions) -> Iterator[FileRow]:
    if source.size > limits.JSON_DOCUMENT_BYTES:
        limit = f"{limits.JSON_DOCUMENT_BYTES >> 20} MiB"
        raise InputError(f"{source.name} is a JSON document of more than {limit}; save it as JSON Lines")
    text = "".join(line for _, line in source.raw_lines(limits.JSON_DOCUMENT_BYTES))
    read_row, line, counted = _row_reader(source, settings), 1, 0
    try:
        for number, (position, key, value) in enumerate(_entries(text), 1):
            line, counted = line + text.count("\n", counted, position), position
            if key is not None and isinstance(value, dict) and value.get("id") != key:
                value = {unused_name("id", value): key, **value}
            for record in read_row(line, {"text": value} if key is None and isinstance(value, str) else value):
                if isinstance(record, BadRow) and not record.is_blank:  # A document may be all on one line.
                    record = replace(record, cause=f"entry {number if key is None else quote(key)}: {record.cause}")
                yield record
    except json.JSONDecodeError as error:
        raise source.error(error.lineno, _describe(error)) from None
    except (ValueError, RecursionError):
        raise source.error(line, _TOO_DEEP) from None


def _entries(text: str) -> Iterator[tuple[int, str | None, Any]]:
    """The place, key and value of each entry of the outer array or object. `json.loads` drops a repeated key's row."""

    def skip(at: int) -> int:
        return _SPACE.match(text, at).end()  # type: ignore[union-attr]

    def after(marks: str, at: int) -> int:
        if not text.startswith(tuple(marks), at := skip(at)):
            raise json.JSONDecodeError(f"Expecting {' or '.join(map(repr, marks))}", text, at)
        return skip(at + 1)

    closing = "}" if text.startswith("{", skip(0)) else "]"
    at = after("{[", 0)
    while not text.startswith(closing, at):
        position, key = at, None
        if closing == "}":
            key, at = _decoder.raw_decode(text, at)
            key, at = str(key), after(":", at)
        value, at = _decoder.raw_decode(text, at)
        yield position, key, value
        at = skip(at) if text.startswith(closing, skip(at)) else after(",", at)
    if (at := skip(at + 1)) < len(text):
        raise json.JSONDecodeError("Extra data", text, at)


def _row_reader(source: Source, settings: ReadOptions) -> Callable[[int, Any], list[FileRow]]:
    @lru_cache(64)
    def choose_keys(keys: tuple[str, ...]) -> dict[str, int]:
        chosen = choose(keys, settings)
        if field := first_lacking(chosen, settings):
            known = source.columns.get(field)
            raise InputError(f"no key {quote(known)}, as other rows have" if known else missing(field, keys, settings))
        source.columns.update({field: keys[at] for field, at in chosen.items()})
        return chosen

    def read_row(line: int, value: Any) -> list[FileRow]:
        columns = {}
        try:
            if not isinstance(value, dict):
                raise InputError(f"expected a JSON object, not {quote(value)}")
            check_nesting(value)
            columns, keys = value, tuple(value)
            return read_fields(line, *split_row(keys, list(value.values()), choose_keys(keys)), settings)
        except InputError as error:
            return [BadRow(line, str(error), columns=columns)]

    return read_row


def _is_row(line: str, settings: ReadOptions) -> bool:
    try:
        return any(field_of(key, settings) == "text" for key in _decoder.decode(line).keys())  # noqa: SIM118
    except (ValueError, AttributeError, RecursionError):
        return False


def _describe(error: json.JSONDecodeError) -> str:
    return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
