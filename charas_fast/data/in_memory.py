"""Texts or examples that a Python caller already has, read by the same rules as a file's rows."""

import os
from collections.abc import Iterable, Iterator, Mapping

from charas_fast.data.example import Example, quote
from charas_fast.data.readers import FileLayout
from charas_fast.data.rows import FileRow, make_row
from charas_fast.errors import InputError

NAME = "the given list"


def is_list(items: object) -> bool:
    """Whether it yields rows. A data frame or a dictionary would give its columns' names for them."""
    return isinstance(items, Iterable) and not isinstance(items, Mapping | bytes) and not hasattr(items, "columns")


def layout_of(items: Iterable[Example | str]) -> FileLayout:
    """Each item is a line, counted from 1."""
    if not is_list(items):
        raise InputError(f"expected a path, the name of a data set, or a list of texts or examples, not {quote(items)}")
    held = list(items)
    if held and all(isinstance(item, str | os.PathLike) and os.path.isfile(item) for item in held):  # noqa: PTH113
        raise InputError(f"a list holds the texts themselves, and {quote(held)} names files; give one file, not a list")

    def rows(*_: object) -> Iterator[FileRow]:
        for line, item in enumerate(held, 1):
            yield make_row(line, **vars(item)) if isinstance(item, Example) else make_row(line, item)

    return FileLayout("", "texts or examples", 0, lambda *_: True, rows)
