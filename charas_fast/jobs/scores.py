"""Accuracy, F1, the confusion matrix and calibration error."""

import logging
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from charas_fast.data import Example
from charas_fast.data.example import quote, text_key
from charas_fast.errors import InputError
from charas_fast.inference.answers import Prediction

logger = logging.getLogger(__name__)

HEADLINE = {"accuracy": "accuracy", "macro_f1": "macro-F1", "span_f1": "span F1", "pair_f1": "pair F1"}

_BINS = 10


@dataclass(frozen=True)
class ClassScores:
    precision: float
    recall: float
    f1: float
    examples: int


@dataclass(frozen=True)
class Scores:
    """Shares run from 0 to 1. `macro_f1` averages over the labels that occur, in the data or in the predictions."""

    accuracy: float
    macro_f1: float
    examples: int
    per_class: dict[str, ClassScores]
    confusion: dict[str, dict[str, int]]  # true label -> predicted label -> count

    # Of a model that finds aspects. A span counts if both of its ends are exact.
    span_precision: float | None = None
    span_recall: float | None = None
    span_f1: float | None = None
    span_label_f1: float | None = None  # the span and its label together
    span_label_f1_by_label: dict[str, float] | None = None

    # Of a model that finds opinions, on texts whose opinions are marked. Aspects that are not named count too.
    opinion_f1: float | None = None
    pair_f1: float | None = None  # an opinion and its aspect
    triplet_f1: float | None = None  # those and their label

    # Of a model that finds requests, on the given examples that say whether they are one.
    request_f1: float | None = None

    # Of given examples that have a category.
    topic_accuracy: float | None = None
    unnamed_topic_accuracy: float | None = None  # of the opinions about nothing named, which the first leaves out
    topic_f1_by_topic: dict[str, float] | None = None

    # Of the probability of each label that was given. Runs of earlier releases have neither.
    confidence: float | None = None  # its mean; above `accuracy`, the model is too sure
    calibration_error: float | None = None

    not_english: int | None = None  # examples that `evaluate` left out, since the model cannot read them

    def to_dict(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if value is not None}

    def with_calibration(self, confidences: ArrayLike, is_right: ArrayLike) -> "Scores":
        mean = float(np.asarray(confidences).mean())
        return replace(self, confidence=mean, calibration_error=calibration_error(confidences, is_right))

    def with_spans(self, true: set[Any], found: set[Any]) -> "Scores":
        precision, recall, f1 = score_matches(true, found)
        return replace(self, span_precision=precision, span_recall=recall, span_f1=f1)

    def with_aspects(self, true: Iterable[Example], found: Iterable[Example | Prediction]) -> "Scores":
        """The spans of named aspects, alone and with their labels. Each distinct one counts once."""
        labelled = [{(text_key(r), r.start, r.end, r.label) for r in rows if r.aspect} for rows in (true, found)]
        if not labelled[0]:
            return self
        scores = self.with_spans(*({item[:-1] for item in side} for side in labelled))
        labelled = _judged(*labelled)
        each = {label: [{item for item in side if item[-1] == label} for side in labelled] for label in self.per_class}
        by_label = {label: score_matches(*sides)[2] for label, sides in each.items() if any(sides)}
        return replace(scores, span_label_f1=score_matches(*labelled)[2], span_label_f1_by_label=by_label)

    def with_triplets(self, true: Iterable[Example], found: Iterable[Example | Prediction]) -> "Scores":
        """A text counts only if all of its examples mark their opinions. With no such text, nothing is scored."""
        true = list(true)
        texts = {*map(text_key, true)} - {text_key(example) for example in true if example.opinions is None}
        if not texts:
            return self
        triplets = [
            {
                (text_key(row), opinion, (row.aspect, row.start, row.end), row.label)
                for row in rows
                if text_key(row) in texts
                for opinion in row.opinions or ()
            }
            for rows in (true, found)
        ]
        opinions, pairs = ([{triplet[:size] for triplet in side} for side in triplets] for size in (2, 3))
        return replace(
            self,
            opinion_f1=score_matches(*opinions)[2],
            pair_f1=score_matches(*pairs)[2],
            triplet_f1=score_matches(*_judged(*triplets))[2],
        )

    def with_requests(self, true: Sequence[bool | None], given: Sequence[bool | None]) -> "Scores":
        """Nothing is scored unless the data has a request, and the model can tell."""
        marked = [at for at, own in enumerate(true) if own is not None and given[at] is not None]
        asking, said = ({at for at in marked if side[at]} for side in (true, given))
        return replace(self, request_f1=score_matches(asking, said)[2]) if asking else self

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> "Scores":
        per_class = {label: ClassScores(**scores) for label, scores in saved["per_class"].items()}
        return cls(**{**saved, "per_class": per_class})


def score(true: Sequence[str], predicted: Sequence[str], labels: Sequence[str]) -> Scores:
    from sklearn import metrics  # A second to import, which `predict` need not pay.

    per_class = metrics.precision_recall_fscore_support(true, predicted, labels=labels, zero_division=0)
    confusion = metrics.confusion_matrix(true, predicted, labels=labels).tolist()
    return Scores(
        accuracy=float(metrics.accuracy_score(true, predicted)),
        macro_f1=float(metrics.f1_score(true, predicted, average="macro", zero_division=0)),
        examples=len(true),
        per_class={
            label: ClassScores(float(precision), float(recall), float(f1), int(count))
            for label, precision, recall, f1, count in zip(labels, *per_class, strict=True)
        },
        confusion={label: dict(zip(labels, row, strict=True)) for label, row in zip(labels, confusion, strict=True)},
    )


def calibration_error(confidences: ArrayLike, is_right: ArrayLike) -> float:
    """The mean gap between confidence and accuracy, over answers in ten equal ranges of confidence."""
    shares = np.asarray(confidences, float)
    bins = (shares * _BINS).astype(int).clip(max=_BINS - 1)
    return float(np.abs(np.bincount(bins, shares - np.asarray(is_right))).sum() / len(shares))


def score_matches(true: set[Any], found: set[Any]) -> tuple[float, float, float]:
    """Precision, recall and F1."""
    hits = len(true & found)
    return hits / max(len(found), 1), hits / max(len(true), 1), 2 * hits / max(len(true) + len(found), 1)


def _judged(true: set[Any], found: set[Any]) -> list[set[Any]]:
    """Of tuples that end in a label. What has no true label, such as a conflict, is neither right nor wrong."""
    unjudged = {item[:-1] for item in true if item[-1] is None}
    return [{item for item in side if item[:-1] not in unjudged} for side in (true, found)]


def warn_if_untaught(scores: Scores, source: str) -> None:
    """Such a model can have a fair accuracy, and has learnt nothing."""
    predicted = {label for row in scores.confusion.values() for label, count in row.items() if count}
    if len(predicted) == 1 and sum(row.examples > 0 for row in scores.per_class.values()) > 1:
        message = "the model predicts %s for all %d examples of %s; try more data or epochs, or other learning rates"
        logger.warning(message, quote(predicted.pop()), scores.examples, source)
    if scores.span_recall == 0:
        logger.warning("the model finds none of the aspects of %s; try more data or epochs", source)


def check_labels(examples: Iterable[Example], labels: Sequence[str], source: str) -> None:
    """Refuse data with a label that the model cannot give."""
    if unknown := Counter(example.label for example in examples if example.label not in labels):
        found = ", ".join(f"{quote(label)} ({count})" for label, count in unknown.most_common(10))
        raise InputError(f"{source} has labels unknown to the model: {found}; its labels are {list(labels)}")
