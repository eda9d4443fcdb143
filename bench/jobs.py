"""The contenders for a whole job, from raw text to a training step or a label."""

import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

from bench.baselines.encoder_only import without_head
from charas_fast import CharAsCBert, Example, Predictor
from charas_fast.text import sentences, tags
from charas_fast.text.sampler import TextBatchSampler
from charas_fast.text.spelling import spell

ENCODERS = {"bert-base": "google-bert/bert-base-uncased", "MiniLM": "sentence-transformers/all-MiniLM-L6-v2"}
LABELS = ["negative", "neutral", "positive"]
BATCH = 32

Batches = list[tuple[list[int], Any]]  # each batch's examples, and the model's inputs


@dataclass
class Job:
    model: Any
    prepare: Callable[[Sequence[Example], bool], Batches]  # all of an epoch's text preparation; whether to shuffle

    def predict(self, examples: Sequence[Example]) -> list[dict[str, float]]:
        """Each example's probabilities."""
        found: list[dict[str, float]] = [{}] * len(examples)
        with torch.inference_mode():
            for indices, batch in self.prepare(examples, False):
                logits = self.model(**{k: v for k, v in batch.to(self.model.device).items() if k != "labels"}).logits
                for index, row in zip(indices, logits.softmax(1).tolist(), strict=True):
                    found[index] = dict(zip(LABELS, row, strict=True))
        return found


class PredictorJob(Job):
    """It predicts as users do, through `Predictor`."""

    def predict(self, examples: Sequence[Example]) -> list[dict[str, float]]:
        forget_texts(self.model)
        return [found.probabilities for found in Predictor(self.model, batch_size=BATCH).predict(examples)]


def make_job(name: str, encoder: str, device: str) -> Job:
    torch.manual_seed(0)
    labels = dict(enumerate(LABELS))
    if name in ("usual script", "sorted script"):
        model = AutoModelForSequenceClassification.from_pretrained(encoder, id2label=labels).to(device)
        return Job(model, _pairs(encoder, is_sorted=name == "sorted script"))
    pairing = "joint" if name in ("joint pairing", "swapped script") else "span"
    ours = CharAsCBert.from_pretrained(encoder, id2label=labels, pairing=pairing).to(device)
    if name == "swapped script":
        return Job(ours, _pairs(encoder, is_sorted=False))
    return Job(without_head(ours), _processed(ours)) if name == "no head" else PredictorJob(ours, _processed(ours))


def forget_texts(model: CharAsCBert) -> None:
    """Empty the caches of texts, so that the next call prepares them as if they were new."""
    model._processor = None
    model.processor()
    forget_words()


def forget_words() -> None:
    """Empty the caches of words and texts that all models share. The others belong to a processor or an engine."""
    for cached in (spell, tags._guess, tags._plain_tag, tags._tag_passage, sentences._of_one):
        cached.cache_clear()
    re.purge()  # An aspect that comes without offsets is found by a pattern of its own.


def training_step(model: Any) -> Callable[[Any], None]:
    """A script's step: fused AdamW and clipping, as in Trainer."""
    optimiser = torch.optim.AdamW(model.parameters(), lr=1e-6, fused=True)
    model.train()

    def step(batch: Any) -> None:
        loss = model(**batch.to(model.device, non_blocking=True)).loss
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        optimiser.zero_grad()

    return step


def _pairs(encoder: str, *, is_sorted: bool) -> Callable[[Sequence[Example], bool], Batches]:
    tokenizer = AutoTokenizer.from_pretrained(encoder)

    def prepare(examples: Sequence[Example], shuffle: bool) -> Batches:
        encoded = dict(tokenizer([e.text for e in examples], [e.aspect for e in examples]))
        encoded["labels"] = [LABELS.index(str(example.label)) for example in examples]
        order = random.Random(0).sample(range(len(examples)), len(examples)) if shuffle else [*range(len(examples))]
        if is_sorted:
            order.sort(key=lambda index: -len(encoded["input_ids"][index]))
        groups = [order[at : at + BATCH] for at in range(0, len(order), BATCH)]
        columns = [{name: [values[index] for index in group] for name, values in encoded.items()} for group in groups]
        return [(group, tokenizer.pad(c, return_tensors="pt")) for group, c in zip(groups, columns, strict=True)]

    return prepare


def _processed(model: CharAsCBert) -> Callable[[Sequence[Example], bool], Batches]:
    def prepare(examples: Sequence[Example], shuffle: bool) -> Batches:
        forget_texts(model)
        processor = model.processor()
        sampler: TextBatchSampler = processor.batch_sampler(examples, BATCH, shuffle=shuffle)
        return [(group, processor([examples[index] for index in group])) for group in sampler]

    return prepare
