"""What reads the words' fused vectors, as in models/head.py.

The prior's second layer and the means over words are both linear, so the layer runs on the means, and the tags' weights
have it multiplied in.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.engines.int8.runtime import Runtime
from charas_fast.engines.protocol import mean_logits
from charas_fast.text.arrays import Floats, Groups, sizes_of
from charas_fast.text.prepare import PackedTexts


class Head:
    def __init__(self, runtime: Runtime, settings: dict[str, Any]) -> None:
        self._runtime, self._arrays = runtime, runtime.arrays
        self._size, self.reads_aspect_alone = settings["size"], settings["reads_aspect_alone"]
        self._modules, self._prior = runtime.modules(settings), runtime.dense["head.prior"]
        self._finder = runtime.dense.get("head.finder")
        if self.reads_aspect_alone:  # Now, since the model's folder may be replaced or removed once it is loaded.
            self._word_readout = self._fold_readout()

    def fuse(self, words: Floats, texts: PackedTexts) -> Floats:
        """Each word's fused vector (Eq. 10), with the prior's hidden layer in the prior's place: `[words, 1800]`."""
        sources = *texts.sources, texts.source_weights[None]
        return self._modules(words, texts.passage_offsets, *sources, *texts.spellings, texts.word_spellings)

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
        means = self._runtime.kernels.means(fused, np.concatenate([a.members, b.members]), offsets)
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
        embedded = self._runtime.kernels.means(
            self._arrays["pieces"][ids].astype(np.float32), np.arange(len(ids)), offsets
        )
        return self._runtime.dense["head.topics"](np.concatenate([words, embedded], axis=1))

    def _fold_readout(self) -> tuple[Floats, Floats]:
        """The readout's part for `v`, with the prior's second layer multiplied in."""
        on_modules, on_prior = np.split(
            self._arrays["readout.weight"][:, 3 * self._size : 6 * self._size], [2 * self._size], 1
        )
        weight, bias = self._runtime.as_floats("head.prior")
        through = np.einsum("lo,io->li", on_prior, weight), np.einsum("lo,o->l", on_prior, bias)
        return np.concatenate([on_modules, through[0]], axis=1, dtype=np.float32), through[1].astype(np.float32)

    def _read_out(self, name: str, x: Floats) -> Floats:
        # A few columns, in fp32. Unlike BLAS, einsum adds up a row in the same order whatever its batch.
        return np.einsum("rc,lc->rl", x, self._arrays[f"{name}.weight"][:, : x.shape[1]]) + self._arrays[f"{name}.bias"]
