"""How far two independent labellings of the same texts agree."""

from collections.abc import Callable, Sequence
from operator import eq
from pathlib import Path
from random import Random
from statistics import harmonic_mean

from sklearn.metrics import cohen_kappa_score

from bench.general.feedback.texts import Feedback
from bench.general.marked import MarkedText
from charas_fast.data.example import is_passed_over

SECOND = Path(__file__).with_name("second")
HOLDS: dict[str, Callable[[MarkedText], bool]] = {
    "a complaint or request": lambda text: any(mark.label == "negative" for mark in text.marks),
    "a request": lambda text: any(mark.tag.endswith("!") for mark in text.marks),
    "praise": lambda text: any(mark.label == "positive" for mark in text.marks),
}
_SAMPLE_SIZE = 810

Judged = tuple[int, int, str]  # a span and its side


def sample(texts: Sequence[Feedback]) -> list[Feedback]:
    return Random(0).sample(texts, _SAMPLE_SIZE)


def agreement(first: Sequence[Feedback], second: Sequence[Feedback]) -> dict[str, float]:
    """On the texts of `second`, which must all be in `first`."""
    earlier = {(text.kind, text.marked.question, text.marked.text): text.marked for text in first}
    pairs = [(earlier[text.kind, text.marked.question, text.marked.text], text.marked) for text in second]
    scores = {
        f"kappa, whether a text has {name}": float(
            cohen_kappa_score([holds(one) for one, _ in pairs], [holds(other) for _, other in pairs])
        )
        for name, holds in HOLDS.items()
    }
    for name, spans in (("opinions", _opinions), ("aspects", _aspects)):
        both = [(spans(one), spans(other)) for one, other in pairs]
        for way, matches in (("by overlap", _overlap), ("exactly", eq)):
            shares = _share_matched(both, matches), _share_matched([(b, a) for a, b in both], matches)
            scores[f"F1 of {name} with their side, {way}"] = harmonic_mean(shares)
    return scores


def _opinions(text: MarkedText) -> list[Judged]:
    return [(mark.start, mark.end, mark.label) for mark in text.marks if mark.is_opinion and mark.label]


def _aspects(text: MarkedText) -> list[Judged]:
    judged = (example for example in text.examples if not is_passed_over(example))
    return [*{(e.start, e.end, str(e.label)) for e in judged if e.start is not None and e.end is not None}]


def _overlap(one: Judged, other: Judged) -> bool:
    return one[2] == other[2] and one[0] < other[1] and other[0] < one[1]


def _share_matched(
    pairs: Sequence[tuple[list[Judged], list[Judged]]], matches: Callable[[Judged, Judged], bool]
) -> float:
    matched = [any(matches(span, other) for other in others) for own, others in pairs for span in own]
    return sum(matched) / max(len(matched), 1)
