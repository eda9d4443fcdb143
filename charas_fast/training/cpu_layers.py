"""Dropout and attention for training on a CPU, where torch's own take half of a step.

There `bernoulli_` draws one number at a time, and the fused attention has a slow backward pass in bf16 and no dropout.
"""

from functools import lru_cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AttentionInterface, AttentionMaskInterface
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
    if model.encoder.config.model_type in _PLAIN_FAMILIES and model.encoder.config._attn_implementation == "sdpa":
        AttentionInterface.register(_ATTENTION, _attention)
        AttentionMaskInterface.register(_ATTENTION, sdpa_mask)
        model.encoder.set_attn_implementation(_ATTENTION)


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


def _attention(
    module: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **options: Any
) -> tuple[Tensor, None]:
    """`query`, `key` and `value` are `[rows, heads, pieces, width]`, and `mask` is true where a piece may look."""
    if not module.training:
        return sdpa_attention_forward(module, query, key, value, mask, **options)
    scores = (query * options["scaling"]) @ key.mT
    if mask is not None:
        scores += torch.zeros_like(mask, dtype=scores.dtype).masked_fill_(~mask, torch.finfo(scores.dtype).min)
    return (pooled_dropout(scores.softmax(3), options["dropout"]) @ value).transpose(1, 2), None
