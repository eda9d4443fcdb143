"""SAM, the slice attention module (Eq. 3-4)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from charas_fast import ops
from charas_fast.nn._layer_checks import check_input, check_sizes
from charas_fast.nn._sequences import check_packed_call, padded_packing
from charas_fast.ops.products import project


class SliceAttention(nn.Module):
    """A Linear to `hidden_size`, then `ops.slice_attention`, which doubles the width."""

    def __init__(self, input_size: int, hidden_size: int = 300, *, slices: int = 10) -> None:
        super().__init__()
        check_sizes("SliceAttention", input_size=input_size, hidden_size=hidden_size, slices=slices)
        if hidden_size % slices:
            raise ValueError(f"SliceAttention: slices ({slices}) must divide hidden_size ({hidden_size})")
        self.input_size, self.hidden_size, self.slices = input_size, hidden_size, slices
        self.projection = nn.Linear(input_size, hidden_size)
        self.gate_weight = nn.Parameter(torch.empty(2, hidden_size))  # for the channel gate, then the spatial gate
        self.gate_bias = nn.Parameter(torch.empty(2, hidden_size))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.zeros_(self.gate_weight)
        nn.init.ones_(self.gate_bias)

    def forward(
        self, x: Tensor, offsets: Tensor | None = None, lengths: Tensor | Sequence[int] | None = None
    ) -> Tensor:
        """Turn packed rows `[rows, input_size]`, with `offsets` `[segments + 1]`, into `[rows, 2 * hidden_size]`.

        Without `offsets`, `x` is `[batch, time, input_size]`, padded on the right if there are `lengths`. The result is
        then `[batch, time, 2 * hidden_size]`, zero where padded.
        """
        if offsets is not None:
            check_packed_call("SliceAttention", x, lengths)
            return self._forward_rows(x, offsets)
        check_input("SliceAttention without offsets", x, ("batch", "time"), self.input_size)
        packing = padded_packing("SliceAttention", x, lengths)
        return packing.unpack(self._forward_rows(packing.pack(x), packing.offsets))

    def _forward_rows(self, x: Tensor, offsets: Tensor) -> Tensor:
        check_input("SliceAttention", x, ("rows",), self.input_size)
        gates = torch.stack([self.gate_weight, self.gate_bias], dim=1).flatten(0, 1)
        return ops.slice_attention(project(self.projection, x), gates, offsets, slices=self.slices)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, slices={self.slices}"
