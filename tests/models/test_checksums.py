"""Damaged weights are refused, and do not answer wrongly."""

import shutil
from pathlib import Path

import pytest
from safetensors import SafetensorError

from charas_fast import CharAsCBert, InputError, Predictor
from tests.tiny import new_model, zero_second_half

DAMAGED = r"safetensors is damaged: its weights do not match their checksum"


@pytest.mark.parametrize("engine", ["torch", "int8"])
def test_no_engine_opens_damaged_weights(saved_model, engine, tmp_path):
    folder = shutil.copytree(saved_model, tmp_path / "model")
    zero_second_half(folder / "model.safetensors")
    with pytest.raises(InputError, match=DAMAGED):
        Predictor.load(folder, engine=engine)


@pytest.mark.parametrize("variant", [None, "other"])
@pytest.mark.parametrize("shard_size", ["50GB", "100KB"])
def test_shards_variants_and_subfolders_are_checked(encoder, variant, shard_size, tmp_path):
    new_model(encoder).save_pretrained(tmp_path / "inner", variant=variant, max_shard_size=shard_size)
    CharAsCBert.from_pretrained(tmp_path, subfolder="inner", variant=variant)
    zero_second_half(max(tmp_path.glob("inner/*.safetensors")))
    with pytest.raises(InputError, match=DAMAGED):
        CharAsCBert.from_pretrained(tmp_path, subfolder="inner", variant=variant)


def test_a_model_from_the_hubs_cache_is_checked(saved_model, tmp_path):
    home, commit = tmp_path / "models--someone--model", "0" * 40
    folder = shutil.copytree(saved_model, home / "snapshots" / commit)
    zero_second_half(folder / "model.safetensors")
    with pytest.raises(InputError, match=DAMAGED):
        CharAsCBert.from_pretrained("someone/model", cache_dir=tmp_path, revision=commit, local_files_only=True)


def test_saving_does_not_vouch_for_files_that_it_did_not_write(saved_model, tmp_path):
    folder = shutil.copytree(saved_model, tmp_path / "model")
    zero_second_half(folder / "model.safetensors")
    CharAsCBert.from_pretrained(saved_model).save_pretrained(folder, variant="other")
    with pytest.raises(InputError, match=DAMAGED):
        CharAsCBert.from_pretrained(folder)


def test_a_model_saved_over_a_damaged_one_has_its_own_checksum(saved_model, tmp_path):
    folder = shutil.copytree(saved_model, tmp_path / "model")
    zero_second_half(folder / "model.safetensors")
    CharAsCBert.from_pretrained(saved_model).save_pretrained(folder)
    assert (folder / "model.safetensors").read_bytes() == Path(saved_model, "model.safetensors").read_bytes()


def test_a_failed_save_names_the_folder(encoder, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise SafetensorError("I/O error: No space left on device")

    monkeypatch.setattr("transformers.modeling_utils.safe_save_file", fail)
    with pytest.raises(InputError, match=f"cannot write the model to .*{tmp_path.name}: .*No space"):
        new_model(encoder).save_pretrained(tmp_path)
