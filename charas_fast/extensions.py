"""Loads the compiled extensions, and chooses among their instruction sets. It imports no torch."""

import os
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from charas_fast.errors import BackendError

INSTRUCTION_SETS = ("avx512", "avx2", "baseline")  # widest first
_VARIABLE = "CHARAS_FAST_ISA"


@cache
def load_extension(name: str) -> ModuleType | str:
    """The extension `charas_fast.<name>`, or the reason that there is none."""
    try:
        return import_module(f"charas_fast.{name}")
    except ModuleNotFoundError:
        record = Path(__file__).with_name(f"{name}.build-error")
        reason = record.read_text(encoding="utf-8").strip() if record.exists() else "the package was not installed"
        return f"its extension was not built: {reason}"
    except ImportError as error:
        return f"its extension does not load: {error}"


def instruction_sets_of(extension: ModuleType) -> list[str]:
    """Those that were built and that this CPU runs, widest first."""
    return [name for name in INSTRUCTION_SETS if hasattr(extension, name)]


def choose_instruction_set(extension: ModuleType) -> str:
    """The one that CHARAS_FAST_ISA names, else the widest."""
    usable = instruction_sets_of(extension)
    name = os.environ.get(_VARIABLE) or usable[0]
    if name not in usable:
        reason = "this CPU or this build lacks it" if name in INSTRUCTION_SETS else "there is no such instruction set"
        raise BackendError(f"{_VARIABLE} is {name!r}, but {reason}; unset it, or choose from {', '.join(usable)}")
    return name
