"""What follows the published stages: search and sample in turn, while the model adapts."""

from dataclasses import replace

import numpy as np

from radsearch_env.localization.geo_em_ml.initial import Samples
from radsearch_env.localization.geo_em_ml.posterior import sample_posterior
from radsearch_env.localization.geo_em_ml.problem import Estimate, Problem, Solution
from radsearch_env.localization.geo_em_ml.search import Search
from radsearch_env.localization.geo_em_ml.settings import Settings

_MAX_ROUNDS = 3
_MAX_SWEEPS = 10
_MAX_SAMPLING_RAYS = 5_000_000  # In each chain.
_NEW_MINIMUM = 6.0  # A gain in cost, by sampling, that calls for another search.
_WORTH_A_TRY = 10.0  # How much worse the other detector model may fit at first.


def refine(
    problem: Problem,
    estimate: Estimate,
    samples: Samples,
    settings: Settings,
    rng: np.random.Generator,
) -> Solution:
    search, draws = Search(problem, estimate, samples, rng), None
    for _ in range(_MAX_ROUNDS):
        _settle(search, settings)
        if settings.detector_model == "auto" and len(search.estimate):
            search = _try_other_detector(search, settings)
        if search.problem.counts.model_error:
            _settle(search, settings, effort=2)
        problem, estimate = search.problem, search.estimate
        if not len(estimate):
            return search.solution
        rays_a_step = len(estimate) * len(estimate.expected) * problem.response.rays
        steps = min(settings.sampling_steps, max(_MAX_SAMPLING_RAYS // rays_a_step, 100))
        posterior = sample_posterior(problem, estimate, steps, rng)
        draws, best = posterior.draws, problem.fit(posterior.best, estimate.background_cps)
        gain = search.cost - problem.cost(best)
        if gain > 0:
            search.estimate = best
        if gain < _NEW_MINIMUM:
            break
    return replace(search.solution, draws=draws)


def _settle(search: Search, settings: Settings, effort: int = 1) -> None:
    for _ in range(_MAX_SWEEPS):
        _adapt(search, settings)
        if not (search.sweep(effort) or search.regroup(effort)):
            break
    _adapt(search, settings)


def _adapt(search: Search, settings: Settings) -> None:
    """Learn the prior and the model error from the current fit. While that is rough the error
    is large and smooths the misfit; it falls as the fit improves, which anneals the search."""
    problem, estimate = search.problem, search.estimate
    if settings.model_error is None:
        problem = problem.with_fitted_error(estimate)
    search.problem = replace(problem, prior=problem.prior.learned_from(estimate.strengths))
    search.estimate = search.problem.refit(estimate)


def _try_other_detector(search: Search, settings: Settings) -> Search:
    """A real detector's size blurs shadows. Keep whichever of point and ball explains more."""
    is_point = search.problem.detector_model == "point"
    problem = search.problem.with_detector("ball" if is_point else "point")
    other = Search(problem, search.estimate, search.samples, search.rng)
    if not problem.counts.model_error and other.solution.cost > search.solution.cost + _WORTH_A_TRY:
        return search
    other.sweep()
    _adapt(other, settings)
    if other.solution.cost >= search.solution.cost:
        return search
    _settle(other, settings)
    return other
