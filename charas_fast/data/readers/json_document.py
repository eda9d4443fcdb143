"""A JSON document: an array of rows or of texts, or an object of rows by their ids."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from charas_fast.data import limits
from charas_fast.data.columns import field_of, unused_name
from charas_fast.data.example import quote
from charas_fast.data.json_objects import DECODER, TOO_DEEP, describe_error, object_reader
from charas_fast.data.options import ReadOptions
from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import BadRow, FileRow
from charas_fast.data.source import Source
from charas_fast.errors import InputError

_ARRAY = re.compile(r"""\s*\[\s*(\{|\[["\d\[]|"[^"]*("\s*[,\]]|\Z)|\]\s*$)""")
_INDENTED = re.compile(r"""^[{\[][ \t]*\r?\n\s*["{\[]""", re.MULTILINE)
_OBJECT_OF_ROWS = re.compile(r"""\s*\{\s*"[^"]*"\s*:\s*[{\[]""")
_SPACE = re.compile(r"\s*")


def recognise(source: Source, options: ReadOptions) -> bool:
    text = source.head_text
    if _ARRAY.match(text) or _INDENTED.search(text):
        return True
    return bool(_OBJECT_OF_ROWS.match(text)) and not any(_is_row(line, options) for line in source.head_lines)


def read(source: Source, options: ReadOptions, rows: Any = None) -> Iterator[FileRow]:
    if source.size > limits.JSON_DOCUMENT_BYTES:
        limit = f"{limits.JSON_DOCUMENT_BYTES >> 20} MiB"
        raise InputError(f"{source.name} is a JSON document of more than {limit}; save it as JSON Lines")
    text = "".join(line for _, line in source.raw_lines(limits.JSON_DOCUMENT_BYTES))
    read_object, line, counted = rows or object_reader(source, options), 1, 0
    try:
        for number, (position, key, value) in enumerate(_entries(text), 1):
            line, counted = line + text.count("\n", counted, position), position
            if key is not None and isinstance(value, dict) and value.get("id") != key:
                value = {unused_name("id", value): key, **value}
            for row in read_object(line, {"text": value} if key is None and isinstance(value, str) else value):
                if isinstance(row, BadRow) and not row.is_blank:  # A document may be all on one line.
                    row = replace(row, cause=f"entry {number if key is None else quote(key)}: {row.cause}")
                yield row
    except json.JSONDecodeError as error:
        raise source.error(error.lineno, describe_error(error)) from None
    except (ValueError, RecursionError):
        raise source.error(line, TOO_DEEP) from None


def _entries(text: str) -> Iterator[tuple[int, str | None, Any]]:
    """The place, key and value of each entry of the outer array or object."""
    # json's hooks give no places and refuse a last comma; ijson also refuses NaN and a raw tab in a text.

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
            key, at = DECODER.raw_decode(text, at)
            key, at = str(key), after(":", at)
        value, at = DECODER.raw_decode(text, at)
        yield position, key, value
        at = skip(at) if text.startswith(closing, skip(at)) else after(",", at)
    if (at := skip(at + 1)) < len(text):
        raise json.JSONDecodeError("Extra data", text, at)


def _is_row(line: str, options: ReadOptions) -> bool:
    try:
        return any(field_of(key, options) == "text" for key in DECODER.decode(line).keys())  # noqa: SIM118
    except (ValueError, AttributeError, RecursionError):
        return False


LAYOUTS = [FileLayout("a JSON document", 40, recognise, read)]
