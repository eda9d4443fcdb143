"""A frozen encoder gives the same word vectors in every epoch, so they are computed once."""

import logging
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from charas_fast.models import CharAsCBert
from charas_fast.terminal import track
from charas_fast.text.plans import Plan, count_words, distinct_rows, row_key
from charas_fast.text.sampler import TextBatchSampler
from charas_fast.text.template import Pieces

logger = logging.getLogger(__name__)

_MAX_BYTES = 4 * 2**30  # 1.4 million words at base size


class FrozenWords:
    """The word vectors of some plans' rows, in the host's memory. It holds none if they would pass 4 GiB."""

    def __init__(self, model: CharAsCBert, plans: Sequence[Plan], batch_size: int, batch_pieces: int | None) -> None:
        self._vectors: dict[tuple[Pieces, ...], Tensor] = {}
        size = 4 * model.config.encoder_config.hidden_size * sum(map(count_words, distinct_rows(plans)))
        if size > _MAX_BYTES:
            logger.warning("the frozen encoder runs in every epoch: its outputs would take %.0f GiB", size / 2**30)
            return
        model.encoder.eval()
        sampler = TextBatchSampler(plans, batch_size, shuffle=False, max_pieces=batch_pieces or math.inf)
        for indices in track(sampler, "encoding", len(sampler)):
            chosen = [plans[index] for index in indices]
            rows = distinct_rows(chosen)
            with torch.no_grad():
                words, _ = model.encode_words(**model.processor().collate(chosen).to(model.device))
            self._vectors.update(zip(map(row_key, rows), words.cpu().split([*map(count_words, rows)]), strict=True))

    def vectors_for(self, plans: Sequence[Plan]) -> Tensor | None:
        """A batch's `HeadInputs.word_vectors`."""
        return torch.cat([self._vectors[row_key(row)] for row in distinct_rows(plans)]) if self._vectors else None
