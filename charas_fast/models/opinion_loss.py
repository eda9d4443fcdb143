"""The loss of finding aspects and opinions and of linking them. inference/decode.py has the same logits in NumPy."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, embedding_bag, logsigmoid, pad

from charas_fast.text.arrays import NOWHERE, Groups, Indices, owners_of
from charas_fast.text.links import (
    KEY,
    KEY_SIZE,
    MOST_WORDS,
    PLACES,
    QUERY,
    REQUEST,
    SPANS,
    UNNAMED,
    Links,
    candidates_for,
    fitting_spans,
)
from charas_fast.text.prepare import PackedTexts


class OpinionTargets(NamedTuple):
    """A batch's marks. An opinion with two aspects is two links."""

    is_span: Tensor  # [words, 2, MOST_WORDS]
    is_known: Tensor
    opinion_words: Tensor
    opinion_offsets: Tensor  # [links + 1]
    words: Tensor  # this and the next two as in `Candidates`
    is_real: Tensor
    buckets: Tensor
    is_aspect: Tensor  # [links, 1 + the longest passage]
    request_weights: Tensor  # [words, 2]: its share of a span that is known not to be a request, and of one that is

    @classmethod
    def arrays(
        cls, texts: PackedTexts, marked: Links, is_marked: NDArray[np.bool_], requests: Indices
    ) -> dict[str, NDArray[Any]]:
        """`is_marked` says whether each passage's aspects, and its opinions, are known: `[passages, 2]`.

        `requests` has a span's first word, its end, and 1 if it is a request or 0 if it is not.
        """
        offsets = texts.passage_offsets
        is_known = fitting_spans(offsets)[:, None] & is_marked[owners_of(offsets), :, None]
        is_span = np.zeros(is_known.shape, np.float32)
        for kind, spans in enumerate((marked.aspects, marked.opinions)):
            starts, ends = spans[spans[:, 1] - spans[:, 0] <= MOST_WORDS].T
            is_span[starts, kind, ends - starts - 1] = 1
        aspects, opinions = marked.pairs[:, 0], marked.opinions[marked.pairs[:, 1]]
        candidates = candidates_for(opinions, offsets, texts.is_stop)
        starts, ends = np.append(marked.aspects, [[0, 0]], axis=0)[aspects].T[:, :, None]
        is_inside = candidates.is_real & (starts <= candidates.words) & (candidates.words < ends)
        is_aspect = np.concatenate([aspects[:, None] == NOWHERE, is_inside], axis=1)
        weights = np.zeros((len(is_span), 2), np.float32)
        for start, end, is_request in requests.tolist():
            weights[start:end, is_request] = 1 / (end - start)
        values = is_span, is_known, *Groups.of_ranges(*opinions.T), *candidates, is_aspect, weights
        return dict(zip(cls._fields, values, strict=True))


def span_logits(numbers: Tensor) -> Tensor:
    first, last, inside, only = numbers[:, SPANS].unflatten(1, (2, 4)).unbind(2)
    logits, total, padded = [], first, pad(torch.stack([last, inside]), (0, 0, 0, MOST_WORDS))
    for more in range(MOST_WORDS):  # Unlike cumsum, this is deterministic on every device.
        last, inside = padded[:, more : more + len(numbers)]
        total = total + inside
        logits.append(total + last if more else total + last + only)
    return torch.stack(logits, dim=2)


def link_logits(numbers: Tensor, targets: OpinionTargets) -> Tensor:
    own = embedding_bag(targets.opinion_words, numbers, targets.opinion_offsets, include_last_offset=True)
    matches = (embedding(targets.words, numbers[:, KEY]) * own[:, None, QUERY]).sum(2) * KEY_SIZE**-0.5
    # Unlike gather's, embedding's backward pass is deterministic on a GPU with no wait for it.
    firsts = torch.arange(len(own), device=own.device)[:, None] * (PLACES.stop - PLACES.start)
    matches = matches + embedding(firsts + targets.buckets, own[:, PLACES].reshape(-1, 1)).sum((0, 3))
    return torch.cat([own[:, UNNAMED, None], matches.where(targets.is_real, -torch.inf)], dim=1)


def opinion_loss(numbers: Tensor, targets: OpinionTargets) -> Tensor:
    """The sum over a batch, from its words' numbers `[words, WIDTH]`."""
    numbers = numbers.float()
    spans = binary_cross_entropy_with_logits(span_logits(numbers), targets.is_span, reduction="none")
    links = link_logits(numbers, targets)
    misses = links.logsumexp(1) - links.where(targets.is_aspect, -torch.inf).logsumexp(1)
    loss = spans.where(targets.is_known, 0).sum() + misses.sum()
    if numbers.shape[1] == REQUEST:
        return loss
    sides = torch.stack([-numbers[:, REQUEST], numbers[:, REQUEST]], dim=1)
    return loss - (logsigmoid(sides) * targets.request_weights).sum()
