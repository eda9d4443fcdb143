"""Capsule-B (Zhao et al., 2018): three capsule networks, over 3, 4 and 5 words at a time, averaged."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from bench.baselines.model import Head, MarkedWords, Source, owners
from charas_fast.models.inputs import HeadInputs
from charas_fast.models.stand_ins import shifted

_FILTERS, _CAPSULES, _SIZE, _ROUNDS = 32, 8, 16, 3


def squash(x: Tensor) -> Tensor:
    """The same direction, with a length below 1."""
    square = x.square().sum(-1, keepdim=True)
    return x * square / (1 + square) / (square + 1e-9).sqrt()


def route(votes: Tensor, groups: Tensor, count: int) -> Tensor:
    """Dynamic routing of `votes` `[rows, children, parents, size]`. The rows of a group share their parents."""

    def parents(agreement: Tensor, votes: Tensor) -> Tensor:
        sums = (agreement.softmax(2) * votes).sum(1)
        return squash(sums.new_zeros(count, *sums.shape[1:]).index_add(0, groups, sums))

    agreement, fixed = torch.zeros_like(votes[..., :1]), votes.detach()  # Only the last round passes a gradient.
    for _ in range(_ROUNDS - 1):
        agreement = agreement + (fixed * parents(agreement, fixed)[groups, None]).sum(3, keepdim=True)
    return parents(agreement, votes)


class _Branch(nn.Module):
    def __init__(self, width: int, labels: int, gram: int) -> None:
        super().__init__()
        self.steps = range(-(gram // 2), gram - gram // 2)
        self.filters = nn.Linear(gram * width, _FILTERS)
        self.primary = nn.Linear(_FILTERS, _CAPSULES * _SIZE)
        self.to_local = nn.Parameter(torch.randn(3 * _CAPSULES, _SIZE, _CAPSULES, _SIZE) / _SIZE**0.5)
        self.to_class = nn.Parameter(torch.randn(_CAPSULES, _SIZE, labels, _SIZE) / _SIZE)

    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        """The length of each class's capsule."""
        grams = self.filters(torch.cat([shifted(x, offsets, step) for step in self.steps], dim=1)).relu()
        primary = squash(self.primary(grams).unflatten(1, (_CAPSULES, _SIZE))).flatten(1)
        window = torch.cat([shifted(primary, offsets, step) for step in (-1, 0, 1)], dim=1).unflatten(1, (-1, _SIZE))
        votes = torch.einsum("wci,cipo->wcpo", window, self.to_local)
        local = route(votes, torch.arange(len(x), device=x.device), len(x))
        # Votes are scaled by the text's length, or a long text would saturate every class.
        votes = torch.einsum("wci,cipo->wcpo", local, self.to_class)
        lengths = embedding(owners(offsets), offsets.diff()[:, None].to(x.dtype))
        return route(votes / lengths[:, :, None, None].sqrt(), owners(offsets), len(offsets) - 1).norm(dim=2)


class CapsuleB(Head):
    """The capsules' lengths become logits, so that the loss is that of the other models, and not a margin loss."""

    has_encoder = False

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(labels, labels)
        del self.readout
        self.marked = MarkedWords(width)
        self.branches = nn.ModuleList(_Branch(width, labels, gram) for gram in (3, 4, 5))

    def forward(self, words: Tensor, layout: HeadInputs, source: Source) -> Tensor:
        x = self.marked(words, layout)
        return 10 * torch.stack([branch(x, layout.a_offsets) for branch in self.branches]).mean(0)
