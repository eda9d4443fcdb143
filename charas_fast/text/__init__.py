"""From texts to packed NumPy arrays: pieces, words, constructions and characters. It imports no torch."""

from importlib import import_module
from typing import Any

__all__ = ["CharAsProcessor"]


def __getattr__(name: str) -> Any:
    """The processor makes tensors, so it lives with the models. It is also exported from here."""
    if name in __all__:
        return getattr(import_module("charas_fast"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
