"""Which layout a file has, judged from its content."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from charas_fast.data import delimited, json_rows, marked, semeval, three_lines, workbook
from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import FileRow
from charas_fast.data.source import Source
from charas_fast.errors import InputError


class FileLayout(NamedTuple):
    name: str
    recognise: Callable[[Source, ReadOptions], bool]
    read: Callable[[Source, ReadOptions], Iterator[FileRow]]


_WORKBOOK = FileLayout("a workbook", workbook.recognise, workbook.read)
# The first that fits wins, so a layout comes before those whose signs its texts may quote.
_TEXT_LAYOUTS = (
    FileLayout("a table", delimited.has_header, delimited.read),
    FileLayout("SemEval XML", semeval.recognise, semeval.read),
    FileLayout("a JSON document", json_rows.is_document, json_rows.read_document),
    FileLayout("JSON Lines", json_rows.is_lines, json_rows.read_lines),
    FileLayout("a table", delimited.lacks_header, delimited.read),
    FileLayout("the three-line layout", three_lines.recognise, three_lines.read),
    FileLayout("plain lines", lambda source, settings: True, marked.read),
)
_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old Office file (.xls), or one with a password",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
    b"{\\rtf": "rich text (RTF)",
}


def find_layout(source: Source, settings: ReadOptions) -> FileLayout:
    if _WORKBOOK.recognise(source, settings):
        return _WORKBOOK
    kind = next((kind for signature, kind in _NOT_READ.items() if source.head_bytes.startswith(signature)), None)
    if kind or source.head_text.count("\0") > len(source.head_text) / 5:
        kind = kind or "a binary file, or UTF-16 without a byte-order mark"
        raise InputError(f"{source.name} looks like {kind}, which is not read; save it as .xlsx, or as UTF-8 text")
    return next(layout for layout in _TEXT_LAYOUTS if layout.recognise(source, settings))
