"""One training run: from labelled examples to a saved model, by way of checkpoints that it can resume from."""

import hashlib
import logging
import math
import pickle
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import asdict
from statistics import fmean

import torch
from accelerate import Accelerator
from accelerate.utils import set_seed

from charas_fast import __version__
from charas_fast.arguments import argument
from charas_fast.errors import InputError
from charas_fast.jobs.scores import HEADLINE
from charas_fast.migrations import RUN_FORMAT, current_epochs
from charas_fast.models import CharAsCBert
from charas_fast.models.replay import describe_steps
from charas_fast.training.batches import Batches, MixedBatches
from charas_fast.training.calibration import (
    answers_with_opinions,
    at_temperature,
    fit_temperature,
    scored_at,
    take_temperature_out,
)
from charas_fast.training.loop import Loop
from charas_fast.training.preparation import Data, fingerprint, make_model, make_repeatable
from charas_fast.training.process_state import deferred_interruption
from charas_fast.training.recipe import Recipe
from charas_fast.training.rewording import OPPOSITE_LABELS, Rewording
from charas_fast.training.run_folder import RunFolder, RunRecord

logger = logging.getLogger(__name__)

CHECKPOINT_SECONDS = 300


def describe(recipe: Recipe, data: Data, accelerator: Accelerator) -> RunRecord:
    """The start of a run's record: everything that a resumed run must have in common with it."""
    precision = "fp32" if accelerator.mixed_precision == "no" else str(accelerator.mixed_precision)
    return {
        "charas_fast": __version__,
        "format_version": RUN_FORMAT,
        "settings": asdict(recipe),
        "data": {"train": len(data.train), "valid": len(data.valid), "sha256": fingerprint(data.train, data.valid)},
        "rehearsal_sha256": fingerprint(data.rehearsed) if data.rehearsed else None,
        "hardware": {"device": accelerator.device.type, "precision": precision, "processes": accelerator.num_processes},
    }


def check_same_run(record: RunRecord, earlier: RunRecord, folder: RunFolder) -> None:
    earlier = {**earlier, "settings": asdict(Recipe()) | earlier["settings"]}
    differences = [
        f"{name} was {earlier.get(part, {}).get(name)!r}, and is now {value!r}"
        for part in ("settings", "hardware")
        for name, value in record[part].items()
        if earlier.get(part, {}).get(name) != value
    ]
    if not differences and earlier.get("data") != record["data"]:
        differences = ["its training or validation examples were others"]
    if not differences and earlier.get("rehearsal_sha256") != record["rehearsal_sha256"]:
        differences = ["the texts that it rehearsed were others"]
    if differences:
        raise InputError(f"cannot resume the run in {folder.path}: {'; '.join(differences)}")


def fit(
    recipe: Recipe,
    accelerator: Accelerator,
    data: Data,
    folder: RunFolder,
    *,
    resume: bool,
    build: Callable[[Recipe, Data], CharAsCBert] = make_model,
    keep_last: bool = False,
    calibrate: bool = False,
) -> RunRecord:
    """Train, saving each epoch that is the best so far on validation data, or with `keep_last`, every epoch.

    With `calibrate`, each is saved at the temperature that suits that data. The test data is not scored here.
    """
    record = describe(recipe, data, accelerator)
    make_repeatable(recipe.seed, accelerator.device)
    model = build(recipe, data)
    earlier = (folder.read_record() if resume else None) or {}
    if recipe.start_from is not None or recipe.freeze_encoder:  # A checkpoint does not hold these weights.
        record["start_sha256"] = now = _hash_of(model if recipe.start_from else model.encoder)
        if earlier.get("start_sha256", now) != now:
            start = recipe.start_from or recipe.encoder
            raise InputError(f"cannot resume the run in {folder.path}: {start} has changed since it began")
    predates = earlier.get("predates", ())
    calibrate = calibrate and "calibration" not in predates
    usual_temperature = take_temperature_out(model) if calibrate else 1.0
    processor = model.processor()
    how = processor, model.config, recipe.batch_size, recipe.batch_pieces
    own, valid_batches = Batches(data.train, *how, recipe.seed, _rewording(recipe, data)), Batches(data.valid, *how)
    sizes, labels = (len(data.train), len(data.valid)), ", ".join(data.labels)
    logger.info(
        "Training on %d examples, validating on %d. Labels: %s. Pairing: %s.", *sizes, labels, processor.pairing
    )
    batches: Batches | MixedBatches = own
    plans = [own.plans, valid_batches.plans]
    if data.rehearsed:
        rehearsed = Batches(data.rehearsed, *how, recipe.seed)
        batches, plans = MixedBatches(own, rehearsed, recipe.rehearsal), [*plans, rehearsed.plans]
        logger.info("Rehearsing what %s says of %d other texts.", recipe.start_from, len(data.rehearsed))

    set_seed(recipe.seed, device_specific=True)  # The same first weights on every process, but its own dropout.
    loop = Loop(model, recipe, accelerator, recipe.epochs * len(batches), plans)
    if way := describe_steps(model, loop.passes.why_not_replayed):
        logger.info(way)
    checkpoints = _Checkpoints(folder, loop, accelerator)
    epochs = checkpoints.restore() if resume else []
    best = len if keep_last else _highest if "epoch_margin" in predates else _best
    if not resume and accelerator.is_main_process:
        folder.begin(record)

    with deferred_interruption() as interrupted:
        for epoch in range(len(epochs) + 1, recipe.epochs + 1):
            started = time.perf_counter()
            for _ in loop.train_epoch(batches, epoch):
                checkpoints.after_step(epochs, interrupted=interrupted.is_set())
            loss = fmean(loop.losses()[-len(batches) :])
            with loop.final_weights():
                scores, answers = loop.validate(valid_batches)
                if calibrate and model.config.finds_opinions:
                    answers = answers_with_opinions(model, data.valid)
                temperature = fit_temperature(answers, usual_temperature) if calibrate else 1.0
                found = {"temperature": temperature, "valid": scored_at(temperature, scores, answers).to_dict()}
                seconds = time.perf_counter() - started
                epochs.append({"epoch": epoch, "loss": loss, "seconds": round(seconds, 3), **found})
                _announce(epochs[-1], recipe.epochs)
                # The model goes first: after a kill between the two, the epoch is repeated and saves it again.
                if best(epochs) == epoch and accelerator.is_main_process:
                    with at_temperature(model, temperature) if calibrate else nullcontext():
                        folder.write(model.save_pretrained)
            checkpoints.save(epochs)
        checkpoints.after_step(epochs, interrupted=interrupted.is_set())
    kept = best(epochs)
    temperature = epochs[kept - 1]["temperature"]
    return {**record, "kept_epoch": kept, "temperature": temperature, "epochs": epochs, "losses": loop.losses()}


class _Checkpoints:
    def __init__(self, folder: RunFolder, loop: Loop, accelerator: Accelerator) -> None:
        self._folder, self._loop, self._accelerator = folder, loop, accelerator
        self._saved_at = time.monotonic()

    def restore(self) -> list[RunRecord]:
        """Bring the loop to the checkpoint, and return the epochs finished by then."""
        file = self._folder.checkpoint
        if not file.exists():
            logger.info("The run had saved no checkpoint, so it starts from its first step.")
            return []
        try:
            state = torch.load(file, map_location="cpu", weights_only=True)
        except (RuntimeError, EOFError, OSError, pickle.UnpicklingError) as error:
            advice = f"delete it, and {argument('resume', True)} starts from the first step"
            raise InputError(f"{file} is damaged; {advice}") from error
        self._loop.restore(state)
        logger.info("Resuming after step %d.", len(self._loop.losses()))
        return current_epochs(state["epochs"])

    def after_step(self, epochs: list[RunRecord], *, interrupted: bool) -> None:
        is_due = time.monotonic() - self._saved_at > CHECKPOINT_SECONDS
        if self._accelerator.num_processes > 1:  # They save together, or not at all.
            if self._loop.is_ahead:
                return
            flags = torch.tensor([interrupted, is_due], dtype=torch.float32, device=self._accelerator.device)
            interrupted, is_due = self._accelerator.reduce(flags, "sum").bool().tolist()
        if interrupted or is_due:
            self.save(epochs)
        if interrupted:
            message = "Stopped and saved after step %d; %s continues from there."
            logger.info(message, len(self._loop.losses()), argument("resume", True))
            raise KeyboardInterrupt

    def save(self, epochs: list[RunRecord]) -> None:
        state, file = {**self._loop.state(), "epochs": epochs}, self._folder.checkpoint
        if self._accelerator.is_main_process:
            self._folder.write(lambda staging: torch.save(state, staging / file.name), into=file.parent)
        self._saved_at = time.monotonic()


def _hash_of(model: torch.nn.Module) -> str:
    digest = hashlib.sha256()
    for weights in model.parameters():
        digest.update(weights.detach().cpu().numpy().tobytes())
    return digest.hexdigest()


def _rewording(recipe: Recipe, data: Data) -> Rewording | None:
    """It needs each aspect's place. A frozen encoder reads each text only once, which is all its gain."""
    if data.pairing != "span" or data.task != "aspect" or recipe.freeze_encoder:
        return None
    reverse_share = recipe.reverse_share if OPPOSITE_LABELS.keys() <= set(data.labels) else 0
    return Rewording(recipe.join_share, reverse_share, recipe.typo_share, is_english=data.is_english)


def _announce(epoch: RunRecord, epochs: int) -> None:
    valid = epoch["valid"]
    scores = ", ".join(f"{name} {100 * valid[key]:.1f}" for key, name in HEADLINE.items() if key in valid)
    message = "Epoch %d of %d: loss %.3f, validation %s (%.0f s)"
    logger.info(message, epoch["epoch"], epochs, epoch["loss"], scores, epoch["seconds"])


def _best(epochs: Sequence[RunRecord]) -> int:
    """The last epoch that was saved, each being judged by what was known at its end.

    An epoch gives way to a later one unless it leads by more than a standard error. On a few hundred examples an early
    one often leads by chance, before it has learnt to tell a text's aspects apart.
    """
    kept, highest, accuracy = 0, 0.0, 0.0
    for epoch in epochs:
        highest, accuracy = max(highest, _total(epoch)), max(accuracy, epoch["valid"]["accuracy"])
        if _total(epoch) >= highest - math.sqrt(accuracy * (1 - accuracy) / epoch["valid"]["examples"]):
            kept = epoch["epoch"]
    return kept


def _highest(epochs: Sequence[RunRecord]) -> int:
    """The best epoch with no margin for chance."""
    return max((_total(epoch), epoch["epoch"]) for epoch in epochs)[1]


def _total(epoch: RunRecord) -> float:
    """Macro-F1, plus the F1 of spans and of pairs if they are found."""
    return sum(epoch["valid"].get(key, 0) for key in ("macro_f1", "span_f1", "pair_f1"))
