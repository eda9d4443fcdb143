"""A converted model on disk.

int8.json                             the format's version, labels, settings, and each other file's size and CRC-32
encoder.*.onnx, head.*.onnx           one layer's 8-bit weights each
embeddings.npy                        the pieces' vectors, in fp16
spellings.npy, spelling_vectors.npy   the vocabulary's words, and CharGCM's vector of each, in fp16
arrays.safetensors                    scales, biases, norms and the head's tables, in fp32
tokenizer.json                        the tokenizer
"""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.errors import InputError
from charas_fast.migrations import INT8_FORMAT, check_int8_version

FORMAT_VERSION = INT8_FORMAT
SETTINGS, ARRAYS, TOKENIZER = "int8.json", "arrays.safetensors", "tokenizer.json"
# The large tables are mapped, so that only the rows that occur take memory.
TABLES = {"pieces": "embeddings.npy", "spellings": "spellings.npy", "spelling_vectors": "spelling_vectors.npy"}
_BEFORE_WEIGHTS = b"B\x07weightsJ"  # in protobuf: the tensor's name, and the tag of its raw data

Arrays = dict[str, NDArray[Any]]


@dataclass(frozen=True)
class Int8Form:
    folder: Path
    settings: dict[str, Any]

    @classmethod
    def open(cls, folder: Path) -> "Int8Form":
        """Checks that every file is there, and of the size that it was written with."""
        try:
            settings = json.loads((folder / SETTINGS).read_bytes())
            version, sizes = settings["format_version"], dict(settings["files"])
        except (OSError, ValueError, KeyError, TypeError) as error:
            raise damaged(folder, f"{SETTINGS} cannot be read") from error
        check_int8_version(version, folder)
        for name, size in sizes.items():
            if not (folder / name).is_file() or (folder / name).stat().st_size != size:
                raise damaged(folder, f"{name} is missing or cut short")
        return cls(folder, settings)

    def arrays(self) -> Arrays:
        from safetensors.numpy import load_file

        files = {name: self.folder / file for name, file in TABLES.items() if file in self.settings["files"]}
        return load_file(self.folder / ARRAYS) | {name: np.asarray(np.load(file, "r")) for name, file in files.items()}

    def weights(self, name: str, inputs: int, outputs: int) -> NDArray[np.int8]:
        """A layer's, mapped from where they lie in its graph."""
        file = np.memmap(self.folder / product_file(name), np.int8, "r")
        length = file[:1024].tobytes().index(_BEFORE_WEIGHTS) + len(_BEFORE_WEIGHTS)
        start = length + int((file[length : length + 10] >= 0).argmax()) + 1  # A length's last byte has no top bit.
        return np.asarray(file[start : start + inputs * outputs]).reshape(inputs, outputs)


def product_file(name: str) -> str:
    return f"{name}.onnx"


def is_form(path: Path) -> bool:
    return (path / SETTINGS).is_file() and not (path / "config.json").exists()


def damaged(folder: Path, finding: str) -> InputError:
    return InputError(f"the int8 model in {folder} is damaged: {finding}; export or copy it again")
