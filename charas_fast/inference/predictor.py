"""Labels and probabilities for examples."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from charas_fast.data import Example
from charas_fast.data.aspects import locate
from charas_fast.data.example import quote
from charas_fast.errors import InputError
from charas_fast.inference.finding import find_aspects
from charas_fast.inference.hardware import PRECISIONS, choose_device, choose_precision
from charas_fast.inference.passes import Passes, not_finite
from charas_fast.inference.tasks import check_task
from charas_fast.models import CharAsCBert
from charas_fast.models.configuration import label_names
from charas_fast.text.pretrained import MODEL_TYPE, read_config
from charas_fast.text.sentences import narrowed, split_sentences

# What is sorted by length together: enough to leave little padding, and little enough to stream.
_CHUNK_EXAMPLES, _CHUNK_CHARACTERS = 2048, 1_000_000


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
        by_sentence: whether an aspect is found and judged within its sentence, and not its whole text. By default it
            is, if `charas-fast train` made the model from single sentences.
    """

    def __init__(
        self, model: CharAsCBert, *, batch_size: int = 64, precision: str = "fp32", by_sentence: bool | None = None
    ) -> None:
        if len(label_names(model.config)) < 2 or model.config.problem_type == "regression":
            raise InputError("Predictor gives labels, and this is a regression model; read its logits instead")
        self.model = model
        self._batch_size = batch_size
        self._by_sentence = model.config.by_sentence if by_sentence is None else by_sentence
        self._dtype = PRECISIONS[choose_precision(precision, model.device)]

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        *,
        device: str | torch.device | None = None,
        batch_size: int = 64,
        precision: str = "fp32",
        by_sentence: bool | None = None,
    ) -> "Predictor":
        """Open a saved model from a folder or the Hugging Face Hub, by default on the accelerator if there is one."""
        device = choose_device(device)
        if (kind := read_config(path)["model_type"]) != MODEL_TYPE:
            raise InputError(f"{path} is a {kind} model, not a trained CharAs-CBert; make one with `charas-fast train`")
        model = CharAsCBert.from_pretrained(path).to(device)
        return cls(model, batch_size=batch_size, precision=precision, by_sentence=by_sentence)

    @property
    def labels(self) -> tuple[str, ...]:
        return label_names(self.model.config)

    @property
    def finds_aspects(self) -> bool:
        return self.model.config.finds_aspects

    def predict(self, examples: Iterable[Example | str]) -> list[Prediction]:
        """One prediction an example, in order. A string is a whole text, with no aspect."""
        return list(self.stream(examples))

    def stream(self, examples: Iterable[Example | str]) -> Iterator[Prediction]:
        """As `predict`, but holding only a few thousand examples at a time."""
        passes, labels, plan = self._passes(), self.labels, self.model.processor()._plan
        for chunk in _chunks(examples):
            chunk = [self._checked(example) for example in chunk]
            probabilities = passes.logits([plan(self._in_view(example)[0]) for example in chunk]).softmax(1)
            for example, row in zip(chunk, probabilities.tolist(), strict=True):
                yield Prediction(
                    *_answer(example.text, labels, row),
                    example.text,
                    example.aspect,
                    example.start,
                    example.end,
                    example.text_pair,
                )

    def find(self, texts: Iterable[str]) -> list[list[Prediction]]:
        """For each text, the aspects found in it, left to right, each judged. One pass of the encoder does both."""
        if not self.finds_aspects:
            raise InputError("this model cannot find aspects; `charas-fast train --find-aspects` makes one that can")
        if isinstance(texts, str):
            raise _not_a_list(texts)
        texts, passes = list(texts), self._passes()
        is_blank = [isinstance(text, str) and not text.strip() for text in texts]
        chunks = _chunks(text for text, blank in zip(texts, is_blank, strict=True) if not blank)
        found = (aspects for chunk in chunks for aspects in self._find([example.text for example in chunk], passes))
        return [[] if blank else next(found) for blank in is_blank]

    def encode(self, texts: Iterable[str]) -> Tensor:
        """Each text's representation, the `u` of Eq. 10: `[texts, 3 * head_size]`, in fp32 on the CPU."""
        passes, processor = self._passes(), self.model.processor()
        parts = [torch.empty(0, 3 * self.model.config.head_size)]
        for chunk in _chunks(texts):
            parts.append(passes.pool([processor._plan(Example(example.text)) for example in chunk])[:, 0])
        return torch.cat(parts)

    def _find(self, texts: list[str], passes: Passes) -> Iterator[list[Prediction]]:
        labels = self.labels
        parts = [split_sentences(text) if self._by_sentence else [(0, len(text))] for text in texts]
        sentences = [text[start:end] for text, spans in zip(texts, parts, strict=True) for start, end in spans]
        found = iter(find_aspects(passes, sentences))
        for text, spans in zip(texts, parts, strict=True):
            placed = [(at + start, at + end, shares) for at, _ in spans for start, end, shares in next(found)]
            yield [
                Prediction(*_answer(text, labels, shares), text, text[start:end], start, end)
                for start, end, shares in placed
            ]

    def _passes(self) -> Passes:
        return Passes(self.model, self._batch_size, self._dtype)

    def _in_view(self, example: Example) -> tuple[Example, int]:
        """The part of an example that the model is shown, and the character at which that part starts."""
        return narrowed(example) if self._by_sentence else (example, 0)

    def _checked(self, example: Example) -> Example:
        config = self.model.config
        check_task(example, config.task)
        return locate(example) if config.pairing == "span" else example


def _chunks(examples: Iterable[Example | str]) -> Iterator[list[Example]]:
    if isinstance(examples, (str, Example)):
        raise _not_a_list(examples)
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


def _not_a_list(item: object) -> InputError:
    return InputError(f"expected a list, got one item: put {quote(item)} in a list")


def _answer(text: str, labels: Iterable[str], shares: list[float]) -> tuple[str, dict[str, float]]:
    if not sum(shares) > 0:
        raise not_finite(text)
    probabilities = dict(zip(labels, shares, strict=True))
    return max(probabilities, key=probabilities.__getitem__), probabilities
