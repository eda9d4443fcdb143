"""The file formats, one a module, and which of them a file's content has.

Each module here lists its `FileLayout`s in `LAYOUTS`, and nothing else names it: a new format is one new file.
"""

import pkgutil
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from typing import NamedTuple

from charas_fast.data.options import ReadOptions
from charas_fast.data.rows import FileRow
from charas_fast.data.source import Source
from charas_fast.errors import InputError

_NOT_READ = {
    b"\xd0\xcf\x11\xe0": "an old Office file (.xls), or one with a password",
    b"\x1f\x8b": "a gzip archive",
    b"%PDF-": "a PDF",
    b"PAR1": "a Parquet file",
    b"{\\rtf": "rich text (RTF)",
}


class FileLayout(NamedTuple):
    """The first layout that recognises a file reads it, so each must precede those whose signs its texts may quote."""

    name: str  # completes "read as ..."
    precedence: int  # the lowest is asked first
    recognise: Callable[[Source, ReadOptions], bool]
    read: Callable[[Source, ReadOptions], Iterator[FileRow]]
    is_binary: bool = False  # asked before any text layout, and before a file is refused for not being text


@cache
def all_layouts() -> tuple[FileLayout, ...]:
    """Every module's layouts, in the order in which they are asked."""
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    layouts = [layout for module in modules for layout in module.LAYOUTS]
    return tuple(sorted(layouts, key=lambda layout: (not layout.is_binary, layout.precedence)))


def find_layout(source: Source, options: ReadOptions) -> FileLayout:
    for layout in all_layouts():
        if layout.is_binary and layout.recognise(source, options):
            return layout
    _check_is_text(source)
    return next(layout for layout in all_layouts() if not layout.is_binary and layout.recognise(source, options))


def _check_is_text(source: Source) -> None:
    kind = next((kind for signature, kind in _NOT_READ.items() if source.head_bytes.startswith(signature)), None)
    if kind or source.head_text.count("\0") > len(source.head_text) / 5:
        kind = kind or "a binary file, or UTF-16 without a byte-order mark"
        raise InputError(f"{source.name} looks like {kind}, which is not read; save it as .xlsx, or as UTF-8 text")
