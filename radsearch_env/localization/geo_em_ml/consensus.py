"""Independent runs of the whole method: when to make another, and how to join them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from radsearch_env.localization.geo_em_ml.posterior import looseness
from radsearch_env.localization.geo_em_ml.problem import Solution

# One run is enough if it has this many readings for each source, and each source's spread is under
# this share of its distance to the nearest site.
_SURE_READINGS_A_SOURCE = 20
_SURE_SPREAD = 0.17
# How far above the best run's cost another's may be, to confirm it and to be pooled with it.
_AGREEMENT, _PLAUSIBLE = 3.0, 6.0
_MANY_UNKNOWNS, _RUNS_OF_MANY = 64, 2
"""Runs with so many are slow, and seldom agree."""


def best_of_runs(run: Callable[[], Solution], most: int) -> Solution:
    """One run if it leaves no doubt; otherwise more, until the best two agree in cost."""
    runs = [run()]
    if runs[0].estimate.unknowns > _MANY_UNKNOWNS:
        most = min(most, _RUNS_OF_MANY)
    while len(runs) < most and not _is_settled(runs):
        runs = sorted([*runs, run()], key=lambda solution: solution.cost)
    best = runs[0]
    if best.draws is None:
        return best
    pooled = []
    for other in runs:
        is_alike = len(other.estimate) == len(best.estimate)
        if other.draws is not None and is_alike and other.cost < best.cost + _PLAUSIBLE:
            gaps_m = cdist(best.draws[..., :3].mean(axis=0), other.draws[..., :3].mean(axis=0))
            pooled.append(other.draws[:, linear_sum_assignment(gaps_m)[1]])
    return replace(best, draws=np.concatenate(pooled))


def _is_settled(runs: list[Solution]) -> bool:
    best = runs[0]
    if len(runs) > 1:
        return runs[1].cost < best.cost + _AGREEMENT
    if best.draws is None:
        return not (best.estimate.spreads and best.problem.counts.model_error)
    if len(best.estimate.expected) < _SURE_READINGS_A_SOURCE * len(best.estimate):
        return False
    # A fit stuck in a local minimum needs some model error; an ambiguous one has a wide posterior.
    is_tight = bool((looseness(best.problem, best.draws) < _SURE_SPREAD).all())
    return is_tight and not best.problem.counts.model_error
