"""The stages of training. Each goes on from the one before it, on a new draw of its mixture."""

import subprocess
from dataclasses import dataclass, replace
from io import BytesIO
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import torch
from huggingface_hub import snapshot_download

from bench.corpora import read_corpus
from bench.general.feedback.texts import CONTRASTS, LATER, read_feedback
from bench.general.mixture import Mixture, flattened
from bench.general.topic_names import tune_topic_map
from bench.general.topic_vectors import add_probe, add_topic_map
from charas_fast import CharAsCBert, Example
from charas_fast.migrations import MODEL_FORMAT
from charas_fast.ready.assembly import assembled
from charas_fast.ready.shipment import FOLDER
from charas_fast.text.links import FIRSTS, MOST_STOPS, PLACES
from charas_fast.training import run
from charas_fast.training.model_card import write_summary_files
from charas_fast.training.preparation import Data, make_accelerator, make_model, prepare_data
from charas_fast.training.recipe import Recipe
from charas_fast.training.run_folder import RunFolder

ENCODER = "intfloat/e5-small-v2", "ffb93f3bd4047442299a41ebb6fa998a38507c52"
TEACHERS_ENCODER = "FacebookAI/roberta-base", "e2da8e2f811d1448a5b465c236feacd80ffbac7b"
FIRST_RELEASE = "c0fdff6994821c221f845443c7325c48ddab2c22"

_RECIPE = Recipe(
    find_aspects=True,
    head_size=300,
    birm_layers=2,
    class_weights=False,
    freeze_embeddings=True,  # Words that training never sees then keep their places beside those that it does.
    epochs=1,
    batch_size=64,
    batch_pieces=1024,
    learning_rate=6e-4,
    encoder_learning_rate=1.5e-4,
    dropout=0.1,
    join_share=0.4,
    reverse_share=0.2,
    typo_share=0.15,
    read_emoji=True,
)
_TEACHERS = replace(_RECIPE, batch_size=40, batch_pieces=640, encoder_learning_rate=6e-5, typo_share=0.05)


@dataclass(frozen=True)
class Stage:
    encoder: tuple[str, str]
    mixture: Mixture
    recipe: Recipe
    frozen_layers: int = 0  # the lowest, which then need no backward pass
    start_share: float = 0  # of the stage before's weights in those that are saved

    def build(self, recipe: Recipe, data: Data) -> CharAsCBert:
        model = make_model(recipe, data)
        if self.encoder == ENCODER:
            add_probe(model, recipe.start_from)
        if self.frozen_layers:
            model.encoder.embeddings.requires_grad_(False)
            model.encoder.encoder.layer[: self.frozen_layers].requires_grad_(False)
        return model


TEACHER = {
    "teacher-1": Stage(TEACHERS_ENCODER, Mixture(0.5, 0.6, 0.06, 0.03, 0.4, more_feedback=()), _TEACHERS, 4),
    "teacher-2": Stage(
        TEACHERS_ENCODER,
        Mixture(0.35, 0.4, 0.04, 0.02, 0.2),
        replace(_TEACHERS, seed=1, encoder_learning_rate=4e-5, learning_rate=4e-4, warmup_share=0.05),
        4,
    ),
}
TAUGHT_TEXTS = 8000
STUDENT = {
    "student-1": Stage(ENCODER, Mixture(0.5, 0.6, 0.08, 0.03, 0.5), replace(_RECIPE, epochs=2, seed=2), 3),
    "student-2": Stage(
        ENCODER,
        Mixture(0.3, 0.3, 0.05, 0.02, 0.25, taught=1),
        replace(_RECIPE, seed=3, encoder_learning_rate=1e-4, learning_rate=4e-4, warmup_share=0.05),
        3,
    ),
    "student-3": Stage(
        ENCODER,
        Mixture(0.35, 0.4, 0.06, 0.02, 0.25, (LATER, CONTRASTS), taught=0.25),
        replace(_RECIPE, epochs=2, seed=4, encoder_learning_rate=1.1e-4, learning_rate=4e-4, warmup_share=0.05),
        3,
        start_share=0.3,
    ),
}

# Chosen on validation data, and added to the logits. The mixture has more complaints than most feedback does, and
# mentions made by rule leave "neutral" too likely.
LABEL_SHIFTS = {"negative": -0.7, "neutral": -1.0}
ASPECT_SHIFT, OPINION_SHIFT = -1.0, 0.6
FAR_LINK_SHIFT = -1.5  # For an aspect in another sentence: where the model is unsure, naming none misleads less.


def finish(trained: Path, out: Path) -> float:
    """Save the student as it is shipped. Returns what `add_topic_map` does."""
    model, random = CharAsCBert.from_pretrained(trained), Random(0)
    for label, shift in LABEL_SHIFTS.items():
        model.classifier.readout.bias.data[model.config.label2id[label]] += shift
    model.classifier.finder.bias.data[[*FIRSTS]] += torch.tensor([ASPECT_SHIFT, OPINION_SHIFT])
    stops = torch.arange(-MOST_STOPS, MOST_STOPS + 1)
    model.classifier.finder.bias.data[PLACES][-len(stops) :] += FAR_LINK_SHIFT * (stops != 0)
    examples = STUDENT["student-1"].mixture.examples(0)
    texts = random.sample(sorted({example.text for example in examples}), 1200)
    names = random.sample(sorted({example.aspect.lower() for example in examples if example.aspect}), 3000)
    explained = add_topic_map(model, [*map(Example, texts + names)])  # A topic's name is read as a text by itself.
    model.config.format_version = MODEL_FORMAT
    tune_topic_map(model)
    model.save_pretrained(out)
    return explained


def first_general() -> Path:
    """The model that the student starts as: that of release 0.1.0, which the same command there trains."""
    archive = subprocess.check_output(["git", "-C", FOLDER, "archive", "--format=zip", FIRST_RELEASE])
    with TemporaryDirectory() as packed:
        ZipFile(BytesIO(archive)).extractall(packed)
        return assembled(Path(packed))


def train_stages(stages: dict[str, Stage], runs: Path, start: Path | None = None) -> Path:
    """Goes on from where an earlier call stopped, and returns the last stage's folder."""
    folders = [runs / name for name in stages]
    for stage, folder, before in zip(stages.values(), folders, [start, *folders], strict=False):
        _train(stage, RunFolder(folder), before)
    return folders[-1]


def _train(stage: Stage, folder: RunFolder, start: Path | None) -> None:
    with folder.claim(overwrite=False, resume=True):
        earlier = folder.read_record()
        if earlier and "kept_epoch" in earlier:
            return
        name, revision = stage.encoder
        encoder = snapshot_download(name, revision=revision, allow_patterns=["*.json", "*.txt", "model.safetensors"])
        start_from = str(start) if start else None
        recipe = replace(stage.recipe, encoder=encoder, start_from=start_from, start_share=stage.start_share)
        valid = flattened(text.marked.examples for text in read_feedback("validation")[::2])
        valid += read_corpus("dmaste/electronics/dev.txt")
        data = prepare_data(recipe, stage.mixture.examples(recipe.seed), valid, [], skip=False)
        how: dict[str, Any] = {"resume": earlier is not None, "build": stage.build, "keep_last": True}
        record = run.fit(recipe, make_accelerator(recipe), replace(data, by_sentence=False), folder, **how)
        record |= {"source": "the mixture", "task": data.task, "test": None}
        folder.write(lambda staging: write_summary_files(record, staging))
        folder.finish()
