"""The independently recurrent network (Li et al., 2018), with the interface of `torch.nn.GRU`."""

import warnings
from typing import overload

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.rnn import PackedSequence

from charas_fast import ops
from charas_fast.nn._layer_checks import check_input, check_sizes
from charas_fast.nn._recurrent_state import bounded, in_callers_order, last_steps
from charas_fast.nn._sequences import padded_packing, sequence_packing
from charas_fast.ops.products import project


class IndRNN(nn.Module):
    """A stack of layers `h[t] = relu(W x[t] + b + u * h[t - 1])`, with the arguments and shapes of `torch.nn.GRU`.

    `projections[layer]` holds `W` and `b`, and `u[layer]` has one weight a channel. If it is bidirectional, the second
    half of each belongs to the backward direction. `u` is held to [-1, 1] in the forward pass.
    """

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        *,
        device: torch.device | str | None = None,
        dtype: torch.dtype | None = None,
    ) -> None:
        super().__init__()
        check_sizes("IndRNN", input_size=input_size, hidden_size=hidden_size, num_layers=num_layers)
        if isinstance(dropout, bool) or not isinstance(dropout, (int, float)) or not 0 <= dropout <= 1:
            raise ValueError(f"IndRNN: dropout must be a number from 0 to 1, got {dropout!r}")
        if dropout and num_layers == 1:
            warnings.warn("IndRNN: dropout acts between layers, so it does nothing with num_layers=1", stacklevel=2)
        self.input_size, self.hidden_size, self.num_layers = input_size, hidden_size, num_layers
        self.bias, self.batch_first, self.dropout, self.bidirectional = bias, batch_first, float(dropout), bidirectional
        width = self._directions * hidden_size
        self.projections = nn.ModuleList(
            nn.Linear(width if at else input_size, width, bias, device, dtype) for at in range(num_layers)
        )
        self.u = nn.Parameter(torch.empty(num_layers, width, device=device, dtype=dtype))
        self.reset_parameters()

    @property
    def _directions(self) -> int:
        return 2 if self.bidirectional else 1

    @torch.no_grad()
    def reset_parameters(self) -> None:
        """Draw `u` from [0, 1]. Each channel starts as a moving average, so a deep stack's states stay small."""
        nn.init.uniform_(self.u, 0, 1)
        for projection, u in zip(self.projections, self.u, strict=True):
            nn.Linear.reset_parameters(projection)  # type: ignore[arg-type]
            for parameter in projection.parameters():
                parameter.t().mul_(1 - u)  # A steady input sums to 1 / (1 - u) times itself.

    def flatten_parameters(self) -> None:
        """Do nothing. Code that was written for `torch.nn.GRU` calls this for cuDNN."""

    @overload
    def forward(self, input: Tensor, hx: Tensor | None = None) -> tuple[Tensor, Tensor]: ...
    @overload
    def forward(self, input: PackedSequence, hx: Tensor | None = None) -> tuple[PackedSequence, Tensor]: ...

    def forward(
        self, input: Tensor | PackedSequence, hx: Tensor | None = None
    ) -> tuple[Tensor | PackedSequence, Tensor]:
        """Run on a batch, on one sequence, or on a `PackedSequence`.

        Args:
            input: `[time, batch, input_size]`, or `[batch, time, input_size]` with `batch_first`. One sequence is
                `[time, input_size]`.
            hx: the state to start from, `[num_layers * directions, batch, hidden_size]`, without `batch` for one
                sequence. By default it is zero.

        Returns:
            The last layer's states, laid out like the input with `directions * hidden_size` channels, and `h_n`, the
            final state in the shape of `hx`.
        """
        if isinstance(input, PackedSequence):
            return self._forward_sequence(input, hx)
        if isinstance(input, Tensor) and input.dim() == 2:
            check_input("IndRNN", input, ("time",), self.input_size)
            self._check_state(hx, input, ())
            output, h_n = self._forward_batch(input[None], None if hx is None else hx[:, None])
            return output[0], h_n[:, 0]
        check_input("IndRNN", input, ("batch", "time") if self.batch_first else ("time", "batch"), self.input_size)
        x = input if self.batch_first else input.transpose(0, 1)
        self._check_state(hx, x, (x.shape[0],))
        output, h_n = self._forward_batch(x, hx)
        return output if self.batch_first else output.transpose(0, 1).contiguous(), h_n

    def _forward_batch(self, x: Tensor, hx: Tensor | None) -> tuple[Tensor, Tensor]:
        packing = padded_packing("IndRNN", x, None)
        is_empty = x.shape[1] == 0  # A piece of no steps hands its state on.
        rows, h_n = self._forward_rows(packing.pack(x), packing.offsets, None if is_empty else hx)
        return packing.unpack(rows), hx.to(h_n.dtype, copy=True) if is_empty and hx is not None else h_n

    def _forward_sequence(self, x: PackedSequence, hx: Tensor | None) -> tuple[PackedSequence, Tensor]:
        check_input("IndRNN", x.data, ("rows",), self.input_size)
        self._check_state(hx, x.data, (int(x.batch_sizes[0]),))
        if hx is not None and x.sorted_indices is not None:
            hx = hx.index_select(1, x.sorted_indices)
        packing = sequence_packing(x)
        rows, h_n = self._forward_rows(packing.pack(x.data), packing.offsets, hx)
        return x._replace(data=packing.unpack(rows)), in_callers_order(h_n, x)

    def _forward_rows(self, x: Tensor, offsets: Tensor, hx: Tensor | None) -> tuple[Tensor, Tensor]:
        """With `hx`, no sequence may be empty."""
        recur, u = ops.bi_indrnn if self.bidirectional else ops.indrnn, bounded(self.u)
        if hx is not None:
            # The ops start from zero, so `u * hx` is added to the input of each direction's first step. Seen as
            # [rows * directions, hidden], a layer's input has those steps in the rows `entries`.
            entries = torch.cat([2 * offsets[:-1], 2 * offsets[1:] - 1]) if self.bidirectional else offsets[:-1]
            carried = (u.view(-1, 1, self.hidden_size) * hx).reshape(
                self.num_layers, entries.shape[0], self.hidden_size
            )
        outputs: list[Tensor] = []
        for at, projection in enumerate(self.projections):
            x = project(projection, functional.dropout(outputs[-1], self.dropout, self.training) if at else x)
            if hx is not None:
                x = x.reshape(-1, self.hidden_size).index_add(0, entries, carried[at].to(x.dtype)).view_as(x)
            outputs.append(recur(x, u[at], offsets))
        return outputs[-1], last_steps(outputs, offsets, self._directions)

    def _check_state(self, hx: Tensor | None, x: Tensor, batch: tuple[int, ...]) -> None:
        if hx is None:
            return
        shape = (self.num_layers * self._directions, *batch, self.hidden_size)
        if not isinstance(hx, Tensor) or not hx.is_floating_point():
            got = hx.dtype if isinstance(hx, Tensor) else type(hx).__name__
            raise TypeError(
                f"IndRNN: hx must be one floating-point tensor of shape {list(shape)}, got {got}. "
                "There is no cell state, and sequences of several lengths go in a PackedSequence"
            )
        if hx.shape != shape:
            names = f"[num_layers * directions, {'batch, ' * len(batch)}hidden_size]"
            raise ValueError(f"IndRNN: hx must have shape {names}, which is {list(shape)}, got {list(hx.shape)}")
        if hx.device != x.device:
            raise ValueError(f"IndRNN: hx is on {hx.device} but the input is on {x.device}; move them to one device")
        if hx.dtype != x.dtype and not torch.is_autocast_enabled(x.device.type):
            raise TypeError(f"IndRNN: hx is {hx.dtype} but the input is {x.dtype}; cast one of them")

    def extra_repr(self) -> str:
        defaults = {"num_layers": 1, "bias": True, "batch_first": False, "dropout": 0, "bidirectional": False}
        changed = [
            f", {name}={getattr(self, name)}" for name, value in defaults.items() if getattr(self, name) != value
        ]
        return f"{self.input_size}, {self.hidden_size}{''.join(changed)}"
