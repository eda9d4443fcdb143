"""From named values, be they a table's cells or a JSON object's, to rows."""

import ast
import json
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from charas_fast.data import limits
from charas_fast.data.aspects import find_mentions, find_series, parse_opinion
from charas_fast.data.example import quote
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.labels import is_placeholder
from charas_fast.data.rows import (
    BadRow,
    ExampleRow,
    FileRow,
    LeftOutRow,
    Reason,
    make_row,
    merge_repeats,
    warned,
    whole_number,
    without_aspects,
)
from charas_fast.data.source import Source
from charas_fast.data.tables.columns import choose, field_of, fold_name, unused_name
from charas_fast.data.utf16_offsets import WIDE, Mark, OffsetUnit
from charas_fast.errors import InputError

_LIST = re.compile(r"""\s*\[\s*(\{|['"]|\]\s*$)""")
_NESTS = (dict, list)
_OPTIONAL = ("aspect", "text_pair", "opinions", "opinion", "category")
_PLACES = ("aspect", "start", "text_pair")
_PLACEHOLDERS = {"NULL": Reason.NULL_TARGET, "noaspectterm": Reason.NO_ASPECT}

SPAN_COLUMNS = ("entities", "spans", "annotations")  # beside the label's own

_START_KEYS = ("start", "start_offset")
_SPELT_OUT = re.compile(r"""\s*\[\s*([(\[]\s*\d+\s*,\s*\d+\s*,|\]\s*$|\{.*?['"]start(_offset)?['"]\s*:)""", re.DOTALL)


def is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def split_row(
    names: Sequence[str], values: Sequence[Any], chosen: Mapping[str, int]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A row's fields, and its other columns. The ordinal is both, since no example keeps it."""
    if "opinions" in chosen and "aspect" not in chosen and not _lists_opinions(values[chosen["opinions"]]):
        chosen = {field: at for field, at in chosen.items() if field != "opinions"}  # The name has another meaning.
    fields = {field: values[at] for field, at in chosen.items()}
    used = {at for field, at in chosen.items() if field != "ordinal"}
    return fields, {names[at]: value for at, value in enumerate(values) if at not in used}


def read_fields(
    line: int, fields: dict[str, Any], columns: dict[str, Any], source: Source, options: ReadOptions
) -> list[FileRow]:
    """One row, or one for each aspect where the row lists them."""
    listed: Any = fields.get("aspect")
    is_annotated = False
    if not is_list(listed) and not lists_spans(listed):
        if (spans := _take_spans(fields, columns, options)) is None:
            return [_row(line, fields, columns, source)]
        (listed, fields, columns), is_annotated = spans, True
    alone = make_row(line, fields["text"])
    if isinstance(alone, BadRow):
        return [replace(alone, columns=columns, cells=fields)]
    try:
        items = parse_list(listed) if isinstance(listed, str) else listed
        limits.check(len(items), limits.ASPECTS, "aspects in a text")
        rows = list(_listed(line, fields, columns, items, source, options))
    except InputError as error:
        return [BadRow(line, str(error), fields, columns=columns)]
    if rows:
        return list(merge_repeats(rows))
    unmarked = without_aspects(line, fields["text"], require_labels=options.require_labels or not is_annotated)
    return [replace(unmarked, columns=columns)]


def span_column(names: Iterable[str], options: ReadOptions) -> str | None:
    """The column in which an annotation tool would list spans, beside the label's."""
    return None if "aspect" in options.columns else next((n for n in names if n.lower() in SPAN_COLUMNS), None)


def _take_spans(
    fields: dict[str, Any], columns: dict[str, Any], options: ReadOptions
) -> tuple[Any, dict[str, Any], dict[str, Any]] | None:
    """A row's labelled spans, and its fields and columns without them. A label or an aspect of its own comes first."""
    if "aspect" in options.columns or any(fields.get(name) not in (None, "") for name in _PLACES):
        return None
    # A job that predicts has left the label among the columns.
    name = (
        next((name for name in columns if field_of(name, options) == "label"), None) if options.for_prediction else None
    )
    label = fields.get("label") if name is None else columns[name]
    if label in (None, "", [], "[]") and (other := span_column(columns, options)) and lists_spans(columns[other]):
        name, label = other, columns[other]
    if not lists_spans(label):
        return None
    return label, fields | {"label": None}, {other: cell for other, cell in columns.items() if other != name}


def is_list(cell: object) -> bool:
    return isinstance(cell, list) or (isinstance(cell, str) and bool(_LIST.match(cell)))


def _lists_opinions(cell: object) -> bool:
    return cell in (None, "", [], "[]") or (is_list(cell) and "start" in str(cell))


def check_nesting(value: object) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nests = [item.values() if isinstance(item, dict) else item for item in level if isinstance(item, _NESTS)]
        if not nests:
            return
        level = [item for nest in nests for item in nest]
    raise InputError(f"values are nested more than {limits.NESTING} deep")


def _row(line: int, fields: dict[str, Any], columns: dict[str, Any], source: Source) -> FileRow:
    blank = {name for name in _OPTIONAL if isinstance(fields.get(name), str) and not fields[name].strip()}
    fields = {name: value for name, value in fields.items() if name not in blank}
    if isinstance(fields.get("category"), int | float):
        fields["category"] = str(fields["category"])
    try:
        fields["opinions"] = _opinions(fields.pop("opinion", fields.get("opinions")))
        if is_list(label := fields.get("label")):
            fields["label"] = only_label(parse_list(label) if isinstance(label, str) else label or [])
    except InputError as error:
        return BadRow(line, str(error), fields, columns=columns)
    term = str(fields.get("aspect")).strip()
    reason = _PLACEHOLDERS.get(term, Reason.NULL_TARGET if is_placeholder(term) else None)
    if reason and isinstance(alone := make_row(line, fields["text"]), ExampleRow):
        text = alone.example.text
        if not any(term not in _PLACEHOLDERS or text[start:end] == term for start, end in find_mentions(text, term)):
            if reason is Reason.NO_ASPECT or fields["opinions"] is None:
                return LeftOutRow(line, reason, text, columns=columns)
            fields |= {"aspect": None, "start": None, "end": None}
    row = placed_row(line, fields, source.offset_unit)
    row.columns = columns
    return row


def placed_row(line: int, fields: dict[str, Any], unit: OffsetUnit) -> FileRow:
    """As `make_row`, for offsets that may count UTF-16 units."""
    try:
        remarks = _count_characters(fields := dict(fields), unit)
    except InputError as error:
        return BadRow(line, str(error), fields)
    return warned(make_row(line, **fields), *remarks)


def _count_characters(fields: dict[str, Any], unit: OffsetUnit) -> tuple[str, ...]:
    """Make the offsets of the aspect and of its opinions count characters, and return the warnings."""
    text, aspect, opinions = fields["text"], fields.get("aspect"), fields.get("opinions")
    if not isinstance(text, str) or len(text) > limits.TEXT_CHARACTERS or text.isascii() or not WIDE.search(text):
        return ()
    start, end = whole_number("start", fields.get("start")), whole_number("end", fields.get("end"))
    own = [] if start is None or end is None else [Mark(start, end, aspect if isinstance(aspect, str) else None)]
    parsed = [parse_opinion(item) for item in opinions] if isinstance(opinions, list) else []
    placed = {at: item for at, item in enumerate(parsed) if [type(part) for part in item[-2:]] == [int, int]}
    others = [Mark(int(item[-2]), int(item[-1]), str(item[0]) if len(item) > 2 else None) for item in placed.values()]
    spans, remarks = unit.spans(text, own + others)
    if own:
        fields["start"], fields["end"] = spans.pop(0)
    for (at, item), span in zip(placed.items(), spans, strict=True):
        parsed[at] = (*item[:-2], *span)
        fields["opinions"] = parsed
    return remarks


def _opinions(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if is_list(cell) or cell.lstrip().startswith("[["):
        return parse_list(cell)
    return [] if cell.strip().upper() == "NULL" else [cell]


def _listed(
    line: int, fields: dict[str, Any], columns: dict[str, Any], items: list[Any], source: Source, options: ReadOptions
) -> Iterator[FileRow]:
    """A term that is listed twice means its first mention, then its second."""
    parts = [_split_item(item, options) for item in items]
    totals, seen = Counter(own.get("aspect") for own, _ in parts), Counter[str]()
    for own, others in parts:
        term: Any = own.get("aspect")
        has_place = any(own.get(field) is not None for field in ("start", "ordinal"))
        if totals[term] > 1 and not has_place and (series := find_series(fields["text"], term, totals[term])):
            own["start"], own["end"] = series[min(seen[term], len(series) - 1)]
        seen[term] += 1
        carried = dict(columns)
        for name, value in others.items():
            carried[unused_name(name, carried)] = value
        yield _row(
            line, {name: fields.get(name) for name in ("text", "label", "category", "request")} | own, carried, source
        )


def _split_item(item: object, options: ReadOptions) -> tuple[dict[str, Any], dict[str, Any]]:
    item = {"aspect": item} if isinstance(item, str) else as_listed_aspect(item)
    if not isinstance(item, dict):
        raise InputError(f"a listed aspect must be a term or an object, not {quote(item)}")
    names, usual = (
        list(item),
        ReadOptions(columns={"text": "", "text_pair": "", "question": ""}, for_prediction=options.for_prediction),
    )
    own, others = split_row(names, list(item.values()), choose(names, usual))
    if "aspect" not in own and own.get("start") is not None:  # a span, whose `text` is its own words
        own["aspect"] = others.pop("text", None)
        if own["aspect"] is None:
            return own, others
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


def lists_spans(cell: object) -> bool:
    """Whether it is a list of spans, which may be empty, or a table's spelling of one."""
    if isinstance(cell, str):
        return bool(_SPELT_OUT.match(cell))
    return isinstance(cell, list) and all(
        _is_triple(item) or (isinstance(item, dict) and any(key in item for key in _START_KEYS)) for item in cell[:1]
    )


def as_listed_aspect(item: Any) -> Any:
    """A span with the keys of a listed aspect. Anything else comes back as it is."""
    if _is_triple(item):
        return dict(zip(("start", "end", "label"), item, strict=True))
    if not isinstance(item, dict) or not any(key in item for key in _START_KEYS):
        return item
    renamed = {"startoffset": "start", "endoffset": "end"}
    return {renamed.get(fold_name(key), key): value for key, value in item.items()}


def only_label(labels: list[Any]) -> Any:
    """The tools keep even one label in a list."""
    if len(labels) > 1:
        raise InputError(f"an example takes one label, and this has {quote(labels)}; keep one")
    return labels[0] if labels else None


def _is_triple(item: object) -> bool:
    return isinstance(item, list) and len(item) == 3 and all(type(at) is int for at in item[:2])
