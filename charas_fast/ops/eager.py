"""Eager mode, in which a call may go past the dispatcher. Internal: the ops, layers and head use it."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch._C import _are_functorch_transforms_active, _has_storage, _is_tracing, _len_torch_dispatch_stack
from torch.compiler import is_compiling
from torch.overrides import has_torch_function

_PLAIN = (Tensor, nn.Parameter)


def is_unwatched(*tensors: Tensor) -> bool:
    """Whether no compiler, tracer, mode, transform or subclass of Tensor needs to see a call on these."""
    if is_compiling() or _is_tracing() or has_torch_function(tensors):
        return False
    for tensor in tensors:
        if type(tensor) not in _PLAIN or tensor.is_neg():
            return False
    return not (_len_torch_dispatch_stack() or _are_functorch_transforms_active())


def is_eager(*tensors: Tensor) -> bool:
    """Whether they are unwatched, and each has memory of its own."""
    return is_unwatched(*tensors) and all(map(_has_storage, tensors))


def are_unhooked(*modules: nn.Module) -> bool:
    """Whether calling each runs its class's `forward`, and no hook."""
    if is_compiling() or nn.modules.module._has_any_global_hook():
        return False
    return not any(
        part._forward_pre_hooks
        or part._forward_hooks
        or part._backward_pre_hooks
        or part._backward_hooks
        or "forward" in vars(part)
        for part in modules
    )


def is_onnx_export() -> bool:
    """Whether either of torch's ONNX exporters is recording this call."""
    return (torch.jit.is_tracing() or torch.compiler.is_exporting()) and _is_in_onnx_export()


def _is_in_onnx_export() -> bool:
    return torch.onnx.is_in_onnx_export()


# After one failure the exporter tries Dynamo, which would answer no without asking. This is the mark that
# `torch.compiler.assume_constant_result` sets, without the seconds that it takes to import Dynamo.
_is_in_onnx_export._dynamo_marked_constant = True  # type: ignore[attr-defined]


def autograd_node(name: str, forward: Callable[..., Any], backward: Callable[..., Any]) -> Callable[..., Any]:
    """Make an `autograd.Function` for eager mode, and return what calls it."""
    methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
    function: Any = type(name, (torch.autograd.Function,), methods)
    # What `apply` adds to `forward` and `backward` serves only torch.func, `vjp` and boxed gradients.
    function._backward_cls.apply = backward
    return super(torch.autograd.Function, function).apply
