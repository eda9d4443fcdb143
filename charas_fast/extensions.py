"""Loads the compiled extensions, and chooses among their instruction sets. It imports no torch."""

import os
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from charas_fast.errors import BackendError

# Fastest first. After each is the one that the fused operations use, having no products of integers.
_FOR_FLOATS = {
    "amx": "avx512",
    "avx512_vnni": "avx512",
    "avx2_vnni": "avx2",
    "avx512": "avx512",
    "avx2": "avx2",
    "baseline": "baseline",
}
INTEGER_SETS, INSTRUCTION_SETS = (*_FOR_FLOATS,), ("avx512", "avx2", "baseline")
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
    """Those that were built and that this CPU runs, fastest first."""
    return [name for name in INTEGER_SETS if hasattr(extension, name)]


def for_floats(name: str) -> str:
    return _FOR_FLOATS.get(name, name)


def choose_instruction_set(extension: ModuleType, *, has_integers: bool = False) -> str:
    """The one that CHARAS_FAST_ISA names, else the fastest."""
    usable = instruction_sets_of(extension)
    name = os.environ.get(_VARIABLE) or usable[0]
    if (chosen := name if has_integers else for_floats(name)) not in usable:
        reason = "this CPU or this build lacks it" if name in INTEGER_SETS else "there is no such instruction set"
        raise BackendError(f"{_VARIABLE} is {name!r}, but {reason}; unset it, or choose from {', '.join(usable)}")
    return chosen
