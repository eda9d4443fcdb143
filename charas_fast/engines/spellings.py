"""At inference a word's character vector depends on its spelling alone, so the torch engine computes each once."""

from collections.abc import Sequence

import torch
from torch import Tensor

from charas_fast.models.head import CharAsHead
from charas_fast.text.packing import character_nodes

_CAPACITY = 16_384  # spellings: 39 MB at the default width


class SpellingTable:
    def __init__(self) -> None:
        self._weights: list[Tensor] = []  # a copy of those that gave the vectors
        self._vectors: dict[bytes, Tensor] = {}

    def follow(self, head: CharAsHead) -> None:
        """Forget the vectors if the weights have changed. Values are compared: an edit of `.data` leaves no trace."""
        if head.char_gcm is None:
            return
        weights = [weight.detach() for part in (head.character_nodes, head.char_gcm) for weight in part.parameters()]
        if len(weights) != len(self._weights) or not all(map(_is_same, weights, self._weights)):
            self._vectors, self._weights = {}, [weight.clone() for weight in weights]

    def vectors_for(self, head: CharAsHead, spellings: Sequence[bytes]) -> Tensor | None:
        """A batch's `HeadInputs.spelling_vectors`."""
        if head.char_gcm is None or not spellings:
            return None
        if len(self._vectors) > _CAPACITY:
            self._vectors = {}  # Another thread may be reading the full one.
        vectors = self._vectors
        if new := [spelling for spelling in spellings if spelling not in vectors]:
            nodes = (torch.from_numpy(values).to(head.readout.weight.device) for values in character_nodes(new))
            vectors.update(zip(new, head.spell(*nodes).unbind(), strict=True))
        return torch.stack([vectors[spelling] for spelling in spellings])


def _is_same(one: Tensor, other: Tensor) -> bool:
    return (one.device, one.dtype) == (other.device, other.dtype) and torch.equal(one, other)
