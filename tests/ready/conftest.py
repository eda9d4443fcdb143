import shutil
from pathlib import Path

import pytest

from charas_fast.ready import shipment
from charas_fast.ready.packing import pack
from tests import tiny
from tests.ready.hub import ENCODER, REVISION, Hub


@pytest.fixture(scope="session")
def hub_encoder(tmp_path_factory):
    """Wide enough that its matrices are rounded."""
    sizes = {"hidden_size": 64, "intermediate_size": 256}
    return Path(tiny.save_encoder(tmp_path_factory.mktemp("hub"), tiny.wordpiece_tokenizer(), **sizes))


@pytest.fixture(scope="session")
def trained(hub_encoder, tmp_path_factory):
    """A model whose encoder has moved from the Hub's, but for its word embeddings."""
    import torch

    settings = {"task": "aspect", "pairing": "span", "finds_aspects": True}
    model, folder = tiny.new_model(hub_encoder, **settings), tmp_path_factory.mktemp("trained")
    for name, weights in model.encoder.named_parameters():
        if "word_embeddings" not in name:
            weights.data += 0.005 * torch.randn_like(weights)
    model.save_pretrained(folder)
    return folder


@pytest.fixture
def hub(hub_encoder, tmp_path, monkeypatch):
    """Tests run in an empty folder, with an empty cache, and with the ready model's files in ./shipped."""
    served = Hub(shutil.copytree(hub_encoder, tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.hf_hub_download", served.download)
    monkeypatch.setattr(shipment, "FOLDER", tmp_path / "shipped")
    monkeypatch.setenv("CHARAS_FAST_CACHE", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    return served


@pytest.fixture
def general(hub, trained):
    pack(trained, ENCODER, REVISION, "shipped")
    hub.asked.clear()
