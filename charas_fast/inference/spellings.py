"""At inference a word's character vector depends on its spelling alone, so each is computed once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from charas_fast.models.head import CharAsHead
from charas_fast.text.layout import Plan, character_nodes, distinct_rows, distinct_spellings

_CAPACITY = 16_384  # spellings: 39 MB at the default width


class SpellingTable:
    def __init__(self, head: CharAsHead) -> None:
        self._head = head
        self._vectors: dict[bytes, Tensor] = {}

    def vectors_for(self, plans: Sequence[Plan]) -> Tensor | None:
        """A batch's `Layout.spelling_vectors`."""
        if self._head.char_gcm is None:
            return None
        spellings = distinct_spellings(distinct_rows(plans))
        if len(self._vectors) > _CAPACITY:
            self._vectors.clear()
        if new := [spelling for spelling in spellings if spelling not in self._vectors]:
            device = self._head.readout.weight.device
            nodes = {name: torch.from_numpy(values).to(device) for name, values in character_nodes(new).items()}
            self._vectors.update(zip(new, self._head.spell(**nodes).unbind(), strict=True))
        return torch.stack([self._vectors[spelling] for spelling in spellings]) if spellings else None
