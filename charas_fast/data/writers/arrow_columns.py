"""Rows to Parquet, a group at a time. A column's type is settled by a first pass, before any row is written."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow.parquet import ParquetWriter

from charas_fast.chunking import chunked
from charas_fast.data.json_text import to_text
from charas_fast.data.rows import whole_number
from charas_fast.errors import InputError

_BATCH_ROWS, _BATCH_CHARACTERS = 1024, 1_000_000  # held as Python's objects
_GROUP_BATCHES, _GROUP_BYTES = 32, 16 << 20  # held as Arrow's

_SPAN = {"start": pa.int64(), "end": pa.int64()}
# The other fields are text.
FIELD_TYPES = {**_SPAN, "opinions": pa.list_(pa.struct({"text": pa.string(), **_SPAN})), "request": pa.bool_()}

_LONG, _HUGE = "an integer that a float would round", "an integer beyond 64 bits"
# A column takes the first type that holds all its kinds of value exactly, or else is text.
_HOLDERS: list[tuple[set[object], pa.DataType]] = [
    ({str}, pa.string()),
    ({bool}, pa.bool_()),
    ({int, _LONG}, pa.int64()),
    ({int, float}, pa.float64()),
    ({datetime.date}, pa.date32()),
    ({datetime.datetime}, pa.timestamp("us")),
    ({datetime.time}, pa.time64("us")),
    ({datetime.timedelta}, pa.duration("us")),
]


class ColumnTypes:
    """What each column holds, once `watch` has seen every row."""

    def __init__(self) -> None:
        self.firsts: defaultdict[str, dict[object, Any]] = defaultdict(dict)  # the first value of each kind

    def watch(self, cells: Mapping[str, Any]) -> None:
        for name, cell in cells.items():
            if cell is not None:
                self.firsts[name].setdefault(_kind(cell), cell)

    def add(self, other: "ColumnTypes") -> None:
        """Take in what another has seen."""
        for name, firsts in other.firsts.items():
            self.firsts[name] = firsts | self.firsts[name]

    def field(self, name: str, renamed: str, declared: pa.DataType | None = None) -> pa.Field:
        """`declared` is the column's type in the input, if that was Parquet too."""
        firsts = self.firsts[name]
        if declared is not None and pa.types.is_dictionary(declared):
            declared = declared.value_type
        if declared is None or not _holds(declared, [*firsts.values()]):
            declared = next((holder for kinds, holder in _HOLDERS if firsts.keys() <= kinds), pa.string())
        return pa.field(_encodable(renamed), declared)


def batches_of(rows: Iterable[Mapping[str, Any]], names: Iterable[str], schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """`names` are the rows' keys for the schema's fields."""
    types = dict(zip(names, schema.types, strict=True))
    for chunk in chunked(rows, _characters, _BATCH_ROWS, _BATCH_CHARACTERS):
        yield pa.record_batch(
            [as_array([row.get(name) for row in chunk], own) for name, own in types.items()], schema=schema
        )


def write_parquet(batches: Iterable[pa.RecordBatch], schema: pa.Schema, file: Path) -> None:
    with file.open("wb") as stream, ParquetWriter(stream, schema) as writer:
        for group in chunked(batches, lambda batch: batch.nbytes, _GROUP_BATCHES, _GROUP_BYTES):
            writer.write_table(pa.Table.from_batches(group, schema))


def _kind(cell: Any) -> object:
    if type(cell) is int and abs(cell) > 2**53:
        return _LONG if -(2**63) <= cell < 2**63 else _HUGE
    if isinstance(cell, list):
        return list, bool(cell)  # An empty one would fit any type of list.
    return (type(cell), "zoned") if getattr(cell, "tzinfo", None) else type(cell)


def _holds(declared: pa.DataType, values: list[Any]) -> bool:
    """A reader may have changed a column's values, as it makes a UUID a string. Their spelling equates NaN with NaN."""
    try:
        return repr(pa.array(values, declared).to_pylist()) == repr(values)
    except (pa.ArrowException, TypeError, ValueError, OverflowError):
        return False


def _characters(row: Mapping[str, Any]) -> int:
    return sum(len(cell) for cell in row.values() if isinstance(cell, str | bytes | list))


def as_array(values: list[Any], own: pa.DataType) -> pa.Array:
    if own == pa.string() and {*map(type, values)} <= {str, type(None)}:
        with suppress(UnicodeEncodeError):
            return pa.array(values, own)
    convert = _text if own == pa.string() else _integer if own == pa.int64() else None
    return pa.array([value if value is None else convert(value) for value in values] if convert else values, own)


def _text(value: Any) -> str:
    return _encodable(to_text(value))


def _encodable(text: str) -> str:
    """JSON can spell half a surrogate pair, which UTF-8 cannot hold."""
    return text if text.isascii() else text.encode(errors="backslashreplace").decode()


def _integer(value: Any) -> int | None:
    """The offsets of a row that was not answered are as the input spelt them. Its note quotes one that is no number."""
    if _kind(value) in (int, _LONG):
        return value
    with suppress(InputError):
        return whole_number("", value)
    return None
