"""Sampling the posterior of a fixed number of point sources.

Shadows make the likelihood so rugged that its peak is a noisy estimate, and its curvature there
overstates what is known. The centre and the spread of samples have neither fault.

Tracing rays is the dear part. So a pool of places is traced for each source, and a Metropolis chain
tries them in many combinations, with strengths and background solved linearly. The pool grows in
rounds, each time about where the chain has been. In the early rounds the chain is warm, so that it
crosses between local minima.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.localization.geo_em_ml.chains import Chain, walk
from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.pool import Pool
from radsearch_env.localization.geo_em_ml.problem import Problem
from radsearch_env.localization.geo_em_ml.screening import curvature_of_adjustments


class _Round(NamedTuple):
    temperature: float
    offers_a_place: int
    draws: int


_ROUNDS = _Round(2.5, 3, 100), _Round(1.5, 3, 100), _Round(1.0, 12, 400)
# Each round scatters two clouds about each source. One has the covariance seen so far. The other is
# wider and rounded out by a leap, since at a shadow's edge that covariance is a thin sheet.
_WIDENING = 3.0
_LEAP_AT_UNIT_SIGNAL_M = 0.7  # A source's signal is the size of its counts, in standard deviations.
_WIDEST_M = 0.04  # Bounds the leap, and the first covariance.
_FIRST_WIDENING = 2.0  # Of the covariance that the fit's curvature gives.
_KEPT_SHARE = 0.15  # Of the last round's covariance, so that a stuck chain's does not collapse.
_WIDTHS, _EFFORTS = (0.2, 0.6, 3.0), (1.0, 8.0, 32.0)
"""A source gets more places as its wide cloud grows, over its distance from the nearest site."""
_TIGHT_SHIFT_M = 0.005  # How far a source that is not being sampled may shift to make way.
_MOST_TOGETHER, _MOST_TOGETHER_TIMES_SITES = 16, 60_000
_MOST_RESPONSES = 15_000_000
"""Places × sites in a pool, to bound the memory."""
_FEWEST_PLACES = 140
"""With fewer, the draws understate the spread."""
_RIVAL_PLACES = 40
_RIVAL_GAP_M = 0.012  # The source's own clouds cover a rival that is any nearer.


@dataclass(frozen=True)
class Posterior:
    draws: Array
    """(draws, M, 4), with each strength at its best value for the draw's positions."""
    best: Array
    """(M, 4): the draw of least cost."""


def sample_posterior(
    problem: Problem, estimate: Estimate, rivals_m: Array, places: int, rng: np.random.Generator
) -> Posterior:
    """With about this many `places` for each source, and several times more for a loose one.
    `rivals_m` are other local minima of single sources, which a pool would not reach by itself.

    Many sources are sampled a few neighbours at a time, which bounds the pool's memory.
    """
    together = min(_MOST_TOGETHER, _MOST_TOGETHER_TIMES_SITES // len(estimate.expected))
    order = KDTree(estimate.positions_m, leafsize=1).indices
    draws, best = np.empty((_ROUNDS[-1].draws, len(estimate), 4)), np.empty((len(estimate), 4))
    places, seconds_m = max(places, _FEWEST_PLACES), _second_places_m(estimate, rivals_m)
    for group in np.array_split(order, math.ceil(len(order) / together)):
        sampled = _sample(problem, estimate, group, seconds_m[group], places, rng)
        draws[:, group], best[group] = sampled
    return Posterior(draws, best)


def looseness(problem: Problem, draws: Array) -> Array:
    """Each source's spread, over its distance from the nearest site."""
    nearest_m = cdist(draws[..., :3].mean(axis=0), problem.response.sites_m).min(axis=1)
    return np.linalg.norm(draws[..., :3].std(axis=0), axis=1) / nearest_m


def _second_places_m(estimate: Estimate, rivals_m: Array) -> Array:
    """For each source, the last of the rivals that are nearest to it; or else its own place."""
    seconds_m = estimate.positions_m.copy()
    for rival_m, gaps_m in zip(rivals_m, cdist(rivals_m, seconds_m), strict=True):
        if gaps_m.min() > _RIVAL_GAP_M:
            seconds_m[gaps_m.argmin()] = rival_m
    return seconds_m


def _sample(
    problem: Problem,
    estimate: Estimate,
    group: Indices,
    seconds_m: Array,
    places: int,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """The draws of a group of the sources, and the best of them."""
    roots = problem.whitening(estimate.expected)
    chain, pool = _start(problem, estimate, group, roots)
    signals = estimate.strengths[group] * np.linalg.norm(estimate.responses[group] * roots, axis=1)
    leaps_m = np.minimum(_LEAP_AT_UNIT_SIGNAL_M / signals, _WIDEST_M)
    leaps_m2 = np.multiply.outer(leaps_m**2, np.eye(3))
    centres_m = estimate.positions_m[group]
    spreads_m2 = _FIRST_WIDENING * _fitted_covariances_m2(estimate, group, roots)
    nearest_m = cdist(centres_m, problem.response.sites_m).min(axis=1)
    if (has_rival := (seconds_m != centres_m).any(axis=1)).any():
        pool.scatter(seconds_m, (spreads_m2 + leaps_m2)[None], _RIVAL_PLACES * has_rival, rng)

    best, least = estimate.sources[group], np.inf
    for temperature, offers_a_place, kept in _ROUNDS:
        wide_m2 = _WIDENING * spreads_m2 + leaps_m2
        efforts = np.interp(np.sqrt(np.einsum("mii->m", wide_m2)) / nearest_m, _WIDTHS, _EFFORTS)
        efforts *= min(places, _MOST_RESPONSES / len(roots) / efforts.sum())
        each = np.ceil(efforts / len(_ROUNDS) / 2).astype(np.int64)
        pool.scatter(centres_m, np.array([spreads_m2, wide_m2]), each, rng)
        offers = pool.offers(offers_a_place, kept, rng)
        # Metropolis's rule, drawn ahead.
        thresholds = rng.exponential(2, offers.shape)
        draws, costs = walk(chain, pool.places, problem.prior, offers, thresholds, temperature)
        if costs.min() < least:
            best, least = draws[costs.argmin()], costs.min()
        centres_m = draws[..., :3].mean(axis=0)
        offsets_m = draws[..., :3].transpose(1, 0, 2) - centres_m[:, None]
        spreads_m2 = offsets_m.mT @ offsets_m / kept + _KEPT_SHARE * spreads_m2
    return draws, best


def _start(
    problem: Problem, estimate: Estimate, group: Indices, roots: Array
) -> tuple[Chain, Pool]:
    """At the fit. The sources outside the group, and the spreads, adjust to first order."""
    others = np.setdiff1d(np.arange(len(estimate)), group)
    whiten = _whitener(estimate.adjustments(others, _TIGHT_SHIFT_M), roots)
    own = estimate.counts_from(group) + estimate.background_cps * problem.response.exposure
    unexplained = problem.counts.observed - estimate.expected + own
    columns = whiten(np.vstack([problem.with_background(estimate.responses[group]), unexplained]))
    chain = Chain(estimate.sources[group], columns, np.arange(len(group)))
    return chain, Pool(chain, problem.scene.bores, lambda at_m: whiten(problem.response(at_m)))


def _whitener(adjustments: Array, roots: Array) -> Callable[[Array], Array]:
    """Puts rows of counts in standard deviations, less the part that the adjustments could
    supply. That integrates them out, to first order."""
    if not len(adjustments):
        return lambda rows: rows * roots
    _, sizes, basis = np.linalg.svd(adjustments * roots, full_matrices=False)
    supplied = basis.T * (1 - 1 / np.hypot(1, sizes)) * roots[:, None]
    return lambda rows: rows * roots - rows @ supplied @ basis


def _fitted_covariances_m2(estimate: Estimate, group: Indices, roots: Array) -> Array:
    """(sources, 3, 3), from the fit's curvature."""
    curvature = curvature_of_adjustments(estimate.adjustments(group, _WIDEST_M) * roots)
    size = 4 * len(group)
    blocks = np.linalg.inv(curvature)[:size, :size].reshape(len(group), 4, len(group), 4)
    return _WIDEST_M**2 * np.einsum("mimj->mij", blocks)[:, :3, :3]
