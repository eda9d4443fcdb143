"""Against forgetting: the loss of straying from what the starting model says of each word of a rehearsed text.

Its targets are that model's logits. Its labels alone would not do: most are so sure that they hold nothing in place.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits

from charas_fast.engines.choice import model_folder
from charas_fast.models import CharAsCBert
from charas_fast.models.opinion_loss import span_logits
from charas_fast.text.links import REQUEST, SPANS
from charas_fast.training.calibration import take_temperature_out

# Of a word's squared errors, beside its spans' cross-entropy.
LABEL_WEIGHT, LINK_WEIGHT = 0.1, 0.1


class Anchor:
    """The model `start`, which does not learn, beside the `model` that began as its copy."""

    def __init__(self, model: CharAsCBert, start: str, device: torch.device) -> None:
        self._model = model
        self._start = CharAsCBert.from_pretrained(os.fspath(model_folder(start)), dtype=torch.float32)
        take_temperature_out(self._start)
        self._start.requires_grad_(False).to(device)

    def loss(self, wrapped: nn.Module, arguments: dict[str, Any]) -> Tensor:
        """Of a batch whose texts are marked as saying nothing. It is 0 until the model moves."""
        inputs = arguments | {"labels": None}
        with _without_dropout(self._model):
            numbers, labels = _said(self._model, wrapped(**inputs))
        old_numbers, old_labels = _said(self._start, self._start(**inputs))
        is_known = arguments["layout"].opinion_targets.is_known  # [words, 2, MOST_WORDS]; false for dummies

        old_spans = span_logits(old_numbers)
        new, least = (
            binary_cross_entropy_with_logits(own, old_spans.sigmoid(), reduction="none")
            for own in (span_logits(numbers), old_spans)
        )
        squares = (numbers[:, : old_numbers.shape[1]] - old_numbers).square()  # It may only now learn requests.
        sides = (labels - old_labels).square().sum(1) + squares[:, REQUEST:].sum(1)
        words = LABEL_WEIGHT * sides + LINK_WEIGHT * squares[:, SPANS.stop : REQUEST].mean(1)
        loss = (new - least).where(is_known, 0).sum() + words.where(is_known[:, 0, 0], 0).sum()
        return loss / arguments["num_items_in_batch"]


def _said(model: CharAsCBert, output: Any) -> tuple[Tensor, Tensor]:
    """Each word's numbers, and its share of a label's logits, less their mean."""
    shares, bias = model.classifier.word_logits(output.fused)
    labels = shares.float() + bias
    return output.tag_logits.float(), labels - labels.mean(1, keepdim=True)


@contextmanager
def _without_dropout(model: nn.Module) -> Iterator[None]:
    """Its noise would drown a small drift. cuDNN's recurrent layers have a backward pass only in training mode."""
    training = [module for module in model.modules() if module.training and not isinstance(module, nn.RNNBase)]
    for module in training:
        module.training = False
    try:
        yield
    finally:
        for module in training:
            module.training = True
