"""The settings of a training run. It imports no torch, so that the command line can show the defaults."""

import math
from dataclasses import dataclass
from typing import Any

from charas_fast.errors import InputError

FOCAL_SHARES = {"mixed": 0.5, "focal": 1.0, "cross-entropy": 0.0}  # each loss's alpha in Eq. 12

RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    # Section 4.2, with Figure 1's two passes. It gives one rate for all weights, and no period for the restarts.
    "paper": {"pairing": "siamese", "epochs": 500, "encoder_learning_rate": 3e-4, "warmup_share": 0.0, "cycles": 4},
}


@dataclass(frozen=True)
class Recipe:
    encoder: str = "google-bert/bert-base-uncased"
    freeze_encoder: bool = False
    pairing: str | None = None  # None: "span" where every aspect has its place in the text, else "joint"
    find_aspects: bool = False
    tagger: str = "lexicon"
    constructions: str | None = None  # a file; None: the shipped inventory
    head_size: int = 600
    attention: str = "sam"
    recurrence: str = "birm"
    characters: str = "chargcm"
    birm_layers: int = 5
    graph_layers: int = 2
    loss: str = "mixed"
    class_weights: bool = True

    epochs: int = 4
    batch_size: int = 32
    learning_rate: float = 3e-4
    encoder_learning_rate: float | None = None  # None: by the encoder's width
    weight_decay: float = 0.01
    warmup_share: float = 0.1
    cycles: int = 1  # of the cosine; each after the first is a warm restart
    dropout: float = 0.25
    max_grad_norm: float = 1.0
    average_epochs: float = 0  # how far back the moving average of the weights reaches; 0: none is kept
    valid_share: float = 0.1

    seed: int = 0
    precision: str = "auto"
    device: str | None = None

    def __post_init__(self) -> None:
        for name in ("learning_rate", "encoder_learning_rate"):
            if (rate := getattr(self, name)) is not None and not 0 < rate < math.inf:
                raise InputError(f"the {name.replace('_', ' ')} must be above 0, got {rate}")
        if not 0 < self.valid_share < 1:
            raise InputError(f"the validation share must lie between 0 and 1, got {self.valid_share}")
        if not 0 <= self.average_epochs < math.inf:
            raise InputError(f"the number of epochs to average over must be 0 or more, got {self.average_epochs}")
        if self.find_aspects and self.pairing not in (None, "span"):
            raise InputError(f'--find-aspects needs the pairing "span", got {self.pairing!r}')
