"""What a set of sources costs before any reading is seen, in units of misfit.

Each source has a cost, high enough that fitting noise never repays it. The cost is lower if its
strength is like the others', and higher if it is close to another. Both effects are bounded, so
they decide only what the readings leave open.
"""

import math
from functools import partial
from itertools import combinations
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from radsearch_env._plumbing.arrays import Array
from radsearch_env._plumbing.compiled import kernel
from radsearch_env.localization.fitting import Penalty
from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.spreads import Deposit

SOURCE_COST = 24.0
"""Of a source whose strength is unlike any other's."""
FILM_COST = 18.0
"""Less, since noise has only one place to imitate a film."""
EXTENT_COST, _TURN_COST = 12.0, 3.0
"""What a deposit costs beyond a point, and for each sharp turn that frees its place in the bore."""
_TWIN_COST, _TWIN_SHARE = 1000.0, 0.2
"""Two deposits whose ends agree to this share of their length are one, of an awkward section."""
_CROWDING_COST = 10.0
_CROWDING_STEEPNESS = 4
"""The whole crowding cost is due once two sources are a quarter closer than `separation_m`."""
_FEWEST_TO_LEARN_FROM = 3
_LEAST_SPREAD = 0.25
_SD_PER_MEDIAN_DEVIATION = 1.48
_ODDS_OF_LIKENESS = 36.0
"""9 × 10 × 0.4. The odds are 9 to 1 that ln(strength) is normal about the others', rather than
uniform over a range of 10; and 0.4 is the peak of the standard normal density."""
_DIFFERENCE_STEP = 1e-3


class SourcePrior(NamedTuple):
    separation_m: float
    log_strength: float = 0.0
    log_spread: float = math.inf

    def learned_from(self, strengths: Array) -> "SourcePrior":
        if len(strengths) < _FEWEST_TO_LEARN_FROM:
            return SourcePrior(self.separation_m)
        logs = np.log(strengths)
        centre = float(np.median(logs))
        spread = _SD_PER_MEDIAN_DEVIATION * float(np.median(abs(logs - centre)))
        if len(strengths) == _FEWEST_TO_LEARN_FROM:
            # Else the two halves of a split source would set the spread, and vouch for each other.
            spread = float(np.std(logs, ddof=1))
        return SourcePrior(self.separation_m, centre, max(spread, _LEAST_SPREAD))

    def cost(self, estimate: Estimate) -> float:
        deposits = estimate.deposits
        extents = sum(EXTENT_COST + _TURN_COST * deposit.sharp_turns for deposit in deposits)
        films = FILM_COST * (len(estimate.spreads) - len(deposits))
        twins = _TWIN_COST * sum(_are_twins(*pair) for pair in combinations(deposits, 2))
        # Where a deposit's section is not quite right, a faint point on it could patch that up.
        gaps_m = [deposit.distances_m(estimate.positions_m) for deposit in deposits]
        patches = _CROWDING_COST * sum(int((each < self.separation_m / 2).sum()) for each in gaps_m)
        return prior_cost(self, estimate.hotspots) + extents + films + twins + patches

    def penalty(self, count: int) -> Penalty:
        """The strengths' part of the cost, for a fit of this many point sources."""
        return partial(_residuals, self, count)


def _are_twins(one: Deposit, other: Deposit) -> bool:
    ends_m = cdist(one.path_m[[0, -1]], other.path_m[[0, -1]]).min(axis=1)
    return bool(ends_m.max() < _TWIN_SHARE * min(one.length_m, other.length_m))


@kernel()
def prior_cost(prior: SourcePrior, sources: Array) -> float:
    cost = 0.0
    for m in range(len(sources)):
        cost += SOURCE_COST - _discount(prior, math.log(sources[m, 3]))
        for other in range(m):
            square = 0.0
            for axis in range(3):
                square += (sources[m, axis] - sources[other, axis]) ** 2
            if square < prior.separation_m**2:
                closeness = 1 - math.sqrt(square) / prior.separation_m
                cost += _CROWDING_COST * min(_CROWDING_STEEPNESS * closeness, 1.0)
    return cost


@kernel()
def _discount(prior: SourcePrior, log_strength: float) -> float:
    z = (log_strength - prior.log_strength) / prior.log_spread
    return 2 * math.log(1 + _ODDS_OF_LIKENESS / prior.log_spread * math.exp(-z * z / 2))


@kernel()
def _residuals(prior: SourcePrior, count: int, parameters: Array) -> tuple[Array, Array]:
    nudge = _DIFFERENCE_STEP
    residuals, jacobian = np.zeros(count), np.zeros((len(parameters), count))
    best = _discount(prior, prior.log_strength)
    for m in range(count):
        strength = parameters[4 * m + 3]
        away = math.log(strength) - prior.log_strength
        here = math.sqrt(max(best - _discount(prior, prior.log_strength + abs(away)), 0.0))
        there = math.sqrt(max(best - _discount(prior, prior.log_strength + abs(away) + nudge), 0.0))
        residuals[m] = math.copysign(here, away)
        jacobian[4 * m + 3, m] = (there - here) / (nudge * strength)
    return residuals, jacobian
