"""What is shipped of a model, and how near the assembled one comes to it."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from charas_fast import InputError
from charas_fast.ready import resolve
from charas_fast.ready.packing import pack
from tests.ready.hub import ENCODER, REVISION

pytestmark = pytest.mark.usefixtures("hub")

MOVED = "encoder.encoder.layer.0.intermediate.dense.weight"


def shipped():
    return {file.name: file.read_bytes() for file in Path("shipped").iterdir()}


def test_the_assembled_model_is_the_trained_one_but_for_rounding(trained):
    packed = pack(trained, ENCODER, REVISION, "shipped")
    folder = Path(resolve("general"))
    ours, theirs = load_file(folder / "model.safetensors"), load_file(trained / "model.safetensors")
    assert {name: (v.shape, v.dtype) for name, v in ours.items()} == {n: (v.shape, v.dtype) for n, v in theirs.items()}
    for name, values in theirs.items():
        is_exact = values.ndim < 2 or "word_embeddings" in name
        np.testing.assert_allclose(ours[name], values, rtol=0, atol=0 if is_exact else np.abs(values).max() / 250)
    for name in ("tokenizer.json", "tokenizer_config.json"):
        assert (folder / name).read_bytes() == (trained / name).read_bytes()
    config = json.loads((trained / "config.json").read_bytes())
    config["encoder_config"]["_name_or_path"] = ENCODER
    del config["auto_map"], config["requires"]  # They lead to a file of code, which is not shipped.
    assert json.loads((folder / "config.json").read_bytes()) == config
    assert 0 < packed.error < 0.01


def test_a_tighter_limit_is_met_with_a_longer_step(trained):
    roomy = pack(trained, ENCODER, REVISION, "shipped")
    Path("shipped/README.md").write_text(card := "A card. " * 5000)
    limit = roomy.size + len(card) - 25_000  # of some 57,000 weights at 8 bits
    tight = pack(trained, ENCODER, REVISION, "shipped", limit=limit)
    assert limit - 1000 < tight.size == sum(map(len, shipped().values())) <= limit
    assert Path("shipped/README.md").read_text() == card
    ours, theirs = (load_file(Path(folder, "model.safetensors"))[MOVED] for folder in (resolve("general"), trained))
    assert (ours - theirs).std() / 0.005 == pytest.approx(tight.error, rel=0.1)
    assert roomy.error < tight.error < 0.1


def test_a_model_that_cannot_fit_is_refused_and_the_old_one_stays(trained):
    size, before = pack(trained, ENCODER, REVISION, "shipped").size, shipped()
    with pytest.raises(InputError, match="make its head smaller"):
        pack(trained, ENCODER, REVISION, "shipped", limit=size - 30_000)
    assert shipped() == before


def test_a_tokenizer_is_shipped_only_if_the_hub_lacks_it(trained, hub):
    (hub.folder / "tokenizer.json").unlink()
    pack(trained, ENCODER, REVISION, "shipped")
    assert "tokenizer.json.gz" in shipped()
    assert Path(resolve("general"), "tokenizer.json").read_bytes() == (trained / "tokenizer.json").read_bytes()
    shutil.copy(trained / "tokenizer.json", hub.folder)
    pack(trained, ENCODER, REVISION, "shipped")
    assert "tokenizer.json.gz" not in shipped()


def test_packing_again_gives_the_same_bytes(trained):
    pack(trained, ENCODER, REVISION, "shipped")
    first = shipped()
    pack(trained, ENCODER, REVISION, "shipped")
    assert shipped() == first


def test_mistakes(trained, hub):
    with pytest.raises(InputError, match="whole hash"):
        pack(trained, ENCODER, "main", "shipped")
    with pytest.raises(InputError, match="not a trained CharAs-CBert"):
        pack(hub.folder, ENCODER, REVISION, "shipped")
    with pytest.raises(InputError, match="no part of a packed model"):
        pack(trained, ENCODER, REVISION, hub.folder)
    save_file({"other": np.zeros(3)}, hub.folder / "model.safetensors")
    with pytest.raises(InputError, match=f"did not start from {ENCODER}"):
        pack(trained, ENCODER, REVISION, "shipped")
