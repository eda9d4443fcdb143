"""The torch engine on a GPU in 16 bits: each batch is filled out to a bucket, and is one launch of a CUDA graph.

All but the capture also runs on a CPU, where the tests hold it to the plain way.
"""

import copy
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from charas_fast.arguments import argument
from charas_fast.engines.protocol import Pending, WordScores, mean_logits
from charas_fast.engines.replayed_steps import Steps, WordOutputs
from charas_fast.engines.torch_engine import TorchEngine
from charas_fast.errors import BackendError
from charas_fast.model_files import trained_config
from charas_fast.models import CharAsCBert
from charas_fast.models.buckets import BUCKETS, cut_for_buckets
from charas_fast.models.hardware import PRECISIONS, choose_device, choose_precision
from charas_fast.models.head import mean_over
from charas_fast.models.pretrained import read_config, without_weight_bars
from charas_fast.models.replay import NO_GRAPHS, why_not_replayed
from charas_fast.models.upload import on_device
from charas_fast.text.arrays import Floats, Indices, sizes_of
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import PackedTexts

Result = TypeVar("Result")

_PROBES = (
    ["The first of two batches is captured."],
    ["Lovely staff, but our room was noisy and the wifi kept failing.", "Too small.", "It works, and wasn't dear!"],
)
_LEAST_TOLERANCE, _ROUNDINGS = 0.05, 4  # A probe may be off by this share, or by so many times what rounding gives.


def load_engine(folder: str | os.PathLike[str], device: str | torch.device | None, precision: str) -> TorchEngine:
    device = choose_device(device)
    trained_config(read_config(folder), folder)
    with without_weight_bars():
        return engine_for(CharAsCBert.from_pretrained(folder).to(device), precision)


def engine_for(model: CharAsCBert, precision: str) -> TorchEngine:
    """The one that replays, wherever it can."""
    dtype = PRECISIONS[choose_precision(precision, model.device)]
    return (TorchEngine if why_not_replayed(model, dtype) else ReplayEngine)(model, precision)


class ReplayEngine(TorchEngine):
    def __init__(self, model: CharAsCBert, precision: str) -> None:
        super().__init__(model, precision)
        self.steps = Steps(model, self._dtype)
        self._own_spellings: dict[bytes, int] | None = None  # of a chunk that forgets the earlier ones
        self._probe()

    def __reduce__(self) -> tuple[Any, ...]:
        """Graphs cannot be copied, so a copy captures its own."""
        return engine_for, (self.model, self.precision)

    def __copy__(self) -> "ReplayEngine":
        vars(other := object.__new__(type(self))).update(vars(self))
        return other

    @property
    def batch_size(self) -> int:
        return BUCKETS[-1].pieces  # Pieces alone close a batch.

    def renewed(self, *, forgets_spellings: bool = False) -> TorchEngine:
        if why_not_replayed(self.model, self._dtype):  # It has been moved since, or given a hook or an adapter.
            return TorchEngine(self.model, self.precision)
        if not self.steps.reads_its_model():
            self.steps = Steps(self.model, self._dtype)
        self.steps.refresh()
        if forgets_spellings:
            other = copy.copy(self)
            other._own_spellings = {}  # noqa: SLF001
            return other
        return super().renewed()

    def cut(self, plans: Plans, batch_size: int) -> Iterator[Indices]:
        return cut_for_buckets(plans, batch_size, self.planner.template)

    def score(self, texts: PackedTexts) -> Pending[Floats]:
        head = self.model.classifier
        with self._step(texts) as words:
            if words.logits is not None and sizes_of(texts.b.offsets).all():
                return _fetched(partial(mean_logits, texts.b), words.logits, head.readout.bias)
            return _fetched(lambda logits: logits, head.classify(*self._pooled(words, texts)))

    def pool(self, texts: PackedTexts) -> Pending[Floats]:
        with self._step(texts) as words:
            return _fetched(lambda pooled: pooled, torch.stack(self._pooled(words, texts)[:2], dim=1))

    def read(self, texts: PackedTexts, *, with_vectors: bool = False) -> Pending[WordScores]:
        with self._step(texts) as words:
            assert words.numbers is not None
            vectors = [self._topic_vectors(words.encoded, texts)] if with_vectors else []
            if words.logits is not None:
                return _fetched(
                    WordScores.of_words, words.numbers, words.logits, self.model.classifier.readout.bias, *vectors
                )
            offsets = on_device({"offsets": texts.passage_offsets}, self.model.device)["offsets"]
            judge = partial(self._judge, words.fused.clone(), offsets)
            return _fetched(lambda numbers, *more: WordScores(numbers, judge, *more), words.numbers, *vectors)

    def _pooled(self, words: WordOutputs, texts: PackedTexts) -> tuple[Tensor, Tensor, Tensor]:
        """`u`, `v` and `has_b`. They take a few launches of their own, since examples have no bound in a bucket."""
        arrays = {
            "a": texts.a.members,
            "a_offsets": texts.a.offsets,
            "b": texts.b.members,
            "b_offsets": texts.b.offsets,
        }
        a, a_offsets, b, b_offsets = on_device(arrays, self.model.device).values()
        return mean_over(words.fused, a, a_offsets), mean_over(words.fused, b, b_offsets), b_offsets.diff() > 0

    @contextmanager
    def _step(self, texts: PackedTexts) -> Iterator[WordOutputs]:
        """The next replay overwrites its outputs, so whatever reads them is queued inside the block."""
        steps = self.steps
        with steps.lock, self._inference():
            yield steps.run(texts, self._own_spellings)

    @contextmanager
    def _inference(self) -> Iterator[None]:
        """Never in inference mode: a graph's input is written to again, perhaps by a call that is outside it."""
        with self.steps.on_stream(), torch.inference_mode(False), super()._inference():
            yield

    def _forget_spellings(self) -> None:
        self.steps.spellings = {}

    def _probe(self) -> None:
        """Compare a batch, replayed on the graph of another, with the padded model that transformers runs."""
        for probe in _PROBES:
            with self._step(texts := self.planner.plan_texts(probe).packed) as words:
                replayed = _fetched(lambda fused: fused, words.fused).wait()
        exact, rounded = (self._padded(texts, is_rounded=is_rounded) for is_rounded in (False, True))
        off, rounding = (np.linalg.norm(values - exact) / np.linalg.norm(exact) for values in (replayed, rounded))
        if np.isfinite(exact).all() and not off <= max(_LEAST_TOLERANCE, _ROUNDINGS * np.nan_to_num(rounding)):
            raise BackendError(
                f"on {self.model.device} in {self.precision}, a replayed batch is {off:.0%} off the plain way's, "
                f"so its answers cannot be trusted; use {argument('precision', 'fp32')}, or set {NO_GRAPHS}=1"
            )

    def _padded(self, texts: PackedTexts, *, is_rounded: bool) -> Floats:
        processor, device = self.model.processor(), self.model.device
        with (
            self._inference(),
            torch.autocast(device.type, self._dtype, enabled=is_rounded and self.precision != "fp32"),
        ):
            inputs = processor.arguments(processor.arrays(texts), (), device)
            fused = self.model.classifier.fuse(self.model.encode_padded(**inputs)[0], inputs["layout"])
            return fused.float().cpu().numpy()


def _fetched(make: Callable[..., Result], *tensors: Tensor) -> Pending[Result]:
    """Queue their copies to the host, for whose end alone a batch is waited for."""
    copies = [values.detach().to("cpu", torch.float32, non_blocking=True, copy=True) for values in tensors]
    done = torch.get_device_module(tensors[0].device).Event()
    done.record()

    def wait() -> Result:
        done.synchronize()
        return make(*(values.numpy() for values in copies))

    return Pending(wait)
