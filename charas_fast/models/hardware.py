"""The device and the precision that suit this machine."""

import torch

from charas_fast.errors import InputError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def choose_device(name: str | torch.device | None = None) -> torch.device:
    """The named device; by default the accelerator if there is one."""
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    if name is None:
        return accelerator or torch.device("cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise InputError(f"unknown device {name!r}; try cpu, cuda, cuda:1 or mps") from None
    is_present = (
        accelerator is not None
        and device.type == accelerator.type
        and (device.index or 0) < torch.accelerator.device_count()
    )
    if device.type != "cpu" and not is_present:
        raise InputError(f"torch {torch.__version__} finds no {device} device on this machine")
    return device


def choose_precision(name: str, device: torch.device) -> str:
    """The named precision. "auto" is a 16-bit one only where the hardware multiplies in it: emulated, it is slower."""
    if name == "auto":
        if device.type == "cuda":
            return "bf16" if torch.cuda.get_device_capability(device)[0] >= 8 else "fp16"
        features = torch.cpu.get_capabilities() if device.type == "cpu" else {}
        return "bf16" if features.get("avx512_bf16") or features.get("amx_bf16") else "fp32"
    if name not in PRECISIONS:
        raise InputError(f"unknown precision {name!r}; choose from auto, {', '.join(PRECISIONS)}")
    if name == "fp16" and device.type == "cpu":
        raise InputError("fp16 needs a GPU; on the CPU choose bf16 or fp32")
    return name
