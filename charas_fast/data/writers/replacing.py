"""Whether rows written over the file that they were read from would keep all that it holds."""

import zipfile
from collections import Counter
from pathlib import Path

from charas_fast.arguments import argument
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import Reader, is_unanswered, open_reader
from charas_fast.data.rows import ExampleRow
from charas_fast.data.source import Source
from charas_fast.data.tables.sheet_formats import scan_xml
from charas_fast.errors import InputError

# Layouts whose readers hand on every cell. One that is not listed is never written over.
_FLAT = ("a table", "a workbook", "JSON Lines", "plain lines")
_WRITTEN = {"text", "text_pair", "aspect", "start", "end", "ordinal", "label", "request", "question"}
# A workbook's XML elements that a sheet of plain values has no place for.
_BEYOND_VALUES = {
    "f": "formulas",
    "comment": "comments",
    "hyperlink": "links",
    "drawing": "charts or pictures",
    "mergeCell": "merged cells",
    "fgColor": "coloured cells",
    "conditionalFormatting": "conditional formats",
    "dataValidation": "validation rules",
    "pivotCache": "pivot tables",
}


def check_nothing_lost(path: Path, options: ReadOptions) -> None:
    """Refuse to replace this input with its own rows, as `predict` or `data` writes them, if they hold less."""
    if not path.is_file():  # A terminal is both, and keeps nothing.
        return
    with open_reader(path, options) as reader:
        loss = _loss(reader) or (_workbook_loss(reader.source) if zipfile.is_zipfile(path) else None)
    if loss:
        cause = f"{path} is also the input, and writing over it would lose part of it ({loss})"
        raise InputError(f"{cause}; choose another {argument('out')}")


def _loss(reader: Reader) -> str | None:
    source, options = reader.source, reader.options
    if reader.layout.name not in _FLAT:
        return f"it is read as {reader.layout.name}"
    if options.label_map:
        return "its labels are renamed"
    for row in reader:
        if not isinstance(row, ExampleRow) and not (options.for_prediction and is_unanswered(row)):
            return f"line {row.line} is not kept whole"
    written = _WRITTEN if options.for_prediction else {*_WRITTEN, "category"}
    dropped = [f"the column {name!r} is not kept" for field, name in source.columns.items() if field not in written]
    return next(iter([*source.notes, *dropped]), None)


def _workbook_loss(source: Source) -> str | None:
    tags: Counter[str] = Counter()
    with zipfile.ZipFile(source.stream) as archive:
        for name in (name for name in archive.namelist() if name.startswith("xl/") and name.endswith(".xml")):
            scan_xml(source, archive.open(name), lambda tag, _: tags.update([tag.rpartition(":")[2]]))
    lost = ["other sheets"] * (tags["sheet"] > 1) + [_BEYOND_VALUES[tag] for tag in tags if tag in _BEYOND_VALUES]
    return f"it has {lost[0]}" if lost else None
