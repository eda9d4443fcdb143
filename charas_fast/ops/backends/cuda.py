"""The cuda back end: the kernels of csrc/cuda, on torch's current stream."""

import re
from functools import cache
from types import ModuleType
from typing import Any, cast

import torch

from charas_fast.extensions import load_extension
from charas_fast.ops.backends.native import pack

DTYPES = (torch.float32, torch.bfloat16, torch.float16)
_EXTENSION = "_cuda_kernels"


def accepts(device_type: str) -> bool:
    return device_type == "cuda"


@cache
def problem() -> str | None:
    extension = load_extension(_EXTENSION)
    if isinstance(extension, str):
        return extension
    if torch.version.cuda is None:
        return f"torch {torch.__version__} was built without CUDA"
    driver, runtime = extension.driver_version(), extension.RUNTIME_VERSION
    if not driver:
        return "no NVIDIA driver was found"
    if driver // 1000 < runtime // 1000:
        return (
            f"it was built with CUDA {_dotted(runtime)}, but the driver supports only {_dotted(driver)}; "
            "update the driver, or reinstall the package with an older nvcc"
        )
    if not torch.cuda.is_available():
        return "torch sees no CUDA device"
    if not _usable_cards(extension):
        major, minor = torch.cuda.get_device_capability(0)
        return (
            f"it holds no code that the {torch.cuda.get_device_name(0)} can run on this driver, only "
            f"{extension.CODE.replace('+', ', ')}; reinstall the package with TORCH_CUDA_ARCH_LIST={major}.{minor}"
        )
    return None


def describe() -> str:
    extension = _extension()
    cards = dict.fromkeys(map(torch.cuda.get_device_name, _usable_cards(extension)))
    return f"CUDA {_dotted(extension.RUNTIME_VERSION)} on {', '.join(cards)}"


def launch(kernel: str, *arguments: Any) -> None:
    extension, first = _extension(), arguments[0]
    device = first.get_device()
    scratch = []  # Freed on return, which is safe: the allocator reuses it only for later work on this stream.

    def allocate(size: int) -> int:
        scratch.append(first.new_empty(size, dtype=torch.uint8))
        return scratch[-1].data_ptr()

    # torch restores the previous device without creating a context on it, which the extension's own runtime would.
    with torch.cuda.device(device):
        stream = torch._C._cuda_getCurrentRawStream(device)  # as in compiled graphs: no Stream object is built
        getattr(extension, kernel)(extension.Launch(device, stream, allocate), *pack(arguments))


def _extension() -> ModuleType:
    return cast(ModuleType, load_extension(_EXTENSION))  # `problem` has found it


def _dotted(version: int) -> str:
    return f"{version // 1000}.{version % 1000 // 10}"


def _usable_cards(extension: ModuleType) -> list[int]:
    def runs(capability: tuple[int, int], kind: str, major: str, minor: str, variant: str) -> bool:
        built = int(major), int(minor)
        if kind == "compute" and extension.driver_version() < extension.RUNTIME_VERSION:
            return False  # A driver cannot compile PTX that is newer than itself.
        if variant:
            return capability == built
        return capability >= built and (kind == "compute" or capability[0] == built[0])

    code = re.findall(r"(sm|compute)_(\d+)(\d)(a?)", extension.CODE)
    cards = range(torch.cuda.device_count())
    return [card for card in cards if any(runs(torch.cuda.get_device_capability(card), *entry) for entry in code)]
