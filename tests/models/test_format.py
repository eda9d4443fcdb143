"""What was saved in any format opens, and answers the same, in every later release. Never regenerate the folders."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from torch.testing import assert_close

from charas_fast import CharAsCBert, Example, InputError, Predictor, ops
from charas_fast.engines.int8.support import machine_problem
from charas_fast.inference.questions import texts_in_chunks

SAVED = Path(__file__).with_name("format_1")
EXPECTED = json.loads((SAVED / "expected.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("backend", ["reference", None])
@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_the_logits_are_those_it_gave_when_it_was_saved(backend, device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("needs a CUDA GPU")
    model = CharAsCBert.from_pretrained(SAVED).to(device)
    with ops.use_backend(backend):
        logits = model(**model.processor()([Example(**row["example"]) for row in EXPECTED]).to(device)).logits
    assert_close(logits.cpu(), torch.tensor([row["logits"] for row in EXPECTED]), rtol=1e-4, atol=1e-4)


@pytest.mark.slow
def test_it_opens_after_a_move_offline_with_an_empty_cache(tmp_path):
    moved = shutil.copytree(SAVED, tmp_path / "moved")
    environment = {**os.environ, "HF_HOME": str(tmp_path / "empty"), "HF_HUB_OFFLINE": "1"}
    command = [sys.executable, "-m", "charas_fast", "predict", moved, "--engine", "torch"]
    answer = json.loads(
        subprocess.check_output(command, input=json.dumps(EXPECTED[0]["example"]), env=environment, text=True)
    )
    expected = torch.tensor(EXPECTED[0]["logits"]).softmax(0).tolist()
    assert list(answer["probabilities"].values()) == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("place", ["config.json", "encoder_config", "tokenizer_config.json"])
def test_loading_runs_none_of_a_models_code(tmp_path, place):
    folder, marker = shutil.copytree(SAVED, tmp_path / "model"), tmp_path / "ran"
    (folder / "payload.py").write_text(f"open({str(marker)!r}, 'w')\nclass Payload: pass\n")
    file = folder / (place if place.endswith(".json") else "config.json")
    settings = json.loads(file.read_text())
    classes = dict.fromkeys(("AutoConfig", "AutoModel", "AutoModelForSequenceClassification"), "payload.Payload")
    settings.get(place, settings)["auto_map"] = {**classes, "AutoTokenizer": ["payload.Payload"] * 2}
    file.write_text(json.dumps(settings))
    assert type(CharAsCBert.from_pretrained(folder).encoder).__name__ == "BertModel"
    assert type(CharAsCBert.from_pretrained(folder, trust_remote_code=True)) is CharAsCBert
    assert type(Predictor.load(folder, device="cpu").model) is CharAsCBert
    assert not marker.exists()


def test_it_keeps_the_papers_form_when_it_is_saved_again(tmp_path):
    CharAsCBert.from_pretrained(SAVED).save_pretrained(tmp_path)
    config = CharAsCBert.from_pretrained(tmp_path).config
    assert (config.format_version, config.fusion, config.readout) == (1, "product", "text")


def test_a_run_stopped_in_format_1_ends_as_it_would_have(command, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(SAVED.with_name("stopped_format_1"), tmp_path / "copy"))
    assert "Resuming after step 7" in command("train", "data.jsonl", "--out", "run", "--resume").err
    losses = json.loads(Path("run/training.json").read_text())["losses"]
    assert losses == pytest.approx(json.loads(Path("losses.json").read_text()), rel=1e-4)


def test_a_stopped_run_of_format_1_keeps_its_highest_epoch(command, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(SAVED.with_name("stopped_format_1"), tmp_path / "copy"))
    monkeypatch.setattr("charas_fast.training.run._total", lambda epoch: 1 - epoch["epoch"] / 1000)
    assert "Saved epoch 1 of 2" in command("train", "data.jsonl", "--out", "run", "--resume").out


def test_format_2_finds_what_it_found_when_it_was_saved():
    folder = SAVED.with_name("format_2")
    expected = json.loads((folder / "expected.json").read_text())
    for rows, saved in zip(Predictor.load(folder, device="cpu").find(expected.keys()), expected.values(), strict=True):
        for row, was in zip(rows, saved, strict=True):
            assert (row.start, row.end, [*map(list, row.opinions)]) == (was["start"], was["end"], was["opinions"])
            assert row.probabilities == pytest.approx(was["probabilities"], abs=1e-4)


# Another instruction set rounds a few of int8's values to the next of their 256 levels.
@pytest.mark.parametrize(("name", "tolerance"), [("format_3", 1e-4), ("int8_format_3", 0.01)])
def test_format_3_keeps_its_requests_questions_and_topic_vectors(name, tolerance):
    if "int8" in name and (problem := machine_problem()):
        pytest.skip(problem)
    saved = json.loads((SAVED.with_name(name) / "expected.json").read_text())
    pipeline = replace(Predictor.load(SAVED.with_name(name), device="cpu").pipeline, gives_vectors=True)
    (answers,) = pipeline.judge(texts_in_chunks(saved["texts"], {}, saved["questions"]))
    for row, vectors, was in zip(answers.predictions(), answers.vectors, saved["rows"], strict=True):
        assert (row.start, row.end, [*map(list, row.opinions)]) == (was["start"], was["end"], was["opinions"])
        assert row.is_request is was["is_request"]
        assert row.probabilities == pytest.approx(was["probabilities"], abs=tolerance)
        assert_close(torch.tensor(vectors).float(), torch.tensor(was["vectors"]), rtol=1e-3, atol=20 * tolerance)


@pytest.mark.parametrize(("version", "message"), [(99, "format 99, .* upgrade"), ("1", "damaged"), (0, "damaged")])
def test_a_version_that_this_release_cannot_open(tmp_path, version, message):
    file = shutil.copytree(SAVED, tmp_path / "model") / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | {"format_version": version}))
    with pytest.raises(InputError, match=message):
        CharAsCBert.from_pretrained(file.parent)
