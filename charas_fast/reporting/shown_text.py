"""Users' text, their columns' names and their dates as a reader is shown them."""

import calendar
import re

from charas_fast.reporting.groups import BLANK, MONTH
from charas_fast.terminal import defuse

# Embeddings and isolates lay out right-to-left text. They end with their paragraph, but would run on from a name.
_DIRECTIONS = re.compile("[\u202a-\u202c\u2066-\u2069]")
_BARE = re.compile(rf"[\d\s.,+<>–-]+|yes|no|true|false|{re.escape(BLANK)}", re.IGNORECASE)
_BREAK = re.compile("\r(?!\n)|[\v\f\x85\u2028\u2029]")
_UNSHOWN = re.compile("[\x00-\x08\x0e-\x1f\x7f-\x9f\u202d\u202e\ud800-\udfff]")


def as_typed(text: str) -> str:
    """A review, with every character in its place. A control character, or one that reverses letters, shows as �."""
    return text if text.isprintable() else _UNSHOWN.sub("\ufffd", _BREAK.sub("\n", text))


def inline(text: str) -> str:
    """A name or a phrase, which stands among the report's own words."""
    return defuse(re.sub(r"\s+", " ", _DIRECTIONS.sub("", text)))


def column_name(name: str) -> str:
    """`AIRLINE_NAME` and `airlineName` as `airline name`; `SKU` as it is."""
    words = re.sub(r"_+|(?<=[a-z]{2})(?=[A-Z][a-z])", " ", name).split()
    is_shouted = name.isupper() and len(words) > 1
    return " ".join(word.lower() if is_shouted or word.istitle() or len(word) > 4 else word for word in words) or name


def group_label(column: str, group: str) -> str:
    """A name such as `1` or `yes` says nothing without its column's."""
    return f"{column_name(column)}: {group}" if _BARE.fullmatch(group) else group


def month_name(month: str) -> str:
    """`2025-03` as `March 2025`."""
    return f"{calendar.month_name[int(month[5:])]} {month[:4]}" if MONTH.fullmatch(month) else month
