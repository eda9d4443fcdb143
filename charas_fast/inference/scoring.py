"""Takes plans through an engine, in batches of similar length, and puts the results back in order."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from charas_fast.data.example import quote
from charas_fast.engines.protocol import Engine, Floats
from charas_fast.errors import InputError
from charas_fast.text.packing import PackedTexts, pack
from charas_fast.text.plans import Plan, check_kinds, split_by_row
from charas_fast.text.sampler import TextBatchSampler

Result = TypeVar("Result")


@dataclass(frozen=True)
class Scorer:
    engine: Engine
    batch_size: int

    def logits(self, plans: Sequence[Plan]) -> Floats:
        traits = self.engine.traits
        check_kinds(traits.trained_on, sorted({plan.kind for plan in plans}))
        logits = np.empty((len(plans), len(traits.labels)), np.float32)
        if short := [at for at, plan in enumerate(plans) if len(plan.rows) <= 2]:
            logits[short] = self._in_order(self.engine.score, [plans[at] for at in short])
        if long := [at for at, plan in enumerate(plans) if len(plan.rows) > 2]:
            has_b = np.array([bool(plans[at].b) for at in long])
            logits[long] = self.engine.classify(self.pool([plans[at] for at in long]), has_b)
        return logits

    def pool(self, plans: Sequence[Plan]) -> Floats:
        """Each plan's `u` and `v`. They are means, so a long text's windows need not be in memory together."""
        owners, parts = zip(*((at, part) for at, plan in enumerate(plans) for part in split_by_row(plan)), strict=True)
        sums = self._in_order(self.engine.pool, parts) * _sizes(parts)
        firsts = np.searchsorted(owners, range(len(plans)))
        return np.add.reduceat(sums, firsts) / _sizes(plans).clip(min=1)

    def run(
        self, method: Callable[[Iterable[PackedTexts]], Iterator[Result]], plans: Sequence[Plan]
    ) -> Iterator[tuple[list[int], Result]]:
        """Each batch's places among the plans, and what a method of the engine gives for it."""
        batches = list(TextBatchSampler(plans, self.batch_size, shuffle=False, max_pieces=self.engine.batch_pieces))
        template = self.engine.planner.template
        return zip(batches, method(pack([plans[at] for at in batch], template) for batch in batches), strict=True)

    def _in_order(self, method: Callable[[Iterable[PackedTexts]], Iterator[Floats]], plans: Sequence[Plan]) -> Floats:
        batches, results = zip(*self.run(method, plans), strict=True)
        return np.concatenate(results)[np.concatenate(batches).argsort()]


def not_finite(text: str) -> InputError:
    return InputError(f"the model's answer for {quote(text)} is not finite; its weights may be damaged")


def _sizes(plans: Sequence[Plan]) -> Floats:
    return np.array([[[len(plan.a)], [len(plan.b)]] for plan in plans], np.float32)
