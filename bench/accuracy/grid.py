"""Every experiment, by the part of docs/accuracy.md that it fills and its row there."""

from collections.abc import Iterator
from typing import Any

from bench.accuracy.experiment import OURS, Experiment
from charas_fast.training.recipe import Recipe

MINILM, ROBERTA = "sentence-transformers/all-MiniLM-L6-v2", "FacebookAI/roberta-base"
SEEDS = (0, 1, 2)

Part = dict[str, list[Experiment]]  # a row's name, and its run for each seed


def _searched(model: str = OURS, **settings: Any) -> list[Experiment]:
    """A fifth of the texts is held out, since a tenth of Laptop is too few to choose by."""
    return [Experiment(model, "laptop", Recipe(**{"encoder": ROBERTA, "valid_share": 0.2, **settings}))]


def _small(model: str = OURS, **settings: Any) -> list[Experiment]:
    recipes = [Recipe(**{"encoder": MINILM, "seed": seed, **settings}) for seed in SEEDS]
    return [Experiment(model, "laptop", recipe, ("laptop",)) for recipe in recipes]


PARTS: dict[str, Part] = {
    "search": {
        "roberta-base": _searched(),
        "roberta-base, max pooling": _searched("max pooling"),
        "roberta-base, 8 epochs, weights averaged": _searched(epochs=8, average_epochs=1.0),
        "roberta-base, `joint`": _searched(pairing="joint"),
        "roberta-base, no class weights": _searched(class_weights=False),
        "bert-base": _searched(encoder=Recipe.encoder),
        "roberta-base, `siamese`": _searched(pairing="siamese"),
    },
    "table3": {
        OURS: _small(),
        "SAM": _small(recurrence="none", characters="none"),
        "BIRM": _small(attention="none", characters="none"),
        "CharGCM": _small(attention="none", recurrence="none"),
        "BiLSTM": _small(attention="none", recurrence="bilstm", characters="none"),
        "SAM + CharGCM": _small(recurrence="none"),
        "SAM + BIRM": _small(characters="none"),
        "BIRM + CharGCM": _small(attention="none"),
        "SAM + BIRM + CharCNN": _small(characters="charcnn"),
        "SAM + RNN + CharGCM": _small(recurrence="rnn"),
        "SAM + BiLSTM + CharGCM": _small(recurrence="bilstm"),
        "Att + BIRM + CharGCM": _small(attention="plain"),
    },
}


def experiments(part: str) -> Iterator[Experiment]:
    """Seed by seed, so that a part that is cut short still has every row."""
    return iter(sorted((run for row in PARTS[part].values() for run in row), key=lambda run: run.recipe.seed))
