"""Nested JSON as flat rows, whose names are paths such as `content.label`."""

from collections.abc import Iterator
from typing import Any

from charas_fast.data.columns import fold_name, unused_name


def flat_rows(value: dict[str, Any], text_path: str) -> Iterator[dict[str, Any]]:
    """One row; or, where the path leads through a list of objects, one for each, with the values around that list."""
    row: dict[str, Any] = {}
    for path, leaf in _leaves(value, ""):
        row[unused_name(path, row)] = leaf
    for path, leaf in row.items():
        if isinstance(leaf, list) and after(path, text_path) and all(isinstance(item, dict) for item in leaf):
            for item in leaf or [{}]:
                around = {name: cell for name, cell in row.items() if name != path}
                yield from flat_rows(around | {path: item} if item else around, text_path)
            return
    yield row


def after(start: str, path: str) -> str:
    """The rest of `path`, if it leads on from `start`; else nothing."""
    steps, length = path.split("."), start.count(".") + 1
    return ".".join(steps[length:]) if fold_name(".".join(steps[:length])) == fold_name(start) else ""


def texts_within(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Each string that a path can reach, with that path."""
    if isinstance(value, str):
        yield path, value
    elif isinstance(value, dict):
        for name, leaf in _leaves(value, f"{path}." if path else ""):
            yield from texts_within(leaf or None, name)
    elif isinstance(value, list):
        for item in value:
            yield from texts_within(item, path) if isinstance(item, dict) else ()


def _leaves(value: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for key, item in value.items():
        if isinstance(item, dict) and item:
            yield from _leaves(item, f"{prefix}{key}.")
        else:
            yield prefix + key, item
