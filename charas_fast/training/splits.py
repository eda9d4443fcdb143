"""Holds out validation data by text."""

import random
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from charas_fast.arguments import argument
from charas_fast.data import Example
from charas_fast.errors import InputError


def hold_out(examples: Sequence[Example], share: float, seed: int) -> tuple[list[Example], list[Example]]:
    """Split into training and validation examples. No text falls on both sides, and training keeps every label."""
    labels_by_text: dict[str, Counter[object]] = defaultdict(Counter)
    for example in examples:
        labels_by_text[_identity(example.text)][example.label] += 1
    texts = sorted(labels_by_text)
    random.Random(seed).shuffle(texts)

    wanted = max(1, round(share * len(texts)))
    left = Counter[object](example.label for example in examples)
    held: set[str] = set()
    for text in texts:
        if len(held) < wanted and all(left[label] > count for label, count in labels_by_text[text].items()):
            held.add(text)
            left -= labels_by_text[text]
    if not held:
        advice = f"add more, or give {argument('valid')}"
        raise InputError(f"{len(texts)} texts are too few to hold any out for validation; {advice}")
    return _parted(examples, held)


def deal_out(
    others: Sequence[Example], train: Sequence[Example], valid: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split more examples in the same way. One whose text is already on a side joins that side."""
    free = sorted({_identity(example.text) for example in apart_from(others, [*train, *valid])})
    held = {*random.Random(seed).sample(free, round(share * len(free))), *(_identity(e.text) for e in valid)}
    return _parted(others, held)


def apart_from(examples: Iterable[Example], others: Iterable[Example]) -> list[Example]:
    """The examples whose text is not among the others'."""
    taken = {_identity(other.text) for other in others}
    return [example for example in examples if _identity(example.text) not in taken]


def _parted(examples: Sequence[Example], held: set[str]) -> tuple[list[Example], list[Example]]:
    return (
        [example for example in examples if _identity(example.text) not in held],
        [example for example in examples if _identity(example.text) in held],
    )


def _identity(text: str) -> str:
    """Copies of a sentence often differ in case, spacing or punctuation."""
    return "".join(filter(str.isalnum, text.casefold())) or text
