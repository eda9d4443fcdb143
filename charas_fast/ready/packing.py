"""Writes a trained model as the package ships it: the head, and the encoder's difference from the Hub's.

All of the difference is rounded to one step, the finest that fits, and Huffman-coded. For the same size that leaves
less error than four bits with a scale for each group, and a layer that training moved little takes little room.
"""

import gzip
import json
import logging
import math
import os
import re
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load, save

from charas_fast.checksums import check_weights
from charas_fast.errors import InputError
from charas_fast.model_files import MODEL_FILES, check_model_path, not_fetched, trained_config
from charas_fast.ready.shipment import (
    CODES,
    FOLDER,
    MANIFEST,
    STEPS,
    WEIGHTS,
    Manifest,
    Tensors,
    restore,
    sha256,
    shipped_file,
)
from charas_fast.storage import drafting_folder, writing_model

logger = logging.getLogger(__name__)

LIMIT = 15_000_000  # bytes in the folder
_CARD, _CARD_ROOM = "README.md", 32_000  # The card is written later, from the packed model's scores.
_FEWEST_ROUNDED = 4096  # Smaller matrices, biases and norms are kept exactly.
_COARSEST, _FINEST = 1.0, 1 / 64  # steps, over the difference's root mean square: about 2 and 8 bits a weight
_HALVINGS = 8


class Packed(NamedTuple):
    size: int  # bytes in the folder
    error: float  # what rounding lost of the encoder's difference, as a share of its norm


def pack(
    model_folder: str | os.PathLike[str],
    encoder: str,
    revision: str,
    out: str | os.PathLike[str] = FOLDER,
    *,
    limit: int = LIMIT,
) -> Packed:
    """Replace the packed model in `out`. `encoder`, at the commit `revision`, is what the model started from."""
    source, out = Path(model_folder).absolute(), Path(out)
    files = _model_files(source)
    files["config.json"] = _naming(files["config.json"], encoder)
    hub_files = _encoder_files(encoder, revision, list(files))
    fetched = {name: content for name, content in hub_files.items() if name == WEIGHTS or content == files[name]}
    tensors, originals = load(files.pop(WEIGHTS)), load(fetched[WEIGHTS])
    small = {name: content for name, content in files.items() if name not in fetched}
    bases = _match(tensors, originals, encoder)
    manifest = Manifest(encoder, revision, sum(map(len, fetched.values())), _hashes(fetched), _hashes(small), bases)

    written = {shipped_file(out, name): gzip.compress(content, mtime=0) for name, content in small.items()}
    earlier = _earlier_files(out)
    card = (out / _CARD).stat().st_size if (out / _CARD).exists() else 0
    manifest_size = len(replace(manifest, shipped=_hashes({**small, WEIGHTS: b""})).to_bytes())
    others = sum(map(len, written.values())) + manifest_size + max(card, _CARD_ROOM)
    started = restore({}, originals, bases)
    weights, error = _fit(tensors, started, limit - others)
    written[shipped_file(out, WEIGHTS)] = _compress(weights)
    if (size := others + len(written[shipped_file(out, WEIGHTS)])) > limit:
        cause = f"takes {size:,} bytes even at about two bits a weight, and the limit is {limit:,}"
        raise InputError(f"{source} {cause}; make its head smaller, or freeze more of its encoder")
    written[out / MANIFEST] = replace(manifest, shipped=_hashes({**small, WEIGHTS: weights})).to_bytes()

    outdated = [file.name for file in earlier]
    with writing_model(out), drafting_folder(out, last=MANIFEST, outdated=lambda _: outdated) as draft:
        for file, content in written.items():
            (draft / file.name).write_bytes(content)
    packed = Packed(sum(map(len, written.values())) + card, error)
    logger.info("Wrote %d bytes to %s. Rounding lost %.1f%% of the difference.", packed.size, out, 100 * error)
    return packed


def _model_files(source: Path) -> dict[str, bytes]:
    check_model_path(source)
    trained_config(json.loads((source / "config.json").read_bytes()), source)
    check_weights(source / WEIGHTS)
    return {file.name: file.read_bytes() for pattern in MODEL_FILES for file in sorted(source.glob(pattern))}


def _naming(saved: bytes, encoder: str) -> bytes:
    """The configuration with the encoder's name on the Hub, in place of a folder of whoever trained it."""
    config = json.loads(saved)
    for name in ("auto_map", "requires"):  # They lead to a file of code, which is not shipped.
        config.pop(name, None)
    config["encoder_config"]["_name_or_path"] = encoder
    return json.dumps(config, indent=2).encode()


def _encoder_files(encoder: str, revision: str, names: list[str]) -> dict[str, bytes]:
    """Those of these files that the encoder has."""
    from huggingface_hub import hf_hub_download
    from huggingface_hub.errors import RemoteEntryNotFoundError

    if not re.fullmatch("[0-9a-f]{40}", revision):
        raise InputError(f"the revision must be a commit's whole hash, which cannot move; got {revision!r}")
    found = {}
    for name in names:
        try:
            found[name] = Path(hf_hub_download(encoder, name, revision=revision)).read_bytes()
        except Exception as error:  # The Hub's client has many.
            if name == WEIGHTS or not isinstance(error, RemoteEntryNotFoundError):
                raise not_fetched(encoder, error) from error
    return found


def _earlier_files(out: Path) -> list[Path]:
    files = [file for file in out.glob("*") if file.name != _CARD]
    if strangers := [file.name for file in files if file.name != MANIFEST and file.suffix != ".gz"]:
        raise InputError(f"{out} holds {strangers[0]}, which is no part of a packed model")
    return files


def _match(tensors: Tensors, originals: Tensors, encoder: str) -> dict[str, str]:
    """A checkpoint may put its family's name first, and may call a norm's tensors by their old names."""
    known: dict[str, str] = {}
    for name in originals:
        usual = name.replace("LayerNorm.gamma", "LayerNorm.weight").replace("LayerNorm.beta", "LayerNorm.bias")
        known |= {"encoder." + usual.partition(".")[2]: name, "encoder." + usual: name}
    bases = {name: known.get(name, "") for name in sorted(tensors) if name.startswith("encoder.")}
    for name, base in bases.items():
        if not base or originals[base].shape != tensors[name].shape:
            raise InputError(f"the model did not start from {encoder}, which has no tensor like its {name}")
    return bases


def _fit(tensors: Tensors, started: Tensors, room: int) -> tuple[bytes, float]:
    """The shipped weights at the finest step that fits, else at the coarsest; and the share of the difference lost."""
    fixed, differences = {}, {}
    for name, values in tensors.items():
        if not np.isfinite(values).all():
            raise InputError(f"the model's {name} is not all finite")
        if name in started and np.array_equal(values, started[name]):
            continue
        if values.dtype.kind != "f" or values.ndim != 2 or values.size < _FEWEST_ROUNDED:
            fixed[name] = values
        elif name in started:
            differences[name] = values - started[name]
        else:
            fixed |= _rounded(name, values, 0)
    if not differences:
        return save(fixed), 0.0

    def at(step: float) -> Tensors:
        return {key: part for name, values in differences.items() for key, part in _rounded(name, values, step).items()}

    spread = _root_mean_square(list(differences.values()))
    fine, coarse = _FINEST * spread, _COARSEST * spread
    for _ in range(_HALVINGS):
        middle = math.sqrt(fine * coarse)
        fine, coarse = (fine, middle) if len(_compress(save(fixed | at(middle)))) <= room else (middle, coarse)
    rounded = at(coarse)
    lost = [values - differences[name] for name, values in restore(rounded, {}, {}).items()]
    return save(fixed | rounded), _root_mean_square(lost) / spread


def _rounded(name: str, matrix: NDArray[Any], step: float) -> Tensors:
    """A row that would not fit in 8 bits takes a longer step."""
    reach = np.abs(matrix).max(1, keepdims=True).astype(np.float32)
    steps = np.maximum(reach / 127, np.float32(max(step, 1e-30)))
    return {name + CODES: np.rint(matrix / steps).astype(np.int8), name + STEPS: steps}


def _compress(weights: bytes) -> bytes:
    """gzip that looks only for runs: the codes repeat by chance alone, and such a match costs more than it saves."""
    compressor = zlib.compressobj(wbits=16 + zlib.MAX_WBITS, memLevel=9, strategy=zlib.Z_RLE)
    return compressor.compress(weights) + compressor.flush()


def _root_mean_square(arrays: list[NDArray[Any]]) -> float:
    return math.sqrt(sum(np.square(a).sum(dtype=np.float64) for a in arrays) / sum(a.size for a in arrays))


def _hashes(files: dict[str, bytes]) -> dict[str, str]:
    return {name: sha256(content) for name, content in files.items()}
