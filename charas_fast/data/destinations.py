"""Refuses, before any work, an output that could not be written or would replace something."""

import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from charas_fast.arguments import argument
from charas_fast.errors import InputError


def check_destination(path: Path | None, *, overwrite: bool, name: str = "out") -> None:
    """`name` is the argument that gave the path."""
    if path is None:
        return
    with suppress(FileNotFoundError, NotADirectoryError):
        path.stat()  # A loop of links, or too long a name, raises here.
    if path.is_dir():
        raise InputError(f"{path} is a folder; {argument(name)} names a file")
    if path.is_file() and not overwrite:
        raise InputError(f"{path} exists; choose another {argument(name)}, or pass {argument('overwrite', True)}")
    if not path.absolute().parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")


def check_not_input(path: Path | None, inputs: Iterable[str | os.PathLike[str]]) -> None:
    """For an output that holds nothing of what it was made from."""
    if path is not None and is_among(path, inputs):
        raise InputError(f"{path} is also an input, which would be lost; choose another {argument('out')}")


def is_among(path: Path, inputs: Iterable[str | os.PathLike[str]]) -> bool:
    """Whether the path leads to one of these files. "-" is standard input, which may be a file too."""
    for source in inputs:
        with suppress(OSError, AttributeError):  # Either may not exist, and a closed standard input is None.
            if os.path.samestat(path.stat(), os.stat(sys.stdin.fileno() if source == "-" else source)):  # noqa: PTH116
                return True
    return False
