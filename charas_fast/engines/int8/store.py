"""Where converted models are kept: in the cache, under a hash of the model's files, or in a folder of the user's."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from charas_fast.arguments import argument
from charas_fast.engines.int8.form import ARRAYS, EMBEDDINGS, FORMAT_VERSION, SETTINGS, TOKENIZER, Int8Form, is_form
from charas_fast.errors import InputError

logger = logging.getLogger(__name__)

CACHE_VARIABLE = "CHARAS_FAST_CACHE"
MODEL_FILES = ("*.json", "*.model", "*.safetensors", "*.txt")


def cached_form(source: Path) -> Int8Form:
    """The model in `source`, converted now if it never was. Nothing is written to `source`."""
    from platformdirs import user_cache_path

    cache = Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("charas-fast")).expanduser().absolute() / "int8"
    entry = cache / _key(source, cache)
    with suppress(InputError):
        return Int8Form.open(entry)

    from filelock import FileLock

    lock = FileLock(entry.with_suffix(".lock"))  # The system releases it if the process is killed.
    try:
        cache.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        message = "cannot write to %s (%s), so the model is converted for this run alone; %s names another folder"
        logger.warning(message, cache, error.strerror, CACHE_VARIABLE)
        entry = Path(tempfile.mkdtemp(prefix="charas-fast-"))
        atexit.register(_remove_if_own, entry, os.getpid())
    try:
        with suppress(InputError):  # Another process may have made it meanwhile.
            return Int8Form.open(entry)
        logger.info("Converting the model to int8, once.")
        from charas_fast.engines.int8.conversion import convert

        _fill(entry, partial(convert, source))
        return Int8Form.open(entry)
    finally:
        lock.release()


def check_export(out: Path, *, overwrite: bool) -> None:
    """Only an earlier export is ever replaced."""
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    if not is_form(out) or {file.name for file in out.iterdir()} - _own_files(out):
        raise InputError(f"{out} holds something else than an exported model; choose another {argument('out')}")
    if not overwrite:
        raise InputError(
            f"{out} holds a model; choose another {argument('out')}, or pass {argument('overwrite', True)}"
        )


def export_form(form: Int8Form, out: Path) -> None:
    def copy(folder: Path) -> None:
        for name in _own_files(form.folder):
            shutil.copyfile(form.folder / name, folder / name)

    _fill(out.resolve(), copy)


def _own_files(folder: Path) -> set[str]:
    names = {file.name for file in folder.iterdir()}
    products = {name for name in names if name.startswith(("encoder.", "head.")) and name.endswith(".onnx")}
    return products | (names & {SETTINGS, ARRAYS, EMBEDDINGS, TOKENIZER})


def _fill(target: Path, write: Callable[[Path], None]) -> None:
    """The folder appears whole, or not at all."""
    draft = target.with_name(f".{target.name[:50]}.partial")
    try:
        shutil.rmtree(draft, ignore_errors=True)  # what a killed run left
        draft.mkdir(parents=True)
        write(draft)
        for file in draft.iterdir():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        if target.exists():
            shutil.rmtree(target)
        draft.rename(target)
    except OSError as error:
        raise InputError(f"cannot write the int8 model to {target}: {error.strerror or error}") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _key(source: Path, cache: Path) -> str:
    """A hash of the model's files. Hashing 400 MB takes a while, so it is noted until one of them is touched."""
    files = sorted(file for pattern in MODEL_FILES for file in source.glob(pattern) if file.name != "training.json")
    states = [(file.name, (now := file.stat()).st_ino, now.st_size, now.st_mtime_ns, now.st_ctime_ns) for file in files]
    note = cache / "seen" / hashlib.sha256(ascii((FORMAT_VERSION, source.resolve(), states)).encode()).hexdigest()
    with suppress(OSError, ValueError):
        if len(noted := bytes.fromhex(note.read_text()).hex()) == 32:
            return noted

    digest = hashlib.sha256(b"%d" % FORMAT_VERSION)
    for file in files:
        digest.update(ascii((file.name, file.stat().st_size)).encode())
        with file.open("rb") as stream:
            for block in iter(partial(stream.read, 1 << 20), b""):
                digest.update(block)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest.hexdigest()[:32])
    return digest.hexdigest()[:32]


def _remove_if_own(folder: Path, process: int) -> None:
    if os.getpid() == process:  # not in a forked worker
        shutil.rmtree(folder, ignore_errors=True)
