"""Fixtures for the whole suite. The heavy imports stay inside them: the op tests run without the text libraries."""

import io
import sys
from typing import NamedTuple

import pytest

from tests import tiny


@pytest.fixture(scope="session")
def encoder(tmp_path_factory):
    """The folder of a tiny BERT."""
    return tiny.save_encoder(tmp_path_factory.mktemp("bert"), tiny.wordpiece_tokenizer())


@pytest.fixture(scope="session")
def byte_level_encoder(tmp_path_factory):
    """The folder of a tiny RoBERTa."""
    return tiny.save_encoder(tmp_path_factory.mktemp("roberta"), tiny.byte_level_tokenizer(), "roberta")


@pytest.fixture(scope="session")
def saved_model(encoder, tmp_path_factory):
    """The folder of a tiny aspect model with random weights."""
    folder = tmp_path_factory.mktemp("model")
    tiny.new_model(encoder, task="aspect", pairing="span").save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def finding_model(encoder, tmp_path_factory):
    """The same, with a layer that finds aspects."""
    folder = tmp_path_factory.mktemp("finder")
    tiny.new_model(encoder, task="aspect", pairing="span", finds_aspects=True, by_sentence=True).save_pretrained(folder)
    return str(folder)


@pytest.fixture(scope="session")
def sample():
    from charas_fast import read_examples

    return read_examples("sample")


@pytest.fixture
def fresh_process():
    """Undo what a training run sets for its whole process."""
    import torch
    from accelerate.state import AcceleratorState

    yield
    AcceleratorState._reset_state(reset_partial_state=True)
    torch.use_deterministic_algorithms(False)


class Finished(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def command(capsys, monkeypatch, fresh_process):
    """Run `charas-fast` in this process. An exception that would be a traceback fails the test."""
    from charas_fast.cli import main

    def run(*arguments, stdin=""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin.encode()), encoding="utf-8"))
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return Finished(exit_.value.code or 0, *capsys.readouterr())

    return run
