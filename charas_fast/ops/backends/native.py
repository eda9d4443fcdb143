"""How tensors are handed to the two compiled back ends (see csrc/arguments.h)."""

from typing import Any

import torch
from torch import Tensor

_DTYPE_CODES = {torch.float32: 0, torch.float64: 1, torch.bfloat16: 2, torch.float16: 3, torch.int64: 4}


def pack(arguments: tuple[Any, ...]) -> list[Any]:
    """Replace each tensor by (address, dtype, rows, columns, row stride); a vector is one row."""
    return [_matrix(argument) if isinstance(argument, Tensor) else argument for argument in arguments]


def _matrix(tensor: Tensor) -> tuple[int, ...]:
    shape = tensor.shape
    if len(shape) == 1:
        return tensor.data_ptr(), _DTYPE_CODES[tensor.dtype], 1, shape[0], shape[0]
    return tensor.data_ptr(), _DTYPE_CODES[tensor.dtype], *shape, tensor.stride(0)
