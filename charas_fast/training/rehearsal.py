"""The unlabelled texts on which a model that learns further is held to its earlier answers. It imports no torch."""

import csv
import logging
from pathlib import Path

from charas_fast.arguments import argument
from charas_fast.data import Example
from charas_fast.data.example import text_key
from charas_fast.data.file_options import ReadOptions
from charas_fast.data.ingest import read_all
from charas_fast.errors import InputError
from charas_fast.text.languages import is_outside, name_languages
from charas_fast.training.recipe import Recipe
from charas_fast.training.starting_model import StartingModel

logger = logging.getLogger(__name__)

SHIPPED_TEXTS = Path(__file__).with_name("rehearsal.csv")  # invented, in English; bench/general/rehearsal.py draws them


def read_rehearsal(recipe: Recipe, start: StartingModel, options: ReadOptions) -> list[Example]:
    """The texts to rehearse, alone or with their questions. `options` are those of the training data."""
    if recipe.rehearse_on is None:
        with SHIPPED_TEXTS.open(encoding="utf-8", newline="") as file:
            texts = [(row["text"], row["question"] or None) for row in csv.DictReader(file)]
    else:
        texts = _own_texts(recipe.rehearse_on, start, options)
    texts = [(text, question if start.reads_questions else None) for text, question in texts]
    return [Example(text, question=question) for text, question in dict.fromkeys(texts)]


def _own_texts(source: str, start: StartingModel, options: ReadOptions) -> list[tuple[str, str | None]]:
    """A workbook of corrections has other columns than the file that it came from, so their names are not used."""
    plain = ReadOptions(for_prediction=True, skip_bad_rows=options.skip_bad_rows, question=options.question)
    try:
        texts = [*map(text_key, read_all(source, plain, "train"))]
    except InputError as error:
        advice = f"{argument('rehearse_on')} takes a text on each line, or a table with a column 'text'"
        raise InputError(f"{error}\n{advice}; {argument('columns')} and the like do not apply to it") from error
    readable = [own for own in texts if not is_outside(own[0], start.languages)]
    if lost := len(texts) - len(readable):
        logger.warning(
            "%s: %d texts are not rehearsed, since they are not in %s",
            source,
            lost,
            name_languages(start.languages, "or"),
        )
    return readable
