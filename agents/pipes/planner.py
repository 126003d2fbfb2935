"""The planner: measure where most is learned for the cost, and stop when little is left."""

from typing import NamedTuple

import numpy as np

from agents.pipes.base import Memo, PipeAgent
from agents.pipes.doubts import Doubts
from agents.pipes.plans import Costs, plan
from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env._plumbing.errors import check_integer, check_number
from radsearch_env.localization.geo_em_ml.report import SITES_A_SOURCE
from radsearch_env.localization.pipe_belief.atlas import Atlas
from radsearch_env.localization.pipe_belief.belief import PipeBelief
from radsearch_env.pipes.observation import (
    Progress,
    Rows,
    layout_key,
    read_layout,
    read_progress,
)

_SPARE_SOURCES = 1.75
"""Geo-EM-ML needs several sites a source. The planner allows for this many sources unseen."""
_FEWEST_SOURCES = 4
"""It reads enough for this many, or a faint source far from every reading passes for background."""
_LEAST_RETURN = 0.0075
"""A reading is worth taking if it saves this share of the tolerated doubt, at a usual cost."""
_GAIN_POWER = 0.45
"""Gains are raised to this power, which favours nearby sites. Otherwise the planner would cross the
scene for the largest gain, and then have to come back."""
_LEAST_GAIN = 1e-12
"""Where no site has anything to tell, this leaves the cheapest one the best."""
_ONWARD, _OFF_ROUTE_WORTH = 0.75, 0.6
"""Beside the route's first site: the worth of each next on it, and of the best other."""


class Advice(NamedTuple):
    worths: Array
    """Of reading each site next. Only their order and their ratios mean anything."""
    should_stop: bool


class PlannerAgent(PipeAgent):
    """After each reading it picks the sites that are still worth their cost, and sets off on a
    short route through them. It stops when no part of that route is worth the walk.

    `tolerated_doubt` scales what a reading must be worth. With 0 it uses its whole budget.
    """

    def __init__(self, tolerated_doubt: float = 0.2, seed: int = 0) -> None:
        self.tolerated_doubt = check_number("tolerated_doubt", tolerated_doubt)
        self.seed = check_integer("seed", seed, 0, 2**32 - 1)
        self._atlases: Memo[Atlas] = Memo()
        self._beliefs: Memo[PipeBelief] = Memo()

    def choose_among(self, rows: Rows, sites: Indices, may_stop: bool) -> int:
        advice = self._weigh(rows, read_progress(rows))
        if may_stop and advice.should_stop:
            return len(rows)
        return int(sites[advice.worths[sites].argmax()])

    def advise(self, rows: Rows) -> Advice:
        """Measured sites are worth nothing."""
        progress = read_progress(rows)
        advice = self._weigh(rows, progress)
        advice.worths[progress.measured] = 0
        return advice

    def _weigh(self, rows: Rows, progress: Progress) -> Advice:
        """As `advise`, but a measured site keeps the worth of reading it again."""
        measured = progress.measured
        if not len(measured):
            return Advice(1 / (1 + progress.travel_dwells), False)
        belief = self._belief(rows, progress)
        doubts, budget_share = Doubts(belief, measured), min(progress.budget / len(rows), 1.0)
        costs = Costs(progress, belief.atlas.sites_m, doubts.rates)
        worths = (doubts.falls() + _LEAST_GAIN) ** _GAIN_POWER
        worths /= costs.of(budget_share**2 * progress.travel_dwells)

        needed = SITES_A_SOURCE * (max(doubts.source_count, _FEWEST_SOURCES) + _SPARE_SOURCES)
        if progress.budget < needed:
            # The readings will run out before time matters, so each goes where it tells most.
            return Advice(worths, len(measured) == len(rows))
        owed, least_return = needed - len(measured), _LEAST_RETURN * self.tolerated_doubt
        route, profit = plan(doubts, costs, progress, least_return, owed)
        worths *= _OFF_ROUTE_WORTH / worths.max()
        worths[route] = np.maximum(worths[route], _ONWARD ** np.arange(len(route)))
        may_stop = owed <= 0 and self.tolerated_doubt > 0
        return Advice(worths, not len(route) or (may_stop and profit < 0))

    def _belief(self, rows: Rows, progress: Progress) -> PipeBelief:
        """The belief after these readings. The last step's belief is updated if it is still in
        the memo; otherwise every reading is replayed, which gives the same result."""
        layout, sites, counts = layout_key(rows), progress.measured, progress.counts

        def key(readings: int) -> tuple[bytes, ...]:
            return layout, sites[:readings].tobytes(), counts[:readings].tobytes()

        def follow() -> PipeBelief:
            atlas = self._atlases.get(layout, lambda: Atlas(*read_layout(rows)))
            earlier = self._beliefs.take(key(len(sites) - 1))
            belief = earlier or PipeBelief(atlas, self.seed)
            # An observation gives counts for each dwell, so a dwell is the unit of time here.
            for reading in range(len(sites) - 1 if earlier else 0, len(sites)):
                belief.add_at_site(int(sites[reading]), counts[reading])
            return belief

        return self._beliefs.get(key(len(sites)), follow)
