"""Teaches the model what each word is about, from a sentence encoder that has the same vocabulary.

A word's target is that encoder's output for it, given its sentence alone. The mean of those over a phrase is then close
to the phrase's own embedding. While the model trains, a probe on its word vectors keeps them able to tell the target.
Afterwards a least-squares map takes the probe's place.
"""

from collections.abc import Sequence
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn.functional import pad
from torch.nn.utils.rnn import pad_sequence
from transformers import AutoModel

from charas_fast import CharAsCBert, Example
from charas_fast.models.head import mean_over
from charas_fast.models.inputs import HeadInputs

SENTENCE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "1110a243fdf4706b3f48f1d95db1a4f5529b4d41"
_OPENING, _CLOSING, _STOPS = 101, 102, (999, 1012, 1029)  # [CLS], [SEP], and "!", "." and "?"
_WEIGHT = 0.5  # of a word's miss in the loss, an example's label having 1
_SIZE, _RIDGE = 192, 0.1
_PROBE = "classifier.probe."
_SENTENCES_AT_ONCE = 10


def add_probe(model: CharAsCBert, start: str | None) -> None:
    """`start` is the folder of the stage before, which may have the probe so far."""
    probe = model.classifier.probe = nn.Linear(model.config.hidden_size, _sentence_encoder().config.hidden_size)
    if start and _PROBE + "bias" in (saved := load_file(Path(start, "model.safetensors"))):
        probe.load_state_dict({name: saved[_PROBE + name] for name in probe.state_dict()})
    seen: list[Tensor] = []
    model.classifier.prior.register_forward_pre_hook(lambda _, given: seen.__setitem__(slice(None), given))

    def add_loss(_: nn.Module, __: Any, given: dict[str, Any], output: Any) -> None:
        if model.training and len(given["layout"].slots) % 2:  # Half of the batches do, at half the cost.
            wanted = targets(given["input_ids"], given["layout"])
            misses = (probe(seen.pop()) - wanted).square().sum() / wanted.square().sum(1).mean()
            output.loss = output.loss + _WEIGHT * misses / given["num_items_in_batch"]

    model.register_forward_hook(add_loss, with_kwargs=True)


@torch.no_grad()
def add_topic_map(model: CharAsCBert, examples: Sequence[Example]) -> float:
    """Fit the map from words' vectors and embeddings to the targets' main directions; return the share explained."""
    processor, inputs, wanted = model.processor(), [], []
    for some in processor.batch_sampler(examples, 32, shuffle=False):
        batch = processor([examples[at] for at in some])
        ids, layout, table = batch["input_ids"], batch["layout"], model.encoder.get_input_embeddings().weight
        embedded = mean_over(table, ids.flatten()[layout.slots[layout.pieces]], layout.piece_offsets)
        inputs.append(pad(torch.cat([model.encode_words(**batch)[0], embedded], dim=1), (0, 1), value=1))
        wanted.append(targets(ids, layout))
    x, y = torch.cat(inputs).double(), torch.cat(wanted).double()
    y -= y.mean(0)  # What all words share would make any two look alike.
    weights = torch.linalg.solve(x.T @ x + _RIDGE * torch.eye(x.shape[1]), x.T @ y)
    fitted = x @ weights
    directions = torch.linalg.eigh(fitted.T @ fitted).eigenvectors[:, -_SIZE:]
    model.config.topic_size, model.classifier.topic_map = _SIZE, (weights @ directions).T.float().contiguous()
    return float((fitted @ directions).square().sum() / y.square().sum())


@torch.no_grad()
def targets(input_ids: Tensor, layout: HeadInputs) -> Tensor:
    """Each word's: `[words, the sentence encoder's width]`."""
    ids = input_ids.flatten()[layout.slots]
    is_text = (ids != _OPENING) & (ids != _CLOSING)
    is_stop = torch.isin(ids, torch.tensor(_STOPS))
    cuts = ((is_stop.roll(1) & ~is_stop) | (is_text != is_text.roll(1))).nonzero()[:, 0].tolist()
    sentences = sorted((slice(*ends) for ends in pairwise(cuts) if is_text[ends[0]]), key=lambda s: s.stop - s.start)
    pieces = torch.zeros(len(ids), _sentence_encoder().config.hidden_size)
    for first in range(0, len(sentences), _SENTENCES_AT_ONCE):
        some = sentences[first : first + _SENTENCES_AT_ONCE]
        rows = pad_sequence([torch.tensor([_OPENING, *ids[own].tolist(), _CLOSING]) for own in some], batch_first=True)
        for own, states in zip(some, _sentence_encoder()(rows, rows > 0).last_hidden_state, strict=True):
            pieces[own] = states[1 : 1 + own.stop - own.start]
    return mean_over(pieces, layout.pieces, layout.piece_offsets)


@cache
def _sentence_encoder() -> Any:
    name, revision = SENTENCE_ENCODER
    return AutoModel.from_pretrained(name, revision=revision).eval()
