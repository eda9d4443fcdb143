"""The saved model that a run starts from, and the settings that it fixes. It imports no torch."""

import logging
import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from charas_fast.arguments import argument
from charas_fast.engines.choice import model_folder, read_settings
from charas_fast.engines.int8.form import is_form
from charas_fast.errors import InputError
from charas_fast.storage import check_not_input
from charas_fast.text.languages import ENGLISH, name_languages
from charas_fast.text.settings import default_pairing
from charas_fast.training.recipe import FOCAL_SHARES, MODEL_SETTINGS, Recipe, choose_recipe

logger = logging.getLogger(__name__)

# Chosen on validation data; docs/accuracy.md has what they give.
QUICK: dict[str, Any] = {
    "epochs": 7,
    "batch_size": 16,
    "batch_pieces": 1024,
    "join_share": 0.0,
    "reverse_share": 0.0,
    "start_share": 0.2,
    "rehearsal": 1.0,
    "valid_share": 0.15,
    "freeze_embeddings": True,
}


@dataclass(frozen=True)
class StartingModel:
    name: str
    labels: list[str]
    task: str | None
    by_sentence: bool
    settings: dict[str, Any]  # those of `Recipe` that a run cannot change
    reads_any_language: bool
    languages: tuple[str, ...]
    finds_opinions: bool
    reads_questions: bool

    @classmethod
    def read(cls, model: str | os.PathLike[str], out: Path) -> "StartingModel":
        """Refuses a model that cannot learn, or that lies in `out`."""
        if not isinstance(model, str | os.PathLike):
            raise InputError(f"{argument('start_from')} takes a model's folder or name, not {type(model).__name__}")
        if is_form(Path(model)):
            raise InputError(f"{model} is an exported int8 model, which cannot learn; start from its original")
        config = read_settings(model)
        check_not_input(out, [model_folder(model)])
        name = os.fspath(model)
        labels = [str(config["id2label"][number]) for number in sorted(config["id2label"], key=int)]
        flags = ("by_sentence", "reads_any_language", "finds_opinions", "reads_questions")
        return cls(
            name,
            labels,
            config.get("task"),
            settings=_settings(name, config),
            languages=tuple(config.get("languages") or ENGLISH),
            **{flag: bool(config.get(flag)) for flag in flags},
        )

    def recipe(self, preset: str, given: Mapping[str, Any], resumed: Mapping[str, Any]) -> Recipe:
        """As `choose_recipe`, with the quick defaults and this model's form."""
        if preset != "default":
            raise InputError(f"give {argument('recipe')} or {argument('start_from')}, not both")
        for name, own in self.settings.items():
            if given.get(name, own) != own:
                cause = f"{argument(name)} cannot change with {argument('start_from')}"
                raise InputError(f"{cause}: the new model keeps the form of {self.name}")
        recipe = choose_recipe(preset, {**({} if resumed else QUICK), **given, **self.settings}, resumed)
        if not recipe.rehearsal or (
            self.finds_opinions and (recipe.rehearse_on or set(ENGLISH) <= set(self.languages))
        ):
            return recipe
        cause = f"{self.name} finds no opinions"
        if self.finds_opinions:
            remedy = f"{argument('rehearse_on')} takes texts in {name_languages(self.languages, 'or')}"
            cause = f"the shipped texts are in English, which {self.name} has not learnt; {remedy}"
        if "rehearsal" in given or recipe.rehearse_on:
            raise InputError(f"cannot rehearse, since {cause}")
        logger.info("Nothing is rehearsed, since %s.", cause)
        return replace(recipe, rehearsal=0.0)


def _settings(name: str, config: Mapping[str, Any]) -> dict[str, Any]:
    saved = {key: value for key, value in config.items() if value is not None}
    losses = {share: loss for loss, share in FOCAL_SHARES.items()}
    return {key: saved[key] for key in MODEL_SETTINGS if key in saved} | {
        "start_from": name,
        "encoder": name,
        "pairing": saved.get("pairing", default_pairing(has_places=False)),
        "find_aspects": bool(saved.get("finds_aspects")),
        "read_emoji": bool(saved.get("reads_emoji")),
        "constructions": None,
        "class_weights": "class_weights" in saved,
        "loss": losses.get(saved.get("focal_alpha", 0.5), "mixed"),
    }
