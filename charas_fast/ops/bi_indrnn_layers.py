"""The layers of `nn.BiIndRNN` as one autograd node each, for eager mode and a fused back end. Internal.

    output = x + bi_indrnn(linear(dropout(layer_norm(x))))

The first layer has no norm, dropout or residual. Each step has the dtype that autocast gives it in the modules.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, empty_like, nn

from charas_fast.ops._packed_rows import check_arguments, check_offsets, compute_dtype, contiguous_as
from charas_fast.ops.backends.selection import FUSED_BACKENDS
from charas_fast.ops.eager import autograd_node, is_eager
from charas_fast.ops.products import input_gradient, linear, weight_gradient

_FUSED_DROPOUT_DEVICES = ("cuda",)  # On a CPU, a mask of booleans is slower than one of factors.
_dropout_backward = torch.ops.aten.native_dropout_backward.default
_norm_backward = torch.ops.aten.native_layer_norm_backward.default


class Layer(NamedTuple):
    weight: Tensor
    bias: Tensor
    norm_weight: Tensor | None = None
    norm_bias: Tensor | None = None
    eps: float = 0


class _Shared(NamedTuple):
    offsets: Tensor
    dropout: nn.Dropout | None
    has_fused_dropout: bool
    product_dtype: torch.dtype | None  # under autocast
    backend: str


def bi_indrnn_layers(
    x: Tensor, offsets: Tensor, u: Tensor, layers: Sequence[Layer], dropout: nn.Dropout, backend: str
) -> list[Tensor]:
    """Each layer's output, for an `x` that has rows. `u` `[layers, 2H]` is clamped, and its gradient is not."""
    check_arguments("bi_indrnn", x, "u", u, offsets)
    check_offsets("bi_indrnn", offsets, x.shape[0])
    device_type = x.device.type
    is_autocast = torch.is_autocast_enabled(device_type) and x.dtype is not torch.float64
    shared = _Shared(
        contiguous_as(offsets, torch.int64),
        dropout if dropout.training and dropout.p else None,
        device_type in _FUSED_DROPOUT_DEVICES and type(dropout) is nn.Dropout and dropout.p < 1,
        torch.get_autocast_dtype(device_type) if is_autocast else None,
        backend,
    )
    rows, bounded = u.unbind(), contiguous_as(u.detach().clamp(-1, 1), compute_dtype(x)).unbind()
    return [x := _record(x, rows[at], *layer, bounded[at], shared) for at, layer in enumerate(layers)]


def _forward(
    ctx: Any,
    x: Tensor,
    _: Tensor,  # u, which is here to get the gradient of `bounded_u`
    weight: Tensor,
    bias: Tensor,
    norm_weight: Tensor | None,
    norm_bias: Tensor | None,
    eps: float,
    bounded_u: Tensor,
    shared: _Shared,
) -> Tensor:
    offsets, dropout, has_fused_dropout, product_dtype, backend = ctx.shared = shared
    inputs, mean, scale, mask = x, None, None, None
    if norm_weight is not None:
        inputs, mean, scale = torch.native_layer_norm(x, norm_weight.shape, norm_weight, norm_bias, eps)
        ctx.norm_dtype = inputs.dtype
        if dropout is not None and has_fused_dropout:
            (inputs, mask), ctx.mask_scale = torch.native_dropout(inputs, dropout.p, True), 1 / (1 - dropout.p)
        elif dropout is not None:
            ones = torch.ones_like(inputs) if dropout.inplace else inputs.new_ones(()).expand_as(inputs)
            mask = dropout.forward(ones)  # A subclass draws its mask in its own way.
            inputs.mul_(mask)
    if product_dtype is not None:
        inputs, weight = inputs.to(product_dtype), weight.to(product_dtype)
    product = linear(inputs, weight, bias)
    states = empty_like(product)
    FUSED_BACKENDS[backend].launch("bi_indrnn_forward", product, bounded_u, offsets, states)
    output = states if norm_weight is None else x + states
    before_product = () if norm_weight is None else (x, mean, scale, norm_weight, norm_bias, mask)
    ctx.save_for_backward(output, states, bounded_u, offsets, inputs, weight, *before_product)
    return output


def _backward(ctx: Any, grad_output: Tensor) -> tuple[Tensor | None, ...]:
    """Autograd casts each gradient to the dtype of its input."""
    output, states, u, offsets, inputs, weight, *before_product = ctx.saved_tensors
    wants_x, _, wants_weight, wants_bias, wants_norm_weight, wants_norm_bias, *_ = ctx.needs_input_grad
    if not torch.is_grad_enabled() and is_eager(grad_output):
        grad, grad_u, launch = empty_like(states), empty_like(u), FUSED_BACKENDS[ctx.shared.backend].launch
        launch("bi_indrnn_backward", grad_output.contiguous(), states, u, offsets, grad, grad_u)
    else:
        states = states + (output - output.detach())  # So a second derivative meets the op's refusal.
        grad, grad_u = torch.ops.charas_fast.bi_indrnn_backward(grad_output, states, u, offsets, ctx.shared.backend)
    grad_weight = weight_gradient(grad, inputs) if wants_weight else None
    grad_bias = grad.sum(0) if wants_bias else None
    if not before_product:
        return input_gradient(grad, weight) if wants_x else None, grad_u, grad_weight, grad_bias, *[None] * 5

    x, mean, scale, norm_weight, norm_bias, mask = before_product
    grad = contiguous_as(input_gradient(grad, weight), ctx.norm_dtype)
    if mask is not None:
        grad = _dropout_backward(grad, mask, ctx.mask_scale) if ctx.shared.has_fused_dropout else grad.mul_(mask)
    if ctx.norm_dtype is not x.dtype:  # On a GPU, autocast widened these.
        x, norm_weight, norm_bias = x.float(), norm_weight.float(), norm_bias.float()
    wanted = wants_x, wants_norm_weight, wants_norm_bias
    grad_x, *grad_affine = _norm_backward(grad, x, norm_weight.shape, mean, scale, norm_weight, norm_bias, wanted)
    grad_x = contiguous_as(grad_x, grad_output.dtype) + grad_output if wants_x else None
    return grad_x, grad_u, grad_weight, grad_bias, *grad_affine, None, None, None


_record = autograd_node("bi_indrnn_layer", _forward, _backward)
