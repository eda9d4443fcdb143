"""Gives the weights that transformers saves a checksum, and checks those that it loads."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError
from transformers.utils import cached_file

from charas_fast.checksums import check_weights, seal_weights
from charas_fast.errors import InputError, first_line


@contextmanager
def sealing(folder: str | os.PathLike[str], is_main_process: bool) -> Iterator[None]:
    """Around a save: the weights that it wrote get their checksums, and a failure names the folder."""
    if not is_main_process or (torch.distributed.is_initialized() and torch.distributed.get_rank()):
        yield  # transformers writes nothing here.
        return
    before = _states(Path(folder))
    try:
        yield
        for file, _ in _states(Path(folder)) - before:
            seal_weights(file)
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot write the model to {folder}: {first_line(error)}") from error


def check_loaded(source: str | os.PathLike[str], variant: str | None, **hub_options: Any) -> None:
    """Refuse damaged weights, among the files that transformers has just loaded from a folder or the Hub."""
    options = {**hub_options, "local_files_only": True, "force_download": False}

    def find(name: str) -> Path | None:
        try:
            return Path(found) if (found := cached_file(source, name, **options)) else None
        except OSError:
            return None

    infix = f".{variant}" if variant else ""
    files = [find(f"model{infix}.safetensors")]
    if not files[0] and (index := find(f"model.safetensors.index{infix}.json")):
        files = [find(name) for name in sorted(set(json.loads(index.read_bytes())["weight_map"].values()))]
    for file in filter(None, files):
        check_weights(file)


def _states(folder: Path) -> set[tuple[Path, tuple[int, int]]]:
    return {(file, (file.stat().st_ino, file.stat().st_ctime_ns)) for file in folder.glob("model*.safetensors")}
