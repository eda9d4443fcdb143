"""A file's examples as rows to write in another format, with the file's other columns."""

from collections.abc import Container, Iterator
from dataclasses import fields
from typing import Any

from charas_fast.data.example import Example
from charas_fast.data.ingest import Reader
from charas_fast.data.rows import ExampleRow
from charas_fast.data.writers.output_files import rename_apart
from charas_fast.data.writers.workbooks import CellTypes, check_fit

_FIELDS = [field.name for field in fields(Example)]
_MAY_BE_OTHER = ("opinions", "category", "question", "request")  # names that are a field only where an example has it


def converted(
    reader: Reader, filled: Container[str], out_format: str = "jsonl"
) -> tuple[Iterator[dict[str, Any]], list[str]]:
    """The rows and their columns, for a reader that has been checked. `filled` has the fields that any example has."""
    needs_aspect = "opinions" in filled or "question" in filled  # Those are read as fields beside an aspect.
    own = [name for name in _FIELDS if name in filled or (name == "aspect" and needs_aspect)]
    renamed = rename_apart(reader.other_columns, [name for name in _FIELDS if name in own or name not in _MAY_BE_OTHER])
    # Other layouts have types of their own, and there a string is meant as one.
    types, is_typed = CellTypes(), out_format == "xlsx" and reader.layout.key == "table"
    for row in reader if out_format == "xlsx" else ():
        types.watch(row.columns)
        if isinstance(row, ExampleRow):
            check_fit(_cells(row.example, own))
            check_fit(row.columns)
    rows = (
        _cells(row.example, own)
        | {renamed[name]: types.typed(name, cell) if is_typed else cell for name, cell in row.columns.items()}
        for row in reader
        if isinstance(row, ExampleRow)
    )
    return rows, [*own, *renamed.values()]


def converted_schema(reader: Reader, filled: Container[str]) -> Any:
    """The Arrow types of those columns, which takes a pass over the rows."""
    import pyarrow

    from charas_fast.data.writers.arrow_columns import FIELD_TYPES, ColumnTypes

    (rows, names), types = converted(reader, filled), ColumnTypes()
    for row in rows:
        types.watch(row)
    declared = reader.source.column_types | {name: own for name, own in FIELD_TYPES.items() if name in filled}
    return pyarrow.schema([types.field(name, name, declared.get(name)) for name in names])


def _cells(example: Example, names: list[str]) -> dict[str, Any]:
    cells = {name: getattr(example, name) for name in names}
    if example.opinions is not None:
        cells["opinions"] = [opinion._asdict() for opinion in example.opinions]
    return cells
