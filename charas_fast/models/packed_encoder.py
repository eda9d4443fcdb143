"""BERT, RoBERTa and XLM-R on packed pieces, with no padding. The weights are those of the Hugging Face module."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property, partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from charas_fast import ops
from charas_fast.models.inputs import HeadInputs
from charas_fast.ops.eager import are_unhooked
from charas_fast.ops.products import linear, project

_FAMILIES = ("BertModel", "RobertaModel", "XLMRobertaModel")
# The parts of a layer whose work is done here, without calling them.
_PASSED_OVER = ("attention", "attention.self", "attention.output", "intermediate", "output")
_NORMS = ("attention.output.LayerNorm", "output.LayerNorm")

Product = Callable[[Tensor], Tensor]


def why_padded(encoder: Any) -> str | None:
    """What keeps an encoder from being packed, if anything does."""
    if type(encoder).__name__ not in _FAMILIES or encoder.config.is_decoder:
        return "only BERT, RoBERTa and XLM-R are packed"
    if encoder.config._attn_implementation != "sdpa":
        return f"it was asked for {encoder.config._attn_implementation} attention"
    if is_watched(encoder):
        return "a hook on it expects a row for each text"
    stock = partial(_are_stock, type(encoder).__module__)
    if not stock([encoder, encoder.encoder, *encoder.encoder.layer]) or not all(
        stock(map(layer.get_submodule, _PASSED_OVER))
        and _are_stock(nn.LayerNorm.__module__, map(layer.get_submodule, _NORMS))
        for layer in encoder.encoder.layer
    ):
        return "some of its layers have been replaced"
    return None


def _are_stock(source: str, parts: Iterable[nn.Module]) -> bool:
    return all(type(part).__module__ == source and "forward" not in vars(part) for part in parts)


def is_watched(module: nn.Module) -> bool:
    """Whether a program has a hook on it. transformers' own, and those marked `takes_any_rows`, do not count."""
    return any(
        not (str(getattr(hook, "__module__", "")).startswith("transformers.") or hasattr(hook, "takes_any_rows"))
        for part in module.modules()
        for hooks in (part._forward_pre_hooks, part._forward_hooks, part._backward_pre_hooks, part._backward_hooks)
        for hook in hooks.values()
    )


def is_plain_linear(layer: nn.Module) -> bool:
    """Not one that an adapter wraps, or that is quantised."""
    is_stock = type(layer) is nn.Linear and layer.bias is not None and "forward" not in vars(layer)
    return is_stock and type(layer.weight) in (nn.Parameter, Tensor)  # torchao keeps the layer, and swaps its weight.


def has_flash_attention(device: torch.device, dtype: torch.dtype, head_width: int) -> bool:
    """Whether attention runs over offsets there. Elsewhere it alone is padded."""
    is_half = dtype in (torch.bfloat16, torch.float16)
    return device.type == "cuda" and is_half and head_width % 8 == 0 and head_width <= 128 and _is_recent(device)


@cache
def _is_recent(card: torch.device) -> bool:
    is_built = torch.backends.cuda.is_flash_attention_available() and torch.version.hip is None
    return is_built and torch.cuda.get_device_capability(card)[0] >= 8


class _Layer(NamedTuple):
    module: Any  # for its norms and its dropout
    query_key_value: Product
    after_attention: Product
    widen: Product  # with the activation
    narrow: Product


class PackedEncoder:
    """It reads the module's weights at each call, so it trains them too."""

    def __init__(self, encoder: Any) -> None:
        self.encoder = encoder
        self.layers = [*map(self._layer, encoder.encoder.layer)]

    def __call__(self, input_ids: Tensor, token_type_ids: Tensor | None, layout: HeadInputs) -> Tensor:
        """The last states `[pieces, D]`. The ids may be padded, as `layout.slots` says, or packed."""
        states, attend = self._embedded(input_ids, token_type_ids, layout), _Attention(layout)
        for layer in self.layers:
            run = partial(_encode, layer, attend)
            is_recomputed = layer.module.gradient_checkpointing and layer.module.training and torch.is_grad_enabled()
            states = layer.module._gradient_checkpointing_func(run, states) if is_recomputed else run(states)
        return states

    def _layer(self, module: Any) -> _Layer:
        attention, middle = module.attention, module.intermediate
        joined = partial(_side_by_side, [attention.self.query, attention.self.key, attention.self.value])
        mix, narrow = (partial(project, part.dense) for part in (attention.output, module.output))
        return _Layer(module, joined, mix, partial(_widen, middle), narrow)

    def _embedded(self, input_ids: Tensor, token_type_ids: Tensor | None, layout: HeadInputs) -> Tensor:
        def packed(values: Tensor) -> Tensor:
            flat = values.reshape(-1)
            return flat if len(flat) == len(layout.slots) else flat[layout.slots]

        ids, positions, config = packed(input_ids), layout.positions, self.encoder.config
        if config.model_type != "bert":  # These count from the padding piece's id, and pass over that piece.
            counts = (ids != config.pad_token_id).long()
            before = counts.cumsum(0) - counts
            firsts = torch.arange(len(ids), device=ids.device) - positions
            positions = (before - before[firsts] + 1) * counts + config.pad_token_id
        types = torch.zeros_like(ids) if token_type_ids is None else packed(token_type_ids)
        embeddings = self.encoder.embeddings
        return embeddings(input_ids=ids[None], token_type_ids=types[None], position_ids=positions[None])[0]


class CastEncoder(PackedEncoder):
    """For prediction in 16 bits. It keeps a copy of its products' weights, cast and joined, at fixed addresses."""

    def __init__(self, encoder: Any, dtype: torch.dtype) -> None:
        self._dtype, self._copies, self._originals = dtype, list[Tensor](), list[Tensor]()
        super().__init__(encoder)
        self.refresh()

    @torch.no_grad()
    def refresh(self) -> None:
        """Take the weights as they now are."""
        torch._foreach_copy_(self._copies, self._originals)

    def _layer(self, module: Any) -> _Layer:
        attention, middle = module.attention, module.intermediate
        joined = partial(_affine, *self._cast([attention.self.query, attention.self.key, attention.self.value]))
        widen = partial(_affine, *(weights := self._cast([middle.dense])), then=middle.intermediate_act_fn)
        if self.encoder.config.hidden_act == "gelu":
            widen = partial(_affine_gelu, *weights)
        mix, narrow = (partial(_affine, *self._cast([part.dense])) for part in (attention.output, module.output))
        return _Layer(module, joined, mix, widen, narrow)

    def _cast(self, layers: Sequence[nn.Linear]) -> tuple[Tensor, Tensor]:
        first = layers[0].weight.detach()
        weight = first.new_empty(len(layers), *first.shape, dtype=self._dtype)
        bias = first.new_empty(len(layers), len(first), dtype=self._dtype)
        self._copies += [*weight, *bias]
        self._originals += [*(layer.weight for layer in layers), *(layer.bias for layer in layers)]
        return weight.flatten(0, 1).T, bias.flatten()

    def _embedded(self, input_ids: Tensor, token_type_ids: Tensor | None, layout: HeadInputs) -> Tensor:
        return super()._embedded(input_ids, token_type_ids, layout).to(self._dtype)


def _affine(weight: Tensor, bias: Tensor, x: Tensor, then: Product | None = None) -> Tensor:
    y = torch.addmm(bias, x, weight)
    return then(y) if then else y


def _affine_gelu(weight: Tensor, bias: Tensor, x: Tensor) -> Tensor:
    """On a GPU the product's own kernel applies the GELU, in the tanh form, which differs by under 0.0005."""
    return torch._addmm_activation(bias, x, weight, use_gelu=True)


def _side_by_side(layers: Sequence[Any], x: Tensor) -> Tensor:
    """One product, unless a CPU has so few rows that joining the weights would take longer."""
    if all(map(is_plain_linear, layers)) and not (x.is_cpu and len(x) < x.shape[1]):
        return linear(x, torch.cat([layer.weight for layer in layers]), torch.cat([layer.bias for layer in layers]))
    return torch.cat([project(layer, x) for layer in layers], dim=1)


def _widen(middle: Any, x: Tensor) -> Tensor:
    return middle.intermediate_act_fn(project(middle.dense, x)) if are_unhooked(middle) else middle(x)


def _encode(layer: _Layer, attend: "_Attention", states: Tensor) -> Tensor:
    attention = layer.module.attention
    attended = attend(layer.query_key_value(states), attention.self)
    states = _added(attention.output, layer.after_attention(attended), states)
    return _added(layer.module.output, layer.narrow(layer.widen(states)), states)


def _added(output: Any, change: Tensor, states: Tensor) -> Tensor:
    norm = output.LayerNorm
    return ops.add_norm(output.dropout(change), states, norm.weight, norm.bias, eps=norm.eps)


class _Attention:
    """Within each of a batch's rows: from each piece's query, key and value, `[pieces, 3 * D]`, to `[pieces, D]`."""

    def __init__(self, layout: HeadInputs) -> None:
        self._layout = layout

    def __call__(self, joined: Tensor, module: Any) -> Tensor:
        joined, share = joined.unflatten(1, (3, module.num_attention_heads, -1)), module.dropout.p * module.training
        offsets, longest, slots = self._layout.row_offsets, self._layout.longest, self._layout.slots
        if has_flash_attention(joined.device, joined.dtype, joined.shape[3]):
            # torch.nn.attention.varlen calls the same kernel, but offers no dropout.
            settings = offsets, offsets, longest, longest, share, False, False
            return torch.ops.aten._flash_attention_forward(*joined.unbind(1), *settings)[0].flatten(1)

        padded = joined.new_zeros((len(offsets) - 1) * longest, *joined.shape[1:]).index_copy_(0, slots, joined)
        query, key, value = padded.unflatten(0, (-1, longest)).permute(2, 0, 3, 1, 4)  # [rows, heads, longest, width]
        if joined.is_cpu and module.training:  # There the fused kernel has no dropout, and in bf16 it is slow.
            scores = (query * query.shape[3] ** -0.5) @ key.mT
            mixed = module.dropout(scores.add_(self._bias.to(scores.dtype)).softmax(3)) @ value
        else:
            mixed = scaled_dot_product_attention(query, key, value, self._bias.to(query.dtype), share)
        return mixed.transpose(1, 2).flatten(2).flatten(0, 1).index_select(0, slots)

    @cached_property
    def _bias(self) -> Tensor:
        """A dummy row may be empty, and sees one place all the same, or its softmax would be NaN."""
        is_seen = self._layout.is_real()
        is_seen[:, 0] = True
        return torch.where(is_seen, 0.0, -torch.inf)[:, None, None]
