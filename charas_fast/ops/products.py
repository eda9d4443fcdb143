"""Matrix products in fp32 by oneDNN, on the CPUs where it is faster than torch's own. Internal.

torch multiplies in fp32 with MKL, which uses AVX-512 only on Intel's CPUs. oneDNN, also part of torch, uses it on
AMD's too. The choice rests on the CPU and the shapes alone, so a run repeats itself. All else goes torch's usual way.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd import forward_ad

from charas_fast.ops.eager import are_unhooked, autograd_node, is_eager

# Below these, oneDNN's longer way in and the copies cost what it saves.
_LEAST_SIDE, _LEAST_MULTIPLICATIONS = 128, 1 << 24


def _is_onednn_faster() -> bool:
    has_both = torch.backends.mkl.is_available() and torch.backends.mkldnn.is_available()
    is_amd = torch.cpu.get_capabilities().get("sse4a", False)  # No Intel CPU has it, and a VM may change the name.
    return has_both and is_amd and torch.backends.cpu.get_cpu_capability() == "AVX512"


PREFERS_ONEDNN = _is_onednn_faster()


def project(layer: Any, x: Tensor) -> Tensor:
    """`layer(x)`. Anything but an `nn.Linear` that has no hook is called."""
    if PREFERS_ONEDNN and type(layer) is nn.Linear and are_unhooked(layer):
        return linear(x, layer.weight, layer.bias)
    return layer(x)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """As `torch.nn.functional.linear`."""
    if not (_may_take(x, weight) if bias is None else _may_take(x, weight, bias)):
        return nn.functional.linear(x, weight, bias)
    fits = x.dim() == weight.dim() == 2 and x.shape[1] == weight.shape[1] and weight.is_contiguous()
    fits = fits and (bias is None or (bias.shape == weight.shape[:1] and bias.is_contiguous()))
    if not fits or not _is_large(len(x), *weight.shape):
        return nn.functional.linear(x, weight, bias)
    return _record(x, weight, bias) if torch.is_grad_enabled() else _by_rows(x, weight, bias)


def input_gradient(grad: Tensor, weight: Tensor) -> Tensor:
    """`grad @ weight`."""
    if _may_take_unrecorded(grad, weight) and weight.is_contiguous() and _is_large(len(grad), *weight.shape):
        return _by_rows(grad, weight.t(), None)
    return grad.mm(weight)


def weight_gradient(grad: Tensor, x: Tensor) -> Tensor:
    """`grad.T @ x`."""
    if not _may_take_unrecorded(grad, x) or not _is_large(len(grad), grad.shape[1], x.shape[1]):
        return grad.t().mm(x)
    rows = _rounded(len(x))
    transposed = grad.new_empty(grad.shape[1], rows)
    transposed[:, : len(x)], transposed[:, len(x) :] = grad.t(), 0
    return _onednn(transposed, _filled(x).t(), None)


def _may_take(*tensors: Tensor) -> bool:
    if not PREFERS_ONEDNN or not is_eager(*tensors) or not torch.backends.mkldnn.enabled:
        return False
    if torch.is_autocast_enabled("cpu") or forward_ad._current_level >= 0:
        return False
    return all(tensor.is_cpu and tensor.dtype is torch.float32 and not tensor.is_nested for tensor in tensors)


def _may_take_unrecorded(*tensors: Tensor) -> bool:
    """oneDNN's product has no derivative, so a backward pass that builds a graph does without it."""
    return _may_take(*tensors) and not torch.is_grad_enabled()


def _is_large(rows: int, outputs: int, inputs: int) -> bool:
    return min(rows, outputs, inputs) >= _LEAST_SIDE and rows * outputs * inputs >= _LEAST_MULTIPLICATIONS


def _rounded(rows: int) -> int:
    """Up to one of eight sizes in each doubling.

    Packed batches seldom repeat a shape, and oneDNN spends a millisecond on each new one and keeps half a megabyte.
    """
    step = max(32, 1 << rows.bit_length() >> 4)
    return -(-rows // step) * step


def _filled(x: Tensor) -> Tensor:
    """Contiguous, with rows of zeros up to the rounded size."""
    missing = _rounded(len(x)) - len(x)
    return torch.cat([x, x.new_zeros(missing, x.shape[1])]) if missing else x.contiguous()


def _onednn(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    """`weight` is contiguous, or its transpose is."""
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


def _by_rows(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    # A slice would be a view, which autograd does not let the caller change in place.
    return _onednn(_filled(x), weight, bias).resize_(len(x), len(weight))


def _forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    wants_x, wants_weight, _ = ctx.needs_input_grad
    ctx.save_for_backward(x if wants_weight else None, weight if wants_x else None)
    return _by_rows(x, weight, bias)


def _backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, weight = ctx.saved_tensors
    return (
        None if weight is None else input_gradient(grad, weight),
        None if x is None else weight_gradient(grad, x),
        grad.sum(0) if ctx.needs_input_grad[2] else None,
    )


_record = autograd_node("onednn_linear", _forward, _backward)
