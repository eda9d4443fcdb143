"""Why a model gave its label: what hiding each word does to that label's odds."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from charas_fast.data.example import Example, is_bare, quote
from charas_fast.errors import InputError
from charas_fast.inference.answers import Prediction
from charas_fast.inference.predictor import Predictor
from charas_fast.inference.tasks import HOW_TO_MARK, admitted
from charas_fast.text.arrays import NOWHERE
from charas_fast.text.prepare import B_ALONE, B_WITHIN_A, FORM, SECOND
from charas_fast.text.tokens import Tokens


class Contribution(NamedTuple):
    """A word's characters in the text, and how far the label's log-odds fall when the word is masked."""

    start: int
    end: int
    value: float


@dataclass(frozen=True)
class Explanation:
    prediction: Prediction
    words: list[Contribution]  # those that the model read: of a long text, the sentence or window around the aspect
    constructions: list[tuple[str, list[str]]]  # each match, with the words in its three slots


def explain_aspects(predictor: Predictor, examples: Sequence[Example]) -> Iterator[Explanation]:
    """Explain the examples of one text. If it marks no aspect and the model judges them, those that it finds."""
    if predictor.engine.traits.task == "aspect" and is_bare(examples[0]):
        text, question = examples[0].text, examples[0].question
        if not predictor.finds_aspects:
            raise InputError(f"this model judges aspects, and does not find them; {HOW_TO_MARK}")
        if not (examples := list(dict.fromkeys(map(_asked_again, predictor.find([text], question=question)[0])))):
            raise InputError(f"the model finds no aspect in {quote(text)}; {HOW_TO_MARK}")
    return (explain(predictor, example) for example in examples)


def _asked_again(found: Prediction) -> Example:
    """An aspect is asked about by its place, and one that is not named by its opinions."""
    opinions = None if found.aspect else found.opinions
    return Example(found.text, start=found.start, end=found.end, opinions=opinions, question=found.question)


def explain(predictor: Predictor, example: Example) -> Explanation:
    """Run the model once more for each word, with the mask piece in its place.

    The encoder spreads every word over the others' vectors, so a gradient taken in the head would mostly credit the
    aspect's own words. Masking the input shows the words that the answer really rests on.
    """
    engine = predictor.engine
    traits, planner = engine.traits, engine.planner
    example, preparer = admitted(example, traits), planner.preparer
    (prediction,) = predictor.predict([example])
    if prediction.label is None:
        raise InputError(f"{quote(example.text)} has no label to explain: the {prediction.note}")
    plan = planner.plan([example], by_sentence=predictor.by_sentence)
    tokens, rows = plan.tokens, plan.rows
    read = rows[rows[:, FORM] != B_ALONE]
    first, last = read[0, 0], read[-1, 1]
    spans, words = (tokens.spans[first:last] + plan.shifts[0]).tolist(), preparer.words(tokens.ids[first:last].tolist())
    words = [word for word in words if tokens.spans[first + word.end - 1, 1]]  # A question's have no characters.

    # Each copy has the pieces that are read, and then those of a B that stands apart.
    is_apart = len(tokens.offsets) > 2
    copies = np.tile(tokens.ids[first:last], (1 + len(words), 1))
    for copy, word in zip(copies[1:], words, strict=True):
        copy[word.start : word.end] = planner.tokeniser.mask
    masked = Tokens.of_pieces([*copies.tolist(), tokens.ids[tokens.offsets[1] :].tolist()])
    texts, aspects = np.arange(len(copies)), np.full((len(copies), 2), NOWHERE)
    if rows[0, FORM] == B_WITHIN_A:
        aspects = masked.offsets[texts, None] + rows[0, SECOND] - first
    seconds = np.full(len(copies), len(copies) if is_apart else NOWHERE)
    logits = predictor.pipeline.logits(planner.plan_tokens(masked, texts, seconds, aspects))
    label = traits.labels.index(prediction.label)
    odds = logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
    contributions = [
        Contribution(spans[word.start][0], spans[word.end - 1][1], value)
        for word, value in zip(words, (odds[0] - odds[1:]).tolist(), strict=True)
    ]

    units = preparer.units(words)
    typed = [example.text[contributions[unit.start].start : contributions[unit.end - 1].end].strip() for unit in units]
    matches = preparer.inventory.match([unit.symbol for unit in units])
    return Explanation(prediction, contributions, [(name, [typed[slot] for slot in slots]) for name, slots in matches])
