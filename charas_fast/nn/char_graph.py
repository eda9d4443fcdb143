"""CharGCM, the character graph convolution module (Eq. 8-9)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from charas_fast import ops
from charas_fast.nn._layer_checks import check_input, check_sizes
from charas_fast.nn._sequences import check_packed_call, padded_packing
from charas_fast.ops.products import project


class CharGCM(nn.Module):
    """Graph convolutions over each word's characters, then their mean: one vector a word.

    A character is joined to the next `window` ones of its word, with half the cosine of their vectors as the weight.
    """

    def __init__(self, input_size: int, hidden_size: int = 600, num_layers: int = 2, *, window: int = 1) -> None:
        super().__init__()
        check_sizes("CharGCM", input_size=input_size, hidden_size=hidden_size, num_layers=num_layers, window=window)
        self.input_size, self.hidden_size, self.window = input_size, hidden_size, window
        sizes = [input_size] + [hidden_size] * (num_layers - 1)
        self.projections = nn.ModuleList(nn.Linear(size, hidden_size, bias=False) for size in sizes)

    def forward(
        self,
        nodes: Tensor,
        offsets: Tensor | None = None,
        index: Tensor | None = None,
        lengths: Tensor | Sequence[int] | None = None,
    ) -> Tensor:
        """Turn `nodes` `[characters, input_size]`, with `offsets` `[words + 1]`, into `[words, hidden_size]`.

        With `index` `[characters]`, the characters' vectors are `nodes[index]`, and a vector that many characters
        share is normalised and projected only once.

        Without `offsets`, the words are a batch, padded on the right if there are `lengths`: `nodes` is
        `[words, characters, input_size]`, or `index` is `[words, characters]`.
        """
        if offsets is not None:
            check_packed_call("CharGCM", nodes, lengths)
            return self._forward_rows(nodes, offsets, index)
        if index is None:
            check_input("CharGCM without offsets", nodes, ("words", "characters"), self.input_size)
            packing = padded_packing("CharGCM", nodes, lengths)
            return self._forward_rows(packing.pack(nodes), packing.offsets, None)
        if index.dim() != 2:
            raise ValueError(f"CharGCM without offsets: index must be [words, characters], got {list(index.shape)}")
        packing = padded_packing("CharGCM", index, lengths)
        return self._forward_rows(nodes, packing.offsets, packing.pack(index))

    def _forward_rows(self, nodes: Tensor, offsets: Tensor, index: Tensor | None) -> Tensor:
        check_input("CharGCM", nodes, ("characters",), self.input_size)

        def per_character(values: Tensor) -> Tensor:
            return values if index is None else functional.embedding(index, values)

        direction = per_character(functional.normalize(nodes, dim=1, eps=1e-6))
        cosines = [(direction * _later(direction, step)).sum(1) for step in range(1, self.window + 1)]
        edges = torch.stack(cosines, dim=1) / 2  # [characters, window]

        x = nodes
        for at, projection in enumerate(self.projections):
            x = project(projection, x)
            x = ops.char_graph(x if at else per_character(x), edges, offsets)
        characters = torch.arange(x.shape[0], device=x.device, dtype=offsets.dtype)
        return functional.embedding_bag(characters, x, offsets, mode="mean", include_last_offset=True)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, window={self.window}"


def _later(rows: Tensor, step: int) -> Tensor:
    """Each row's neighbour `step` further on. The last rows get anything, since the op ignores their edges."""
    if torch.compiler.is_compiling():  # A roll does not trace where the number of rows depends on `lengths`.
        return functional.pad(rows, (0, 0, 0, step))[step:]
    return rows.roll(-step, 0)
