"""Averages of the weights, over steps or with those at the start, which a run then validates and saves."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn


class WeightAverage:
    """An exponential moving average that reaches back about `steps` steps. Until then it is a plain mean."""

    def __init__(self, model: nn.Module, steps: float) -> None:
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._steps = max(steps, 1)
        self.weights = [parameter.detach().clone() for parameter in self._parameters]

    @torch.no_grad()
    def update(self, step: int) -> None:
        """Take in the weights after `step`, counted from 1."""
        for average, parameter in zip(self.weights, self._parameters, strict=True):
            average.lerp_(parameter, 1 / min(step, self._steps))

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The model has the averaged weights inside the block, and its own again after it."""
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for average, parameter in zip(self.weights, self._parameters, strict=True):
            own = parameter.clone()
            parameter.copy_(average)
            average.copy_(own)


class StartingWeights:
    """The weights as they are now. Mixed into the trained ones, they keep most of what the model knew."""

    def __init__(self, model: nn.Module, share: float) -> None:
        self._parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self._weights, self._share = [parameter.detach().clone() for parameter in self._parameters], share

    @contextmanager
    def applied(self) -> Iterator[None]:
        """The model has the mixture inside the block, and its own weights again after it."""
        own = [parameter.detach().clone() for parameter in self._parameters]
        for parameter, start in zip(self._parameters, self._weights, strict=True):
            parameter.detach().lerp_(start, self._share)
        try:
            yield
        finally:
            for parameter, weights in zip(self._parameters, own, strict=True):
                parameter.detach().copy_(weights)
