"""The torch engine: the very model that training runs, on any device."""

import copy
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from charas_fast.engines.protocol import ModelTraits, Pending, WordScores
from charas_fast.errors import InputError
from charas_fast.models import CharAsCBert
from charas_fast.models.configuration import MULTI_LABEL, REGRESSION, label_names
from charas_fast.models.hardware import PRECISIONS, choose_precision, without_cudnn_attention
from charas_fast.models.head import mean_over
from charas_fast.models.replay import describe_steps, why_not_replayed
from charas_fast.models.upload import on_device
from charas_fast.ops.backends.selection import backend_for
from charas_fast.text.arrays import Floats, Groups, Indices, Ranges
from charas_fast.text.planning import Planner
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import PackedTexts
from charas_fast.text.sampler import TextBatchSampler
from charas_fast.text.spelling import Spellings

_KEPT_SPELLINGS = 16_384  # 39 MB at the default width

_mode_lock = threading.Lock()
_borrowers = Counter[nn.Module]()  # of each model that was in training mode


class SpellingCache:
    """At inference a word's character vector depends on its spelling alone, so each is computed once."""

    def __init__(self) -> None:
        self._vectors: dict[bytes, Tensor] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty: each kept vector is a view, and would be pickled with its whole batch."""
        return type(self), ()

    def vectors(self, spellings: Spellings, compute: Callable[[Spellings], Iterable[Tensor]]) -> list[Tensor]:
        if len(self._vectors) > _KEPT_SPELLINGS:
            self.clear()
        kept, keys = self._vectors, spellings.keys()
        if new := [at for at, key in enumerate(keys) if key not in kept]:
            kept.update(zip(map(keys.__getitem__, new), compute(spellings.take(new)), strict=True))
        return [*map(kept.__getitem__, keys)]

    def clear(self) -> None:
        self._vectors = {}  # Another thread may be reading the old one.


class TorchEngine:
    name = "torch"
    batch_pieces = 8192
    takes_batches_at_once = False

    def __init__(self, model: CharAsCBert, precision: str = "fp32") -> None:
        if len(label_names(model.config)) < 2 or model.config.problem_type == REGRESSION:
            raise InputError("Predictor gives labels, and this is a regression model; read its logits instead")
        if model.config.problem_type == MULTI_LABEL:
            raise InputError("Predictor gives one label an example, and this is a multi-label model; use a pipeline")
        self.model, self.precision = model, choose_precision(precision, model.device)
        self._dtype = PRECISIONS[self.precision]
        self._spellings = SpellingCache()
        self._spelling_weights: list[Tensor] = []  # a copy of those that gave the kept vectors

    @property
    def threads(self) -> int:
        return max(torch.get_num_threads(), 1 + (self.model.device.type == "cuda"))  # One more works beside a GPU.

    @property
    def batch_size(self) -> int:
        return 512 if self.model.device.type == "cuda" else 64  # A GPU spends a small batch waiting for launches.

    @property
    def traits(self) -> ModelTraits:
        config = self.model.config  # It may still be learning.
        return ModelTraits(
            name=config.name_or_path or "an unnamed model",
            labels=label_names(config),
            task=config.task,
            pairing=config.pairing,
            trained_on=None if config.trained_on is None else tuple(config.trained_on),
            finds_aspects=config.finds_aspects,
            by_sentence=config.by_sentence,
            width=3 * config.head_size,
            finds_opinions=config.finds_opinions,
            readout_temperature=config.readout_temperature,
            languages=None if config.languages is None else tuple(config.languages),
            reads_any_language=config.reads_any_language,
            finds_requests=config.finds_requests,
            reads_questions=config.reads_questions,
            topic_size=config.topic_size * config.finds_opinions,
        )

    @property
    def planner(self) -> Planner:
        return self.model.processor().planner

    def describe(self) -> str:
        device, way = self.model.device, describe_steps(self.model, why_not_replayed(self.model, self._dtype))
        return f"Device: {device}. Back end: {backend_for(device, self.model.dtype)}. {way}".rstrip()

    def renewed(self, *, forgets_spellings: bool = False) -> "TorchEngine":
        """A kept vector's last digits depend on the spellings that it was computed with, and so on earlier texts."""
        if forgets_spellings:
            other = copy.copy(self)
            other._spellings = SpellingCache()  # noqa: SLF001
            return other
        if self.model.classifier.char_gcm is not None:
            self._follow_weights()
        return self

    def cut(self, plans: Plans, batch_size: int) -> Iterable[Sequence[int] | Indices]:
        return TextBatchSampler(plans, batch_size, shuffle=False, max_pieces=self.batch_pieces)

    def score(self, texts: PackedTexts) -> Floats | Pending[Floats]:
        with self._inference():
            return _on_host(self.model(**self._inputs(texts), return_dict=True).logits)

    def pool(self, texts: PackedTexts) -> Floats | Pending[Floats]:
        with self._inference():
            head, inputs = self.model.classifier, self._inputs(texts)
            fused = head.fuse(self.model.encode_words(**inputs)[0], inputs["layout"])
            return _on_host(torch.stack(head.pool(fused, inputs["layout"]), dim=1))

    def read(self, texts: PackedTexts, *, with_vectors: bool = False) -> WordScores | Pending[WordScores]:
        head = self.model.classifier
        with self._inference():
            inputs = self._inputs(texts)
            words, layout = self.model.encode_words(**inputs)[0], inputs["layout"]
            fused, vectors = (
                head.fuse(words, layout),
                _on_host(self._topic_vectors(words, texts)) if with_vectors else None,
            )
            numbers = _on_host(head.tag(fused))
            if head.reads_aspect_alone:
                word_logits, bias = map(_on_host, head.word_logits(fused))
                return WordScores.of_words(numbers, word_logits, bias, vectors)
            return WordScores(numbers, partial(self._judge, fused, layout.passage_offsets), vectors)

    def piece_vectors(self) -> Floats:
        return _on_host(self.model.encoder.get_input_embeddings().weight)

    def classify(self, pooled: Floats, has_b: NDArray[np.bool_]) -> Floats:
        head = self.model.classifier
        u, v = torch.from_numpy(pooled).to(head.readout.weight).unbind(1)
        with self._inference():
            return _on_host(head.classify(u, v, torch.from_numpy(has_b).to(u.device)))

    def own_array(self, values: Floats) -> Tensor:
        return torch.from_numpy(values)

    def _judge(self, fused: Tensor, passage_offsets: Tensor, passages: Indices, spans: Ranges) -> Floats:
        """The paper's head reads `|u - v|`, which is no mean over words."""
        words = Groups.of_ranges(*spans.T)
        owners, members, offsets = (torch.from_numpy(values).to(fused.device) for values in (passages, *words))
        with self._inference():
            u = mean_over(fused, torch.arange(len(fused), device=fused.device), passage_offsets)[owners]
            v = mean_over(fused, members, offsets)
            return _on_host(self.model.classifier.classify(u, v, torch.ones_like(owners, dtype=torch.bool)))

    def _topic_vectors(self, words: Tensor, texts: PackedTexts) -> Tensor:
        ids, offsets = on_device(texts.word_ids()._asdict(), self.model.device).values()
        embedded = mean_over(self.model.encoder.get_input_embeddings().weight, ids, offsets)
        return self.model.classifier.topic_vectors(words, embedded)

    def _inputs(self, texts: PackedTexts) -> dict[str, Any]:
        processor = self.model.processor()
        inputs = processor.arguments(processor.arrays(texts), (), self.model.device)
        has_characters = self.model.classifier.char_gcm is not None
        vectors = self._spellings.vectors(texts.spellings, self._spell) if has_characters else []
        return {
            **inputs,
            "layout": replace(inputs["layout"], spelling_vectors=torch.stack(vectors) if vectors else None),
        }

    def _spell(self, spellings: Spellings) -> Iterable[Tensor]:
        return self.model.classifier.spell(**on_device(spellings.nodes()._asdict(), self.model.device)).unbind()

    def _follow_weights(self) -> None:
        """Forget the spellings if their weights have changed. Values are compared: editing `.data` leaves no trace."""
        head = self.model.classifier
        weights = [weight.detach() for part in (head.character_nodes, head.char_gcm) for weight in part.parameters()]
        if len(weights) != len(self._spelling_weights) or not all(map(_is_same, weights, self._spelling_weights)):
            self._forget_spellings()
            self._spelling_weights = [weight.clone() for weight in weights]

    def _forget_spellings(self) -> None:
        self._spellings.clear()

    @contextmanager
    def _inference(self) -> Iterator[None]:
        self.model.classifier.take_form(self.model.config)
        # A graph would read a cached cast of a weight where it lay, long after autocast had freed it.
        is_cast = self._dtype != torch.float32
        autocast = torch.autocast(self.model.device.type, self._dtype, enabled=is_cast, cache_enabled=False)
        try:
            with _without_dropout(self.model), without_cudnn_attention(), torch.no_grad(), autocast:
                yield
        except torch.OutOfMemoryError as error:
            raise MemoryError(f"{self.model.device} is out of memory") from error


@contextmanager
def _without_dropout(model: nn.Module) -> Iterator[None]:
    """A model in training mode goes back to it when the last thread has finished with it."""
    with _mode_lock:
        if is_borrowed := model.training or model in _borrowers:
            _borrowers[model] += 1
            model.eval()
    try:
        yield
    finally:
        if is_borrowed:
            with _mode_lock:
                _borrowers[model] -= 1
                if not _borrowers[model]:
                    del _borrowers[model]
                    model.train()


def _is_same(one: Tensor, other: Tensor) -> bool:
    return (one.device, one.dtype) == (other.device, other.dtype) and torch.equal(one, other)


def _on_host(values: Tensor) -> Floats:
    return values.detach().float().cpu().numpy()
