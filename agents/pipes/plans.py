"""Which sites are worth their cost, and in what order to read them."""

import numpy as np
from scipy.spatial.distance import cdist

from agents.pipes.doubts import Doubts
from agents.pipes.routes import short_route
from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.pipes.observation import Progress

_DETOUR_SHARE = 0.6
"""What a site adds to a route, as a share of the way to it from the nearest stop."""
_LONGEST_PLAN = 64
_SITES_FOR_A_HOP = 32
"""The usual gap between neighbouring sites is judged from about this many."""


class Costs:
    """Of readings, in time and dose. A usual one, a short hop away, costs 1."""

    def __init__(self, progress: Progress, sites_m: Array, rates: Array) -> None:
        self._sites_m, self._doses = sites_m, 1 + progress.dose_price * rates
        self._doses /= np.median(self._doses)
        # The observation gives only the times from the robot. The most direct shows its speed.
        away_m = np.linalg.norm(sites_m - sites_m[progress.travel_dwells.argmin()], axis=1)
        paces = progress.travel_dwells[away_m > 0] / away_m[away_m > 0]
        self._dwells_a_metre = paces.min() if len(paces) else 0.0
        some_m = cdist(sites_m[:: 1 + len(sites_m) // _SITES_FOR_A_HOP], sites_m)
        hop_m = np.median(np.where(some_m > 0, some_m, some_m.max()).min(axis=1))
        self._usual_dwells = 1 + self._dwells_a_metre * hop_m

    def of(self, travel_dwells: Array, sites: Indices | slice = slice(None)) -> Array:
        return (1 + travel_dwells) * self._doses[sites] / self._usual_dwells

    def dwells_between(self, sites: Indices | list[int], others: Indices | slice) -> Array:
        """In a straight line."""
        return self._dwells_a_metre * cdist(self._sites_m[sites], self._sites_m[others])


def plan(
    doubts: Doubts, costs: Costs, progress: Progress, least_return: float, owed: float
) -> tuple[Indices, float]:
    """The sites to read, in order, and what the best first part of that route gains over its cost.

    Sites are picked one by one, each for what it adds to those before, and at least `owed` of them.
    """
    is_free, nearest_dwells = np.ones(len(doubts.rates), bool), progress.travel_dwells
    is_free[progress.measured] = False
    picked: dict[int, float] = {}
    while len(picked) < min(progress.budget - progress.taken, _LONGEST_PLAN) and is_free.any():
        falls = doubts.falls()
        returns = np.where(is_free, falls / costs.of(_DETOUR_SHARE * nearest_dwells), -1)
        site = int(returns.argmax())
        if returns[site] < least_return and len(picked) >= owed:
            break
        picked[site], is_free[site] = falls[site], False
        nearest_dwells = np.minimum(nearest_dwells, costs.dwells_between([site], slice(None))[0])
        doubts.assume(site)

    sites, gains = np.array(list(picked), np.int64), np.array(list(picked.values()))
    gaps = np.pad(costs.dwells_between(sites, sites), (1, 0))
    gaps[0, 1:] = gaps[1:, 0] = progress.travel_dwells[sites]
    stops = short_route(gaps)
    order = stops[1:] - 1
    profits = gains[order] - least_return * costs.of(gaps[stops[:-1], stops[1:]], sites[order])
    return sites[order], profits.cumsum().max(initial=-np.inf)
