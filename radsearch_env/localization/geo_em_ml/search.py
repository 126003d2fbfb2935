"""The global search. Other pipes cast sharp shadows, so the misfit has many local minima.

Point sources are moved, dropped and added one at a time. Each move screens a few hundred places,
fits the most promising together with its neighbours, and is kept if the cost falls.
"""

from collections.abc import Hashable, Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.initial import Samples
from radsearch_env.localization.geo_em_ml.prior import SOURCE_COST
from radsearch_env.localization.geo_em_ml.problem import Problem, Solution
from radsearch_env.localization.geo_em_ml.screening import Screen
from radsearch_env.localization.geo_em_ml.spreads import Deposit, Spread
from radsearch_env.localization.geo_em_ml.zoom import Zoom

NONE, NO_SOURCES = np.empty(0, np.int64), np.empty((0, 4))
NEIGHBOURS = 5  # The sources refitted along with a move. Farther ones are held still.
REACH_M = 0.3  # How far one move can take a source.
_LOCAL_STEPS, _LOCAL_TOLERANCE = 8, 0.5  # Of the fit after a move.
_CLOUD_M, _CLOUD_SIZE = 0.025, 40  # Random places tried close to a source, besides the samples.
_ELSEWHERE_M = 0.012  # A fit that starts any closer to a source mostly ends where it was.
_PAIRED = 120  # The samples among which the best pair is sought.
# A move is not tried again unless a source near it has moved this far, or the model error has
# changed by this share.
_STILL_M, _STEADY_ERROR = 0.006, 0.3

_SHARE_WORTH_A_MERGE = 0.9  # Of a pair's gain, that the best single sample must come near.

# The rest are in units of cost.
_WORTH_A_ZOOM = SOURCE_COST / 4  # The gain that a new source must promise at a sample,
_WORTH_ADDING = SOURCE_COST / 2  # and then after zooming in.
_SURELY_NEEDED = 4 * SOURCE_COST  # A source that gains this much is never tried for dropping.
_WORTH_A_FIT = 10  # How much worse a screened place may look, since fitting improves it.
NEAR_MISS = 60  # A change that loses less than this gets a second chance.
_NEAR_MISS_OF_A_SPLIT = 15  # Less, because even a needless split always comes close.
_RIVALRY = 8  # Two places whose costs are this close both hold some of the posterior.
_WORTH_A_SWEEP = 2  # The gain for which all the moves are tried again.


class SourceOptimiser:
    """Holds the best estimate so far, and improves it. `effort` multiplies the places tried."""

    def __init__(
        self, problem: Problem, estimate: Estimate, samples: Samples, rng: np.random.Generator
    ) -> None:
        self.problem, self.samples, self.rng = problem, samples, rng
        self.estimate = estimate
        self.rivals_m = np.empty((0, 3))
        """Places where a source was seen to fit about as well as at another."""
        self._tried: dict[Hashable, list[tuple[Array, float]]] = {}

    @property
    def cost(self) -> float:
        return self.problem.cost(self.estimate)

    @property
    def solution(self) -> Solution:
        return Solution(self.problem, self.estimate)

    def sweep(self, effort: int = 1, most_added: int | None = None) -> bool:
        """Try every move once. Returns whether that gained enough to be worth repeating."""
        start, before = self.estimate, self.cost
        for _ in range(most_added or self.problem.max_sources):
            if not self.add(effort):
                break
        for position_m in self.estimate.positions_m:
            if self.is_untried(("move", effort), position_m[None]):
                self.move_or_drop(position_m, effort)
        if self.estimate is not start:
            self.estimate = self.problem.refit(self.estimate)
        return self.cost < before - _WORTH_A_SWEEP

    def regroup(self, effort: int) -> bool:
        """Try splitting each source, and redrawing or merging it with its nearest neighbour."""
        before = self.cost
        for position_m in self._restless_positions_m():
            self._redraw(position_m, 1, effort)
        for position_m in self.estimate.positions_m:
            self._redraw(position_m, 2, effort)
        return self.cost < before - _WORTH_A_SWEEP

    def _restless_positions_m(self) -> Array:
        """Of the sources near which the readings hint at more than a point."""
        if self.problem.counts.model_error or not len(self.estimate):
            return self.estimate.positions_m
        hints_m = self.samples.positions_m[self._screen_samples()[1] > _WORTH_A_ZOOM]
        is_near = cdist(self.estimate.positions_m, hints_m) < REACH_M
        return self.estimate.positions_m[is_near.any(axis=1)]

    def is_untried(self, move: Hashable, places_m: Array) -> bool:
        """Whether a move at these places has yet to be tried with the sources near them as they
        stand. It is then taken as tried."""
        hotspots_m, error = self.estimate.hotspots[:, :3], self.problem.counts.model_error
        near_m = hotspots_m[cdist(hotspots_m, places_m).min(axis=1) < 2 * REACH_M]
        state_m = np.sort(places_m, axis=0), np.sort(near_m, axis=0)
        tried = self._tried.setdefault((move, *map(len, state_m), len(self.estimate.spreads)), [])
        now_m = np.vstack(state_m)
        for then_m, error_then in tried:
            is_steady = abs(error - error_then) <= _STEADY_ERROR * error_then
            if is_steady and abs(now_m - then_m).max() < _STILL_M:
                return False
        tried.append((now_m, error))
        return True

    def has_room(self, unknowns: int) -> bool:
        """Whether the readings could fit this many more."""
        return self.estimate.unknowns + unknowns <= 4 * self.problem.max_sources

    def add(self, effort: int = 1) -> bool:
        if not self.has_room(4):
            return False
        screen, gains = self._screen_samples()
        if gains.max() < _WORTH_A_ZOOM:
            return False
        source, gain = self._zoom(screen, effort).best(self.samples.positions_m, gains)
        neighbours = self.estimate.nearest(source[:3], NEIGHBOURS)
        return gain > _WORTH_ADDING and self.keep(self.swap(neighbours, NONE, source[None]))

    def move_or_drop(self, position_m: Array, effort: int = 1) -> None:
        """Drop the source nearest to a position if it is not needed; else seek a better place."""
        estimate = self.estimate
        if not len(estimate):
            return
        moved, neighbours = self._nearest_and_neighbours(position_m, 1)
        screen = Screen(self.problem, estimate, neighbours, moved)
        gain_now = screen(estimate.responses[moved])[0][0]
        if gain_now < _SURELY_NEEDED and self.keep(self.swap(neighbours, moved, NO_SOURCES)):
            return
        here_m, zoom = estimate.positions_m[moved], self._zoom(screen, effort)
        near = self.samples_near(here_m)
        cloud_m = zoom.scatter(here_m, _CLOUD_M, _CLOUD_SIZE * effort)
        places_m = np.vstack([self.samples.positions_m[near], cloud_m])
        responses = np.vstack([self.samples.responses[near], self.problem.response(cloud_m)])
        source, gain = zoom.best(places_m, screen(responses)[0], here_m[0])
        is_elsewhere = np.linalg.norm(source[:3] - here_m) > _ELSEWHERE_M / effort
        if gain > gain_now - _WORTH_A_FIT * effort * is_elsewhere:
            trial = self.swap(neighbours, moved, source[None])
            if abs(self.problem.cost(trial) - self.cost) < _RIVALRY:
                self.rivals_m = np.vstack([self.rivals_m, here_m, trial.positions_m[-1:]])
            self.keep(trial)

    def samples_near(self, places_m: Array) -> Indices:
        return np.flatnonzero(cdist(places_m, self.samples.positions_m).min(axis=0) < REACH_M)

    def keep(self, trial: Estimate) -> bool:
        """Take it as the estimate, if it is better."""
        is_better = self.problem.cost(trial) < self.cost
        if is_better:
            self.estimate = trial
        return is_better

    def polish(self, trial: Estimate, positions_m: Array, margin: float) -> Estimate:
        """A second chance for a trial that misses by less than `margin`: move some sources."""
        kept, cost = self.estimate, self.cost
        self.estimate = trial
        if self.cost < cost + margin:
            for position_m in positions_m:
                self.move_or_drop(position_m)
        trial, self.estimate = self.estimate, kept
        return trial

    def swap(
        self,
        neighbours: Indices,
        removed: Indices,
        added: Array,
        removed_spreads: Sequence[Spread] = (),
        added_spreads: Sequence[Spread] = (),
        steps: int = _LOCAL_STEPS,
    ) -> Estimate:
        """Swap some sources for others, and refit those, their neighbours and the spreads near."""
        estimate = self.estimate
        is_held = np.ones(len(estimate), bool)
        is_held[neighbours] = is_held[removed] = False
        held = np.flatnonzero(is_held)
        spreads = [spread for spread in estimate.spreads if spread not in removed_spreads]
        paths_m = [spread.path_m for spread in added_spreads if isinstance(spread, Deposit)]
        changed_m = np.vstack([estimate.positions_m[removed], added[:, :3], *paths_m])
        still = [spread for spread in spreads if _is_far(spread, changed_m)]
        start = np.vstack([estimate.sources[neighbours], added])
        local = self.problem.fit(
            start[start[:, 3] > 0],
            estimate.background_cps,
            [*(spread for spread in spreads if spread not in still), *added_spreads],
            other_counts=estimate.counts_from(held) + sum(spread.counts for spread in still),
            steps=steps,
            tolerance=_LOCAL_TOLERANCE,
        )
        return replace(
            local,
            sources=np.vstack([estimate.sources[held], local.sources]),
            derivatives=np.vstack([estimate.derivatives[held], local.derivatives]),
            spreads=(*still, *local.spreads),
        )

    def _redraw(self, position_m: Array, count: int, effort: int) -> None:
        """Replace the `count` sources nearest to a position by the best pair, or two by one."""
        estimate = self.estimate
        if count > len(estimate):
            return
        removed, neighbours = self._nearest_and_neighbours(position_m, count)
        old_m = estimate.positions_m[removed]
        if np.linalg.norm(old_m[0] - old_m[-1]) > 2 * REACH_M:
            return
        near = self.rng.permutation(self.samples_near(old_m))[:_PAIRED]
        if len(near) < 2 or not self.is_untried(("redraw", effort), old_m):
            return
        places_m, responses = self.samples.positions_m[near], self.samples.responses[near]
        screen = Screen(self.problem, estimate, neighbours, removed)
        if self.has_room(4 * (2 - count)):
            least_gap_m = self.problem.prior.separation_m / 2
            pair, strengths = screen.best_pair(responses, places_m, least_gap_m)
            trial = self.swap(neighbours, removed, np.column_stack([places_m[pair], strengths]))
            if count == 1 or not _is_same(trial.positions_m[-2:], old_m):
                margin = effort * (NEAR_MISS if count == 2 else _NEAR_MISS_OF_A_SPLIT)
                self.keep(self.polish(trial, trial.positions_m[-2:], margin))
        if count == 2 and self.estimate is estimate:
            gains, gain_now = screen(responses)[0], screen(estimate.counts_from(removed)[None])[0]
            if gains.max() > _SHARE_WORTH_A_MERGE * gain_now - NEAR_MISS * effort:
                source, _ = self._zoom(screen, 1).best(places_m, gains)
                trial = self.swap(neighbours, removed, source[None])
                self.keep(self.polish(trial, trial.positions_m[-1:], effort * NEAR_MISS))

    def _nearest_and_neighbours(self, position_m: Array, count: int) -> tuple[Indices, Indices]:
        nearest = self.estimate.nearest(position_m, 1 + NEIGHBOURS)
        return nearest[:count], nearest[count:]

    def _screen_samples(self) -> tuple[Screen, Array]:
        """For one more source, with its gain at each sample."""
        screen = Screen(self.problem, self.estimate, np.arange(len(self.estimate)), NONE)
        return screen, screen(self.samples.responses)[0]

    def _zoom(self, screen: Screen, effort: int) -> Zoom:
        return Zoom(self.problem.response, screen, self.rng, effort)


def _is_far(spread: Spread, places_m: Array) -> bool:
    if not isinstance(spread, Deposit) or not len(places_m):
        return False
    return bool(spread.distances_m(places_m).min() > 2 * REACH_M)


def _is_same(places_m: Array, others_m: Array) -> bool:
    return bool(len(places_m) and cdist(places_m, others_m).min(axis=0).max() < _STILL_M)
