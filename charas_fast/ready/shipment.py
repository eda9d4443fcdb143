"""The files that the package holds of the ready model, which `packing` writes and `assembly` reads.

`manifest.json` names the encoder, and lists each file of the model with its origin. A file that the Hub does not have
is shipped in gzip. The shipped weights hold each tensor under its own name, or a matrix as `NAME:codes` and
`NAME:steps`, whose product is added to the encoder's matrix, if there is one. What training left alone is left out.
"""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.errors import InputError, first_line

NAME = "general"
FOLDER = Path(__file__).with_name(NAME)
EARLIER = {"general@0.1.0": "352f203affa4d4a3ce49cf04d1a72664"}  # each release's model, and its entry in the cache
MANIFEST, WEIGHTS = "manifest.json", "model.safetensors"
CODES, STEPS = ":codes", ":steps"

Tensors = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Manifest:
    encoder: str
    revision: str
    download_bytes: int
    fetched: dict[str, str]  # each file of the encoder's that is used, and its SHA-256
    shipped: dict[str, str]  # likewise for the files beside the manifest, before compression
    bases: dict[str, str]  # for a tensor of the model, the name of the encoder's that it started as

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        try:
            return cls(**json.loads((folder / MANIFEST).read_bytes()))
        except (OSError, ValueError, TypeError) as error:
            raise broken_install(folder / MANIFEST, first_line(error)) from error

    def to_bytes(self) -> bytes:
        return (json.dumps(asdict(self), indent=1) + "\n").encode()


def shipped_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.gz"


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def restore(shipped: Tensors, encoder: Tensors, bases: dict[str, str]) -> Tensors:
    """The model's tensors."""
    tensors = {name: encoder[base].astype(np.float32, copy=False) for name, base in bases.items()}
    for key, values in shipped.items():
        if (name := key.removesuffix(CODES)) != key:
            tensors[name] = tensors.get(name, 0) + values * shipped[name + STEPS]
        elif not key.endswith(STEPS):
            tensors[key] = values
    return tensors


def broken_install(file: Path, cause: str) -> InputError:
    return InputError(f"the ready model's file {file} is missing or damaged ({cause}); install charas-fast again")
