import pytest

from charas_fast import Example
from charas_fast.inference.metrics import ClassScores, score


def test_scores_by_hand():
    scores = score(list("aaabb"), list("aabbb"), ["b", "a", "unused"])
    assert (scores.accuracy, scores.macro_f1, scores.examples) == pytest.approx((0.8, 0.8, 5))
    assert scores.per_class["a"] == ClassScores(1.0, pytest.approx(2 / 3), pytest.approx(0.8), 3)
    assert scores.confusion["a"] == {"a": 2, "b": 1, "unused": 0}


def test_triplets_by_hand():
    text, blank = "zip broke, too small, fine", score(["a"], ["a"], ["a", "b"])
    zip_, broke, small, fine = {"start": 0, "end": 3}, (4, 9), (11, 20), (22, 26)
    true = [
        Example(text, **zip_, label="a", opinions=[broke]),
        Example(text, label="a", opinions=[small]),
        Example(text, label="b", opinions=[fine]),
        Example("not marked", start=0, end=3, label="a"),
        Example("has none", opinions=[]),
    ]
    found = [
        Example(text, **zip_, label="a", opinions=[broke, small]),
        Example(text, label="a", opinions=[fine]),
        Example("not marked", label="a", opinions=[(0, 3)]),
        Example("has none", label="a", opinions=[(0, 3)]),
    ]
    scores = blank.with_triplets(true, found)
    assert (scores.opinion_f1, scores.pair_f1, scores.triplet_f1) == pytest.approx((6 / 7, 4 / 7, 2 / 7))
    assert blank.with_triplets(true[3:4], found) == blank
