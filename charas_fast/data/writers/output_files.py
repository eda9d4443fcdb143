"""Rows to JSON Lines, CSV, a workbook or Parquet, in a file that appears only once it is whole."""

import csv
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from charas_fast.data.json_text import to_json
from charas_fast.data.tables.columns import unused_name
from charas_fast.data.tables.formula_guard import guarded_rows
from charas_fast.data.tables.sheet_formats import OUTPUT_TITLE
from charas_fast.data.writers.workbooks import write_workbook
from charas_fast.errors import InputError
from charas_fast.storage import drafting

_FORMATS = {
    "": "jsonl",
    ".ndjson": "jsonl",
    **{f".{name}": name for name in ("jsonl", "csv", "tsv", "xlsx", "parquet")},
}


def format_of(path: Path | None) -> str:
    """The format that a file's name asks for. Standard output takes JSON Lines."""
    suffix = path.suffix.lower() if path else ""
    if suffix not in _FORMATS:
        raise InputError(f"cannot write {suffix} files; end the name in .jsonl, .csv, .tsv, .xlsx or .parquet")
    return _FORMATS[suffix]


def rename_apart(names: Iterable[str], own: Iterable[str], taken: Iterable[str] = ()) -> dict[str, str]:
    """An output name for each of the input's columns: `input_label` for one that an own column would overwrite.

    `taken` has the output names of other columns.
    """
    reserved, renamed, earlier = {name.casefold() for name in own}, {name: name for name in names}, set(taken)
    used = {*renamed, *earlier}
    for name in renamed:
        if name.casefold() in reserved or name in earlier:
            renamed[name] = unused_name(f"input_{name}", used)
            used.add(renamed[name])
    return renamed


def write_table(rows: Iterable[Mapping[str, Any]], names: Sequence[str], path: Path, schema: Any = None) -> None:
    """Write the rows in the format that the file's name asks for."""
    with drafting(path) as draft:
        fill_file(draft, format_of(path), rows, names, schema)


def fill_file(
    file: Path, out_format: str, rows: Iterable[Mapping[str, Any]], names: Sequence[str], schema: Any = None
) -> None:
    """A table has the columns `names`. Parquet needs their Arrow `schema` too."""
    if out_format == "parquet":
        from charas_fast.data.writers.arrow_columns import batches_of, write_parquet

        write_parquet(batches_of(rows, names, schema), schema, file)
    elif out_format == "xlsx":
        write_workbook({OUTPUT_TITLE: chain([names], ([*map(row.get, names)] for row in rows))}, file, {})
    elif out_format == "jsonl":
        with file.open("w", encoding="utf-8", newline="\n") as stream:
            stream.writelines(to_json(row) + "\n" for row in rows)
    else:
        with file.open("w", encoding="utf-8", errors="backslashreplace", newline="") as stream:
            csv.writer(stream, delimiter="\t" if out_format == "tsv" else ",").writerows(guarded_rows(rows, names))


def write_sheets(sheets: Mapping[str, Iterable[Sequence[Any]]], path: Path, widths: Mapping[str, int]) -> None:
    """A workbook of tables, each with its header first, and filters. `widths` has those of some columns, by name."""
    with drafting(path) as draft:
        write_workbook(sheets, draft, widths, has_filters=True)
