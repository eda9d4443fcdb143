"""From named values, be they a table's cells or a JSON object's, to rows."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from charas_fast.data import limits
from charas_fast.data.aspects import find_mentions, find_series
from charas_fast.data.columns import choose, unused_name
from charas_fast.data.example import quote
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import BadRow, ExampleRow, FileRow, LeftOutRow, Reason, make_row, merge_repeats
from charas_fast.errors import InputError

_LIST = re.compile(r"""\s*\[\s*(\{|['"]|\]\s*$)""")
_OPTIONAL = ("aspect", "text_pair", "opinions", "opinion", "category")
_PLACEHOLDERS = {"NULL": Reason.NULL_TARGET, "noaspectterm": Reason.NO_ASPECT}


def split_row(
    names: Sequence[str], values: Sequence[Any], chosen: Mapping[str, int]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A row's fields, and its other columns. The ordinal is both, since no example keeps it."""
    if "opinions" in chosen and "aspect" not in chosen and not _lists_spans(values[chosen["opinions"]]):
        chosen = {field: at for field, at in chosen.items() if field != "opinions"}  # The name has another meaning.
    fields = {field: values[at] for field, at in chosen.items()}
    used = {at for field, at in chosen.items() if field != "ordinal"}
    return fields, {names[at]: value for at, value in enumerate(values) if at not in used}


def read_fields(line: int, fields: dict[str, Any], columns: dict[str, Any], options: ReadOptions) -> list[FileRow]:
    """One row, or one for each aspect where the row lists them."""
    aspect: Any = fields.get("aspect")
    if not is_list(aspect):
        return [_row(line, fields, columns)]
    alone = make_row(line, fields["text"])
    if isinstance(alone, BadRow):
        return [replace(alone, columns=columns, cells=fields)]
    try:
        items = parse_list(aspect) if isinstance(aspect, str) else aspect
        limits.check(len(items), limits.ASPECTS, "aspects in a text")
        rows = list(_listed(line, fields, columns, items, options))
    except InputError as error:
        return [BadRow(line, str(error), fields, columns=columns)]
    return list(merge_repeats(rows)) or [LeftOutRow(line, Reason.NO_ASPECT, fields["text"], columns=columns)]


def is_list(cell: object) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and bool(_LIST.match(cell)))


def _lists_spans(cell: object) -> bool:
    return cell in (None, "", [], "[]") or (is_list(cell) and "start" in str(cell))


def check_nesting(value: object) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nests = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, dict | list)]
        if not nests:
            return
        level = [item for nest in nests for item in nest]
    raise InputError(f"values are nested more than {limits.NESTING} deep")


def _row(line: int, fields: dict[str, Any], columns: dict[str, Any]) -> FileRow:
    blank = {name for name in _OPTIONAL if isinstance(fields.get(name), str) and not fields[name].strip()}
    fields = {name: value for name, value in fields.items() if name not in blank}
    if isinstance(fields.get("category"), int | float):
        fields["category"] = str(fields["category"])
    try:
        fields["opinions"] = _opinions(fields.pop("opinion", fields.get("opinions")))
    except InputError as error:
        return BadRow(line, str(error), fields, columns=columns)
    term = str(fields.get("aspect")).strip()
    if term in _PLACEHOLDERS and isinstance(alone := make_row(line, fields["text"]), ExampleRow):
        text = alone.example.text
        if not any(text[start:end] == term for start, end in find_mentions(text, term)):
            if term != "NULL" or fields["opinions"] is None:
                return LeftOutRow(line, _PLACEHOLDERS[term], text, columns=columns)
            fields |= {"aspect": None, "start": None, "end": None}
    return replace(make_row(line, **fields), columns=columns)


def _opinions(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if is_list(cell) or cell.lstrip().startswith("[["):
        return parse_list(cell)
    return [] if cell.strip() == "NULL" else [cell]


def _listed(
    line: int, fields: dict[str, Any], columns: dict[str, Any], items: list[Any], options: ReadOptions
) -> Iterator[FileRow]:
    """A term that is listed twice means its first mention, then its second."""
    parts = [_split_item(item, options) for item in items]
    totals, seen = Counter(own["aspect"] for own, _ in parts), Counter[str]()
    for own, others in parts:
        term = own["aspect"]
        has_place = any(own.get(field) is not None for field in ("start", "ordinal"))
        if totals[term] > 1 and not has_place and (series := find_series(fields["text"], term, totals[term])):
            own["start"], own["end"] = series[min(seen[term], len(series) - 1)]
        seen[term] += 1
        carried = dict(columns)
        for name, value in others.items():
            carried[unused_name(name, carried)] = value
        yield _row(line, {name: fields.get(name) for name in ("text", "label", "category")} | own, carried)


def _split_item(item: object, options: ReadOptions) -> tuple[dict[str, Any], dict[str, Any]]:
    item = {"aspect": item} if isinstance(item, str) else item
    if not isinstance(item, dict):
        raise InputError(f"a listed aspect must be a term or an object, not {quote(item)}")
    names, usual = (
        list(item),
        ReadOptions(columns={"text": "", "text_pair": ""}, for_prediction=options.for_prediction),
    )
    own, others = split_row(names, list(item.values()), choose(names, usual))
    if not isinstance(own.get("aspect"), str) or not own["aspect"].strip():
        raise InputError(f"the listed aspect {quote(item)} has no term")
    return own, others


def parse_list(cell: str) -> list[Any]:
    """A list as pandas saves one, in Python's spelling, or in JSON's. Neither is ever run."""
    limits.check(len(cell), limits.LIST_CHARACTERS, "characters in a list of aspects")
    for parse in (json.loads, ast.literal_eval):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # about backslashes in a user's term
                items = json.loads(json.dumps(parse(cell.strip()), allow_nan=False))  # plain data only: no set or bytes
        except (ValueError, SyntaxError, TypeError, OverflowError, RecursionError, MemoryError):
            continue
        if isinstance(items, list):
            check_nesting(items)
            return items
    raise InputError(f"the list of aspects is damaged, or nested too deeply: {quote(cell)}")
