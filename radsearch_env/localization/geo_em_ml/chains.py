"""The compiled Metropolis chain of `posterior`, which moves sources among places already traced."""

import math
from typing import NamedTuple

import numpy as np

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env._plumbing.compiled import kernel
from radsearch_env.localization.geo_em_ml.prior import SourcePrior, prior_cost

IMPOSSIBLE = 1e300
_MOST_PRIOR_CHANGE = 12.0
"""An offer whose misfit fails by more than this is refused without working out its prior."""


class Chain(NamedTuple):
    sources: Array
    columns: Array
    """Each source's responses, the background's, and last the readings, all in standard deviations
    of a reading."""
    chosen: Indices
    """Each source's place in the pool."""


class Places(NamedTuple):
    """A pool of places for the sources, with a row for each."""

    owners: Indices
    positions_m: Array
    columns: Array
    crowding: Array
    """Twice the logarithm of how densely its owner's places were scattered there."""


@kernel(fastmath={"reassoc", "contract"})
def walk(
    chain: Chain,
    places: Places,
    prior: SourcePrior,
    offers: Indices,
    thresholds: Array,
    temperature: float,
) -> tuple[Array, Array]:
    """Offer each place to its owner, who takes it if the cost rises by less than the threshold.

    Gives the sources and their cost after each row of `offers`.
    """
    sources, columns, chosen = chain
    size = len(columns)
    products, lower = np.empty((size, size)), np.zeros((size, size))
    for row in range(size):
        _multiply(columns, row, columns[row], products)
    trial, trial_products = sources.copy(), products.copy()
    misfit = _factor(products, len(sources), lower)
    cost = misfit + _settle_strengths(lower, prior, trial)

    draws, costs = np.empty((len(offers), len(sources), 4)), np.empty(len(offers))
    for draw in range(len(offers)):
        for turn in range(offers.shape[1]):
            offer = offers[draw, turn]
            m = places.owners[offer]
            _multiply(columns, m, places.columns[offer], trial_products)
            trial_misfit = _factor(trial_products, len(sources), lower)
            # Where places are crowded, each stands for less room, and so must fit better.
            allowance = places.crowding[chosen[m]] - places.crowding[offer]
            allowance = temperature * (allowance + thresholds[draw, turn])
            if trial_misfit < misfit + allowance + _MOST_PRIOR_CHANGE or cost >= IMPOSSIBLE:
                for axis in range(3):
                    trial[m, axis] = places.positions_m[offer, axis]
                trial_cost = trial_misfit + _settle_strengths(lower, prior, trial)
                if trial_cost < min(cost + allowance, IMPOSSIBLE):
                    misfit, cost, chosen[m] = trial_misfit, trial_cost, offer
                    for n in range(columns.shape[1]):
                        columns[m, n] = places.columns[offer, n]
                    _copy(trial, sources)
                    _copy(trial_products, products)
            for axis in range(3):
                trial[m, axis] = sources[m, axis]
            for other in range(size):
                trial_products[m, other] = trial_products[other, m] = products[m, other]
        _copy(sources, draws[draw])
        costs[draw] = cost
    return draws, costs


@kernel(inline="always")
def _copy(given: Array, onto: Array) -> None:
    """Far quicker to compile than assigning to a slice."""
    for row in range(given.shape[0]):
        for column in range(given.shape[1]):
            onto[row, column] = given[row, column]


@kernel(fastmath={"reassoc", "contract"})
def _multiply(columns: Array, m: int, column: Array, products: Array) -> None:
    """Set the products of the columns with each other, as if column `m` were the one given."""
    for other in range(len(columns)):
        partner, total = column if other == m else columns[other], 0.0
        for n in range(len(column)):
            total += column[n] * partner[n]
        products[m, other] = products[other, m] = total


@kernel()
def _factor(products: Array, sources: int, lower: Array) -> float:
    """Set the Cholesky factor, whose last row is the readings' part along each new direction.
    Returns the misfit that the best strengths leave."""
    last = len(lower) - 1
    for column in range(last):
        square = products[column, column]
        for k in range(column):
            square -= lower[column, k] ** 2
        if square <= 0:
            return IMPOSSIBLE
        lower[column, column] = math.sqrt(square)
        scale = 1 / lower[column, column]
        for row in range(column + 1, last + 1):
            total = products[row, column]
            for k in range(column):
                total -= lower[row, k] * lower[column, k]
            lower[row, column] = total * scale
    if last > sources:
        lower[last, sources] = max(lower[last, sources], 0.0)  # A background is never negative.
    misfit = products[last, last]
    for k in range(last):
        misfit -= lower[last, k] ** 2
    return misfit


@kernel()
def _settle_strengths(lower: Array, prior: SourcePrior, sources: Array) -> float:
    """Set the strengths by least squares. Returns the prior's cost, with them integrated out."""
    last, cost = len(lower) - 1, 0.0
    for m in range(last - 1, -1, -1):
        strength = lower[last, m] / lower[m, m]
        for k in range(m):
            lower[last, k] -= lower[m, k] * strength
        if m < len(sources):
            if not strength > 0:
                return IMPOSSIBLE
            # Integrating a strength out costs more, the more tightly the readings fix it.
            cost += math.log(1 + (lower[m, m] * strength) ** 2)
            sources[m, 3] = strength
    return cost + prior_cost(prior, sources)
