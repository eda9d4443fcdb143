import copy
import json
import pickle
import shutil
from importlib.util import find_spec
from pathlib import Path

import pytest
import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file, save_file
from torch.testing import assert_close
from transformers import AutoModelForSequenceClassification

from charas_fast import CharAsCBert, InputError
from charas_fast.text.spelling import ALPHABET
from tests.tiny import new_model


def assert_encoder_is_the_checkpoint(model, weights_file, prefix):
    checkpoint = {
        name.removeprefix(prefix).replace(".gamma", ".weight").replace(".beta", ".bias"): tensor
        for name, tensor in load_file(weights_file).items()
        if name.startswith(prefix) and "pooler" not in name
    }
    assert len(checkpoint) > 20
    assert_close(dict(model.encoder.state_dict()), checkpoint, rtol=0, atol=0)


@pytest.mark.parametrize(("family", "prefix"), [("encoder", "bert."), ("byte_level_encoder", "roberta.")])
def test_every_encoder_weight_is_the_checkpoints(request, family, prefix):
    folder = request.getfixturevalue(family)
    assert_encoder_is_the_checkpoint(new_model(folder), Path(folder, "model.safetensors"), prefix)


@pytest.mark.slow
def test_every_weight_of_bert_base_is_the_checkpoints():
    name = "google-bert/bert-base-uncased"
    model = CharAsCBert.from_pretrained(name, num_labels=3)
    assert_encoder_is_the_checkpoint(model, hf_hub_download(name, "model.safetensors"), "bert.")


def test_the_head_starts_as_designed(encoder):
    model = CharAsCBert.from_pretrained(encoder, num_labels=5)
    head = model.classifier
    assert head.readout.weight.shape == (5, 5400)
    assert head.birm.u.shape == (5, 600)
    assert_close(head.birm.u.flatten().sort().values, torch.linspace(0, 1, 3000), rtol=0, atol=0.06)
    assert not head.sam.gate_weight.any()
    assert (head.sam.gate_bias == 1).all()
    table, ids = model.get_input_embeddings().weight, model.tokenizer.convert_tokens_to_ids
    for character, piece in (("a", "a"), ("Q", "q"), ("!", "!"), (" ", "[UNK]")):
        assert torch.equal(head.character_nodes.symbols[ALPHABET.index(character)], table[ids(piece)])
    assert torch.equal(head.character_nodes.symbols[-1], table[ids("[UNK]")])


@pytest.mark.parametrize("family", ["encoder", "byte_level_encoder"])
@pytest.mark.parametrize("loader", [CharAsCBert, AutoModelForSequenceClassification])
def test_a_saved_model_comes_back_whole(request, family, loader, sample, tmp_path):
    model = new_model(request.getfixturevalue(family), pairing="siamese", class_weights=[1.0, 2.0, 3.0])
    for parameter in model.parameters():
        torch.nn.init.normal_(parameter, std=0.3)
    model.save_pretrained(tmp_path)
    assert {file.suffix for file in tmp_path.iterdir()} == {".json", ".py", ".safetensors"}
    loaded = loader.from_pretrained(tmp_path)
    assert_close(dict(loaded.state_dict()), dict(model.state_dict()), rtol=0, atol=0)
    assert_close(dict(loaded.named_buffers()), dict(model.named_buffers()), rtol=0, atol=0)
    assert loaded(**loaded.processor()(sample[:6])).loss == model(**model.processor()(sample[:6])).loss


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda model: pickle.loads(pickle.dumps(model))])
def test_copies_answer_alike(encoder, clone):
    model = new_model(encoder)
    batch = model.tokenizer(["the fan is loud"], ["fan"], return_tensors="pt")
    assert torch.equal(model(**batch).logits, clone(model)(**batch).logits)


def cut(name):
    return lambda folder: (folder / name).write_bytes((folder / name).read_bytes()[:-200])


def drop_a_tensor(folder):
    tensors = load_file(folder / "model.safetensors")
    del tensors[next(name for name in tensors if "query.weight" in name)]
    save_file(tensors, folder / "model.safetensors")


def raise_version(folder):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, "format_version": 99}))


def pickle_weights(folder):
    torch.save(load_file(folder / "model.safetensors"), folder / "pytorch_model.bin")
    (folder / "model.safetensors").unlink()


DAMAGE = [
    (cut("model.safetensors"), "cannot load the"),
    (cut("config.json"), r"cannot read .*config\.json"),
    (cut("tokenizer.json"), "cannot load the tokenizer"),
    (drop_a_tensor, "lacks 1 of the model's tensors"),
    (lambda folder: (folder / "model.safetensors").unlink(), "cannot load the"),
    (lambda folder: (folder / "config.json").unlink(), r"no config\.json"),
    (lambda folder: [file.unlink() for file in folder.glob("tokenizer*")], "tokenizer"),
    (shutil.rmtree, "there is no folder"),
]


@pytest.mark.parametrize(
    ("kind", "damage", "message"),
    [(kind, *case) for kind in ("encoder", "saved_model") for case in DAMAGE]
    + [("saved_model", pickle_weights, "cannot load the weights")]
    + [("saved_model", raise_version, "saved in format 99, and this release reads")],
)
def test_a_damaged_folder_is_named(request, kind, damage, message, tmp_path):
    folder = shutil.copytree(request.getfixturevalue(kind), tmp_path / "model")
    damage(folder)
    with pytest.raises(InputError, match=message):
        CharAsCBert.from_pretrained(folder)


def test_a_sentencepiece_tokenizer_names_the_packages_that_it_needs(tmp_path):
    """DeBERTa-v3 has such a file, and no tokenizer.json."""
    if find_spec("sentencepiece"):
        pytest.skip("sentencepiece is installed")
    (tmp_path / "config.json").write_text('{"model_type": "deberta-v2"}')
    (tmp_path / "spm.model").write_bytes(b"\n\x0e\n\x05[PAD]")
    with pytest.raises(InputError, match="pip install sentencepiece protobuf"):
        CharAsCBert.from_pretrained(tmp_path)
