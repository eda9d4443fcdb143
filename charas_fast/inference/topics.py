"""Puts each aspect under one topic or none."""

from collections.abc import Mapping, Sequence

import numpy as np

from charas_fast.data.term_lists import fold
from charas_fast.engines.protocol import Engine, Floats

_FLOOR = 0.25


class TopicMatcher:
    def __init__(self, engine: Engine, topics: Mapping[str, Sequence[str]]) -> None:
        self.names, self._engine = tuple(topics), engine
        self._listed = {fold(term): name for name, terms in topics.items() for term in (name, *terms)}
        self._vectors = term_vectors(engine, list(self._listed))

    def topic(self, term: str) -> str | None:
        if listed := self._listed.get(fold(term)):
            return listed
        scores = self._vectors @ term_vectors(self._engine, [term])[0]
        return list(self._listed.values())[scores.argmax()] if scores.max() > _FLOOR else None


def term_vectors(engine: Engine, terms: Sequence[str]) -> Floats:
    table, split = engine.piece_vectors(), engine.planner.featuriser.tokeniser.split
    centre = table[::50].mean(0)
    vectors = np.stack([(table[split(term)[0]] - centre).sum(0) for term in terms])
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-9)
