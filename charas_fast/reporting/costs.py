"""What each complaint costs in stars, with the other complaints held equal."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from charas_fast.reporting.statistics import Share, beyond_noise, regress
from charas_fast.reporting.study import Study, Subject

FEWEST = 10  # rated reviews with a complaint, and without it
_MOST = 30  # subjects


class Cost(NamedTuple):
    subject: Subject
    share: Share  # of the rated reviews, those that complain
    stars: float  # lost in each of them
    low: float
    high: float
    is_clear: bool  # beyond noise

    @property
    def overall(self) -> float:
        """Stars off the mean of all reviews."""
        return self.stars * self.share.value


def star_costs(study: Study) -> list[Cost]:
    """The clear ones first, and the dearest of them."""
    rated = sum(int(moments[0]) for moments in study.ratings.values())
    hits: Counter[int] = Counter()
    for complaints, (count, _, _) in study.ratings.items():
        hits.update(dict.fromkeys(complaints, int(count)))
    candidates = [at for at, count in hits.most_common() if FEWEST <= count <= rated - FEWEST][:_MOST]
    if not candidates:
        return []
    design = np.array([[1, *(at in complaints for at in candidates)] for complaints in study.ratings], float)
    gram, columns = design.T @ design, [0]
    for column in range(1, len(gram)):  # A complaint that always comes with others has no cost of its own.
        tried = [*columns, column]
        columns = tried if np.linalg.matrix_rank(gram[np.ix_(tried, tried)]) == len(tried) else columns
    _, *effects = regress(design[:, columns], np.array(list(study.ratings.values())))
    clear = beyond_noise([effect.p_value for effect in effects])
    places = [candidates[column - 1] for column in columns[1:]]
    costs = [
        Cost(study.compared[at], Share(hits[at], rated), -effect.size, -effect.high, -effect.low, index in clear)
        for index, (at, effect) in enumerate(zip(places, effects, strict=True))
    ]
    return sorted(costs, key=lambda cost: (not cost.is_clear, -cost.overall))
