"""Compressed files, and how far they may expand."""

import gzip
import zlib
from typing import IO

from charas_fast.data import limits
from charas_fast.errors import InputError, first_line

GZIP = b"\x1f\x8b"
_CHUNK_BYTES = 1 << 20


def check_expansion(name: str, packed: int, unpacked: int, advice: str) -> None:
    if unpacked > max(limits.FREE_EXPANSION_BYTES, limits.EXPANSION * packed):
        limit = f"{limits.FREE_EXPANSION_BYTES >> 20} MiB and {limits.EXPANSION} times its size"
        raise InputError(f"{name} expands to more than {limit}, which is the limit; if it is sound, {advice}")


def unpack_gzip(packed: IO[bytes], target: IO[bytes], name: str) -> None:
    """The limit holds for each part read so far, so that a refusal does not wait for the end."""
    try:
        with gzip.GzipFile(fileobj=packed, mode="rb") as content:
            while chunk := content.read(_CHUNK_BYTES):
                check_expansion(name, packed.tell(), content.tell(), "unpack it with gunzip")
                target.write(chunk)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{name} is a damaged gzip file: {first_line(error)}; fetch or pack it again") from None
