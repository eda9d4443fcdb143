"""Steps of training and passes of validation, on Accelerate."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from itertools import islice
from typing import Any, NamedTuple, NoReturn, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor, nn
from transformers import PreTrainedModel

from charas_fast.arguments import argument
from charas_fast.errors import InputError
from charas_fast.inference.decode import find_links
from charas_fast.inference.workers import made_ahead
from charas_fast.jobs.scores import Scores, score, score_matches
from charas_fast.models import CharAsCBert
from charas_fast.models.configuration import label_names
from charas_fast.nn.dropout import use_pooled_dropout
from charas_fast.nn.loss import NO_LABEL
from charas_fast.terminal import track
from charas_fast.text.arrays import NOWHERE, Ranges
from charas_fast.text.links import Links
from charas_fast.text.plans import Plans
from charas_fast.text.prepare import PackedTexts
from charas_fast.training.anchor import Anchor
from charas_fast.training.batches import Batches, MixedBatches, ProcessBatch
from charas_fast.training.calibration import LabelledLogits
from charas_fast.training.frozen import FrozenWords
from charas_fast.training.optimiser import (
    SparseTable,
    StartingWeights,
    WeightAverage,
    make_optimiser,
    make_schedule,
    moves_weights,
)
from charas_fast.training.passes import Passes, ReadyBatch
from charas_fast.training.recipe import Recipe
from charas_fast.training.taught_spans import BatchMarks

Item = TypeVar("Item")

_UNREAD_STEPS = 20  # Losses stay on the device for this long, so that the host can run ahead of it.
_READY_BATCHES = 40  # Rewording plans 32 at once.


class Loop:
    """A model with its optimiser and schedule, planned for `steps` steps over `plans`."""

    def __init__(
        self, model: CharAsCBert, recipe: Recipe, accelerator: Accelerator, steps: int, plans: Sequence[Plans]
    ) -> None:
        if recipe.freeze_encoder:
            model.encoder.requires_grad_(False)
        if recipe.freeze_embeddings:
            model.encoder.get_input_embeddings().requires_grad_(False)
        model.to(accelerator.device)
        if accelerator.device.type == "cpu":
            use_pooled_dropout(model)
        with accelerator.autocast():
            sizes = recipe.batch_size, recipe.batch_pieces
            frozen = FrozenWords(model, plans, *sizes) if recipe.freeze_encoder else None
        optimiser = make_optimiser(model, recipe)
        self._schedule = make_schedule(optimiser, recipe, steps)
        wrapped, self._optimiser = accelerator.prepare(model, optimiser)
        anchor = (
            Anchor(model, recipe.start_from, accelerator.device) if recipe.start_from and recipe.rehearsal else None
        )
        self.passes = Passes(model, wrapped, accelerator, frozen, anchor)
        is_sparse = self.passes.replays is None and _suits_sparse_table(model, accelerator)
        self._table = SparseTable(model, self._optimiser) if is_sparse else None
        self._model, self._recipe, self._accelerator = model, recipe, accelerator
        reach = recipe.average_epochs * steps / recipe.epochs
        self._average = WeightAverage(model, reach) if reach else None
        self._start = StartingWeights(model, recipe.start_share) if recipe.start_share else None
        self._losses: list[float] = []
        self._unread: list[Tensor] = []

    def train_epoch(self, batches: Batches | MixedBatches, epoch: int) -> Iterator[None]:
        """Take the steps of `epoch`, counted from 1, that have not been taken, and yield after each."""
        self._model.train()
        self._model.encoder.train(not self._recipe.freeze_encoder)
        taken = len(self.losses()) - (epoch - 1) * len(batches)
        ready = made_ahead(map(self.passes.prepare, islice(self._parts(batches, epoch), taken, None)), _READY_BATCHES)
        for batch in self._track(ready, f"epoch {epoch} of {self._recipe.epochs}", len(batches) - taken):
            self.step(batch)
            yield

    def step(self, batch: ReadyBatch) -> None:
        """Learn from one batch. The model must be in training mode."""
        loss = self.passes.both(batch)
        if moves_weights(self._update, self._accelerator.scaler):
            self._schedule.step()
        self._unread.append(loss)
        if self._average:
            self._average.update(len(self._losses) + len(self._unread))
        if len(self._unread) == _UNREAD_STEPS:
            self.losses()

    @property
    def is_ahead(self) -> bool:
        """Whether a GPU may still be at earlier steps, so that reading a value from it would hold up the next."""
        return bool(self._unread) and self._accelerator.device.type != "cpu"

    def losses(self) -> list[float]:
        """Every step's loss so far. Stops the run if one is not finite."""
        if self._unread:
            for loss in self._accelerator.reduce(torch.stack(self._unread), "mean").tolist():
                self._losses.append(loss)
                if not math.isfinite(loss):
                    self._stop(f"the loss is {loss}")
            self._unread = []
        return self._losses

    @contextmanager
    def final_weights(self) -> Iterator[None]:
        """Inside the block the model has the weights to validate and save: averaged, if the recipe says so."""
        if self._table:
            self._table.settle()
        with ExitStack() as stack:
            if self._average:
                stack.enter_context(self._average.applied())
            if self._start:
                stack.enter_context(self._start.applied())
            yield

    @torch.no_grad()
    def validate(self, batches: Batches) -> tuple[Scores, LabelledLogits]:
        self._model.eval()
        answers: list[tuple[int, list[float]]] = []  # (the true label, the logits)
        marks: list[tuple[_Said, _Said]] = []  # what each batch truly says, and what was found in it
        for part in self._track(self._parts(batches, 0), "validating", len(batches)):
            output = self.passes.forward(part)
            answers += zip(part.label_ids, output.logits.tolist(), strict=True)
            if part.marks:
                marks.append(_true_and_found(part.plans.packed, part.marks, output.tag_logits))
        answers = [answer for answer in gather_object(answers) if answer[0] != NO_LABEL]
        if not all(math.isfinite(sum(logits)) for _, logits in answers):
            self._stop("the logits on validation data are not finite")
        labels = label_names(self._model.config)
        predicted = [labels[logits.index(max(logits))] for _, logits in answers]
        scores = score([labels[true] for true, _ in answers], predicted, labels)
        scores = _with_finding(scores, gather_object(marks)) if self._recipe.find_aspects else scores
        return scores, LabelledLogits(
            np.array([logits for _, logits in answers]), np.array([true for true, _ in answers])
        )

    def state(self) -> dict[str, Any]:
        """All that the next step depends on. Every process must ask, since each has its own random state."""
        device, scaler = self._accelerator.device, self._accelerator.scaler
        on_device = None if device.type == "cpu" else torch.get_device_module(device).get_rng_state(device)
        return {
            "losses": self.losses(),
            "weights": {name: p.detach() for name, p in self._model.named_parameters() if p.requires_grad},
            "average": self._average and self._average.weights,
            "optimiser": self._optimiser.state_dict(),
            "table": self._table and self._table.state(),
            "schedule": self._schedule.state_dict(),
            "scaler": scaler and scaler.state_dict(),
            "random": gather_object([(torch.get_rng_state(), on_device)]),
        }

    def restore(self, state: dict[str, Any]) -> None:
        device, scaler = self._accelerator.device, self._accelerator.scaler
        self._losses = state["losses"]
        self._model.load_state_dict(state["weights"], strict=False)  # A frozen encoder is not among them.
        if self._average:
            self._average.weights = [weights.to(device) for weights in state["average"]]
        self._optimiser.load_state_dict(state["optimiser"])
        if self._table:
            self._table.restore(state.get("table"))
        self._schedule.load_state_dict(state["schedule"])
        if scaler:
            scaler.load_state_dict(state["scaler"])
        on_host, on_device = state["random"][self._accelerator.process_index]
        torch.set_rng_state(on_host)
        if on_device is not None:
            torch.get_device_module(device).set_rng_state(on_device, device)

    def _update(self) -> None:
        if self._table:
            self._table.step(self._recipe.max_grad_norm)
        else:
            self._accelerator.clip_grad_norm_(self._model.parameters(), self._recipe.max_grad_norm)
            self._optimiser.step()
        self._optimiser.zero_grad()

    def _parts(self, batches: Batches | MixedBatches, epoch: int) -> Iterator[ProcessBatch]:
        return batches.parts(epoch, self._accelerator.process_index, self._accelerator.num_processes)

    def _track(self, items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
        return track(items, description, total, show=self._accelerator.is_main_process)

    def _stop(self, finding: str) -> NoReturn:
        if len(self._losses) == 1:
            cause = "no step had been taken, so the encoder's weights are at fault"
        elif self._accelerator.mixed_precision == "fp16":
            cause = f"training diverged or fp16 overflowed; lower the rates, or pass {argument('precision', 'fp32')}"
        else:
            cause = f"training diverged; lower {argument('learning_rate')} and {argument('encoder_learning_rate')}"
        raise InputError(f"{finding} at step {len(self._losses)}: {cause}")


def _suits_sparse_table(model: CharAsCBert, accelerator: Accelerator) -> bool:
    """Accelerate's own clipping unscales, and several processes add up their gradients in dense buckets."""
    if accelerator.device.type != "cpu" or accelerator.num_processes > 1 or accelerator.scaler:
        return False
    table = model.encoder.get_input_embeddings() if isinstance(model.encoder, PreTrainedModel) else None
    return type(table) is nn.Embedding and table.weight.requires_grad


class _Said(NamedTuple):
    """Each is a passage's name with spans of its words, so that a passage counts once, whatever its batch."""

    aspects: set[Any]
    pairs: set[Any] | None  # of the passages that mark their opinions; None if none does


def _true_and_found(texts: PackedTexts, marks: BatchMarks, numbers: Tensor) -> tuple[_Said, _Said]:
    names, offsets = texts.row_names(), texts.passage_offsets

    def placed(spans: Ranges, kind: int) -> list[Any]:
        passages = offsets.searchsorted(spans[:, 0], "right") - 1
        each = zip(passages.tolist(), (spans - offsets[passages, None]).tolist(), strict=True)
        return [(names[at], *span) if marks.is_marked[at, kind] else None for at, span in each]

    def said(links: Links) -> _Said:
        aspects, opinions = placed(links.aspects, 0), placed(links.opinions, 1)
        pairs = {(None if one == NOWHERE else aspects[one], opinions[own]) for one, own in links.pairs if opinions[own]}
        return _Said(set(aspects) - {None}, pairs if marks.is_marked[:, 1].any() else None)

    return said(marks.links), said(find_links(numbers.float().cpu().numpy(), offsets, texts.is_stop))


def _with_finding(scores: Scores, batches: Sequence[tuple[_Said, _Said]]) -> Scores:
    sides = list(zip(*batches, strict=True))
    scores = scores.with_spans(*({aspect for own in side for aspect in own.aspects} for side in sides))
    if all(true.pairs is None for true in sides[0]):
        return scores
    pairs = ({pair for own in side for pair in own.pairs or ()} for side in sides)
    return replace(scores, pair_f1=score_matches(*pairs)[2])
