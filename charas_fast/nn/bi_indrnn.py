"""BIRM, the bidirectional independently recurrent module (Eq. 5-7)."""

from collections.abc import Sequence
from typing import Any, overload

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from charas_fast import ops
from charas_fast.nn._layer_checks import check_input, check_sizes
from charas_fast.nn._recurrent_state import bounded, in_callers_order, last_steps
from charas_fast.nn._sequences import Packing, padded_packing, sequence_packing
from charas_fast.ops.backends.selection import choose_backend
from charas_fast.ops.bi_indrnn_layers import Layer, bi_indrnn_layers
from charas_fast.ops.eager import are_unhooked, is_eager, is_unwatched
from charas_fast.ops.products import project


class BiIndRNN(nn.Module):
    """A stack of bidirectional IndRNN layers, called like a batch-first, bidirectional `torch.nn.GRU`.

    Each layer is a Linear and `ops.bi_indrnn`. Those after the first have a LayerNorm and dropout before them and a
    residual around them, and a LayerNorm ends the stack. Padding is never computed on.

    The recurrent weights `u` are held to [-1, 1] in the forward pass, so any optimiser can train them as they are.
    It takes no initial state; `IndRNN` does.
    """

    def __init__(self, input_size: int, hidden_size: int, num_layers: int = 5, *, dropout: float = 0.0) -> None:
        super().__init__()
        check_sizes("BiIndRNN", input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        width = 2 * hidden_size
        self.projections = nn.ModuleList(nn.Linear(width if at else input_size, width) for at in range(num_layers))
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(num_layers))  # one after each layer
        self.dropout = nn.Dropout(dropout)
        self.u = nn.Parameter(torch.empty(num_layers, width))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        nn.init.uniform_(self.u, 0, 1)

    @overload
    def forward(self, x: Tensor, lengths: Tensor | Sequence[int] | None = None) -> tuple[Tensor, Tensor]: ...
    @overload
    def forward(self, x: PackedSequence, lengths: None = None) -> tuple[PackedSequence, Tensor]: ...

    def forward(
        self, x: Tensor | PackedSequence, lengths: Tensor | Sequence[int] | None = None
    ) -> tuple[Tensor | PackedSequence, Tensor]:
        """Run on `x` `[batch, time, input_size]`, padded on the right, or on a `PackedSequence`.

        Returns:
            The output `[batch, time, 2 * hidden_size]`, zero where padded, and `h_n`
            `[2 * num_layers, batch, hidden_size]`: each layer's output at the last step of each direction.
        """
        if _is_state(lengths):
            raise TypeError(
                "BiIndRNN takes no initial state: its second argument is the sequences' lengths. "
                "For a state, use IndRNN(..., batch_first=True, bidirectional=True)"
            )
        if isinstance(x, PackedSequence):
            if lengths is not None:
                raise ValueError("BiIndRNN: a PackedSequence carries its lengths; pass no others")
            check_input("BiIndRNN", x.data, ("rows",), self.input_size)
            output, h_n = self._forward_batch(x.data, sequence_packing(x))
            return x._replace(data=output), in_callers_order(h_n, x)
        check_input("BiIndRNN", x, ("batch", "time"), self.input_size)
        return self._forward_batch(x, padded_packing("BiIndRNN", x, lengths))

    def _forward_batch(self, x: Tensor, packing: Packing) -> tuple[Tensor, Tensor]:
        outputs = self._layer_outputs(packing.pack(x), packing.offsets)
        return packing.unpack(outputs[-1]), last_steps(outputs, packing.offsets, 2)

    def forward_packed(self, x: Tensor, offsets: Tensor) -> Tensor:
        """Run on packed rows `[rows, input_size]`, and return `[rows, 2 * hidden_size]`."""
        check_input("BiIndRNN", x, ("rows",), self.input_size)
        return self._layer_outputs(x, offsets)[-1]

    def _layer_outputs(self, x: Tensor, offsets: Tensor) -> list[Tensor]:
        outputs = self._by_nodes(x, offsets) if torch.is_grad_enabled() else None
        if outputs is None:
            outputs = self._by_modules(x, offsets, bounded(self.u))
        return [*outputs[:-1], self.norms[-1](outputs[-1])]

    def _by_modules(self, x: Tensor, offsets: Tensor, u: Tensor) -> list[Tensor]:
        is_dropout_idle = type(self.dropout) is nn.Dropout and not self.dropout.training and are_unhooked(self.dropout)
        outputs: list[Tensor] = []
        for at, (projection, layer_u) in enumerate(zip(self.projections, u.unbind(), strict=True)):
            if at:
                x = self.norms[at - 1](outputs[-1])
                x = x if is_dropout_idle else self.dropout(x)
            h = ops.bi_indrnn(project(projection, x), layer_u, offsets)
            outputs.append(outputs[-1] + h if at else h)
        return outputs

    def _by_nodes(self, x: Tensor, offsets: Tensor) -> list[Tensor] | None:
        """As `_by_modules`, with one autograd node a layer.

        None if the modules must run: for a compiler, a hook, an adapter, or the reference's further derivatives.
        """
        u, dropout = self.u, self.dropout
        if not is_eager(x, offsets, u) or not len(x) or not isinstance(dropout, nn.Dropout):
            return None
        projections: list[Any] = [*self.projections]
        norms: list[Any] = [*self.norms][:-1]
        if {*map(type, projections)} != {nn.Linear} or {*map(type, norms)} - {nn.LayerNorm}:
            return None
        layers = [Layer(projections[0].weight, projections[0].bias)]
        for projection, norm in zip(projections[1:], norms, strict=True):
            layers.append(Layer(projection.weight, projection.bias, norm.weight, norm.bias, norm.eps))
        parameters: list[Any] = [*layers[0][:2], *(parameter for layer in layers[1:] for parameter in layer[:4])]
        if not are_unhooked(dropout, *projections, *norms) or not is_unwatched(*parameters):
            return None
        backend = choose_backend("bi_indrnn", None, x, u)
        return None if backend == "reference" else bi_indrnn_layers(x, offsets, u, layers, dropout, backend)

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}, num_layers={self.num_layers}"


def _is_state(lengths: object) -> bool:
    """Whether it looks like a GRU's `h_0`, or an LSTM's pair."""
    first = lengths[0] if isinstance(lengths, (tuple, list)) and lengths else lengths
    return isinstance(first, Tensor) and first.is_floating_point() and first.dim() > 1
