"""What follows the published stages: search and sample in turn, while the model adapts."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import pdist

from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.extents import Extents
from radsearch_env.localization.geo_em_ml.initial import Samples
from radsearch_env.localization.geo_em_ml.lining import Lining
from radsearch_env.localization.geo_em_ml.posterior import sample_posterior
from radsearch_env.localization.geo_em_ml.problem import Problem, Solution
from radsearch_env.localization.geo_em_ml.search import SourceOptimiser
from radsearch_env.localization.geo_em_ml.settings import Settings

_MAX_ROUNDS = 3
_MAX_SWEEPS = 10
_RIVAL_STEPS = 5  # Of the first fit under another model.
_NEW_MINIMUM = 6.0  # A gain in cost, by sampling, that calls for another search.
_CLOSE, _CLOSE_IF_PATCHED = 6.0, 100.0
"""Sources placed for one detector can patch up its faults. So if the other is this close in cost,
they are searched for again under it."""
_MAX_ADAPTATIONS, _STEADY_ERROR_SHARE = 4, 0.8
"""The fit is repeated while it lets the model error fall below this share of what it was."""
_BALL_COST = 1.0  # In a tie the point detector is kept, as it is the quicker.


@dataclass(frozen=True)
class Refiner:
    settings: Settings
    samples: Samples
    lining: Lining
    rng: np.random.Generator

    def refine(self, problem: Problem, estimate: Estimate) -> Solution:
        optimiser = SourceOptimiser(problem, estimate, self.samples, self.rng)
        self._adapt(optimiser)
        for _ in range(_MAX_ROUNDS):
            self._settle(optimiser)
            optimiser = self._try_other_detector(optimiser)
            if optimiser.problem.counts.model_error:
                self._settle(optimiser, effort=2)
            # Only now, since a short deposit can imitate the blur of a detector's size.
            if self._revise_extents(optimiser):
                optimiser = self._try_other_detector(optimiser)
            if optimiser.problem.counts.model_error and not problem.is_error_known:
                optimiser = self._try_without_error(optimiser)
            problem, estimate = optimiser.problem, optimiser.estimate
            if not len(estimate):
                return optimiser.solution
            places = self.settings.sampling_steps
            posterior = sample_posterior(problem, estimate, optimiser.rivals_m, places, self.rng)
            best = problem.fit(posterior.best, estimate.background_cps, estimate.spreads)
            gain = optimiser.cost - problem.cost(best)
            if gain > 0:
                optimiser.estimate = best
            if gain < _NEW_MINIMUM:
                break
            self._adapt(optimiser)
        return replace(optimiser.solution, draws=posterior.draws)

    def _settle(self, optimiser: SourceOptimiser, effort: int = 1) -> None:
        """Try the cheap moves until they gain nothing, and only then the dearer ones."""
        for _ in range(_MAX_SWEEPS):
            has_gathered = self.settings.extents and Extents(optimiser, self.lining).gather()
            if not (has_gathered or optimiser.sweep(effort) or optimiser.regroup(effort)):
                break
            self._adapt(optimiser)

    def _revise_extents(self, optimiser: SourceOptimiser) -> bool:
        """Returns whether that changed anything."""
        before = optimiser.estimate
        for _ in range(_MAX_SWEEPS if self.settings.extents else 0):
            if not Extents(optimiser, self.lining).revise():
                break
            self._adapt(optimiser)
            self._settle(optimiser)
        return optimiser.estimate is not before

    def _adapt(self, optimiser: SourceOptimiser) -> None:
        """Learn the prior and the model error from the current fit. While that is rough the error
        is large, which smooths over local minima; it falls as the fit improves, as in annealing."""
        estimate = optimiser.estimate
        problem = optimiser.problem.with_trust(estimate).with_fitted_error(estimate)
        problem = replace(problem, prior=problem.prior.learned_from(estimate.hotspots[:, 3]))
        for _ in range(_MAX_ADAPTATIONS):
            optimiser.problem, optimiser.estimate = problem, problem.refit(optimiser.estimate)
            error = problem.counts.model_error
            problem = problem.with_fitted_error(optimiser.estimate)
            if problem.counts.model_error >= _STEADY_ERROR_SHARE * error:
                break

    def _rival(self, optimiser: SourceOptimiser, problem: Problem) -> SourceOptimiser:
        estimate = problem.refit(optimiser.estimate, _RIVAL_STEPS)
        return SourceOptimiser(problem, estimate, self.samples, self.rng)

    def _try_other_detector(self, optimiser: SourceOptimiser) -> SourceOptimiser:
        """A real detector's size blurs shadows. Keep whichever of point and ball explains more."""
        if self.settings.detector_model != "auto" or not optimiser.estimate.count:
            return optimiser
        is_point = optimiser.problem.detector_model == "point"
        problem = optimiser.problem.with_detector("ball" if is_point else "point")
        other = self._rival(optimiser, problem.with_trust(optimiser.estimate))
        margin = _CLOSE_IF_PATCHED if _looks_patched(optimiser.solution) else _CLOSE
        if other.solution.cost < optimiser.solution.cost + margin:
            other.sweep()
            other.regroup(1)
            self._adapt(other)
        if other.solution.cost + _BALL_COST * (1 if is_point else -1) >= optimiser.solution.cost:
            return optimiser
        self._settle(other)
        return other

    def _try_without_error(self, optimiser: SourceOptimiser) -> SourceOptimiser:
        """A weak source that is missing looks like model error, which then hides it."""
        other = self._rival(optimiser, optimiser.problem.without_error())
        if not other.add(effort=2):
            return optimiser
        other.sweep(most_added=1)
        self._adapt(other)
        if other.solution.cost + other.problem.surcharge >= optimiser.solution.cost:
            return optimiser
        self._settle(other)
        self._revise_extents(other)
        return other


def _looks_patched(solution: Solution) -> bool:
    """Whether the fit needs some model error, or has sources crowded together."""
    problem, gaps_m = solution.problem, pdist(solution.estimate.hotspots[:, :3])
    return bool(problem.counts.model_error or (gaps_m < problem.prior.separation_m / 2).any())
