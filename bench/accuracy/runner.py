"""Trains and scores one experiment, as `charas-fast train` would."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from safetensors.torch import load_file

from bench.accuracy.experiment import OURS, Experiment
from bench.accuracy.pooling import with_max_pooling
from bench.records import Row
from charas_fast import CharAsCBert, Predictor, read_examples
from charas_fast.cli.evaluate import score_examples
from charas_fast.training import run
from charas_fast.training.folder import RunFolder
from charas_fast.training.preparation import Data, make_accelerator, make_model, prepare_data
from charas_fast.training.recipe import Recipe

_CHANGES: dict[str, Callable[[CharAsCBert], CharAsCBert]] = {OURS: lambda model: model, "max pooling": with_max_pooling}


def train_and_score(experiment: Experiment, path: Path) -> Row:
    """Continues from the checkpoint in `path`, if there is one."""
    recipe, folder, built = experiment.recipe, RunFolder(path), []

    def build(recipe: Recipe, data: Data) -> CharAsCBert:
        built.append(_CHANGES[experiment.model](make_model(recipe, data)))
        return built[0]

    data = prepare_data(recipe, read_examples(experiment.data), None, [], skip=False)
    accelerator, is_resumed, started = make_accelerator(recipe), folder.checkpoint.exists(), time.process_time()
    record = run.train(recipe, accelerator, data, folder, resume=is_resumed, build=build)
    cpu_seconds = None if is_resumed else round(time.process_time() - started)
    accelerator.free_memory()

    (model,) = built
    model.load_state_dict(load_file(path / "model.safetensors"))  # the best epoch's
    predictor = Predictor(model)
    tests = {
        name: vars(score_examples(predictor, read_examples(name, split="test"), name)) for name in experiment.tests
    }
    return {
        "precision": record["hardware"]["precision"],
        "seconds": round(sum(epoch["seconds"] for epoch in record["epochs"])),
        "cpu_seconds": cpu_seconds,
        "kept_epoch": record["kept_epoch"],
        "valid": [_brief(epoch["valid"]) for epoch in record["epochs"]],
        "test": {name: _brief(scores) for name, scores in tests.items()},
    }


def _brief(scores: dict[str, Any]) -> dict[str, float]:
    return {name: round(value, 5) for name, value in scores.items() if isinstance(value, (int, float))}
