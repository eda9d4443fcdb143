"""Table 2's baselines that pool their words by attention."""

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding

from bench.baselines.model import HIDDEN, Head, MarkedWords, Source
from charas_fast.models.inputs import HeadInputs
from charas_fast.models.stand_ins import padded_places, run_packed


class AttentionPooling(nn.Module):
    """`hops` weighted means of each segment's rows, side by side, with weights `softmax(W2 tanh(W1 x))`."""

    def __init__(self, width: int, hops: int) -> None:
        super().__init__()
        self.scores = nn.Sequential(nn.Linear(width, 350, bias=False), nn.Tanh(), nn.Linear(350, hops, bias=False))

    def forward(self, x: Tensor, offsets: Tensor) -> Tensor:
        rows, is_real = padded_places(offsets)
        weights = embedding(rows, self.scores(x)).where(is_real[:, :, None], -torch.inf).softmax(1)
        return (weights.mT @ embedding(rows, x)).flatten(1)


class SelfAtt(Head):
    """The structured self-attentive embedding (Lin et al., 2017), with four hops and no penalty on their overlap."""

    has_encoder = False

    def __init__(self, width: int, labels: int, hops: int = 4) -> None:
        super().__init__(HIDDEN, labels)
        self.marked = MarkedWords(width)
        self.lstm = nn.LSTM(width, HIDDEN, bidirectional=True)
        self.pooling = AttentionPooling(2 * HIDDEN, hops)
        self.mix = nn.Linear(2 * HIDDEN * hops, HIDDEN)

    def forward(self, words: Tensor, layout: HeadInputs, source: Source) -> Tensor:
        states = run_packed(self.lstm, self.marked(words, layout), layout.a_offsets)
        return self.readout(self.mix(self.pooling(states, layout.a_offsets)).relu())


class SbertAtt(Head):
    """Sentence-BERT's classifier (Reimers and Gurevych, 2019), with attention in place of its mean."""

    pairing = "siamese"

    def __init__(self, width: int, labels: int) -> None:
        super().__init__(3 * width, labels)
        self.pooling = AttentionPooling(width, hops=1)

    def forward(self, words: Tensor, layout: HeadInputs, source: Source) -> Tensor:
        u = self.pooling(embedding(layout.a_words, words), layout.a_offsets)
        v = self.pooling(embedding(layout.b_words, words), layout.b_offsets)
        return self.readout(torch.cat([u, v, (u - v).abs()], dim=1))
