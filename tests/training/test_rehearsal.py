"""A model that learns further is held to its earlier answers on other texts."""

import json
import shutil
import signal
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

from bench.general.feedback.texts import read_feedback
from charas_fast import InputError, Predictor, read_examples, train
from charas_fast.training import run
from charas_fast.training.anchor import Anchor
from charas_fast.training.batches import Batches, MixedBatches
from charas_fast.training.rehearsal import SHIPPED_TEXTS
from tests.cli.runs import record, write
from tests.cli.test_resume import assert_same_run, before_call

pytestmark = pytest.mark.usefixtures("fresh_process")

RELEASE = Path(__file__).parents[1] / "models" / "release_0_1"
START = RELEASE / "run"  # It finds opinions.
QUICK = {"start_from": "start", "epochs": 2, "device": "cpu", "precision": "fp32"}
SPANISH = [
    "La comida es muy buena, pero el servicio es lento.",
    "El hotel está muy lejos de la playa y de las tiendas.",
]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch, sample):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(START, "start")
    write(Path("fixed.jsonl"), [example for example in sample if example.label == "negative"][:30])


@pytest.fixture
def rehearsed(monkeypatch):
    """The texts that runs have drawn their rehearsed batches from."""
    texts, fit = [], run.fit

    def noting(recipe, accelerator, data, *others, **options):
        texts.extend(example.text for example in data.rehearsed)
        return fit(recipe, accelerator, data, *others, **options)

    monkeypatch.setattr(run, "fit", noting)
    return texts


def configure(**settings):
    file = Path("start/config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


def test_it_learns_complaints_and_strays_less_on_other_texts(sample):
    def negative(model, examples):
        return np.array([row.probabilities["negative"] for row in Predictor.load(model).predict(examples)])

    ratios = {"off": 0, "on": 1, "more": 3}
    for out, ratio in ratios.items():
        train("fixed.jsonl", out, **QUICK | {"epochs": 6}, learning_rate=3e-3, start_share=0, rehearsal=ratio)
    off, on, more = (abs(negative(out, sample[-100:]) - negative("start", sample[-100:])).mean() for out in ratios)
    assert off > 1.5 * on > 3 * more
    taught = read_examples("fixed.jsonl")
    assert negative("on", taught).mean() > negative("start", taught).mean()


def test_it_adds_steps_and_leaves_the_counts_and_validation_alone(rehearsed):
    results = [train("fixed.jsonl", "off", **QUICK, rehearsal=0)]
    assert not rehearsed
    results += [train("fixed.jsonl", "on", **QUICK), train("fixed.jsonl", "more", **QUICK, rehearsal=3)]
    shipped = SHIPPED_TEXTS.read_text(encoding="utf-8").replace('""', '"')
    assert rehearsed
    assert all(sentence in shipped for sentence in rehearsed)
    off, on, more = records = [record(result.folder) for result in results]
    assert [len(own["losses"]) / len(off["losses"]) for own in records] == [1, 2, 4]
    assert off["data"] == on["data"] == more["data"]
    assert off["before"] == on["before"]
    assert off["valid"]["examples"] == on["valid"]["examples"]


@pytest.mark.parametrize("how", [{}, {"precision": "bf16"}, {"freeze_encoder": True}])
def test_a_model_that_has_not_moved_has_nothing_to_rehearse(how):
    """Its temperature and its dropout are no movement."""
    configure(readout_temperature=2.0)
    train("fixed.jsonl", "mine", **QUICK | how, learning_rate=1e-12, encoder_learning_rate=1e-12)
    losses = record(Path("mine"))["losses"]
    assert max(map(abs, losses[1::2])) < 1e-4 < min(losses[::2])


@pytest.mark.parametrize("by_sentence", [False, True])
def test_it_is_held_to_both_aspects_and_opinions(monkeypatch, by_sentence):
    known, loss = [], Anchor.loss

    def noting(anchor, wrapped, arguments):
        known.append(arguments["layout"].opinion_targets.is_known[:, :, 0].all())
        return loss(anchor, wrapped, arguments)

    monkeypatch.setattr(Anchor, "loss", noting)
    configure(by_sentence=by_sentence)
    train("fixed.jsonl", "mine", **QUICK | {"epochs": 1})
    assert known
    assert all(known)


def test_it_rehearses_untidy_texts_while_it_gains_questions_and_requests():
    configure(by_sentence=False)
    asked = [replace(own, question="What was bad?", request=True) for own in read_examples("fixed.jsonl")]
    Path("raw.txt").write_text("\n".join(["https://a.example/b", "<br>", "The lid is nice. " * 400]))
    train(asked, "mine", **QUICK, rehearse_on="raw.txt", batch_size=1, freeze_embeddings=False)
    config = json.loads(Path("mine/config.json").read_text())
    assert config["reads_questions"]
    assert config["finds_requests"]


def test_each_epoch_has_all_the_own_batches_and_other_rehearsed_ones(sample):
    model, sample = Predictor.load("start").model, [example for example in sample if example.label != "neutral"]
    own, others = (Batches(part, model.processor(), model.config, 8, seed=0) for part in (sample[:24], sample[24:400]))
    mixed = MixedBatches(own, others, 1)

    def texts(batches, epoch):
        return [part.plans.texts.tolist() for part in batches.parts(epoch, 0, 1)]

    assert len(mixed) == len(texts(mixed, 1))
    assert texts(mixed, 1)[::2] == texts(own, 1)
    assert texts(mixed, 1)[1::2] == texts(others, 1)[: len(own)] != texts(mixed, 2)[1::2]


def test_the_users_own_texts_are_rehearsed_unless_they_are_labelled_or_foreign(command, rehearsed, sample):
    write(Path("test.jsonl"), sample[-5:])
    fresh = ["The lid is nice.", "It came on Monday."]
    labelled = [example.text.upper() for example in read_examples("fixed.jsonl") + sample[-5:]]
    Path("raw.txt").write_text("\n".join([*labelled, *fresh, "N/A", *SPANISH]), encoding="utf-8")
    options = ["--start-from", "start", "--epochs", 1, "--test", "test.jsonl", "--rehearse-on", "raw.txt"]
    done = command("train", "fixed.jsonl", "--out", "mine", *options)
    assert done.status == 0, done.err
    assert sorted(rehearsed) == sorted(fresh)
    assert "2 texts are not rehearsed, since they are not in English" in done.err
    with pytest.raises(InputError, match="no text is left to rehearse"):
        train("fixed.jsonl", "other", **QUICK, rehearse_on="fixed.jsonl")


def test_a_model_without_english_rehearses_only_texts_in_its_language(rehearsed, caplog):
    configure(languages=["es"])
    with caplog.at_level("INFO", "charas_fast"):
        train("fixed.jsonl", "plain", **QUICK)
    assert not rehearsed
    assert "`rehearse_on` takes texts in Spanish" in caplog.text
    with pytest.raises(InputError, match="the shipped texts are in English"):
        train("fixed.jsonl", "refused", **QUICK, rehearsal=1)
    Path("raw.txt").write_text("\n".join([*SPANISH, "The lid is nice, and it was on time."]), encoding="utf-8")
    train("fixed.jsonl", "own", **QUICK, rehearse_on="raw.txt")
    assert sorted(rehearsed) == sorted(SPANISH)


def test_a_resumed_run_rehearses_the_same_texts_or_is_refused(monkeypatch, sample):
    def write_texts(examples):
        Path("raw.txt").write_text("\n".join(example.text for example in examples), encoding="utf-8")

    write_texts(sample[-300:])
    train("fixed.jsonl", "whole", **QUICK, rehearse_on="raw.txt")
    before_call(monkeypatch, torch.optim.AdamW, "zero_grad", 5, lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train("fixed.jsonl", "broken", **QUICK, rehearse_on="raw.txt")
    write_texts(sample[-200:])
    with pytest.raises(InputError, match="the texts that it rehearsed were others"):
        train("fixed.jsonl", "broken", resume=True)
    write_texts(sample[-300:])
    train("fixed.jsonl", "broken", resume=True)
    assert_same_run(Path("whole"), Path("broken"))


def test_a_stopped_run_of_the_first_release_goes_on_without_rehearsal(monkeypatch):
    train("fixed.jsonl", "whole", **QUICK, rehearsal=0)
    before_call(monkeypatch, torch.optim.AdamW, "zero_grad", 3, lambda *_: signal.raise_signal(signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        train("fixed.jsonl", "broken", **QUICK, rehearsal=0)
    file, released = Path("broken/.unfinished/training.json"), record(START / ".unfinished")
    saved = {key: value for key, value in record(file.parent).items() if key in (*released, "start_sha256")}
    file.write_text(json.dumps(saved | {"settings": {name: saved["settings"][name] for name in released["settings"]}}))
    train("fixed.jsonl", "broken", **QUICK, resume=True)
    assert_same_run(Path("whole"), Path("broken"))


def test_what_cannot_be_rehearsed_is_refused(saved_model):
    for cause, changes in {
        "finds no opinions": {"start_from": saved_model, "rehearsal": 1},
        "0 or more": {"rehearsal": -1},
        "`rehearsal` needs `start_from`": {"start_from": None, "rehearsal": 1},
        "above 0": {"rehearsal": 0, "rehearse_on": "fixed.jsonl"},
        "no such file": {"rehearse_on": "lost.csv"},
    }.items():
        with pytest.raises(InputError, match=cause):
            train("fixed.jsonl", "mine", **QUICK | changes)
    assert not Path("mine").exists()


def test_no_shipped_text_is_of_a_kind_that_is_set_aside():
    set_aside = {text.marked.text for text in read_feedback("validation") if len(text.marked.text) > 40}
    assert set_aside.isdisjoint(example.text for example in read_examples(SHIPPED_TEXTS))
