"""Examples as the network sees them: the rows that the encoder reads, and which of their words are A and B."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from charas_fast.errors import InputError
from charas_fast.text.arrays import Groups, Indices, owners_of
from charas_fast.text.prepare import B_AFTER_A, FIRST, FORM, SECOND, PackedTexts, PlainPreparer
from charas_fast.text.tokens import Tokens

SINGLE, PAIRED = "single", "paired"

_NEVER_TRAINED_ON = {
    SINGLE: "the model was trained on texts with an aspect or a second text, and got a text alone; give both, as in "
    'Example(text, aspect), tokenizer(text, aspect), or {"text": ..., "text_pair": ...} for a pipeline',
    PAIRED: "the model was trained on texts alone, and got one with an aspect or a second text",
}
_VECTORS_ALONE = "the model was last trained for sentence vectors, so it has no labels; fine-tune it on labelled texts"


@dataclass(frozen=True, eq=False)
class Plans:
    """Each example has one row or more. They are ranges of the tokens, so a selection copies no piece."""

    preparer: PlainPreparer
    tokens: Tokens
    rows: Indices  # [rows, 5], as in prepare.py
    offsets: Indices  # [examples + 1], over rows
    texts: Indices  # [examples]: which of the tokens' texts it reads
    shifts: Indices  # [examples]: the character at which that begins, if it is a sentence of the example's text
    is_paired: NDArray[np.bool_]  # [examples]. A B may have no words, if the tokenizer drops all its characters.

    def __len__(self) -> int:
        return len(self.texts)

    def pack(self) -> PackedTexts:
        return self.preparer.pack(self.tokens.ids, self.rows, self.offsets)

    @cached_property
    def packed(self) -> PackedTexts:
        """Not for threads that work side by side: before Python 3.12, one lock serves all instances' cached values."""
        return self.pack()

    def take(self, examples: Indices | Sequence[int]) -> "Plans":
        examples = np.asarray(examples, np.int64)
        if len(self) == 1 and examples.tolist() == [0]:
            return self
        return self._of(examples, *Groups(self.rows, self.offsets).take(examples))

    def followed_by(self, others: "Plans") -> "Plans":
        """They must be of the same tokens."""
        names = "rows", "texts", "shifts", "is_paired"
        joined: dict[str, Any] = {name: np.concatenate([getattr(self, name), getattr(others, name)]) for name in names}
        return replace(self, **joined, offsets=np.append(self.offsets, others.offsets[1:] + len(self.rows)))

    def by_row(self) -> "Plans":
        """An example for each row, with that row's words of A and of B."""
        return self._of(owners_of(self.offsets), self.rows, np.arange(len(self.rows) + 1))

    @property
    def kinds(self) -> tuple[str, ...]:
        return (PAIRED,) * bool(self.is_paired.any()) + (SINGLE,) * (not self.is_paired.all())

    @property
    def lengths(self) -> Indices:
        """Each row's pieces, without the special ones."""
        rows = self.rows
        return rows[:, 1] - rows[:, 0] + (rows[:, 3] - rows[:, 2]) * (rows[:, FORM] == B_AFTER_A)

    @cached_property
    def first_keys(self) -> Indices:
        """For each row, a number that is equal where the first passage is."""
        return self.preparer.number_alike(self.tokens.ids, self.rows[:, FIRST])

    @cached_property
    def row_keys(self) -> Indices:
        """The same, for rows that the encoder cannot tell apart."""
        if not (has_two := self.rows[:, FORM] == B_AFTER_A).any():
            return self.first_keys
        seconds = (1 + self.preparer.number_alike(self.tokens.ids, self.rows[:, SECOND])) * has_two
        return np.unique(self.first_keys * (len(seconds) + 1) + seconds, return_inverse=True)[1]

    def _of(self, examples: Indices, rows: Indices, offsets: Indices) -> "Plans":
        own = self.texts[examples], self.shifts[examples], self.is_paired[examples]
        return Plans(self.preparer, self.tokens, rows, offsets, *own)


def check_kinds(trained_on: Collection[str] | None, kinds: Iterable[str]) -> None:
    """Refuse a text alone if the model has only ever seen one with a B, and the reverse."""
    for kind in kinds:
        if trained_on is not None and kind not in trained_on:
            raise InputError(_NEVER_TRAINED_ON[kind] if trained_on else _VECTORS_ALONE)
