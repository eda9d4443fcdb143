import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch

from charas_fast import Example, InputError, Predictor, train
from tests.cli.runs import weights, write

SMALL = {"epochs": 1, "batch_size": 16, "head_size": 40, "precision": "fp32", "device": "cpu"}


def test_it_trains_what_the_command_trains(command, encoder, sample, tmp_path):
    data, test = write(tmp_path / "train.jsonl", sample[:90]), write(tmp_path / "test.jsonl", sample[90:120])
    flags = [word for name, value in SMALL.items() for word in (f"--{name.replace('_', '-')}", value)]
    done = command("train", data, "--test", test, "--out", tmp_path / "a", "--encoder", encoder, "--json", *flags)
    shown = json.loads(done.out)

    for name, given, given_test in (("file", data, test), ("list", sample[:90], iter(sample[90:120]))):
        result = train(given, tmp_path / name, test=given_test, encoder=encoder, **SMALL)
        assert (result.folder, result.epoch, result.epochs) == (tmp_path / name, 1, 1)
        assert (result.valid.to_dict(), result.test.to_dict()) == (shown["valid"], shown["test"])
        torch.testing.assert_close(weights(result.folder), weights(tmp_path / "a"), rtol=0, atol=0)


def test_validation_and_test_data_may_be_lists_of_files(encoder, sample, tmp_path):
    parts = [write(tmp_path / f"{start}.jsonl", sample[start : start + 10]) for start in (100, 200, 300)]
    result = train(sample[:60], tmp_path / "model", valid=[str(parts[0])], test=parts[1:], encoder=encoder, **SMALL)
    assert (result.valid.examples, result.test.examples) == (10, 20)


def test_the_caller_can_go_on_and_train_again(encoder, sample, tmp_path):
    unplaced = [Example(example.text, example.aspect, label=example.label) for example in sample[:60]]
    for precision in ("bf16", "fp32"):
        settings = SMALL | {"precision": precision, "device": torch.device("cpu"), "seed": np.int64(3)}
        result = train(unplaced, tmp_path / precision, encoder=tmp_path.joinpath(encoder), **settings)
        assert json.loads((result.folder / "training.json").read_text())["hardware"]["precision"] == precision
        assert not torch.are_deterministic_algorithms_enabled()
    assert Predictor.load(result.folder).model.config.pairing == "span"


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ("sample", {"epochs": 0}, "`epochs` must be a whole number from 1 up"),
        ("sample", {"batch_size": 2.5}, "`batch_size` must be"),
        ("sample", {"class_weights": np.array([1, 2, 3])}, "`class_weights` must be True or False, got [1, 2, 3]"),
        ("sample", {"find_aspects": "no"}, "`find_aspects` must be True or False"),
        ("sample", {"learning_rate": "1e-3"}, "`learning_rate` must be a number"),
        ("sample", {"encoder": None}, "`encoder` must be a string"),
        ("sample", {"seed": 2**40}, "`seed` must be at most"),
        ("sample", {"warmup_share": 5}, "`warmup_share` must lie from 0 to 1"),
        ("sample", {"weight_decay": -1}, "`weight_decay` must be 0 or more"),
        ("sample", {"max_grad_norm": 0}, "`max_grad_norm` must be above 0"),
        ("sample", {"valid": 0.2}, "`valid`: expected a file"),
        ("sample", {"loss": "hinge"}, "unknown loss"),
        ("sample", {"recipe": "mine"}, "unknown recipe"),
        ("sample", {"find_aspects": True, "pairing": "joint"}, "`find_aspects=True` needs"),
        ("sample", {"resume": True, "overwrite": True}, "`resume=True` or `overwrite=True`"),
        ("sample", {"test": "sample", "no_test": True}, "`test` or `no_test=True`"),
        (["sample", "sample"], {}, "given twice"),
        (["a.csv", Path("a.csv")], {}, "given twice"),
        ([], {}, "expected a file"),
        ({"text": ["Good"], "label": ["positive"]}, {}, "`data`: expected a file"),
        (["sample", Example("A text", label="good")], {}, "expected a file"),
        ([Example("Good", label="positive"), Example("Bad")], {}, "line 2: no label"),
    ],
)
def test_mistakes_are_told_in_pythons_terms(data, options, message, tmp_path):
    with pytest.raises(InputError, match=re.escape(message)) as caught:
        train(data, tmp_path / "model", **options)
    assert "--" not in str(caught.value)
    assert not (tmp_path / "model").exists()


def test_a_mistyped_setting_is_named(tmp_path):
    with pytest.raises(TypeError, match="'epoch'; did you mean 'epochs'"):
        train("sample", tmp_path / "model", epoch=3)
