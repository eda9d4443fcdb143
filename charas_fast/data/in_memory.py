"""What a Python caller hands to a model: a list, or a table of pandas, Polars or Arrow.

None of those libraries is imported unless the caller has done so.
"""

import math
import sys
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

from charas_fast.data.example import Example, quote
from charas_fast.errors import InputError

if TYPE_CHECKING:
    import pyarrow

_TAKEN_AT_ONCE = 2048  # rows; one Arrow array holds at most 2 GB of text
_ADVICE = {
    "LazyFrame": "call its `collect()` first",
    "Series": "call its `to_frame()` first",
    "Dataset": 'for one from `datasets`, call `with_format("arrow").map(predictor.annotate, batched=True)`',
    "LazyBatch": 'call `with_format("arrow")` before `map`',
}


def check_list(items: object) -> None:
    """Refuse what would be read letter by letter, or as the names of its columns."""
    if isinstance(items, str | Example):
        raise InputError(f"expected a list, got one item: put {quote(items)} in a list")
    if isinstance(items, Mapping) or hasattr(items, "columns"):
        advice = 'pass its column of texts, as in `data["review"]`'
        if hasattr(items, "columns"):
            advice += ', or have its rows answered with `predictor.annotate(data, text="review")`'
        raise InputError(f"expected a list, got a whole {type(items).__name__}: {advice}")


def checked(items: Iterable[Any]) -> Iterator[Example]:
    """Each item as an example."""
    check_list(items)
    for at, item in enumerate(items):
        yield item if isinstance(item, Example) else as_example(item, items, at)


def as_example(text: Any, items: Any, at: int) -> Example:
    """An error names its row."""
    try:
        return Example(text)
    except InputError as error:
        raise InputError(f"{name_row(items, at)}: {error}; mend that row, or leave it out") from None


def name_row(items: Any, at: int) -> str:
    """A pandas Series or frame that was filtered or sorted knows the row by another name."""
    label = items.index[at : at + 1].tolist()[0] if hasattr(items, "iloc") else at
    return f"row {at} (counting from 0{'' if label == at else f'; its index is {quote(label)}'})"


class Frame(Protocol):
    names: list[Any]  # of its columns

    def cells(self, column: int) -> list[Any]:
        """As Python's own values, with None or NaN for a missing one."""

    def widened(self, rows: NDArray[np.int64], renamed: Mapping[Any, str], more: "pyarrow.Table") -> Any:
        """A new table of the caller's kind: these rows, whose numbers never fall, beside the columns of `more`."""


def as_frame(table: Any) -> Frame:
    for library, kind, wrap in (
        ("pandas", "DataFrame", _Pandas),
        ("polars", "DataFrame", _Polars),
        ("pyarrow", "Table", _Arrow),
        ("pyarrow", "RecordBatch", _ArrowBatch),
    ):
        if isinstance(table, getattr(sys.modules.get(library), kind, ())):
            return wrap(table)
    given = type(table).__name__
    advice = _ADVICE.get(given, "for a list of texts, use `find` or `predict`")
    raise InputError(f"expected a pandas or Polars DataFrame, or an Arrow table, got a {given}: {advice}")


class _Pandas:
    def __init__(self, table: Any) -> None:
        if table.columns.nlevels > 1:
            raise InputError("the frame's columns have several levels; flatten them, as with `columns.to_flat_index()`")
        self._table, self.names = table, table.columns.tolist()

    def cells(self, column: int) -> list[Any]:
        values = self._table.iloc[:, column]
        return values.astype(object).where(values.notna(), None).tolist()

    def widened(self, rows: NDArray[np.int64], renamed: Mapping[Any, str], more: "pyarrow.Table") -> Any:
        import pandas as pd
        import pyarrow as pa

        nullable = {pa.int64(): pd.Int64Dtype(), pa.string(): pd.StringDtype(), pa.bool_(): pd.BooleanDtype()}
        table = self._table.take(rows)
        if renamed:
            table = table.rename(columns=renamed)
        for name, column in zip(more.column_names, more.columns, strict=True):
            if pa.types.is_list(column.type):  # Arrow would make NumPy arrays of them, and floats of their offsets.
                values = pd.Series(column.to_pylist(), dtype=object)
            else:
                values = column.to_pandas(types_mapper=nullable.get)
            table.insert(table.shape[1], name, values.array)  # An array is placed by position, whatever the index.
        return table


class _Polars:
    def __init__(self, table: Any) -> None:
        self._table, self.names = table, table.columns

    def cells(self, column: int) -> list[Any]:
        return self._table.to_series(column).to_list()

    def widened(self, rows: NDArray[np.int64], renamed: Mapping[Any, str], more: "pyarrow.Table") -> Any:
        import polars as pl

        return self._table[pl.Series(rows, dtype=pl.Int64)].rename(dict(renamed)).hstack(pl.DataFrame(more))


class _Arrow:
    def __init__(self, table: Any) -> None:
        self._table, self.names = table, table.schema.names

    def cells(self, column: int) -> list[Any]:
        return self._table.column(column).to_pylist()

    def widened(self, rows: NDArray[np.int64], renamed: Mapping[Any, str], more: "pyarrow.Table") -> Any:
        import pyarrow as pa

        given = self._table.schema
        fields = [field.with_name(renamed.get(field.name, field.name)) for field in given]
        # pandas and `datasets` note types there by name, and would force an input column's on the answers.
        schema = pa.schema([*fields, *more.schema], None if renamed else given.metadata)
        columns = [_repeated(column, rows) for column in self._table.columns]
        return pa.Table.from_arrays([*columns, *more.columns], schema=schema)


class _ArrowBatch(_Arrow):
    def __init__(self, batch: Any) -> None:
        import pyarrow as pa

        super().__init__(pa.Table.from_batches([batch]))

    def widened(self, rows: NDArray[np.int64], renamed: Mapping[Any, str], more: "pyarrow.Table") -> Any:
        import pyarrow as pa

        table = super().widened(rows, renamed, more)
        return pa.RecordBatch.from_arrays([column.combine_chunks() for column in table.columns], schema=table.schema)


def _repeated(column: "pyarrow.ChunkedArray", rows: NDArray[np.int64]) -> "pyarrow.ChunkedArray":
    import pyarrow as pa

    chunks = []
    for first in range(0, len(rows), _TAKEN_AT_ONCE):
        some = rows[first : first + _TAKEN_AT_ONCE]
        try:
            chunks += column[some[0] : some[-1] + 1].take(some - some[0]).chunks
        except pa.ArrowNotImplementedError:  # Views and run-end encoded arrays can only be sliced.
            chunks.append(pa.concat_arrays([part for row in some.tolist() for part in column[row : row + 1].chunks]))
    return pa.chunked_array(chunks, column.type)


def is_missing(cell: Any) -> bool:
    return (
        cell is None or (isinstance(cell, float) and math.isnan(cell)) or (isinstance(cell, str) and not cell.strip())
    )
