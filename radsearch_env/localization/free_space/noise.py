"""How readings scatter about the model. The size of the scatter is estimated with the sources."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import minimize_scalar

from radsearch_env.localization.likelihood import Counts

Array = NDArray[np.float64]

USUAL_MODEL_ERROR = 0.1
_MODEL_ERROR_LOG_SD = 0.4
_LEAST_SCALE = 1e-5


@dataclass(frozen=True)
class CountNoise(Counts):
    """Counts whose model error is near 10% unless many readings show otherwise."""

    model_error: float = USUAL_MODEL_ERROR

    @property
    def name(self) -> str:
        return "Poisson with model error"

    @property
    def relative_scatter(self) -> float:
        return self.model_error

    @property
    def cost(self) -> float:
        """What turns the misfit into −2 ln(probability), for comparing noise models."""
        return self.spread_cost + self._surprise

    def refitted(self, expected: Array, spare: float) -> "CountNoise":
        """With the most probable scatter, given `spare` degrees of freedom."""

        def cost(log_error: float) -> float:
            noise = CountNoise(self.observed, np.exp(log_error))
            spread_cost = noise.spread_cost * spare / len(expected)
            return noise.misfit(expected) + spread_cost + noise._surprise

        best = minimize_scalar(cost, bounds=(-7, 1.5), options={"xatol": 0.02})
        return CountNoise(self.observed, float(np.exp(best.x)))

    def of(self, observed: Array) -> "CountNoise":
        return CountNoise(observed, self.model_error)

    @property
    def _surprise(self) -> float:
        return float(np.log(self.model_error / USUAL_MODEL_ERROR) / _MODEL_ERROR_LOG_SD) ** 2


@dataclass(frozen=True)
class ValueNoise:
    """Readings with variance scale² × mean^power, by their extended quasi-likelihood."""

    observed: Array
    power: int = 0
    scale: float = 1.0

    @property
    def name(self) -> str:
        return ("constant", "as the square root of the reading", "proportional")[self.power]

    @property
    def relative_scatter(self) -> float:
        return self.scale if self.power == 2 else 0.0

    @property
    def cost(self) -> float:
        cost = 2 * len(self.observed) * np.log(self.scale)
        return float(cost + self.power * np.log(self._positive).sum() if self.power else cost)

    def misfit(self, expected: Array) -> float:
        if not self.power:
            return float(np.square(self.observed - expected).sum()) / self.scale**2
        mean = np.maximum(expected, 1e-3 * self._least)
        if self.power == 1:
            return Counts(self.observed).misfit(mean) / self.scale**2
        ratio = self._positive / mean
        return float(2 * (ratio - 1 - np.log(ratio)).sum()) / self.scale**2

    def weights(self, expected: Array) -> Array:
        if not self.power:
            return np.full(len(expected), self.scale**-2)
        return 1 / (self.scale**2 * np.maximum(expected, 1e-3 * self._least) ** self.power)

    def refitted(self, expected: Array, spare: float) -> "ValueNoise":
        variance = max(self.misfit(expected), 0.0) * self.scale**2 / spare
        return ValueNoise(self.observed, self.power, max(variance**0.5, _LEAST_SCALE))

    def of(self, observed: Array) -> "ValueNoise":
        return ValueNoise(observed, self.power, self.scale)

    @cached_property
    def _least(self) -> float:
        return float(self.observed.min(where=self.observed > 0, initial=1.0))

    @cached_property
    def _positive(self) -> Array:
        """A zero stands for anything too small to register."""
        return np.maximum(self.observed, self._least / 6)


Noise = CountNoise | ValueNoise
