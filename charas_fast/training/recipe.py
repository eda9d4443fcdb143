"""The settings of a training run. It imports no torch, so that the command line can show the defaults."""

import logging
import math
import os
from collections.abc import Mapping
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, get_args

from charas_fast.arguments import argument
from charas_fast.data.example import quote
from charas_fast.errors import InputError
from charas_fast.text.settings import check_choices

logger = logging.getLogger(__name__)

FOCAL_SHARES = {"mixed": 0.5, "focal": 1.0, "cross-entropy": 0.0}  # each loss's alpha in Eq. 12

# The paper's head, trained on the texts as they are.
PAPER_FORM: dict[str, Any] = {
    "fusion": "product",
    "readout": "text",
    "quiet_start": False,
    "join_share": 0.0,
    "reverse_share": 0.0,
    "batch_pieces": None,
}

BERT = "google-bert/bert-base-uncased"
_PAPER_HEAD = {"encoder": BERT, "class_weights": True} | PAPER_FORM

RECIPES: dict[str, dict[str, Any]] = {
    "default": {},
    "fast": {"encoder": "sentence-transformers/all-MiniLM-L6-v2", "freeze_embeddings": True},
    "best": {"encoder": "FacebookAI/roberta-base", "freeze_embeddings": True},
    "paper-head": _PAPER_HEAD,
    # Section 4.2, with Figure 1's two passes. It gives one rate for all weights, and no period for the restarts.
    "paper": {"pairing": "siamese", "epochs": 500, "encoder_learning_rate": 3e-4, "warmup_share": 0.0, "cycles": 4}
    | _PAPER_HEAD,
}

# The settings that a model saves under the same names.
MODEL_SETTINGS = (
    "tagger",
    "head_size",
    "attention",
    "recurrence",
    "characters",
    "birm_layers",
    "graph_layers",
    "dropout",
    "fusion",
    "readout",
    "quiet_start",
)

_LEAST_WHOLE_NUMBERS = {"epochs": 1, "batch_size": 1, "cycles": 1, "birm_layers": 1, "graph_layers": 1, "seed": 0}
_KINDS = {bool: "True or False", int: "a whole number", float: "a number", str: "a string"}


@dataclass(frozen=True)
class Recipe:
    encoder: str = "general"  # a bare encoder, or a trained model that lends its own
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
    class_weights: bool = False  # With a rare label, they give many false answers of it.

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

    fusion: str = "gate"
    readout: str = "aspect"
    quiet_start: bool = True
    join_share: float = 0.6  # of the sentences, joined to another
    reverse_share: float = 0.3  # of the texts, with an opinion reversed if a rule can do it
    typo_share: float = 0.0  # of the texts, typed carelessly
    read_emoji: bool = False
    batch_pieces: int | None = 4096  # None: no bound
    freeze_embeddings: bool = False
    language: str | None = None  # ISO 639 codes with commas between them; None: told from the training texts

    start_from: str | None = None  # a saved model; None: a new head on `encoder`
    start_share: float = 0.0  # of its weights in those that are saved
    rehearsal: float = 0.0  # batches of that model's own answers, for each batch of the training data
    rehearse_on: str | None = None  # a file of texts for it to answer; None: the shipped ones

    def __post_init__(self) -> None:
        for field in fields(self):
            _check_kind(field.name, getattr(self, field.name), get_args(field.type) or (field.type,))
        for name, least in _LEAST_WHOLE_NUMBERS.items():
            if (value := getattr(self, name)) < least:
                raise InputError(f"{argument(name)} must be a whole number from {least} up, got {value}")
        if self.seed > 2**31:
            raise InputError(f"{argument('seed')} must be at most {2**31}, got {self.seed}")
        for name in ("warmup_share", "join_share", "reverse_share", "typo_share"):
            if not 0 <= (share := getattr(self, name)) <= 1:
                raise InputError(f"{argument(name)} must lie from 0 to 1, got {share}")
        if self.batch_pieces is not None and self.batch_pieces < 1:
            raise InputError(f"{argument('batch_pieces')} must be a whole number from 1 up, got {self.batch_pieces}")
        if not 0 <= self.weight_decay < math.inf:
            raise InputError(f"{argument('weight_decay')} must be 0 or more, got {self.weight_decay}")
        if not self.max_grad_norm > 0:  # Clipping at 0 would leave no gradient.
            raise InputError(f"{argument('max_grad_norm')} must be above 0, got {self.max_grad_norm}")
        if not 0 <= self.dropout <= 0.9:
            raise InputError(f"{argument('dropout')} must lie from 0 to 0.9, got {self.dropout}")
        if self.loss not in FOCAL_SHARES:
            raise InputError(f"unknown loss {self.loss!r}; choose from {', '.join(FOCAL_SHARES)}")
        check_choices(self.pairing, self.tagger)
        for name in ("learning_rate", "encoder_learning_rate"):
            if (rate := getattr(self, name)) is not None and not 0 < rate < math.inf:
                raise InputError(f"the {name.replace('_', ' ')} must be above 0, got {rate}")
        if not 0 < self.valid_share < 1:
            raise InputError(f"the validation share must lie between 0 and 1, got {self.valid_share}")
        if not 0 <= self.average_epochs < math.inf:
            raise InputError(f"the number of epochs to average over must be 0 or more, got {self.average_epochs}")
        if not 0 <= self.start_share < 1:
            raise InputError(f"{argument('start_share')} must be 0 or more and below 1, got {self.start_share}")
        if not 0 <= self.rehearsal < math.inf:
            raise InputError(f"{argument('rehearsal')} must be 0 or more, got {self.rehearsal}")
        for name in ("start_share", "rehearsal", "rehearse_on"):
            if getattr(self, name) and self.start_from is None:
                raise InputError(f"{argument(name)} needs {argument('start_from')}")
        if self.rehearse_on is not None and not self.rehearsal:
            raise InputError(f"{argument('rehearse_on')} needs {argument('rehearsal')} above 0")
        if self.find_aspects and self.pairing not in (None, "span"):
            raise InputError(f'{argument("find_aspects", True)} needs the pairing "span", got {self.pairing!r}')


def choose_recipe(name: str, given: Mapping[str, Any], resumed: Mapping[str, Any]) -> Recipe:
    """The settings that were given; for the others, a resumed run's; for the rest, those of the recipe `name`."""
    names = [field.name for field in fields(Recipe)]
    if name not in RECIPES:
        raise InputError(f"unknown recipe {name!r}; choose from {', '.join(RECIPES)}")
    for unknown in sorted(given.keys() - set(names)):
        hint = "".join(f"; did you mean {close!r}?" for close in get_close_matches(unknown, names, 1))
        raise TypeError(f"train() got an unexpected keyword argument {unknown!r}{hint}")
    given = {key: _plain(key, value) for key, value in given.items()}
    saved = {key: value for key, value in resumed.items() if key in names}
    # Finding aspects settles the pairing.
    preset = {key: value for key, value in RECIPES[name].items() if key != "pairing" or not given.get("find_aspects")}
    if kept := [
        f"{key}={saved[key]}" for key in preset if key not in given and saved.get(key, preset[key]) != preset[key]
    ]:
        logger.warning("the resumed run keeps its own settings in place of the recipe's: %s", ", ".join(kept))
    return Recipe(**{**preset, **saved, **given})


def _check_kind(name: str, value: object, kinds: tuple[Any, ...]) -> None:
    """A list of class weights, or the word "no", would otherwise pass for True."""
    if type(value) not in kinds and not (type(value) is int and float in kinds):
        raise InputError(f"{argument(name)} must be {_KINDS[kinds[0]]}, got {quote(value)}")


def _plain(name: str, value: Any) -> Any:
    """As a run's record can hold it: a path or a device as a string, and a NumPy number as Python's."""
    if isinstance(value, os.PathLike) or (name == "device" and value is not None):
        return str(value)
    return value.tolist() if hasattr(value, "tolist") else value
