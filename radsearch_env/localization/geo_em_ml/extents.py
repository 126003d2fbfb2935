"""The moves that choose between points, deposits and a film, by the evidence for each.

Point sources imitate a deposit by lining up along it. So sources that follow each other along a
pipe are tried as one deposit, and each deposit is tried as points again.
"""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.localization.fitting import covariance, weighted_strengths
from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.fusion import keep_needed
from radsearch_env.localization.geo_em_ml.lining import Lining
from radsearch_env.localization.geo_em_ml.prior import EXTENT_COST, FILM_COST
from radsearch_env.localization.geo_em_ml.screening import Screen
from radsearch_env.localization.geo_em_ml.search import (
    NEAR_MISS,
    NEIGHBOURS,
    NO_SOURCES,
    NONE,
    REACH_M,
    SourceOptimiser,
)
from radsearch_env.localization.geo_em_ml.spreads import Deposit, Film, Spread

# Points that imitate a deposit lie no further apart than this many times the prior's separation,
# or than this many times their distance from the nearest site.
_GAP_IN_SEPARATIONS, _GAP_IN_DISTANCES = 2.2, 2.0
_GAP_OF_A_PAIR = 1.5  # Times that: where no site is near, two points can imitate a long deposit.
_MARKS = 8
"""The points that stand for a deposit when it is joined with its neighbours."""
_OFF_ROUTE_RADII = 1.5
_FIRST_STEPS, _FURTHER_STEPS = 3, 15
_WORTH_FITTING_ON = 3 * NEAR_MISS
# A deposit is fitted only if a line of this many points explains this share of what they did.
_TRIAL_POINTS, _SHARE_OF_A_PAIR, _SHARE_OF_A_ROW = 20, 0.95, 0.9
# One point is tried as a deposit if sharing it between places this far to each side gains enough.
_PROBE_RADII, _WORTH_LENGTHENING, _FIRST_LENGTH_RADII = (0.7, 1.6), 0.7 * EXTENT_COST, 2.5
_MOST_PIECES = 3
_SHARE_OF_A_FILM = 0.5
"""Deposits that cover this much of the pipework are tried as a film."""
_WORTH_A_FRESH_START = 1.0


@dataclass(frozen=True)
class Extents:
    optimiser: SourceOptimiser
    lining: Lining

    def gather(self) -> bool:
        """The bold moves, which spare the search from polishing a long row of false points.
        Returns whether any was kept."""
        before = self.optimiser.estimate
        self._add_film()
        while any(self._join(members) for members in self._rows()):
            pass
        return self.optimiser.estimate is not before

    def revise(self) -> bool:
        """The close calls, for once the points are well placed."""
        optimiser, before = self.optimiser, self.optimiser.estimate
        while any(self._join(members) for members in self._pairs_and_threes()):
            pass
        for position_m in self._seeming_long_m():
            if len(optimiser.estimate):
                self._join(optimiser.estimate.nearest(position_m, 1))
        for index in reversed(range(len(optimiser.estimate.spreads))):
            if index < len(optimiser.estimate.spreads):
                self._break_up(optimiser.estimate.spreads[index])
        return optimiser.estimate is not before

    def _marks(self) -> tuple[Array, Indices]:
        """Rows like the point sources' for those and along the deposits, and each one's hotspot."""
        estimate = self.optimiser.estimate
        marks = [estimate.sources, *(_as_points(deposit, _MARKS) for deposit in estimate.deposits)]
        each = [1] * len(estimate) + [_MARKS] * len(estimate.deposits)
        return np.vstack(marks), np.arange(len(each)).repeat(each)

    def _gaps(self) -> Array:
        """Between hotspots, along the pipes, as shares of the widest that a deposit could span."""
        problem, (marks, owners) = self.optimiser.problem, self._marks()
        count, marks_m = len(self.optimiser.estimate.hotspots), marks[:, :3]
        gaps = np.full((count, count), np.inf)
        if count > 1:
            widest_m = _GAP_IN_DISTANCES * cdist(marks_m, problem.response.sites_m).min(axis=1)
            widest_m = widest_m.clip(_GAP_IN_SEPARATIONS * problem.prior.separation_m)
            shares = self.lining.network.distances_m(marks_m) / widest_m
            np.minimum.at(gaps, np.ix_(owners, owners), shares)
        return np.minimum(gaps, gaps.T)

    def _rows(self) -> list[Indices]:
        """Three or more hotspots, each close to the next."""
        is_close = self._gaps() < 1
        if not (is_close.sum(axis=1) > 2).any():
            return []
        count, labels = connected_components(is_close)
        return [row for label in range(count) if len(row := np.flatnonzero(labels == label)) > 2]

    def _pairs_and_threes(self) -> list[Indices]:
        """A true point may lie in line with a deposit, so parts of a row are tried too."""
        gaps, points = self._gaps(), len(self.optimiser.estimate)
        pairs = np.argwhere(np.triu(gaps < _GAP_OF_A_PAIR, 1))
        of_points = gaps[:points, :points]
        threes = np.argsort(of_points, axis=1)[(of_points < 1).sum(axis=1) > 2, :3]
        return [*pairs[np.argsort(gaps[tuple(pairs.T)])], *threes]

    def _seeming_long_m(self) -> Array:
        """The point sources whose counts would fit better if shared along the pipe."""
        problem, estimate = self.optimiser.problem, self.optimiser.estimate
        if not len(estimate):
            return estimate.positions_m
        legs = self.lining.network.legs
        owners = legs.nearest(estimate.positions_m)[0]
        steps_m = legs.axes[owners] * legs.radii_m[owners, None]
        probes_m = estimate.positions_m + np.multiply.outer(_PROBE_RADII, [steps_m, -steps_m])
        shared = problem.response(problem.scene.bores.confine(probes_m))
        shared = shared.reshape(*probes_m.shape[:3], -1).mean(axis=1) - estimate.responses
        screen = Screen(problem, estimate, np.arange(len(estimate)), NONE)
        gains = screen(shared.reshape(-1, len(estimate.expected)))[0].reshape(-1, len(estimate))
        return estimate.positions_m[gains.max(axis=0) > _WORTH_LENGTHENING]

    def _join(self, members: Indices) -> bool:
        """Try one deposit in place of these hotspots."""
        optimiser, estimate, cost = self.optimiser, self.optimiser.estimate, self.optimiser.cost
        if not optimiser.is_untried("join", estimate.hotspots[members, :3]):
            return False
        deposit, members = self._deposit_through(members)
        points = members[members < len(estimate)]
        deposits = [estimate.deposits[index - len(estimate)] for index in members[len(points) :]]
        neighbours, is_bold = self._neighbours(deposit, points), len(members) + len(deposits) > 2
        has_room = optimiser.has_room(deposit.unknowns - 4 * len(members))
        if not (has_room and self._resembles(deposit, points, deposits, neighbours, is_bold)):
            return False
        optimiser.estimate = optimiser.swap(
            neighbours, points, NO_SOURCES, deposits, [deposit], _FIRST_STEPS
        )
        if is_bold or optimiser.cost < cost + _WORTH_FITTING_ON:
            self._fit_on(len(neighbours))
        if len(members) > 2 and optimiser.cost > cost:
            optimiser.add()  # One of the row may have been a true point.
        trial, optimiser.estimate = optimiser.estimate, estimate
        return self._keep(trial)

    def _keep(self, trial: Estimate) -> bool:
        is_better = self.optimiser.problem.prefers(trial, self.optimiser.estimate)
        if is_better:
            self.optimiser.estimate = trial
        return is_better

    def _deposit_through(self, members: Indices) -> tuple[Deposit, Indices]:
        """Along the longest route through these hotspots; and those that are on that route."""
        network, (marks, owners) = self.lining.network, self._marks()
        marks, owners = marks[is_member := np.isin(owners, members)], owners[is_member]
        first, last = divmod(int(network.distances_m(marks[:, :3]).argmax()), len(marks))
        route = network.route(marks[first, :3], marks[last, :3], 2 * REACH_M)
        stations_m, offsets_m, strays_m = route.place(marks[:, :3])
        is_on = strays_m <= max(_OFF_ROUTE_RADII * route.radii_m.max(), strays_m.min())
        deposit = Deposit(self.lining, route, stations_m[is_on], offsets_m[is_on], marks[is_on, 3])
        if len(marks) == 1:
            deposit.lengthen(_FIRST_LENGTH_RADII * deposit.least_length_m)
        return deposit, np.unique(owners[is_on])

    def _resembles(
        self,
        deposit: Deposit,
        points: Indices,
        deposits: list[Deposit],
        neighbours: Indices,
        is_bold: bool,
    ) -> bool:
        """Whether, before any fit, it explains nearly as much as the sources that it replaces."""
        problem, estimate = self.optimiser.problem, self.optimiser.estimate
        if deposits:
            return True
        line_m = problem.scene.bores.confine(_as_points(deposit, _TRIAL_POINTS)[:, :3])
        rows = np.array([estimate.counts_from(points), problem.response(line_m).mean(axis=0)])
        gain_now, gain = Screen(problem, estimate, neighbours, points)(rows)[0]
        return gain > (_SHARE_OF_A_ROW if is_bold else _SHARE_OF_A_PAIR) * gain_now - 2 * NEAR_MISS

    def _fit_on(self, neighbours: int) -> None:
        """Carry on the fit of the newest deposit, whose neighbours are the last point sources."""
        optimiser, estimate = self.optimiser, self.optimiser.estimate
        near, newest = np.arange(len(estimate) - neighbours, len(estimate)), estimate.spreads[-1:]
        optimiser.estimate = optimiser.swap(near, NONE, NO_SOURCES, newest, newest, _FURTHER_STEPS)

    def _neighbours(self, spread: Spread, removed: Indices = NONE) -> Indices:
        estimate = self.optimiser.estimate
        if not isinstance(spread, Deposit):
            return np.arange(len(estimate))
        nearest = np.argsort(spread.distances_m(estimate.positions_m))
        return nearest[~np.isin(nearest, removed)][:NEIGHBOURS]

    def _break_up(self, spread: Spread) -> None:
        """Try doing without it, or with a few points in its place, or fitting it afresh."""
        optimiser, neighbours = self.optimiser, self._neighbours(spread)
        if self._keep(optimiser.swap(neighbours, NONE, NO_SOURCES, [spread])):
            return
        if not (isinstance(spread, Deposit) and optimiser.is_untried("break up", spread.path_m)):
            return
        afresh = [spread], [spread.centred()], _FURTHER_STEPS
        trial = optimiser.swap(neighbours, NONE, NO_SOURCES, *afresh)
        if optimiser.problem.cost(trial) < optimiser.cost - _WORTH_A_FRESH_START:
            optimiser.estimate, spread = trial, cast(Deposit, trial.spreads[-1])
            neighbours = self._neighbours(spread)
        for pieces in range(1, _MOST_PIECES + 1):
            trial = optimiser.swap(neighbours, NONE, _as_points(spread, pieces), [spread])
            near_m = trial.positions_m[spread.distances_m(trial.positions_m) < REACH_M / 2]
            # A short deposit may stand for one point anywhere near it, however poor the first try.
            margin = np.inf if pieces == 1 and spread.length_m < 2 * REACH_M else NEAR_MISS
            if self._keep(optimiser.polish(trial, near_m, margin)):
                return

    def _add_film(self) -> None:
        """Try a film in place of whichever hotspots it makes needless."""
        optimiser, estimate = self.optimiser, self.optimiser.estimate
        problem, deposits = optimiser.problem, estimate.deposits
        if len(deposits) < len(estimate.spreads) or not problem.max_sources:
            return
        if sum(d.length_m for d in deposits) > _SHARE_OF_A_FILM * self.lining.network.length_m:
            film = Film(self.lining, sum(deposit.strength for deposit in deposits))
            if self._keep(problem.fit(estimate.sources, estimate.background_cps, [film])):
                return
        # The samples' mean is a rough film that costs no rays.
        rough = optimiser.samples.responses.mean(axis=0, dtype=np.float64)
        own = [deposit.counts / deposit.strength for deposit in deposits]
        responses = np.vstack([estimate.responses, *own, rough])
        weights = problem.whitening(estimate.expected) ** 2
        rows = problem.with_background(responses)
        strengths = weighted_strengths(rows, problem.counts.observed, weights)[: len(responses)]
        if not strengths[-1]:
            return
        used = np.flatnonzero(strengths)
        kept, strengths = keep_needed(problem, estimate, responses[used], strengths[used], spared=1)
        kept = used[kept]
        variance = covariance(problem.with_background(responses[kept]), weights)[len(kept) - 1]
        if strengths[-1] < np.sqrt(FILM_COST / 2 * variance[len(kept) - 1]):
            return
        points = kept[kept < len(estimate)]
        sources = np.column_stack([estimate.positions_m[points], strengths[: len(points)]])
        spreads = [deposits[index - len(estimate)] for index in kept[len(points) : -1]]
        film = Film(self.lining, strengths[-1])
        self._keep(problem.fit(sources, estimate.background_cps, [*spreads, film]))


def _as_points(deposit: Deposit, count: int) -> Array:
    """Evenly spaced point sources with the deposit's strength, centre and spread."""
    steps = np.arange(count) - (count - 1) / 2
    stations_m = deposit.ends_m.mean() + steps * deposit.length_m / np.sqrt(max(count**2 - 1, 1))
    return np.column_stack(
        [deposit.points_at(stations_m), np.full(count, deposit.strength) / count]
    )
