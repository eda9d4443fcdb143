"""Everything after the encoder. It takes tensors alone, sees no padding, and never waits for the device."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import embedding, embedding_bag, linear, pad

from charas_fast.models.configuration import CharAsCBertConfig, label_names, reads_aspect_alone
from charas_fast.models.inputs import HeadInputs
from charas_fast.models.pooled_products import pooled_products
from charas_fast.models.stand_ins import CharCNN, PlainAttention, RecurrentStack
from charas_fast.nn import BiIndRNN, CharGCM, PositionCoding, SliceAttention
from charas_fast.ops.eager import are_unhooked, is_eager
from charas_fast.ops.products import project
from charas_fast.text import links
from charas_fast.text.spelling import MAX_CHARACTERS, count_symbols


def mean_over(rows: Tensor, members: Tensor, offsets: Tensor) -> Tensor:
    """The mean of `rows[members]` within each group, or zero for an empty one.

    Unlike indexing, `embedding` and `embedding_bag` have a deterministic backward pass on every device.
    """
    return embedding_bag(members, rows, offsets, mode="mean", include_last_offset=True)


class QuietLinear(nn.Linear):
    """Starts near zero, so that its first gradients do not undo what the encoder knows."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=1e-3)
        nn.init.zeros_(self.bias)


class OpinionLinear(QuietLinear):
    """Gives each word the numbers of text/links.py. At first it takes every span for unlikely."""

    def reset_parameters(self) -> None:
        super().reset_parameters()
        nn.init.constant_(self.bias[links.SPANS], -1.0)
        nn.init.normal_(self.weight[links.QUERY.start : links.KEY.stop], std=0.5 * self.in_features**-0.5)

    def add_request(self) -> None:
        """One more number, of zero until it has learnt."""
        self.weight, self.bias = nn.Parameter(pad(self.weight, (0, 0, 0, 1))), nn.Parameter(pad(self.bias, (0, 1)))
        self.out_features += 1


class CharAsHead(nn.Module):
    """The paper's Figure 1, from word vectors to logits."""

    stamp: Tensor  # how the texts that trained these weights were read; see text_settings.py
    topic_map: Tensor | None

    def __init__(self, config: CharAsCBertConfig, word_size: int, character_size: int) -> None:
        super().__init__()
        size = config.head_size
        # Each of the three places is named for the paper's module. It may hold a stand-in, or None.
        has_characters, symbols = config.characters != "none", count_symbols(config.alphabet)
        self.character_nodes: Any = PositionCoding(symbols, character_size, MAX_CHARACTERS) if has_characters else None
        self.char_gcm: Any = _characters(config, character_size)
        self.sam: Any = _attention(config, word_size)
        self.birm: Any = _recurrence(config, word_size)
        self.prior = nn.Sequential(nn.Linear(word_size, size), nn.GELU(), nn.Linear(size, size))
        self.dropout = nn.Dropout(config.dropout)
        layer = QuietLinear if config.quiet_start else nn.Linear
        self.readout = layer(9 * size, len(label_names(config)))
        self.finder: Any = None
        if config.finds_opinions:
            self.finder = OpinionLinear(3 * size, links.WIDTH + config.finds_requests)
        elif config.finds_aspects:
            self.finder = layer(3 * size, len(links.TAGS))
        # No loss reaches it, so it is no parameter. Its last column is the bias.
        shape = config.topic_size, word_size + character_size + 1
        self.register_buffer("topic_map", torch.zeros(shape) if config.topic_size else None)
        self.register_buffer("stamp", torch.zeros(3, dtype=torch.long))
        self.take_form(config)

    def take_form(self, config: CharAsCBertConfig) -> None:
        """Follow the settings that change no weight's shape, and that a model may learn after it is made."""
        self.is_gated, self.reads_aspect_alone = config.fusion == "gate", reads_aspect_alone(config)

    def forward(self, words: Tensor, layout: HeadInputs) -> Tensor:
        """Turn word vectors `[words, D]` into logits `[examples, labels]`."""
        if type(self) is not CharAsHead or not torch.is_grad_enabled():  # A subclass may fuse or pool its own way.
            return self.judge(self.fuse(words, layout), layout)
        parts: tuple[Any, Any, Any, Any] = self._parts(words, layout)
        if any(part is None for part in parts) or not is_eager(*parts):
            return self.judge(_fused(*parts, layout), layout)
        u, v = pooled_products(*parts, layout)
        return self.classify(u, v, has_b=layout.b_offsets.diff() > 0)

    def judge(self, fused: Tensor, layout: HeadInputs) -> Tensor:
        return self.classify(*self.pool(fused, layout), has_b=layout.b_offsets.diff() > 0)

    def tag(self, fused: Tensor) -> Tensor:
        """Each word's logits for its tag, or with opinions, its numbers. See text/links.py."""
        return self.finder(self.dropout(fused))

    def topic_vectors(self, words: Tensor, embedded: Tensor) -> Tensor:
        """What each word is about in its sentence: `[words, topic_size]`. `embedded` is the encoder's input for it."""
        assert self.topic_map is not None
        return linear(torch.cat([words, embedded], dim=1), self.topic_map[:, :-1], self.topic_map[:, -1])

    def word_logits(self, fused: Tensor) -> tuple[Tensor, Tensor]:
        """If it `reads_aspect_alone`, an aspect's logits are the mean of the first over its words, plus the second."""
        width = fused.shape[1]
        return linear(fused, self.readout.weight[:, width : 2 * width]), self.readout.bias

    def pool(self, fused: Tensor, layout: HeadInputs) -> tuple[Tensor, Tensor]:
        """`u` and `v`, the means of the fused vectors over A and over B: `[examples, 1800]` each."""
        return mean_over(fused, layout.a_words, layout.a_offsets), mean_over(fused, layout.b_words, layout.b_offsets)

    def classify(self, u: Tensor, v: Tensor, has_b: Tensor) -> Tensor:
        """Eq. 11. Without a B, only u's third of the readout is in play."""
        if self.reads_aspect_alone:
            return self.readout(self.dropout(torch.cat([u * ~has_b[:, None], v, torch.zeros_like(v)], dim=1)))
        return self.readout(self.dropout(torch.cat([u, v, (u - v).abs() * has_b[:, None]], dim=1)))

    def fuse(self, words: Tensor, layout: HeadInputs) -> Tensor:
        """Each word's fused vector (Eq. 10)."""
        return _fused(*self._parts(words, layout), layout)

    def _parts(self, words: Tensor, layout: HeadInputs) -> tuple[Tensor | None, Tensor | None, Tensor | None, Tensor]:
        """The spellings' vectors `[spellings, 600]`, then the attended, recurrent and prior ones, `[words, 600]`."""

        def wanted(rows: Tensor) -> Tensor:
            return rows if layout.fused_words is None else embedding(layout.fused_words, rows)

        prior = _in_turn(self.prior, wanted(words))
        spelt = attended = recurrent = None
        if self.char_gcm is not None:
            spelt = self._spellings(layout)  # Eq. 8-9
        if self.sam is not None:
            attended = wanted(self.sam(words, layout.passage_offsets))  # Eq. 3-4
        if self.birm is not None:
            constructions = _constructions(words, layout)
            recurrent = wanted(self.birm.forward_packed(constructions, layout.passage_offsets))  # Eq. 5-7
        return spelt, attended, recurrent, prior

    def spell(
        self, node_symbols: Tensor, node_positions: Tensor, characters: Tensor, character_offsets: Tensor
    ) -> Tensor:
        """One vector for each distinct spelling (Eq. 8-9): `[spellings, 600]`."""
        vectors = self.char_gcm(self.character_nodes(node_symbols, node_positions), character_offsets, characters)
        return 1 + vectors if self.is_gated else vectors

    def _spellings(self, layout: HeadInputs) -> Tensor:
        if layout.spelling_vectors is not None:
            return layout.spelling_vectors
        return self.spell(layout.node_symbols, layout.node_positions, layout.characters, layout.character_offsets)


def _in_turn(layers: nn.Module, x: Tensor) -> Tensor:
    """`layers(x)`, with the faster products."""
    if type(layers) is not nn.Sequential or not are_unhooked(layers):
        return layers(x)
    for layer in layers:
        x = project(layer, x)
    return x


def _fused(
    spelt: Tensor | None, attended: Tensor | None, recurrent: Tensor | None, prior: Tensor, layout: HeadInputs
) -> Tensor:
    characters = None if spelt is None else embedding(layout.spellings, spelt)
    return torch.cat([_product(characters, attended, prior), _product(characters, recurrent, prior), prior], dim=1)


def _product(a: Tensor | None, b: Tensor | None, like: Tensor) -> Tensor:
    """A module that is switched off counts as 1. With both off, ones would be a mere bias that dropout makes noisy."""
    if a is None:
        return torch.zeros_like(like) if b is None else b
    return a if b is None else a * b


def _constructions(words: Tensor, layout: HeadInputs) -> Tensor:
    """Each word's construction vector (Eq. 1): `[words, D]`."""
    return embedding_bag(
        layout.sources,
        words,
        layout.source_offsets,
        mode="sum",
        per_sample_weights=layout.source_weights.to(words.dtype),
        include_last_offset=True,
    )


def _characters(config: CharAsCBertConfig, width: int) -> nn.Module | None:
    if config.characters == "chargcm":
        return CharGCM(width, config.head_size, config.graph_layers, window=config.graph_window)
    return CharCNN(width, config.head_size, config.graph_layers) if config.characters == "charcnn" else None


def _attention(config: CharAsCBertConfig, width: int) -> nn.Module | None:
    if config.attention == "sam":
        return SliceAttention(width, config.head_size // 2, slices=config.slices)
    return PlainAttention(width, config.head_size // 2) if config.attention == "plain" else None


def _recurrence(config: CharAsCBertConfig, width: int) -> nn.Module | None:
    sizes = width, config.head_size // 2, config.birm_layers
    if config.recurrence == "birm":
        return BiIndRNN(*sizes, dropout=config.dropout)
    if config.recurrence == "none":
        return None
    return RecurrentStack(nn.LSTM if config.recurrence == "bilstm" else nn.RNN, *sizes, dropout=config.dropout)
