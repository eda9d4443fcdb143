"""Tunes the topic map, so that a remark lies near the names that an analyst would file it under.

A sentence encoder puts "we sat there for an hour" far from "service". feedback/topics.tsv has such names for several
thousand remarks. Each must pick its own from among those of its kind of feedback, while the map stays near its start.
"""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, dropout, normalize

from bench.general.feedback.texts import VALIDATION_KINDS, read_files
from charas_fast import CharAsCBert, Example, Predictor
from charas_fast.inference.questions import examples_in_chunks
from charas_fast.topics.vectors import Meanings

FILE = Path(__file__).with_name("feedback") / "topics.tsv"
# Chosen on the kinds set aside, and on the validation parts of bench/topic_checks.py.
_STEPS, _RATE, _TEMPERATURE, _DROPOUT = 1500, 0.05, 0.08, 0.1
_ROWS, _OTHER_NAMES = 64, 64  # in a step
_BROAD_WEIGHT = 4  # how much more often a row's first name is asked for
_PARTS = torch.tensor([[0, 0.5, 0.5], [0.5, 0.2, 0.3]])  # aspect, opinions, sentence: without an aspect, and with one


class Named(NamedTuple):
    """The remarks of one kind of feedback, as inputs of the map."""

    parts: Tensor  # [rows, 3, inputs]; the last input is 1, or 0 for a part with no words
    has_aspect: Tensor
    names: list[list[int]]  # each row's, by number


def read_topic_names() -> dict[str, list[tuple[Example, list[str]]]]:
    """By the file of their texts."""
    rows = defaultdict(list)
    for line in FILE.read_text(encoding="utf-8").splitlines():
        file, text, example, names = line.split("\t")
        rows[file].append((int(text), int(example), names.split("; ")))
    texts = {file: read_files([FILE.parent / file]) for file in rows}
    return {
        file: [(texts[file][text].marked.examples[example], names) for text, example, names in own]
        for file, own in rows.items()
    }


def tune_topic_map(model: CharAsCBert) -> None:
    labelled = [own for file, own in read_topic_names().items() if Path(file).stem not in VALIDATION_KINDS]
    names = sorted({name for own in labelled for _, names in own for name in names})
    start, numbers = model.classifier.topic_map, {name: at for at, name in enumerate(names)}
    assert start is not None
    with TemporaryDirectory() as folder:  # Under an identity, the rows' vectors are the map's own inputs.
        model.classifier.topic_map, model.config.topic_size = torch.eye(start.shape[1]), start.shape[1]
        model.save_pretrained(folder)
        predictor = Predictor.load(folder, engine="int8")
        kinds = [_as_inputs(predictor, own, numbers) for own in labelled]
        read = torch.from_numpy(Meanings(predictor.engine).as_read(names))
    model.classifier.topic_map, model.config.topic_size = tuned(start, kinds, read / read[:, -1:]), len(start)


def _as_inputs(predictor: Predictor, rows: list[tuple[Example, list[str]]], numbers: dict[str, int]) -> Named:
    answers = replace(predictor.pipeline, gives_vectors=True).judge(examples_in_chunks(own for own, _ in rows))
    parts = torch.cat([torch.tensor(own.vectors) for own in answers]).float()
    has_aspect = torch.tensor([own.aspect is not None for own, _ in rows])
    parts[~has_aspect, 1] = parts[~has_aspect, 0]  # The given opinions stand in the aspect's place.
    return Named(parts, has_aspect.long(), [[numbers[name] for name in names] for _, names in rows])


@torch.enable_grad()
def tuned(start: Tensor, kinds: list[Named], names: Tensor) -> Tensor:
    """The map `start`, changed. `names` are the inputs of each name, read as a text by itself."""
    torch.manual_seed(0)
    random, seen = Random(0), torch.cat([own.parts[own.parts[..., -1] > 0] for own in kinds])
    # The change reads standardised inputs, and is in units of the output's spread.
    centre, spread = seen.mean(0)[:-1], seen.std(0)[:-1] * start.shape[1] ** 0.5 / (seen @ start.T).std()
    change = torch.zeros(len(start), len(centre), requires_grad=True)
    optimiser = torch.optim.Adam([change], _RATE)
    schedule = torch.optim.lr_scheduler.LinearLR(optimiser, 1, 0, _STEPS)

    def mapped(inputs: Tensor) -> tuple[Tensor, Tensor]:
        before = inputs @ start.T
        moved = dropout((inputs[..., :-1] - centre * inputs[..., -1:]) / spread, _DROPOUT) @ change.T
        return normalize(before + moved, dim=-1) * (inputs[..., -1:] > 0), moved.square().sum() / before.square().sum()

    for kind in random.choices(kinds, [len(own.names) ** 0.5 for own in kinds], k=_STEPS):
        rows = random.sample(range(len(kind.names)), min(_ROWS, len(kind.names)))
        (level,) = random.choices(range(3), (_BROAD_WEIGHT, 1, 1))
        wanted = [kind.names[row][: level + 1][-1] for row in rows]
        others = [random.choice(random.choice(own.names)) for own in random.choices(kinds, k=_OTHER_NAMES)]
        chosen = sorted({*wanted, *others})
        is_also_right = [
            [name != own and name in kind.names[row] for name in chosen] for row, own in zip(rows, wanted, strict=True)
        ]
        (vectors, drift), (anchors, names_drift) = mapped(kind.parts[rows]), mapped(names[chosen])
        scores = (vectors * _PARTS[kind.has_aspect[rows], :, None]).sum(1) @ anchors.T / _TEMPERATURE
        scores = scores.masked_fill(torch.tensor(is_also_right), -torch.inf)
        optimiser.zero_grad()
        (cross_entropy(scores, torch.tensor([*map(chosen.index, wanted)])) + drift + names_drift).backward()
        optimiser.step()
        schedule.step()
    weights = change.detach() / spread
    return start + torch.cat([weights, -(weights @ centre)[:, None]], dim=1)
