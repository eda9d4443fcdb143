"""A batch's forward and backward passes: what the host makes ready for them, and on a GPU, their replay."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from charas_fast.models import CharAsCBert
from charas_fast.models.buckets import bucket_for, filled, measure, rounded
from charas_fast.models.configuration import reads_aspect_alone
from charas_fast.models.hardware import PRECISIONS
from charas_fast.models.head import CharAsHead
from charas_fast.models.inputs import Arrays, as_arguments
from charas_fast.models.opinion_loss import OpinionTargets
from charas_fast.models.packed_encoder import why_padded
from charas_fast.models.replay import Replays, why_not_replayed
from charas_fast.models.upload import Tensors, on_device
from charas_fast.text.arrays import Groups, sizes_of
from charas_fast.text.prepare import PackedTexts
from charas_fast.training.anchor import Anchor
from charas_fast.training.batches import ProcessBatch
from charas_fast.training.frozen import FrozenWords


class ReadyBatch(NamedTuple):
    arrays: Arrays
    kinds: tuple[str, ...]
    longest: int | None = None  # if it has been filled out with dummies
    word_vectors: Tensor | None = None
    is_rehearsed: bool = False


class Passes:
    """`wrapped` is the model as Accelerate runs it. The `anchor` gives the loss of a rehearsed batch."""

    def __init__(
        self,
        model: CharAsCBert,
        wrapped: nn.Module,
        accelerator: Accelerator,
        frozen: FrozenWords | None,
        anchor: Anchor | None = None,
    ) -> None:
        self._anchor = anchor
        self._model, self._wrapped, self._accelerator, self._frozen = model, wrapped, accelerator, frozen
        self._processor, self._has_own_head = model.processor(), isinstance(model.classifier, CharAsHead)
        device, dtype = accelerator.device, PRECISIONS.get(accelerator.mixed_precision, torch.float32)
        may_fill = self._has_own_head and not frozen and not why_padded(model.encoder)
        self._rounds_rows = may_fill and device.type == "cpu" and dtype is torch.bfloat16
        self.why_not_replayed = _why_eager(accelerator, frozen) or why_not_replayed(model, dtype)
        self.replays = None if self.why_not_replayed else Replays[Tensor](device)
        self._learning = [weights for weights in model.parameters() if weights.requires_grad]
        self._gradients = [] if self.why_not_replayed else [*map(torch.empty_like, self._learning)]

    def prepare(self, part: ProcessBatch) -> ReadyBatch:
        """For training. It touches no device, so another thread may do it."""
        batch = self._on_host(part, is_narrowed=self._has_own_head and reads_aspect_alone(self._model.config))
        if self.replays is not None:
            room = (bucket := bucket_for(measure(batch.arrays))) and bucket.sizes()
        else:
            room = rounded(measure(batch.arrays)) if self._rounds_rows else None
        if not room:
            return batch
        arrays = filled(batch.arrays, room, self._processor.planner.template.padding)
        return batch._replace(arrays=arrays, longest=room["longest"])

    def both(self, batch: ReadyBatch) -> Tensor:
        """Give the weights their gradients, and return the loss."""
        if self.replays is None or batch.longest is None or batch.is_rehearsed:
            loss = self._loss(batch, on_device(batch.arrays, self._accelerator.device))
            self._accelerator.backward(loss)
            return loss.detach()
        loss = self.replays.run(partial(self._differentiate, batch), batch.arrays, (batch.kinds, batch.longest))
        for weights, gradient in zip(self._learning, self._gradients, strict=True):
            weights.grad = gradient
        return loss.clone()

    def forward(self, part: ProcessBatch) -> Any:
        batch = self._on_host(part, is_narrowed=False)
        return self._wrapped(**self._arguments(batch, on_device(batch.arrays, self._accelerator.device)))

    def _on_host(self, part: ProcessBatch, *, is_narrowed: bool) -> ReadyBatch:
        texts = part.plans.packed
        arrays = self._arrays_for_aspects(part) if is_narrowed else self._processor.arrays(texts, part.label_ids)
        if part.marks and self._model.config.finds_opinions:
            arrays |= OpinionTargets.arrays(texts, *part.marks)
        elif part.marks:
            arrays["aspect_tags"] = part.marks.tags(texts.passage_offsets)
        # Gradients are averaged over the processes, so each divides by its fair part of the examples, not its own.
        arrays["num_items_in_batch"] = np.array(part.whole / self._accelerator.num_processes, np.float32)
        vectors = self._frozen.vectors_for(texts) if self._frozen else None
        return ReadyBatch(arrays, part.plans.kinds, word_vectors=vectors, is_rehearsed=part.is_rehearsed)

    def _arrays_for_aspects(self, part: ProcessBatch) -> Arrays:
        """For a head that reads an aspect's words alone. Unless it also finds aspects, it fuses no other word."""
        texts: PackedTexts = part.plans.packed
        if not sizes_of(texts.b.offsets).all():
            return self._processor.arrays(texts, part.label_ids)
        texts = texts._replace(a=Groups(texts.a.members[:0], np.zeros_like(texts.a.offsets)))
        if part.marks:
            return self._processor.arrays(texts, part.label_ids)
        fused = texts.b.members
        spelt, own = np.unique(texts.word_spellings[fused], return_inverse=True)
        aspects = texts.b._replace(members=np.arange(len(fused)))
        texts = texts._replace(spellings=texts.spellings.take(spelt), word_spellings=own, b=aspects)
        return self._processor.arrays(texts, part.label_ids) | {"fused_words": fused}

    def _loss(self, batch: ReadyBatch, tensors: Tensors) -> Tensor:
        arguments = self._arguments(batch, tensors)
        if not batch.is_rehearsed:
            return self._wrapped(**arguments).loss
        assert self._anchor is not None
        with self._accelerator.autocast():
            return self._anchor.loss(self._wrapped, arguments)

    def _arguments(self, batch: ReadyBatch, tensors: Tensors) -> dict[str, Any]:
        arguments = as_arguments(tensors, self._processor.settings, batch.kinds, batch.longest)
        if batch.word_vectors is not None:
            vectors = batch.word_vectors.to(self._accelerator.device, non_blocking=True)
            arguments["layout"] = replace(arguments["layout"], word_vectors=vectors)
        return arguments

    def _differentiate(self, batch: ReadyBatch, tensors: Tensors) -> Tensor:
        """Every bucket's graph leaves its gradients in the same tensors."""
        loss = self._loss(batch, tensors)
        torch._foreach_copy_(self._gradients, torch.autograd.grad(loss, self._learning, materialize_grads=True))
        return loss.detach()


def _why_eager(accelerator: Accelerator, frozen: FrozenWords | None) -> str | None:
    if frozen:
        return "the encoder is frozen"
    if accelerator.num_processes > 1:
        return "the processes add up their gradients from hooks, which a graph would skip"
    return "fp16 changes its loss scale as it goes" if accelerator.scaler else None
