"""Rows from JSON objects, be they the lines of a file or the entries of a document."""

import json
import math
from collections.abc import Callable
from functools import lru_cache
from typing import Any

from charas_fast.data import limits
from charas_fast.data.cells import check_nesting, read_fields, split_row
from charas_fast.data.columns import choose, first_lacking, missing
from charas_fast.data.example import quote
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import BadRow, FileRow
from charas_fast.data.source import Source
from charas_fast.errors import InputError

TOO_DEEP = f"the JSON is nested more than {limits.NESTING} deep, or holds too long a number"

# Python's `json` writes a table's empty cells as NaN.
DECODER = json.JSONDecoder(
    strict=False,
    parse_constant=lambda name: None if name == "NaN" else name,
    parse_float=lambda digits: float(digits) if math.isfinite(float(digits)) else digits,
)


def object_reader(source: Source, options: ReadOptions) -> Callable[[int, Any], list[FileRow]]:
    @lru_cache(64)
    def choose_keys(keys: tuple[str, ...]) -> dict[str, int]:
        chosen = choose(keys, options)
        if field := first_lacking(chosen, options):
            known = source.columns.get(field)
            raise InputError(f"no key {quote(known)}, as other rows have" if known else missing(field, keys, options))
        source.columns.update({field: keys[at] for field, at in chosen.items()})
        return chosen

    def read_object(line: int, value: Any) -> list[FileRow]:
        columns = {}
        try:
            if not isinstance(value, dict):
                raise InputError(f"expected a JSON object, not {quote(value)}")
            check_nesting(value)
            columns, keys = value, tuple(value)
            return read_fields(line, *split_row(keys, list(value.values()), choose_keys(keys)), options)
        except InputError as error:
            return [BadRow(line, str(error), columns=columns)]

    return read_object


def describe_error(error: json.JSONDecodeError) -> str:
    return f"not valid JSON at column {error.colno}: {error.msg.removesuffix(' at')}"
