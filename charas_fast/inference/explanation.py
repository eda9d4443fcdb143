"""Why a model gave its label: what hiding each word does to that label's odds."""

from dataclasses import dataclass
from typing import NamedTuple

import torch

from charas_fast.data import Example
from charas_fast.inference.predictor import Prediction, Predictor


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


def explain(predictor: Predictor, example: Example) -> Explanation:
    """Run the model once more for each word, with the mask piece in its place.

    The encoder spreads every word over the others' vectors, so a gradient taken in the head would mostly credit the
    aspect's own words. Masking the input shows the words that the answer really rests on.
    """
    example = predictor._checked(example)
    (prediction,) = predictor.predict([example])
    processor = predictor.model.processor()
    planner, featuriser = processor._planner, processor._planner.featuriser
    shown, shift = predictor._in_view(example)
    whole = planner.ask(shown)
    question = planner.focus(whole)
    skipped = planner.pieces_skipped(whole)
    spans = (featuriser.tokenise(shown.text)[1][skipped:] + shift).tolist()
    words, pieces = featuriser.words(question.text), question.text

    tokenizer = processor.tokenizer
    mask = tokenizer.unk_token_id if tokenizer.mask_token_id is None else tokenizer.mask_token_id
    masked = [pieces[: word.start] + (mask,) * (word.end - word.start) + pieces[word.end :] for word in words]
    plans = [planner.plan(question._replace(text=text)) for text in (pieces, *masked)]
    logits = predictor._passes().logits(plans)
    is_label = torch.arange(logits.shape[1]) == predictor.labels.index(prediction.label)
    odds = logits[:, is_label][:, 0] - logits[:, ~is_label].logsumexp(1)
    contributions = [
        Contribution(spans[word.start][0], spans[word.end - 1][1], value)
        for word, value in zip(words, (odds[0] - odds[1:]).tolist(), strict=True)
    ]

    units = featuriser.units(words)
    typed = [example.text[contributions[unit.start].start : contributions[unit.end - 1].end].strip() for unit in units]
    matches = featuriser.inventory.match([unit.symbol for unit in units])
    return Explanation(prediction, contributions, [(name, [typed[slot] for slot in slots]) for name, slots in matches])
