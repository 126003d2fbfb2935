"""A survey as a fitting problem."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from radsearch_env._plumbing.arrays import Array
from radsearch_env.localization.fitting import Penalty, descend
from radsearch_env.localization.geo_em_ml.ball import TrustedCounts, ball_variances
from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.parameters import Parameters
from radsearch_env.localization.geo_em_ml.prior import SourcePrior
from radsearch_env.localization.geo_em_ml.spreads import Spread
from radsearch_env.localization.likelihood import LeastSquares, Likelihood
from radsearch_env.physics.response import Response
from radsearch_env.physics.scene import PipeScene

MAX_SOURCES = 200
_MAX_MODEL_ERROR = 0.15
_SDS_OF_CHANCE = 2.0
"""A misfit within this many standard deviations of its mean needs no model error."""
_SURCHARGE = 40.0
_FREEDOM_FOR_FULL_SURCHARGE = 3 * _SURCHARGE
_ERROR_OF_A_SPREAD = 0.015
_NEAR_RADII = 4.0
"""A site nearer to a bore than this sees so little of a spread that its lumps don't average out."""
_STRAY_COUNTS = 0.3
_BALL_RAYS, _FINE_BALL_RAYS = 4, 12
_HIGH_COUNTS = 3_000
_STEPS, _TOLERANCE = 30, 0.05


@dataclass(frozen=True)
class Problem:
    scene: PipeScene
    response: Response
    counts: TrustedCounts
    has_background: bool
    prior: SourcePrior
    is_error_known: bool
    """Whether the model error was given, and so is not to be fitted."""
    surcharge: float = 0.0
    """A further cost of each source, for as long as the model is seen to be imperfect."""

    @property
    def max_sources(self) -> int:
        """As many as leave a degree of freedom."""
        return min(max((len(self.counts.observed) - self.has_background - 1) // 4, 0), MAX_SOURCES)

    def degrees_of_freedom(self, estimate: Estimate) -> int:
        return len(self.counts.observed) - estimate.unknowns - self.has_background

    def loss(self, name: str) -> Likelihood:
        observed = self.counts.observed
        return self.counts if name == "likelihood" else LeastSquares(observed, self._typical_sd)

    def cost(self, estimate: Estimate) -> float:
        """What the search minimises."""
        surcharges = self.surcharge * estimate.count
        return self.counts.misfit(estimate.expected) + self.prior.cost(estimate) + surcharges

    def prefers(self, trial: Estimate, current: Estimate) -> bool:
        """Compares them each with the model error that it needs. A wrong kind of source needs
        some, and under that the right kind would show little gain."""
        ours, theirs = (self.with_trust(each).with_fitted_error(each) for each in (trial, current))
        more = trial.count - current.count
        surcharges = more * (ours if more > 0 else theirs).surcharge
        return Solution(ours, trial).cost + surcharges < Solution(theirs, current).cost

    @cached_property
    def has_high_counts(self) -> bool:
        """So high that the usual few rays for a ball, or points for a deposit, are too coarse."""
        return bool(np.median(self.counts.observed) >= _HIGH_COUNTS)

    def with_detector(self, model: str) -> "Problem":
        """With a `ball` detector, or else a point."""
        rays = (_FINE_BALL_RAYS if self.has_high_counts else _BALL_RAYS) if model == "ball" else 1
        response = Response(self.scene, self.response.sites_m, self.response.exposure, rays)
        return replace(self, response=response, counts=replace(self.counts, trust=1.0))

    @property
    def detector_model(self) -> str:
        return "point" if self.response.rays == 1 else "ball"

    def with_trust(self, estimate: Estimate) -> "Problem":
        """With less weight on the readings that the model is known to get a little wrong: where a
        ball's few rays are too coarse, and near a spread, whose section is only imitated."""
        variances = self._variances_of_spreads(estimate)
        if self.response.rays > 1 and len(estimate):
            variances = variances + ball_variances(self.response, estimate.sources)
        trust = 1 / (1 + variances / (estimate.expected + 1))
        return replace(self, counts=replace(self.counts, trust=trust))

    def with_fitted_error(self, estimate: Estimate) -> "Problem":
        """With the least model error that makes this fit's misfit unremarkable.

        Real model errors are not independent from site to site, and a false source can mimic
        them better than it can noise. So the more they outweigh the noise, the more one costs.
        """
        if self.is_error_known:
            return self
        freedom, expected = max(self.degrees_of_freedom(estimate), 1), estimate.expected
        sds = np.array([1, _SDS_OF_CHANCE]) * math.sqrt(2 * freedom)
        usual, by_chance = (freedom + sds) * self.misfit_per_reading(estimate)
        counts = replace(self.counts, model_error=0.0)
        excess = float(np.mean(self._variances_of_spreads(estimate) / (expected + 1)))
        if (misfit := counts.misfit(expected)) > by_chance:
            error = counts.with_fitted_error(expected, usual).model_error
            counts = replace(counts, model_error=min(error, _MAX_MODEL_ERROR))
            excess += misfit / usual - 1
        # A missing source looks like model error too. Adding it then gains no more than the degrees
        # of freedom, so a small survey must have a small surcharge.
        most = _SURCHARGE * min(freedom / _FREEDOM_FOR_FULL_SURCHARGE, 1.0) ** 2
        return replace(self, counts=counts, surcharge=most * min(excess, 1.0))

    def without_error(self) -> "Problem":
        return replace(self, counts=replace(self.counts, model_error=0.0), surcharge=0.0)

    def misfit_per_reading(self, estimate: Estimate) -> float:
        """The mean Poisson deviance under a right model: about 1 + 1 / (6 × counts)."""
        return 1 + float(np.mean(1 / (6 * np.maximum(estimate.expected, 1))))

    def whitening(self, expected: Array) -> Array:
        """One over each reading's standard deviation, for treating its noise as Gaussian. Where
        next to nothing is expected, that would rule out a stray count, so some is added."""
        return np.sqrt(self.counts.weights(expected + _STRAY_COUNTS))

    def with_background(self, rows: Array) -> Array:
        """Append the background's response, if there is one."""
        exposure = self.response.exposure.astype(rows.dtype)
        return np.vstack([rows, exposure]) if self.has_background else rows

    def fit(
        self,
        sources: Array,
        background_cps: float,
        spreads: Sequence[Spread] = (),
        *,
        in_bores: bool = True,
        likelihood: Likelihood | None = None,
        penalty: Penalty | None = None,
        other_counts: Array | float = 0.0,
        steps: int = _STEPS,
        tolerance: float = _TOLERANCE,
    ) -> Estimate:
        """Fit the sources and the background from this start, on top of `other_counts`."""
        free = Parameters(self.response, sources, spreads, self.has_background, other_counts)
        confine = free.confine_to_bores if in_bores else free.confine_near_start
        end = descend(
            likelihood or self.counts,
            free.model,
            confine(free.start(background_cps)),
            confine=confine,
            groups=free.groups.astype(np.float64),
            penalty=penalty or self.prior.penalty(len(sources)),
            steps=steps,
            tolerance=tolerance,
        )
        return free.estimate(end)

    def refit(self, estimate: Estimate, steps: int = _STEPS) -> Estimate:
        return self.fit(estimate.sources, estimate.background_cps, estimate.spreads, steps=steps)

    def _variances_of_spreads(self, estimate: Estimate) -> Array | float:
        if not estimate.spreads:
            return 0.0
        owners, clearances_m, _ = self.scene.bores.nearest(self.response.sites_m)
        nearness = _NEAR_RADII * self.scene.bores.radii_m[owners] / clearances_m
        counts = sum(spread.counts for spread in estimate.spreads)
        return np.square(_ERROR_OF_A_SPREAD * counts) * nearness.clip(1, _NEAR_RADII**2)

    @property
    def _typical_sd(self) -> float:
        return math.sqrt(self.counts.observed.mean() + 1)


@dataclass(frozen=True)
class Solution:
    problem: Problem
    """With the model error, the detector model and the prior that the run settled on."""
    estimate: Estimate
    """The best fit."""
    draws: Array | None = None
    """(draws, M, 4) from the point sources' posterior."""

    @property
    def cost(self) -> float:
        """Comparable between runs whose model errors differ."""
        problem = replace(self.problem, surcharge=0.0)
        return problem.cost(self.estimate) + problem.counts.spread_cost
