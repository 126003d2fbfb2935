"""What follows the published stages: search and sample in turn, while the model adapts."""

from dataclasses import replace

import numpy as np

from radsearch_env.localization.geo_em_ml.initial import Samples
from radsearch_env.localization.geo_em_ml.posterior import sample_posterior
from radsearch_env.localization.geo_em_ml.problem import BALL_RAYS, Estimate, Problem
from radsearch_env.localization.geo_em_ml.search import Search
from radsearch_env.localization.geo_em_ml.settings import Settings
from radsearch_env.localization.likelihood import Array
from radsearch_env.physics.response import Response

_MAX_ROUNDS = 3
_MAX_SWEEPS = 10
_MAX_SAMPLING_RAYS = 20_000_000
_NEW_MINIMUM = 6.0
_WORTH_A_TRY = 10.0
_SHARPNESS_COST = 1.0


def refine(
    problem: Problem,
    estimate: Estimate,
    samples: Samples,
    settings: Settings,
    rng: np.random.Generator,
) -> tuple[Problem, Estimate, Array | None]:
    """The problem as adapted, its best fit, and draws from the posterior if there are sources."""
    search, draws = Search(problem, estimate, samples, rng), None
    for _ in range(_MAX_ROUNDS):
        _settle(search, settings)
        if settings.detector_model == "auto" and len(search.estimate):
            search = _try_other_detector(search, settings)
        if search.problem.counts.model_error:
            _settle(search, settings, effort=2)
        problem, estimate = search.problem, search.estimate
        if not len(estimate):
            return problem, estimate, None
        rays = 4 * len(estimate) * len(estimate.expected) * problem.response.rays
        steps = min(settings.sampling_steps, max(_MAX_SAMPLING_RAYS // rays, 60))
        posterior = sample_posterior(problem, estimate, steps, rng)
        draws, best = posterior.draws, problem.fit(posterior.best, estimate.background_cps)
        gain = search.cost - problem.cost(best)
        if gain > 0:
            search.estimate = best
        if gain < _NEW_MINIMUM:
            break
    return search.problem, search.estimate, draws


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
    counts = problem.with_fitted_error(estimate) if settings.model_error is None else problem.counts
    prior = problem.prior.learned_from(estimate.strengths)
    search.problem = replace(problem, counts=counts, prior=prior)
    search.estimate = search.problem.refit(estimate)


def _try_other_detector(search: Search, settings: Settings) -> Search:
    """A real detector's size blurs shadows. Keep whichever of point and ball explains more."""
    old = search.problem.response
    response = Response(old.scene, old.sites_m, old.exposure, BALL_RAYS if old.rays == 1 else 1)
    problem = replace(search.problem, response=response)
    other = Search(problem, search.estimate, search.samples, search.rng)
    if not problem.counts.model_error and _total_cost(other) > _total_cost(search) + _WORTH_A_TRY:
        return search
    other.sweep()
    _adapt(other, settings)
    if _total_cost(other) >= _total_cost(search):
        return search
    _settle(other, settings)
    return other


def _total_cost(search: Search) -> float:
    """A point's sharp shadows give each source more ways to fit noise, which it must pay for."""
    sharpness = _SHARPNESS_COST * len(search.estimate) * (search.problem.response.rays == 1)
    return search.cost + search.problem.counts.spread_cost + sharpness
