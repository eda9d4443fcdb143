"""Turns the name `general` into an ordinary model's folder in the cache. It imports no torch."""

import gzip
import logging
import os
import zlib
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from charas_fast.cache import cache_folder, open_or_make
from charas_fast.checksums import check_weights, seal_weights
from charas_fast.errors import InputError, first_line
from charas_fast.model_files import hub_name
from charas_fast.ready import shipment
from charas_fast.ready.shipment import EARLIER, NAME, WEIGHTS, Manifest, broken_install, restore, sha256, shipped_file
from charas_fast.storage import digest

logger = logging.getLogger(__name__)

_FETCH_OPTIONS = ("cache_dir", "local_files_only", "token")


def is_ready(source: object) -> bool:
    """Whether this names the ready model. A folder of that name wins, and a `Path` is never a name."""
    return source in (NAME, *EARLIER) and not Path(str(source)).is_dir()


def resolve(source: str | os.PathLike[str], **hub_options: Any) -> str | os.PathLike[str]:
    """The ready model's folder, assembled now if it never was; `hf:NAME` as NAME; any other source as it is."""
    if not is_ready(source):
        if source == NAME and not Path(NAME, hub_options.get("subfolder", ""), "config.json").exists():
            raise InputError(f"the folder {NAME} holds no model, and hides the ready model; rename the folder")
        return hub_name(source) or source
    return os.fspath(assembled(shipment.FOLDER, **hub_options) if source == NAME else _earlier(str(source)))


def _earlier(name: str) -> Path:
    """The package has room for one model, so an earlier release's is where that release assembled it."""
    if (folder := cache_folder("ready") / EARLIER[name] / NAME).is_dir():
        return folder
    raise InputError(
        f"{name} is the model of an earlier release, and the cache does not hold it. Copy {folder.parent.name} into "
        f"{folder.parents[1]} from a machine that has it, or use {NAME} once with release {name.partition('@')[2]}"
    )


def assembled(packed: Path, **hub_options: Any) -> Path:
    """The folder of the model that is packed in `packed`."""
    manifest = Manifest.read(packed)
    options = {name: hub_options[name] for name in _FETCH_OPTIONS if name in hub_options}
    make = partial(_assemble, packed, manifest, options)
    return open_or_make(_entry(manifest), partial(_open, manifest), make, "assembled")


def describe() -> str:
    """Whether the ready model can run with no network. It fetches nothing."""
    try:
        manifest = Manifest.read(shipment.FOLDER)
    except InputError as error:
        return f"The model {NAME} cannot run: {error}"
    try:
        return f"The model {NAME} is assembled, in {_open(manifest, _entry(manifest))}"
    except InputError:
        return f"The model {NAME} is not yet assembled; its first use needs {_download(manifest)}."


def _entry(manifest: Manifest) -> Path:
    return cache_folder("ready") / digest(manifest)  # It holds the hash of every other file.


def _open(manifest: Manifest, entry: Path) -> Path:
    folder = entry / NAME  # A report calls a model by its folder's name.
    try:
        states = [(folder / name).stat() for name in manifest.fetched | manifest.shipped]
        small = tuple(item for item in (manifest.fetched | manifest.shipped).items() if item[0] != WEIGHTS)
        _check(folder, small, tuple((state.st_size, state.st_ino, state.st_ctime_ns) for state in states))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    return folder


@lru_cache(maxsize=1)
def _check(folder: Path, hashes: tuple[tuple[str, str], ...], _states: object) -> None:
    """One load opens the folder several times, so a pass stands until a file is touched."""
    check_weights(folder / WEIGHTS)
    for name, expected in hashes:
        if sha256((folder / name).read_bytes()) != expected:
            raise InputError(f"{folder / name} is damaged")


def _assemble(packed: Path, manifest: Manifest, hub_options: dict[str, Any], entry: Path) -> None:
    from safetensors.numpy import load, save

    logger.info("Setting up the model %s, once. It needs %s.", NAME, _download(manifest))
    shipped = {name: _unpack(shipped_file(packed, name), expected) for name, expected in manifest.shipped.items()}
    fetched = {name: _fetch(manifest, name, hub_options) for name in manifest.fetched}
    tensors = restore(load(shipped.pop(WEIGHTS)), load(fetched.pop(WEIGHTS)), manifest.bases)
    (folder := entry / NAME).mkdir()
    for name, content in {**fetched, **shipped, WEIGHTS: save(tensors, {"format": "pt"})}.items():
        (folder / name).write_bytes(content)
    seal_weights(folder / WEIGHTS)


def _unpack(file: Path, expected: str) -> bytes:
    try:
        content = gzip.decompress(file.read_bytes())
    except (OSError, EOFError, zlib.error) as error:
        raise broken_install(file, first_line(error)) from error
    if sha256(content) != expected:
        raise broken_install(file, "it is not the one in the manifest")
    return content


def _fetch(manifest: Manifest, name: str, hub_options: dict[str, Any]) -> bytes:
    from huggingface_hub import hf_hub_download

    try:  # The client draws the progress bar. The revision is a commit, so a file in its cache needs no network.
        file = Path(hf_hub_download(manifest.encoder, name, revision=manifest.revision, **hub_options))
        content = file.read_bytes()
    except Exception as error:  # The Hub's client has many.
        raise InputError(
            f"the first use of the model {NAME} needs {_download(manifest)}, and that failed ({first_line(error)}).\n"
            "Connect to the internet, with HF_HUB_OFFLINE unset, and try again; later uses need no network. Or on "
            f"a connected machine, have `charas-fast export` write {NAME} to a folder, and give a copy as the model."
        ) from error
    if sha256(content) != manifest.fetched[name]:
        raise InputError(f"the download {file.resolve()} is damaged; delete it, and try again")
    return content


def _download(manifest: Manifest) -> str:
    return f"a download of {manifest.encoder} ({manifest.download_bytes / 1e6:.0f} MB) from the Hugging Face Hub"
