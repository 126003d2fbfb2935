"""Surveys that take no notice of the readings. Both use their whole budget."""

import zlib

import numpy as np
from scipy.spatial.distance import cdist

from agents.pipes.base import Memo, PipeAgent
from agents.pipes.routes import short_route
from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env._plumbing.errors import check_integer
from radsearch_env.pipes.observation import MEASURED, POSITION, TRAVEL, Rows, read_progress


class RandomAgent(PipeAgent):
    """Any site not yet measured. The observation seeds the draw, so episodes replay."""

    def __init__(self, seed: int = 0) -> None:
        self.seed = check_integer("seed", seed)

    def choose_among(self, rows: Rows, sites: Indices, may_stop: bool) -> int:
        return int(np.random.default_rng([self.seed, zlib.crc32(rows.tobytes())]).choice(sites))


class SweepAgent(PipeAgent):
    """As many evenly spread sites as the budget allows, along a short route."""

    def __init__(self) -> None:
        self._routes: Memo[list[int]] = Memo()

    def choose_among(self, rows: Rows, sites: Indices, may_stop: bool) -> int:
        places, budget = rows[:, POSITION], read_progress(rows).budget
        route = self._routes.get((places.tobytes(), budget), lambda: _plan(places, budget))
        is_allowed = np.zeros(len(rows), bool)
        is_allowed[sites] = True
        if is_allowed[route].any():
            return route[is_allowed[route].argmax()]
        if may_stop and rows[route, MEASURED].all():
            return len(rows)
        return int(sites[rows[sites, TRAVEL].argmin()])


def _plan(places: Rows, budget: int) -> list[int]:
    gaps = cdist(places, places)
    chosen = _spread(gaps, budget) if budget < len(gaps) else np.arange(len(gaps))
    stops = np.append(0, chosen)
    return stops[short_route(gaps[np.ix_(stops, stops)])[1:]].tolist()


def _spread(gaps: Array, count: int) -> np.ndarray:
    """Pick sites one by one, each time the one that brings all sites closest to a picked one."""
    nearest, is_chosen = np.full(len(gaps), gaps.max()), np.zeros(len(gaps), bool)
    for _ in range(count):
        totals = np.square(np.minimum(gaps, nearest)).sum(axis=1)
        site = np.where(is_chosen, np.inf, totals).argmin()
        nearest, is_chosen[site] = np.minimum(nearest, gaps[site]), True
    return np.flatnonzero(is_chosen)
