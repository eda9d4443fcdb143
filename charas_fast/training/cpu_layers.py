"""Dropout, attention and an encoder without padding, for training on a CPU, where they halve the time of a step.

There `bernoulli_` draws one number at a time, and the fused attention has a slow backward pass in bf16 and no dropout.
"""

from functools import lru_cache
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface, PreTrainedModel
from transformers.integrations.sdpa_attention import sdpa_attention_forward
from transformers.masking_utils import sdpa_mask

from charas_fast.models import CharAsCBert

_ATTENTION = "charas_fast_cpu"
_PLAIN_FAMILIES = ("bert", "roberta", "xlm-roberta")  # Their attention is a masked softmax and no more.
_LEAST_POOL = 2**22


def use_cpu_layers(model: CharAsCBert) -> None:
    """The weights, the saved files and the results in eval mode stay as they were."""
    for parent in list(model.modules()):
        for name, child in parent.named_children():
            if type(child) is nn.Dropout:
                setattr(parent, name, PooledDropout(child.p).train(child.training))
    config = model.encoder.config if isinstance(model.encoder, PreTrainedModel) else None
    if config and config.model_type in _PLAIN_FAMILIES and config._attn_implementation == "sdpa":
        AttentionInterface.register(_ATTENTION, _attention)
        AttentionMaskInterface.register(_ATTENTION, sdpa_mask)
        model.encoder.set_attn_implementation(_ATTENTION)
        model.encoder.register_forward_pre_hook(_pack, with_kwargs=True)
        model.encoder.register_forward_hook(_unpack, with_kwargs=True)


class PooledDropout(nn.Dropout):
    def forward(self, input: Tensor) -> Tensor:
        return pooled_dropout(input, self.p) if self.training else input


def pooled_dropout(x: Tensor, share: float) -> Tensor:
    """The mask is a stretch of a fixed pool of draws. torch's generator picks where it starts, so seeds hold."""
    if not share:
        return x
    pool = _pool(share, x.dtype, max(_LEAST_POOL, 2 << x.numel().bit_length()))
    start = int(torch.randint(len(pool) - x.numel(), ()))
    return x * pool[start : start + x.numel()].view(x.shape)


@lru_cache(maxsize=8)
def _pool(share: float, dtype: torch.dtype, size: int) -> Tensor:
    is_kept = torch.rand(size, generator=torch.Generator().manual_seed(0)) >= share
    return (is_kept / max(1 - share, 1e-6)).to(dtype)


class _Rows(NamedTuple):
    """Where packed pieces stand in their padded batch."""

    is_real: Tensor  # [rows, the longest]
    places: Tensor  # [pieces], in the flattened batch

    def padded(self, packed: Tensor) -> Tensor:
        """From `[pieces, ...]` to `[rows, the longest, ...]`."""
        empty = packed.new_zeros(self.is_real.numel(), *packed.shape[1:])
        return empty.index_copy_(0, self.places, packed).unflatten(0, self.is_real.shape)

    def packed(self, padded: Tensor) -> Tensor:
        """To one long row: `[1, pieces, ...]`."""
        return padded.flatten(0, 1).index_select(0, self.places)[None]


def _pack(encoder: Any, _: Any, inputs: dict[str, Any]) -> tuple[tuple[()], dict[str, Any]] | None:
    """All but attention then sees the batch as one row. The processor pads on the right."""
    if not encoder.training:
        return None
    ids, is_real = inputs["input_ids"], inputs["attention_mask"].bool()
    rows = _Rows(is_real, is_real.flatten().nonzero()[:, 0])
    if encoder.config.model_type == "bert":
        positions = torch.arange(ids.shape[1]).expand_as(ids)
    else:
        positions = encoder.embeddings.create_position_ids_from_input_ids(ids, encoder.config.pad_token_id)
    padded = {"input_ids": ids, "position_ids": positions, "token_type_ids": inputs.get("token_type_ids", 0 * ids)}
    packed = {name: rows.packed(values) for name, values in padded.items()}
    return (), inputs | packed | {"attention_mask": None, "packed_rows": rows}


def _unpack(encoder: Any, _: Any, inputs: dict[str, Any], output: Any) -> None:
    if encoder.training:
        output.last_hidden_state = inputs["packed_rows"].padded(output.last_hidden_state[0])


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """`query`, `key` and `value` are `[rows, heads, pieces, width]`."""
    if (rows := options.get("packed_rows")) is None:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    query, key, value = (rows.padded(x.squeeze(0).transpose(0, 1)).transpose(1, 2) for x in (query, key, value))
    scores = (query * options["scaling"]) @ key.mT
    scores += scores.new_zeros(rows.is_real.shape).masked_fill_(~rows.is_real, -torch.inf)[:, None, None]
    return rows.packed((pooled_dropout(scores.softmax(3), options["dropout"]) @ value).transpose(1, 2)), None
