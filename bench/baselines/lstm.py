"""Table 2's LSTMs: one layer of 300 units, whose last states are classified."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from bench.baselines.model import HIDDEN, Head, MarkedWords, Source
from charas_fast.models.inputs import HeadInputs
from charas_fast.models.stand_ins import run_packed, shifted


class LSTM(Head):
    has_encoder = False

    def __init__(self, width: int, labels: int, read_width: int | None = None) -> None:
        super().__init__(HIDDEN, labels)
        self.marked = MarkedWords(width)
        self.lstm = nn.LSTM(read_width or width, HIDDEN)

    def forward(self, words: Tensor, layout: HeadInputs, source: Source) -> Tensor:
        offsets = layout.a_offsets
        states = run_packed(self.lstm, self.read(self.marked(words, layout), offsets), offsets)
        return self.readout(embedding(offsets[1:] - 1, states))

    def read(self, x: Tensor, offsets: Tensor) -> Tensor:
        return x


class CnnLSTM(LSTM):
    """300 filters over three words at a time come first, as in C-LSTM (Zhou et al., 2015)."""

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(width, labels, HIDDEN)
        self.filters = nn.Linear(3 * width, HIDDEN)

    def read(self, x: Tensor, offsets: Tensor) -> Tensor:
        return self.filters(torch.cat([shifted(x, offsets, -1), x, shifted(x, offsets, 1)], dim=1)).relu()


class BertLSTM(Head):
    """A BiLSTM over the text's words, which the encoder has read beside the aspect."""

    pairing = "joint"

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(2 * HIDDEN, labels)
        self.lstm = nn.LSTM(width, HIDDEN, bidirectional=True)

    def forward(self, words: Tensor, layout: HeadInputs, source: Source) -> Tensor:
        offsets = layout.a_offsets
        forwards, backwards = run_packed(self.lstm, embedding(layout.a_words, words), offsets).chunk(2, dim=1)
        return self.readout(torch.cat([embedding(offsets[1:] - 1, forwards), embedding(offsets[:-1], backwards)], 1))


def lstm_width_for(parameters: int, input_size: int, layers: int) -> int:
    """The units each way of the BiLSTM whose parameters are nearest in number."""

    def count(hidden: int) -> int:
        return 8 * hidden * (input_size + hidden + 2 + (layers - 1) * (3 * hidden + 2))

    return min(range(1, 4096), key=lambda hidden: abs(count(hidden) - parameters))
