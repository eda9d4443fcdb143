"""The loss of finding aspects and opinions and of linking them. text/opinions.py has the same logits in NumPy."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, embedding, embedding_bag, pad

from charas_fast.text import opinions
from charas_fast.text.opinions import KEY, KEY_SIZE, MOST_WORDS, PLACES, QUERY, SPANS, UNNAMED, Links
from charas_fast.text.packing import Groups
from charas_fast.text.passages import Passage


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

    @classmethod
    def of(cls, passages: Sequence[Passage], marks: Sequence[Links | None]) -> "OpinionTargets":
        """A passage whose marks are None teaches nothing."""
        is_known = opinions.fitting_spans(passages)[:, None].repeat(2, axis=1)
        is_span, spans, aspects, start = np.zeros(is_known.shape, np.float32), [], [], 0
        for passage, links in zip(passages, marks, strict=True):
            own = slice(start, start + len(passage.words))
            is_known[own] &= np.array([links is not None, links is not None and links.pairs is not None])[:, None]
            marked, pairs = (links.aspects, links.pairs or []) if links else ([], [])
            for kind, span in [*((0, aspect) for aspect in marked), *((1, opinion) for _, opinion in pairs)]:
                is_span[start + span.start, kind, len(span) - 1 : len(span)] = 1
            spans += [range(start + opinion.start, start + opinion.stop) for _, opinion in pairs]
            aspects += [slice(1 + aspect.start, 1 + aspect.stop) if aspect else slice(1) for aspect, _ in pairs]
            start = own.stop
        candidates = opinions.candidates_for(spans, passages)
        is_aspect = np.zeros((len(spans), 1 + candidates.words.shape[1]), bool)
        for row, columns in zip(is_aspect, aspects, strict=True):
            row[columns] = True
        return cls(*map(torch.from_numpy, (is_span, is_known, *Groups.of(spans), *candidates, is_aspect)))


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
    matches = matches + sum(own[:, PLACES].gather(1, buckets) for buckets in targets.buckets)
    return torch.cat([own[:, UNNAMED, None], matches.where(targets.is_real, -torch.inf)], dim=1)


def opinion_loss(numbers: Tensor, targets: OpinionTargets) -> Tensor:
    """The sum over a batch, from its words' numbers `[words, WIDTH]`."""
    numbers = numbers.float()
    spans = binary_cross_entropy_with_logits(span_logits(numbers), targets.is_span, reduction="none")
    links = link_logits(numbers, targets)
    misses = links.logsumexp(1) - links.where(targets.is_aspect, -torch.inf).logsumexp(1)
    return spans.where(targets.is_known, 0).sum() + misses.sum()
