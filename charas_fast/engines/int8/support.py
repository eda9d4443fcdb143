"""Which models and machines the int8 engine can serve."""

from collections.abc import Mapping
from importlib.util import find_spec
from typing import Any

from charas_fast.extensions import load_extension

ENCODERS = {"bert": "BERT", "roberta": "RoBERTa", "xlm-roberta": "XLM-R"}
_MODULES = {"attention": "sam", "recurrence": "birm", "characters": "chargcm"}
_USUAL = {"hidden_act": "gelu", "position_embedding_type": "absolute", "is_decoder": False}


def machine_problem() -> str | None:
    for name in ("_cpu_kernels", "_int8_kernels"):
        if isinstance(extension := load_extension(name), str):
            return extension
    return None if find_spec("onnxruntime") else "the package onnxruntime is not installed"


def model_problem(config: Mapping[str, Any]) -> str | None:
    """`config` is the contents of a CharAs-CBert's config.json."""
    encoder = config.get("encoder_config") or {}
    if (kind := encoder.get("model_type")) not in ENCODERS:
        return f"its encoder is of the kind {kind!r}, not one of {', '.join(ENCODERS.values())}"
    for name, usual in _USUAL.items():
        if encoder.get(name, usual) != usual:
            return f"its encoder's {name} is {encoder[name]!r}, not {usual!r}"
    for name, own in _MODULES.items():
        if config.get(name, own) not in (own, "none"):
            return f"its {name} is the stand-in {config[name]!r}"
    return None
