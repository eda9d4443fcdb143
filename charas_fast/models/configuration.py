"""The settings of CharAs-CBert, as saved in config.json."""

import math
import os
from dataclasses import fields
from pathlib import Path
from typing import Any, Final

from transformers import AutoConfig, BertConfig, PreTrainedConfig

from charas_fast.errors import InputError
from charas_fast.migrations import MODEL_FORMAT, current_config, default_head
from charas_fast.model_files import MODEL_TYPE
from charas_fast.text.settings import check_choices
from charas_fast.text.spelling import check_alphabet

# Two values of `problem_type`.
MULTI_LABEL: Final = "multi_label_classification"
REGRESSION: Final = "regression"

# What scripts read and set in any encoder's configuration.
_ENCODER_SETTINGS = (
    *("vocab_size", "type_vocab_size", "max_position_embeddings", "pad_token_id", "bos_token_id", "eos_token_id"),
    *("hidden_size", "embedding_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "hidden_act"),
    *("hidden_dropout_prob", "attention_probs_dropout_prob", "layer_norm_eps", "initializer_range"),
)
_ARCHITECTURE = "CharAsCBertForSequenceClassification"  # Libraries such as sentence-transformers go by this ending.
_POINTER = "charas_cbert"  # the module in a saved folder that `trust_remote_code=True` runs
_POINTER_CODE = f'''"""This model needs the package charas-fast, which holds all of its code.

After `import charas_fast`, transformers opens this folder and does not run this file.
"""

from charas_fast.models import CharAsCBert as {_ARCHITECTURE}
from charas_fast.models import CharAsCBertConfig

__all__ = ["CharAsCBertConfig", "{_ARCHITECTURE}"]
'''
_MODULES = {  # The first of each is the paper's.
    "attention": ("sam", "plain", "none"),
    "recurrence": ("birm", "bilstm", "rnn", "none"),
    "characters": ("chargcm", "charcnn", "none"),
}
_FORMS = {"fusion": ("product", "gate"), "readout": ("text", "aspect")}  # The paper's, then that of new models.


class CharAsCBertConfig(PreTrainedConfig):
    """The encoder's configuration, the head's sizes, the loss, and how texts are read. docs/model.md lists them.

    `pairing`, `tagger`, `constructions` and `trained_on` are None in a fresh model. It takes them from the batches that
    it trains on, and from then on refuses a batch that was read in another way.
    """

    model_type = MODEL_TYPE
    sub_configs = {"encoder_config": AutoConfig}  # noqa: RUF012

    encoder_config: Any = None
    format_version: int = MODEL_FORMAT

    task: str | None = None  # "aspect", "pair" or "text", where `train` made the model
    trained_on: list[str] | None = None  # "single" for texts alone, "paired" for texts with a B
    pairing: str | None = None
    tagger: str | None = None
    constructions: list[str] | None = None
    by_sentence: bool = False  # It learnt from single sentences, so Predictor gives it a review one sentence at a time.
    finds_aspects: bool = False
    finds_opinions: bool = False
    finds_requests: bool = False
    reads_questions: bool = False  # It learnt from texts with the questions that they answer.
    reads_emoji: bool = False
    languages: list[str] | None = None  # the ISO 639 codes of those that it learnt from, where `train` made the model
    reads_any_language: bool = False  # Words and sentences are split by other languages' rules too.
    alphabet: str | None = None  # characters beyond ASCII that have a symbol; None: accents fold, and others share one

    fusion: str | None = None  # None: "gate", or in format 1, the paper's "product"
    readout: str | None = None  # None: "aspect", or in format 1, the paper's "text"
    quiet_start: bool = True
    head_size: int = 600  # of each module's output
    attention: str = "sam"
    recurrence: str = "birm"
    characters: str = "chargcm"
    birm_layers: int = 5
    graph_layers: int = 2
    graph_window: int = 1
    slices: int = 10
    topic_size: int = 0  # of each word's vector of what it is about; 0: it has none
    dropout: float = 0.25
    readout_temperature: float = 1.0  # what `train` has divided the readout by; setting it changes no logit

    focal_alpha: float = 0.5
    focal_gamma: float = 2.0
    class_weights: list[float] | None = None

    def __post_init__(self, **kwargs: Any) -> None:
        if self.encoder_config is None:
            self.encoder_config = BertConfig()
        elif isinstance(self.encoder_config, dict):
            self.encoder_config = AutoConfig.for_model(**self.encoder_config)
        check_choices(self.pairing, self.tagger)
        check_alphabet(self.alphabet)
        if not isinstance(self.languages, list | tuple | None):
            raise InputError(f"languages must be a list of codes, such as ['es'], got {self.languages!r}")
        for name, default in default_head(self.format_version).items():
            if getattr(self, name) is None:
                setattr(self, name, default)
        for name, choices in (_MODULES | _FORMS).items():
            if getattr(self, name) not in choices:
                raise InputError(f"unknown {name} {getattr(self, name)!r}; choose from {', '.join(choices)}")
        if min(self.birm_layers, self.graph_layers) < 1:
            got = f"{self.birm_layers} and {self.graph_layers}"
            raise InputError(f"birm_layers and graph_layers must be at least 1, got {got}")
        if self.finds_aspects and self.pairing not in (None, "span"):
            raise InputError(f'only the pairing "span" can find aspects, got {self.pairing!r}')
        if self.finds_opinions and not self.finds_aspects:
            raise InputError("a model that finds opinions finds aspects too; set finds_aspects")
        if self.finds_requests and not self.finds_opinions:
            raise InputError("a request is a kind of opinion; set finds_opinions, or pass finds_requests=False")
        if not 0 < self.readout_temperature < math.inf:
            raise InputError(f"readout_temperature must be above 0, got {self.readout_temperature}")
        if self.constructions is not None:
            self.constructions = list(self.constructions)
        if min(self.head_size, self.slices) < 1 or self.head_size % (2 * self.slices):
            raise InputError(f"head_size must be a multiple of twice the {self.slices} slices, got {self.head_size}")
        super().__post_init__(**kwargs)
        self._name_architecture()

    @classmethod
    def get_config_dict(cls, *args: Any, **options: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        """An encoder's config.json becomes that of a fresh model over it."""
        found, options = super().get_config_dict(*args, **options)
        if found.get("model_type", MODEL_TYPE) != MODEL_TYPE:
            return {"model_type": MODEL_TYPE, "encoder_config": found}, options
        return found and current_config(found, args[0] if args else "the model"), options

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **options: Any) -> None:
        """Save config.json, and the few lines of Python that lead transformers to this package."""
        self._name_architecture()
        self.requires = "the package charas-fast: `import charas_fast` first, or pass trust_remote_code=True"
        self.auto_map = {
            "AutoConfig": f"{_POINTER}.CharAsCBertConfig",
            "AutoModelForSequenceClassification": f"{_POINTER}.{_ARCHITECTURE}",
        }
        Path(save_directory).mkdir(parents=True, exist_ok=True)
        Path(save_directory, f"{_POINTER}.py").write_text(_POINTER_CODE, encoding="utf-8")
        super().save_pretrained(save_directory, *args, **options)

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Internal: does nothing. transformers would go on to copy this package's files into every saved folder."""

    def _name_architecture(self) -> None:
        if self.architectures == ["CharAsCBert"]:
            self.architectures = [_ARCHITECTURE]


def _of_encoder(name: str) -> property:
    return property(
        lambda config: getattr(config.encoder_config, name),
        lambda config, value: setattr(config.encoder_config, name, value),
    )


for _name in _ENCODER_SETTINGS:
    setattr(CharAsCBertConfig, _name, _of_encoder(_name))


def take_settings(options: dict[str, Any]) -> dict[str, Any]:
    """Take the configuration's own settings out of the options of `from_pretrained`."""
    if (dropout := options.pop("classifier_dropout", None)) is not None:
        options.setdefault("dropout", dropout)
    names = {"num_labels", *(field.name for field in fields(CharAsCBertConfig))} - {"dtype"}
    return {name: options.pop(name) for name in names & set(options)}


def reads_aspect_alone(config: CharAsCBertConfig) -> bool:
    """Whether a label is read from the aspect's words alone. Only under "span" have they all seen their text."""
    return config.readout == "aspect" and config.pairing == "span"


def label_names(config: PreTrainedConfig) -> tuple[str, ...]:
    """The labels in the order of the logits."""
    names = {int(number): str(name) for number, name in (config.id2label or {}).items()}
    return tuple(names[number] for number in sorted(names))
