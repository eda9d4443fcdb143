"""Runs planned examples through a model, in batches of similar length."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from charas_fast.data.example import quote
from charas_fast.errors import InputError
from charas_fast.inference.spellings import SpellingTable
from charas_fast.models import CharAsCBert
from charas_fast.models.configuration import label_names
from charas_fast.models.text_settings import check_kinds
from charas_fast.text.layout import Plan, split_by_row
from charas_fast.text.sampler import TextBatchSampler

_BATCH_PIECES = 8192


def not_finite(text: str) -> InputError:
    return InputError(f"the model's answer for {quote(text)} is not finite; its weights may be damaged")


class Passes:
    """It serves one call of a Predictor, so the character vectors that it keeps cannot outlive the weights."""

    def __init__(self, model: CharAsCBert, batch_size: int, dtype: torch.dtype) -> None:
        self.model, self._batch_size, self._dtype = model, batch_size, dtype
        self._spellings = SpellingTable(model.classifier)

    def logits(self, plans: Sequence[Plan]) -> Tensor:
        head, logits = self.model.classifier, torch.empty(len(plans), len(label_names(self.model.config)))
        if short := [at for at, plan in enumerate(plans) if len(plan.rows) <= 2]:
            logits[short] = self._run([plans[at] for at in short], self._forward)
        if long := [at for at, plan in enumerate(plans) if len(plan.rows) > 2]:
            check_kinds(self.model.config, tuple({plans[at].kind for at in long}))
            u, v = self.pool([plans[at] for at in long]).to(head.readout.weight).unbind(1)
            with self.inference():
                logits[long] = head.classify(u, v, u.new_tensor([bool(plans[at].b) for at in long])).float().cpu()
        return logits

    def pool(self, plans: Sequence[Plan]) -> Tensor:
        """Each plan's `u` and `v`. They are means, so a long text's windows need not be in memory together."""

        def pool(batch: Any) -> Tensor:
            return torch.stack(self.model.classifier.pool(self.fuse(batch), batch["layout"]), dim=1)

        owners, parts = zip(*((at, part) for at, plan in enumerate(plans) for part in split_by_row(plan)), strict=True)
        sizes, totals = (torch.tensor([[len(p.a), len(p.b)] for p in each])[:, :, None] for each in (parts, plans))
        sums = self._run(parts, pool) * sizes
        added = sums.new_zeros(len(plans), *sums.shape[1:]).index_add(0, torch.tensor(owners), sums)
        return added / totals.clamp(min=1)

    def fuse(self, batch: Any) -> Tensor:
        return self.model.classifier.fuse(self.model._encode(**batch)[0], batch["layout"])

    def batches(self, plans: Sequence[Plan]) -> Iterator[tuple[list[int], Any]]:
        """Each batch's places among the plans, and the model's inputs. Walk them inside `inference`."""
        processor = self.model.processor()
        for indices in TextBatchSampler(plans, self._batch_size, shuffle=False, max_pieces=_BATCH_PIECES):
            chosen = [plans[index] for index in indices]
            batch: Any = processor._collate(chosen).to(self.model.device, non_blocking=True)
            batch["layout"] = replace(batch["layout"], spelling_vectors=self._spellings.vectors_for(chosen))
            yield indices, batch

    @contextmanager
    def inference(self) -> Iterator[None]:
        was_training, is_narrow = self.model.training, self._dtype != torch.float32
        try:
            if was_training:
                self.model.eval()
            with torch.no_grad(), torch.autocast(self.model.device.type, self._dtype, enabled=is_narrow):
                yield
        finally:
            if was_training:
                self.model.train()

    def _forward(self, batch: Any) -> Tensor:
        return self.model(**batch, return_dict=True).logits

    def _run(self, plans: Sequence[Plan], forward: Callable[[Any], Tensor]) -> Tensor:
        """`forward`'s row for each plan, in order."""
        order, results = [], []
        with self.inference():
            for indices, batch in self.batches(plans):
                order += indices
                results.append(forward(batch))
        return torch.cat(results).float().cpu()[torch.tensor(order).argsort()]
