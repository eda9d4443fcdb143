"""Scores a model on labelled examples."""

from collections.abc import Sequence
from dataclasses import replace

from charas_fast.data import Example
from charas_fast.errors import InputError
from charas_fast.inference.metrics import Scores, check_labels, score, score_matches, warn_if_untaught
from charas_fast.inference.predictor import Predictor
from charas_fast.terminal import track

_TEXTS_AT_ONCE = 512


def score_examples(predictor: Predictor, examples: Sequence[Example], source: str) -> Scores:
    """The labels of the given aspects; and if the model finds aspects, those that it finds in the examples' texts.

    An example without a label counts for finding alone.
    """
    labelled = [example for example in examples if example.label is not None]
    if not labelled:
        raise InputError(f"{source} has no labelled aspect to score")
    try:
        check_labels(labelled, predictor.labels, source)
    except InputError as error:
        raise InputError(f"{error}. Say which of these each one means with --label-map OLD=NEW,OLD=NEW") from None
    predicted = [prediction.label for prediction in track(predictor.stream(labelled), "scoring", len(labelled))]
    scores = score([str(example.label) for example in labelled], predicted, predictor.labels)
    scores = _with_finding(scores, predictor, examples) if predictor.finds_aspects else scores
    warn_if_untaught(scores, source)
    return scores


def _with_finding(scores: Scores, predictor: Predictor, examples: Sequence[Example]) -> Scores:
    texts = list(dict.fromkeys(example.text for example in examples))
    starts = range(0, len(texts), _TEXTS_AT_ONCE)
    found = {
        (aspect.text, aspect.start, aspect.end): aspect.label
        for start in track(starts, "finding", len(starts))
        for aspects in predictor.find(texts[start : start + _TEXTS_AT_ONCE])
        for aspect in aspects
    }
    true = {(example.text, example.start, example.end): example.label for example in examples if example.aspect}
    precision, recall, f1 = score_matches(set(true), set(found))
    # A span with no true label, such as a conflict, is neither right nor wrong under any label.
    unjudged = {span for span, label in true.items() if label is None}
    pairs = ({pair for pair in spans.items() if pair[0] not in unjudged} for spans in (true, found))
    return replace(
        scores, span_precision=precision, span_recall=recall, span_f1=f1, span_label_f1=score_matches(*pairs)[2]
    )
