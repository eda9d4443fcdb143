"""Where converted models are kept: in the cache, under a hash of the model's files, or in a folder of the user's."""

import atexit
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

from charas_fast.arguments import argument
from charas_fast.engines.int8.form import ARRAYS, FORMAT_VERSION, SETTINGS, TABLES, TOKENIZER, Int8Form
from charas_fast.errors import InputError

logger = logging.getLogger(__name__)

CACHE_VARIABLE = "CHARAS_FAST_CACHE"
# What loading reads. A user's notes or answers in the same folder are no part of the model.
MODEL_FILES = (
    *("config.json", "*.safetensors", "*.safetensors.index.json"),
    *("tokenizer*.json", "added_tokens.json", "special_tokens_map.json", "vocab.*", "merges.txt", "*.model"),
)
_DRAFT = ".int8.partial"  # within a folder that is being filled in place

FileStates = dict[str, tuple[int, ...]]


def cached_form(source: Path) -> Int8Form:
    """The model in `source`, converted now if it never was. Nothing is written to `source`."""
    cache = _cache_folder()
    try:
        states = _file_states(source)
        entry = cache / _key(source, states, cache)
    except OSError as error:
        raise InputError(f"cannot read {error.filename or source}: {error.strerror}") from error
    with suppress(InputError):
        return Int8Form.open(entry)

    with _locked(entry.with_suffix(".lock")) as failure:
        with suppress(InputError):  # Another process may have made it meanwhile.
            return Int8Form.open(entry)
        if failure:
            message = "cannot write to %s (%s), so the model is converted for this run alone; %s names another folder"
            logger.warning(message, cache, failure.strerror, CACHE_VARIABLE)
            entry = Path(tempfile.mkdtemp(prefix="charas-fast-"), "model")
            atexit.register(_remove_if_own, entry.parent, os.getpid())
        logger.info("Converting the model to int8, once.")
        shutil.rmtree(entry, ignore_errors=True)  # a damaged one
        _create(entry, partial(_convert, source, states))
        return Int8Form.open(entry)


def check_export(out: Path, *, overwrite: bool) -> None:
    """Only an earlier export is ever replaced, whole or as a killed run left it."""
    with _writing(out):
        folder = Path(os.path.realpath(out))  # "missing/.." does not exist, but names a folder that does.
        if not folder.exists():
            return
        names = {file.name for file in folder.iterdir()} if folder.is_dir() else None
        if names is not None and not names - {_DRAFT}:
            return
        if names is None or not names & {SETTINGS, _DRAFT} or names - _own_files(folder) - {_DRAFT}:
            raise InputError(f"{out} holds something else than an exported model; choose another {argument('out')}")
    if not overwrite:
        raise InputError(
            f"{out} holds a model; choose another {argument('out')}, or pass {argument('overwrite', True)}"
        )


def export_form(form: Int8Form, out: Path, *, overwrite: bool) -> None:
    def copy(draft: Path) -> None:
        for name in _own_files(form.folder):
            shutil.copyfile(form.folder / name, draft / name)

    folder = Path(os.path.realpath(out))
    with _locked(_cache_folder() / f"export-{_digest(folder)}.lock"):
        check_export(out, overwrite=overwrite)  # Converting took a while, and the folder may have been filled since.
        (_refill if folder.exists() else _create)(folder, copy)


def _cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get(CACHE_VARIABLE) or user_cache_path("charas-fast")).expanduser().absolute() / "int8"


@contextmanager
def _locked(file: Path) -> Iterator[OSError | None]:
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


def _convert(source: Path, states: FileStates, folder: Path) -> None:
    try:
        from charas_fast.engines.int8.conversion import convert
    except ModuleNotFoundError as error:
        advice = "install that, or use a folder that `charas-fast export` wrote elsewhere"
        raise InputError(f"converting {source} to int8 needs the package {error.name}; {advice}") from error

    convert(source, folder)
    if _file_states(source) != states:  # The new weights would be kept under the old ones' key.
        raise InputError(f"{source} changed while it was being converted to int8; try again once it is saved")


def _own_files(folder: Path) -> set[str]:
    names = {file.name for file in folder.iterdir()}
    products = {name for name in names if name.startswith(("encoder.", "head.")) and name.endswith(".onnx")}
    return products | (names & {SETTINGS, ARRAYS, TOKENIZER, *TABLES.values()})


def _create(target: Path, write: Callable[[Path], None]) -> None:
    """The folder appears whole, or not at all."""
    with _writing(target), _drafted(target.with_name(f".{_digest(target.name)}.partial"), write) as draft:
        draft.rename(target)


def _refill(target: Path, write: Callable[[Path], None]) -> None:
    """The folder itself stays, since it may be a mount, or a shell's current folder. It opens only when whole."""
    with _writing(target), _drafted(target / _DRAFT, write) as draft:
        for name in sorted(_own_files(target), key=lambda name: name != SETTINGS):
            (target / name).unlink()
        for name in sorted(_own_files(draft), key=lambda name: name == SETTINGS):
            (draft / name).rename(target / name)


@contextmanager
def _drafted(draft: Path, write: Callable[[Path], None]) -> Iterator[Path]:
    try:
        shutil.rmtree(draft, ignore_errors=True)  # what a killed run left
        draft.mkdir(parents=True)
        write(draft)
        for file in draft.iterdir():
            with file.open("rb+") as written:
                os.fsync(written.fileno())
        yield draft
    finally:
        shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write the int8 model to {target}: {error.strerror or error}") from error


def _file_states(source: Path) -> FileStates:
    files = sorted(file for pattern in MODEL_FILES for file in source.glob(pattern) if file.is_file())
    return {file.name: ((now := file.stat()).st_size, now.st_ino, now.st_mtime_ns, now.st_ctime_ns) for file in files}


def _key(source: Path, states: FileStates, cache: Path) -> str:
    """A hash of the model's files. Hashing 400 MB takes a while, so it is noted until one of them is touched."""
    note = cache / "seen" / _digest((FORMAT_VERSION, source.resolve(), states))
    with suppress(OSError, ValueError):
        if len(noted := bytes.fromhex(note.read_text()).hex()) == 32:
            return noted

    digest = hashlib.sha256(b"%d" % FORMAT_VERSION)
    for name, (size, *_) in states.items():
        digest.update(ascii((name, size)).encode())
        with (source / name).open("rb") as stream:
            for block in iter(partial(stream.read, 1 << 20), b""):
                digest.update(block)
    with suppress(OSError):
        note.parent.mkdir(parents=True, exist_ok=True)
        note.write_text(digest.hexdigest()[:32])
    return digest.hexdigest()[:32]


def _digest(value: object) -> str:
    return hashlib.sha256(ascii(value).encode()).hexdigest()[:32]


def _remove_if_own(folder: Path, process: int) -> None:
    if os.getpid() == process:  # not in a forked worker
        shutil.rmtree(folder, ignore_errors=True)
