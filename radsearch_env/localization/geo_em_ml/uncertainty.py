"""What a solution leaves open: each source's spread, and the sources that could be hidden."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import ndtr

from radsearch_env._plumbing.arrays import Array
from radsearch_env.localization.fitting import covariance
from radsearch_env.localization.geo_em_ml.prior import SOURCE_COST
from radsearch_env.localization.geo_em_ml.problem import Solution
from radsearch_env.localization.geo_em_ml.screening import Screen
from radsearch_env.localization.geo_em_ml.spreads import Deposit
from radsearch_env.localization.scoring import ERROR_LIMIT

_SMALL_POOL_INFLATION = 1.3
"""A small pool of places understates the posterior's spread, so variances are raised by this."""
_SECTION_STRENGTH_ERROR, _SECTION_LENGTH_ERROR_RADII = 0.02, 0.15
"""What no number of counts removes, since a spread's section is only imitated."""
_CENTRING_ROUNDS, _LEAST_DISTANCE_M = 10, 1e-6
_LIMIT_SOFTNESS, _LEAST_PULL = 0.35, 1e-4
_HIDING_PLACES, _MOST_HIDING_PLACES, _HIDING_PLACES_A_SOURCE = 300, 5_000, 20
_MOST_RESPONSES_AT_ONCE = 1_000_000
_SDS_TO_BE_SURE = 1.645
"""A source this many standard deviations above the threshold is found 19 times in 20."""


class Summary(NamedTuple):
    """Each array has a row for each point source, and then for each spread."""

    sources: Array
    """x, y, z and photons a second."""
    covariances_m2: Array
    strength_sds: Array
    extent_sds_m: Array
    background_sd: float | None


def summarise(solution: Solution) -> Summary:
    """Point sources come from the posterior's draws. Spreads, whose counts are smooth, come from
    the best fit and its curvature, as do points if there are no draws."""
    problem, estimate, draws = solution.problem, solution.estimate, solution.draws
    count, size = len(estimate), estimate.sources.size
    whole = _covariance(solution, estimate.derivatives.reshape(size, len(estimate.expected)))
    sources = estimate.sources
    blocks = np.einsum("mimj->mij", whole[:size, :size].reshape(count, 4, count, 4))
    # If a source never moved, the draws show no spread.
    if draws is not None and np.ptp(draws[..., 0], axis=0).all():
        sources, blocks = _summarise_draws(solution, draws)

    extent_sds_m, start = [0.0] * count, size
    for spread in estimate.spreads:
        # The slopes of its x, y, z, strength and length, by each parameter.
        slopes = np.zeros((len(spread.parameters), 5))
        slopes[: spread.PARTS, 3] = 1
        if isinstance(spread, Deposit):
            slopes[:, :3], slopes[spread.ENDS, 4] = spread.middle_slopes, (-1, 1)
        slopes *= spread.trusted_changes[:, None]
        own = slice(start, start := start + len(slopes))
        block = slopes.T @ whole[own, own] @ slopes
        block[3, 3] += (_SECTION_STRENGTH_ERROR * spread.strength) ** 2
        if isinstance(spread, Deposit):
            block[4, 4] += (_SECTION_LENGTH_ERROR_RADII * spread.least_length_m) ** 2
        sources = np.vstack([sources, [*spread.middle_m, spread.strength]])
        blocks = np.vstack([blocks, block[None, :4, :4]])
        extent_sds_m.append(math.sqrt(abs(block[4, 4])))
    return Summary(
        sources,
        blocks[:, :3, :3].copy(),
        np.sqrt(abs(blocks[:, 3, 3])),
        np.array(extent_sds_m),
        math.sqrt(whole[-1, -1]) if problem.has_background else None,
    )


def _covariance(solution: Solution, rows: Array) -> Array:
    """Of the parameters with this Jacobian, then the spreads', then the background. The spreads'
    are in units of their trusted changes, and a prior of one such unit bounds them."""
    problem, estimate = solution.problem, solution.estimate
    adjustments = estimate.adjustments_of_spreads()
    jacobian = problem.with_background(np.vstack([rows, adjustments]))
    priors = np.eye(len(jacobian), len(adjustments), -len(rows))
    weights = np.append(problem.whitening(estimate.expected) ** 2, np.ones(len(adjustments)))
    return covariance(np.hstack([jacobian, priors]), weights)


def _summarise_draws(solution: Solution, draws: Array) -> tuple[Array, Array]:
    """Each source's place is the one likeliest to be within the paper's error limit of the truth.

    Draws near that limit pull hardest, since they are the ones that a small shift wins or loses.
    Where all are well within it, they pull alike, and the place is their geometric median.
    """
    nearest_m = KDTree(solution.problem.response.sites_m).query(draws[..., :3])[0]
    limits_m, places_m = ERROR_LIMIT * nearest_m[..., None], draws[..., :3].mean(axis=0)
    for _ in range(_CENTRING_ROUNDS):
        distances_m = np.linalg.norm(draws[..., :3] - places_m, axis=2, keepdims=True)
        beyond = (distances_m / limits_m - 1) / _LIMIT_SOFTNESS
        pulls = np.exp(-np.square(beyond) / 2) + _LEAST_PULL
        pulls /= (distances_m + _LEAST_DISTANCE_M) * limits_m
        places_m = (draws[..., :3] * pulls).sum(axis=0) / pulls.sum(axis=0)
    shares = ndtr(-beyond[..., 0]) + _LEAST_PULL
    strengths = np.exp(np.average(np.log(draws[..., 3]), axis=0, weights=shares))
    sources = np.column_stack([places_m, strengths])
    sources[:, :3] = solution.problem.scene.bores.confine(sources[:, :3])
    deviations = draws - sources
    blocks = np.einsum("dmi,dmj->mij", deviations, deviations) * _SMALL_POOL_INFLATION / len(draws)
    # Each draw has the best strengths for its positions, so their own variance must be added.
    blocks[:, 3, 3] += _covariance(solution, solution.estimate.responses).diagonal()[: len(sources)]
    return sources, blocks


def strongest_hidden(solution: Solution) -> float:
    """The strength at which one more point source, in the worst-seen place, would surely be found.

    Those found may shift to absorb its counts. Right beside one of them it would be reported as
    part of that one, so the places within the prior's separation are left out.
    """
    problem, estimate = solution.problem, solution.estimate
    wanted = min(_HIDING_PLACES + _HIDING_PLACES_A_SOURCE * len(estimate), _MOST_HIDING_PLACES)
    places_m = problem.scene.bores.draw(wanted, np.random.default_rng(0))
    gaps_m = cdist(places_m, estimate.positions_m).min(axis=1, initial=np.inf)
    for deposit in estimate.deposits:
        gaps_m = np.minimum(gaps_m, deposit.distances_m(places_m))
    places_m = places_m[gaps_m >= min(problem.prior.separation_m, np.median(gaps_m))]

    everyone = np.arange(len(estimate))
    screen = Screen(problem, estimate, everyone, everyone[:0])
    batches = 1 + len(places_m) * len(estimate.expected) // _MOST_RESPONSES_AT_ONCE
    precision = min(
        screen.weigh(problem.response(some_m))[1].min(initial=np.inf)
        for some_m in np.array_split(places_m, batches)
    )
    sds = math.sqrt(SOURCE_COST + problem.surcharge) + _SDS_TO_BE_SURE
    return float(f"{sds / math.sqrt(max(precision, 1e-100)):.2g}")
