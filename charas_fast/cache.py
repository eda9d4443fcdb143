"""The user's cache: folders that are made once, by one process, and appear whole or not at all."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

from charas_fast.errors import InputError

logger = logging.getLogger(__name__)

CACHE_VARIABLE = "CHARAS_FAST_CACHE"

Opened = TypeVar("Opened")


def cache_folder(part: str) -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("charas-fast")).expanduser().absolute() / part


def open_or_make(entry: Path, open_: Callable[[Path], Opened], write: Callable[[Path], None], made: str) -> Opened:
    """Open an entry, which `write` first fills if `open_` refuses it. `made` is the verb, such as "converted"."""
    with suppress(InputError):
        return open_(entry)
    with locked(entry.with_suffix(".lock")) as failure:
        cache_part, entry = entry.parent, _stand_in(entry) if failure else entry
        with suppress(InputError):  # Another process may have made it meanwhile.
            return open_(entry)
        if failure:
            message = "cannot write to %s (%s), so the model is %s for this run alone; %s names another folder"
            logger.warning(message, cache_part, failure.strerror, made, CACHE_VARIABLE)
        shutil.rmtree(entry, ignore_errors=True)  # a damaged one
        create(entry, write)
        return open_(entry)


@contextmanager
def locked(file: Path) -> Iterator[OSError | None]:
    """Gives the reason, if the lock could not be made. The system releases it if the process is killed."""
    from filelock import FileLock

    lock, failure = FileLock(file), None
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        failure = error
    try:
        yield failure
    finally:
        lock.release()


def create(target: Path, write: Callable[[Path], None]) -> None:
    """The folder appears whole, or not at all. The caller holds a lock for it."""
    with writing_model(target), drafted(target.with_name(f".{digest(target.name)}.partial"), write) as draft:
        draft.rename(target)


@contextmanager
def drafted(draft: Path, write: Callable[[Path], None]) -> Iterator[Path]:
    """A folder that `write` has filled, with its files on disk. What is left of it is removed."""
    try:
        shutil.rmtree(draft, ignore_errors=True)  # what a killed run left
        draft.mkdir(parents=True)
        write(draft)
        for file in filter(Path.is_file, draft.rglob("*")):
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def writing_model(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the model to {target}: {error.strerror or error}") from error


def digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


@cache
def _stand_in(entry: Path) -> Path:
    """A place for the entry that lasts as long as this process."""
    folder = Path(tempfile.mkdtemp(prefix="charas-fast-"))
    atexit.register(_remove_if_own, folder, os.getpid())
    return folder / entry.name


def _remove_if_own(folder: Path, process: int) -> None:
    if os.getpid() == process:  # not in a forked worker
        shutil.rmtree(folder, ignore_errors=True)
