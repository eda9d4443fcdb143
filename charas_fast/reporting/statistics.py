"""Intervals, tests and a regression. In all of them, the unit that varies by chance is the review."""

from collections.abc import Sequence
from math import atanh, sqrt
from statistics import NormalDist, StatisticsError, correlation
from typing import NamedTuple

import numpy as np

RISK = 0.05
SMALL = 30  # A group of fewer reviews is marked, and not tested.
CLEAR = 3  # standard errors, beyond which chance goes about once in 700 times on one side

_Z = NormalDist().inv_cdf(1 - RISK / 2)


class Share(NamedTuple):
    hits: int
    total: int

    @property
    def value(self) -> float:
        return self.hits / self.total

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.value, self.total)

    @property
    def is_small(self) -> bool:
        return self.total < SMALL

    def without(self, part: "Share") -> "Share":
        return Share(self.hits - part.hits, self.total - part.total)


def wilson(share: float, size: float) -> tuple[float, float]:
    """Wilson's 95% interval. SciPy's takes no effective size, which need not be whole."""
    pull = _Z**2 / size
    middle, reach = share + pull / 2, sqrt(pull * (share * (1 - share) + pull / 4))
    return max(0.0, (middle - reach) / (1 + pull)), min(1.0, (middle + reach) / (1 + pull))


def p_of_difference(one: Share, other: Share) -> float:
    """Fisher's exact test, two-sided."""
    from scipy.stats import fisher_exact

    return float(fisher_exact([[share.hits, share.total - share.hits] for share in (one, other)]).pvalue)


def beyond_noise(p_values: Sequence[float]) -> list[int]:
    """The places of those that pass by Holm's method, surest first: the risk is that of any false claim at all."""
    passed: list[int] = []
    for at in sorted(range(len(p_values)), key=p_values.__getitem__):
        if p_values[at] * (len(p_values) - len(passed)) > RISK:
            break
        passed.append(at)
    return passed


def correlation_score(pairs: Sequence[tuple[float, float]]) -> float:
    """Pearson's correlation in standard errors, by Fisher's transformation. It is 0 for too few pairs to tell."""
    if len(pairs) < 10:
        return 0
    try:
        found = correlation(*zip(*pairs, strict=True))
    except StatisticsError:  # One side does not vary.
        return 0
    return atanh(0.999 * found) * sqrt(len(pairs) - 3)


class Effect(NamedTuple):
    size: float
    low: float
    high: float
    p_value: float


def regress(design: np.ndarray, moments: np.ndarray) -> list[Effect]:
    """Least squares with HC3 errors, which let the spread differ between rows.

    A row of `design`, which has full rank, stands for several observations: `moments` has their count, sum and sum of
    squares.
    """
    from scipy.stats import t

    counts, sums, squares = moments.T
    inverse = np.linalg.inv((design.T * counts) @ design)
    sizes = inverse @ (design.T @ sums)
    fitted, pulls = design @ sizes, design @ inverse  # [rows], [rows, columns]
    misses = np.maximum(squares - 2 * fitted * sums + counts * fitted**2, 0)
    spare = np.maximum(1 - (pulls * design).sum(1), 1e-6)
    errors = np.maximum(np.sqrt((misses / spare**2) @ pulls**2), 1e-6)
    # A column that few observations have, or lack, is known only as well as those few tell.
    freedom = np.maximum(np.minimum(counts @ design, counts @ (1 - design)) - 1, 1)
    reach, p_values = errors * t.isf(RISK / 2, freedom), 2 * t.sf(abs(sizes) / errors, freedom)
    return [Effect(*map(float, row)) for row in zip(sizes, sizes - reach, sizes + reach, p_values, strict=True)]
