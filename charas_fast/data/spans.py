"""Labelled spans as annotation tools list them: `[4, 7, "negative"]`, or an object with offsets and labels."""

import re
from typing import Any

from charas_fast.data.columns import fold_name
from charas_fast.data.example import quote
from charas_fast.errors import InputError

SPAN_COLUMNS = ("entities", "spans", "annotations")  # beside the label's own

_START_KEYS = ("start", "start_offset")
_SPELT_OUT = re.compile(r"""\s*\[\s*([(\[]\s*\d+\s*,\s*\d+\s*,|\]\s*$|\{.*?['"]start(_offset)?['"]\s*:)""", re.DOTALL)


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
