"""models/head.py, with its constant work folded.

The prior's second layer and the means over words are both linear, so the layer runs on the means, and the tags' weights
have it multiplied in. So too BIRM's first layer and the mixing of words (Eq. 1), which lets one product serve the three
layers that read the word vectors.
"""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.engines.int8.runtime import Runtime
from charas_fast.engines.protocol import SpellingCache, mean_logits
from charas_fast.text.arrays import Floats, Groups, sizes_of
from charas_fast.text.prepare import PackedTexts
from charas_fast.text.spelling import MAX_CHARACTERS, Spellings

_EPS = 1e-5  # torch's LayerNorm


class Head:
    def __init__(self, runtime: Runtime, settings: dict[str, Any]) -> None:
        self._runtime, self._arrays = runtime, runtime.arrays
        self._size, self._slices = settings["size"], settings["slices"]
        self._first, self._prior = runtime.dense["head.first"], runtime.dense["head.prior"]
        self._birm = [runtime.dense[f"head.birm.{at}"] for at in range(1, settings["birm_layers"])]
        self._graph = [runtime.dense[f"head.graph.{at}"] for at in range(1, settings["graph_layers"])]
        self._finder = runtime.dense.get("head.finder")
        self._topics: Any = runtime.dense.get("head.topics")
        self._is_gated, self.reads_aspect_alone = settings["is_gated"], settings["reads_aspect_alone"]
        self._rare_spellings = SpellingCache[Floats]()

    def fuse(self, words: Floats, texts: PackedTexts) -> Floats:
        """Each word's fused vector (Eq. 10), with the prior's hidden layer in the prior's place: `[words, 1800]`."""
        runtime, arrays, size = self._runtime, self._arrays, self._size
        projected = self._first(words)  # the prior's 600, then SAM's 300 and BIRM's 600 if the model has them

        # A module that is switched off counts as 1, and two that are as 0.
        has_characters = "graph.nodes" in arrays and len(words) > 0
        attended = recurrent = np.full((len(words), size), has_characters, np.float32)
        if "sam.gates" in arrays:
            sliced = projected[:, size : size + size // 2]
            attended = runtime.slice_attention(sliced, arrays["sam.gates"], texts.passage_offsets, self._slices)
        if "birm.u" in arrays:
            recurrent = self._recur(runtime.mix(projected[:, -size:], texts.sources, texts.source_weights), texts)
        if has_characters:
            characters = self._characters(texts.spellings)
        else:
            characters = np.ones((len(texts.spellings.lengths), size), np.float32)
        return runtime.kernels.fuse(characters, texts.word_spellings, attended, recurrent, projected[:, :size])

    def score(self, fused: Floats, a: Groups, b: Groups) -> Floats:
        has_b = sizes_of(b.offsets) > 0
        if not self.reads_aspect_alone:
            return self.classify(self.pool(fused, a, b), has_b)
        logits = mean_logits(b, *self.word_logits(fused))
        if len(alone := (~has_b).nonzero()[0]):
            logits[alone] = self.classify(self.pool(fused, a.take(alone), b.take(alone)), has_b[alone])
        return logits

    def word_logits(self, fused: Floats) -> tuple[Floats, Floats]:
        """If it `reads_aspect_alone`, an aspect's logits are the mean of the first over its words, plus the second."""
        weight, shift = self._word_readout
        return np.einsum("rc,lc->rl", fused, weight) + shift, self._arrays["readout.bias"]

    def pool(self, fused: Floats, a: Groups, b: Groups) -> Floats:
        """`u` and `v`: `[examples, 2, 1800]`."""
        offsets = np.concatenate([a.offsets, b.offsets[1:] + len(a.members)])
        means = self._runtime.mix(fused, Groups(np.concatenate([a.members, b.members]), offsets))
        prior = slice(2 * self._size, None)
        means[:, prior] = self._prior(means[:, prior])
        means[offsets[1:] == offsets[:-1]] = 0
        return means.reshape(2, -1, means.shape[1]).swapaxes(0, 1)

    def classify(self, pooled: Floats, has_b: NDArray[np.bool_]) -> Floats:
        """Eq. 11."""
        u, v = pooled[:, 0], pooled[:, 1]
        if self.reads_aspect_alone:
            return self._read_out("readout", np.concatenate([u * ~has_b[:, None], v], axis=1))
        return self._read_out("readout", np.concatenate([u, v, np.abs(u - v) * has_b[:, None]], axis=1))

    def tag(self, fused: Floats) -> Floats:
        return self._finder(fused) if self._finder else self._read_out("finder", fused)

    def topic_vectors(self, words: Floats, texts: PackedTexts) -> Floats:
        ids, offsets = texts.word_ids()
        embedded = self._runtime.mix(
            self._arrays["pieces"][ids].astype(np.float32), Groups(np.arange(len(ids)), offsets)
        )
        return self._topics(np.concatenate([words, embedded], axis=1))

    def _recur(self, x: Floats, texts: PackedTexts) -> Floats:
        """Eq. 5-7, from the first layer's projected input."""
        runtime, (first_u, *later_u), norms = self._runtime, self._arrays["birm.u"], self._arrays["birm.norms"]
        state = runtime.bi_indrnn(x, first_u, texts.passage_offsets)
        for projection, u, norm in zip(self._birm, later_u, norms, strict=False):
            state += runtime.bi_indrnn(projection(runtime.kernels.norm(state, norm, _EPS)), u, texts.passage_offsets)
        return runtime.kernels.norm(state, norms[-1], _EPS)

    @cached_property
    def _word_readout(self) -> tuple[Floats, Floats]:
        """The readout's part for `v`, with the prior's second layer multiplied in."""
        on_modules, on_prior = np.split(
            self._arrays["readout.weight"][:, 3 * self._size : 6 * self._size], [2 * self._size], 1
        )
        weight, bias = self._runtime.as_floats("head.prior")
        through = np.einsum("lo,io->li", on_prior, weight), np.einsum("lo,o->l", on_prior, bias)
        return np.concatenate([on_modules, through[0]], axis=1, dtype=np.float32), through[1].astype(np.float32)

    def _characters(self, spellings: Spellings) -> Floats:
        """Each spelling's vector. The conversion has computed those of common words, and none of those has a zero."""
        common = self._arrays["spellings"]
        names = spellings.symbols.view(common.dtype)[:, 0]
        rows = common[:-1].searchsorted(names)
        vectors = self._arrays["spelling_vectors"][rows].astype(np.float32)
        if len(rare := ((common[rows] != names) | (np.char.str_len(names) != spellings.lengths)).nonzero()[0]):
            vectors[rare] = self._rare_spellings.vectors(spellings.take(rare), self._spell)
        return vectors

    def _spell(self, spellings: Spellings) -> Floats:
        """Eq. 8-9. The first layer's input and the edges depend on symbols and positions alone, so they are tables."""
        symbols, positions, offsets = spellings.in_a_row()
        # A roll wraps around only where an edge would leave its word, and the op ignores those.
        tables = enumerate(self._arrays["graph.edges"], 1)
        edges = np.stack([table[positions, symbols, np.roll(symbols, -step)] for step, table in tables], axis=1)
        x = self._runtime.char_graph(self._arrays["graph.nodes"][symbols * MAX_CHARACTERS + positions], edges, offsets)
        for projection in self._graph:
            x = self._runtime.char_graph(projection(x), edges, offsets)
        vectors = self._runtime.mix(x, Groups(np.arange(len(x)), offsets))
        return 1 + vectors if self._is_gated else vectors

    def _read_out(self, name: str, x: Floats) -> Floats:
        # A few columns, in fp32. Unlike BLAS, einsum adds up a row in the same order whatever its batch.
        return np.einsum("rc,lc->rl", x, self._arrays[f"{name}.weight"][:, : x.shape[1]]) + self._arrays[f"{name}.bias"]
