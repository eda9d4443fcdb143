"""Labels and probabilities for examples."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor
from transformers import BatchEncoding

from charas_fast.data import Example
from charas_fast.data.aspects import locate
from charas_fast.data.example import quote
from charas_fast.errors import InputError
from charas_fast.inference.hardware import PRECISIONS, choose_device, choose_precision
from charas_fast.inference.spellings import SpellingTable
from charas_fast.inference.tasks import check_task
from charas_fast.models import CharAsCBert
from charas_fast.models.configuration import label_names
from charas_fast.models.reading import check_kinds
from charas_fast.text.layout import Plan, split_by_row
from charas_fast.text.pretrained import MODEL_TYPE, read_config
from charas_fast.text.sampler import TextBatchSampler

# What is sorted by length together: enough to leave little padding, and little enough to stream.
_CHUNK_EXAMPLES, _CHUNK_CHARACTERS = 2048, 1_000_000
_BATCH_PIECES = 8192


@dataclass(frozen=True)
class Prediction:
    """The most probable label, every label's probability, and what was asked."""

    label: str
    probabilities: dict[str, float]
    text: str
    aspect: str | None = None
    start: int | None = None
    end: int | None = None
    text_pair: str | None = None


class Predictor:
    """Runs a trained model on examples, in batches of similar length.

    Args:
        model: a trained model, on the device to use.
        batch_size: examples in a batch.
        precision: "fp32", "bf16", "fp16", or "auto" for the fastest that the hardware has.
    """

    def __init__(self, model: CharAsCBert, *, batch_size: int = 64, precision: str = "fp32") -> None:
        if len(label_names(model.config)) < 2 or model.config.problem_type == "regression":
            raise InputError("Predictor gives labels, and this is a regression model; read its logits instead")
        self.model = model
        self._batch_size = batch_size
        self._dtype = PRECISIONS[choose_precision(precision, model.device)]

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        device: str | torch.device | None = None,
        batch_size: int = 64,
        precision: str = "fp32",
    ) -> "Predictor":
        """Open a saved model, by default on the accelerator if there is one."""
        device = choose_device(device)
        if (kind := read_config(path)["model_type"]) != MODEL_TYPE:
            raise InputError(f"{path} is a {kind} model, not a trained CharAs-CBert; make one with `charas-fast train`")
        return cls(CharAsCBert.from_pretrained(path).to(device), batch_size=batch_size, precision=precision)

    @property
    def labels(self) -> tuple[str, ...]:
        return label_names(self.model.config)

    def predict(self, examples: Iterable[Example | str]) -> list[Prediction]:
        """One prediction an example, in order. A string is a whole text, with no aspect."""
        return list(self.stream(examples))

    def stream(self, examples: Iterable[Example | str]) -> Iterator[Prediction]:
        """As `predict`, but holding only a few thousand examples at a time."""
        spellings = SpellingTable(self.model.classifier)  # It lasts one call, so it cannot outlive the weights.
        labels = self.labels
        for chunk in _chunks(examples):
            chunk = [self._checked(example) for example in chunk]
            probabilities = self._logits([*map(self.model.processor()._plan, chunk)], spellings).softmax(1)
            for example, row in zip(chunk, probabilities.tolist(), strict=True):
                yield _prediction(example, dict(zip(labels, row, strict=True)))

    def encode(self, texts: Iterable[str]) -> Tensor:
        """Each text's representation, the `u` of Eq. 10: `[texts, 3 * head_size]`, in fp32 on the CPU."""
        spellings, processor = SpellingTable(self.model.classifier), self.model.processor()
        parts = [torch.empty(0, 3 * self.model.config.head_size)]
        for chunk in _chunks(texts):
            parts.append(self._pool([processor._plan(Example(example.text)) for example in chunk], spellings)[:, 0])
        return torch.cat(parts)

    def _logits(self, plans: Sequence[Plan], spellings: SpellingTable) -> Tensor:
        head, logits = self.model.classifier, torch.empty(len(plans), len(self.labels))
        if short := [at for at, plan in enumerate(plans) if len(plan.rows) <= 2]:
            logits[short] = self._run([plans[at] for at in short], self._forward, spellings)
        if long := [at for at, plan in enumerate(plans) if len(plan.rows) > 2]:
            check_kinds(self.model.config, tuple({plans[at].kind for at in long}))
            u, v = self._pool([plans[at] for at in long], spellings).to(head.readout.weight).unbind(1)
            with self._inference():
                logits[long] = head.classify(u, v, u.new_tensor([bool(plans[at].b) for at in long])).float().cpu()
        return logits

    def _forward(self, batch: BatchEncoding) -> Tensor:
        return self.model(**batch, return_dict=True).logits

    def _pool(self, plans: Sequence[Plan], spellings: SpellingTable) -> Tensor:
        """Each plan's `u` and `v`. They are means, so a long text's windows need not be in memory together."""

        def pool(batch: Any) -> Tensor:
            head, layout = self.model.classifier, batch["layout"]
            return torch.stack(head.pool(head.fuse(self.model._encode(**batch)[0], layout), layout), dim=1)

        owners, parts = zip(*((at, part) for at, plan in enumerate(plans) for part in split_by_row(plan)), strict=True)
        sizes, totals = (torch.tensor([[len(p.a), len(p.b)] for p in each])[:, :, None] for each in (parts, plans))
        sums = self._run(parts, pool, spellings) * sizes
        return sums.new_zeros(len(plans), *sums.shape[1:]).index_add(0, torch.tensor(owners), sums) / totals.clamp(
            min=1
        )

    def _run(
        self, plans: Sequence[Plan], forward: Callable[[BatchEncoding], Tensor], spellings: SpellingTable
    ) -> Tensor:
        """`forward`'s row for each plan, in order."""
        processor, order, results = self.model.processor(), [], []
        with self._inference():
            for indices in TextBatchSampler(plans, self._batch_size, shuffle=False, max_pieces=_BATCH_PIECES):
                chosen = [plans[index] for index in indices]
                batch: Any = processor._collate(chosen).to(self.model.device, non_blocking=True)
                batch["layout"] = replace(batch["layout"], spelling_vectors=spellings.vectors_for(chosen))
                order += indices
                results.append(forward(batch))
        return torch.cat(results).float().cpu()[torch.tensor(order).argsort()]

    @contextmanager
    def _inference(self) -> Iterator[None]:
        was_training, is_narrow = self.model.training, self._dtype != torch.float32
        try:
            if was_training:
                self.model.eval()
            with torch.no_grad(), torch.autocast(self.model.device.type, self._dtype, enabled=is_narrow):
                yield
        finally:
            if was_training:
                self.model.train()

    def _checked(self, example: Example) -> Example:
        config = self.model.config
        check_task(example, config.task)
        return locate(example) if config.pairing == "span" else example


def _chunks(examples: Iterable[Example | str]) -> Iterator[list[Example]]:
    if isinstance(examples, (str, Example)):
        raise InputError(f"expected a list, got one item: put {quote(examples)} in a list")
    chunk: list[Example] = []
    characters = 0
    for example in examples:
        chunk.append(example if isinstance(example, Example) else Example(example))
        characters += len(chunk[-1].text)
        if len(chunk) == _CHUNK_EXAMPLES or characters > _CHUNK_CHARACTERS:
            yield chunk
            chunk, characters = [], 0
    if chunk:
        yield chunk


def _prediction(example: Example, probabilities: dict[str, float]) -> Prediction:
    if not sum(probabilities.values()) > 0:
        raise InputError(f"the model's answer for {quote(example.text)} is not finite; its weights may be damaged")
    label = max(probabilities, key=probabilities.__getitem__)
    return Prediction(label, probabilities, example.text, example.aspect, example.start, example.end, example.text_pair)
