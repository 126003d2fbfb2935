"""Choosing among the fits, and judging whether point sources explain the survey at all."""

from typing import NamedTuple

import numpy as np

from radsearch_env.localization.free_space.evidence import Fit, width_odds
from radsearch_env.localization.free_space.laws import PATCH
from radsearch_env.localization.free_space.model import STRENGTH
from radsearch_env.localization.free_space.position_error import with_position_error

LOOSE_SCATTER = 0.2
_MOST_SCATTER = 0.45
_MOST_PATTERN = 0.2
_FARTHEST_SEEN_M = 1000.0
_COST_PER_SOURCE = 20.0
_DECISIVE = 8.0
_LIKELY_SDS, _CERTAIN_SDS = 2.5, 3.5


class Verdict(NamedTuple):
    fit: Fit
    inflation: float
    """How much the pattern in the residuals multiplies variances."""
    objection: str | None
    """Why point sources are the wrong model, if they are."""
    refits: tuple[Fit, ...] = ()
    """The rivals, where they were fitted again with an error in the readings' positions."""


def judge(fits: list[Fit]) -> Verdict:
    points = [fit for fit in fits if fit.model.law is not PATCH]
    best = min(points, key=lambda fit: fit.score)
    patches_win = min(fit.score for fit in fits) < best.score - _DECISIVE
    if not patches_win and not _neighbour_correlation(best, _CERTAIN_SDS):
        return _verdict(best, points, 1.0)

    # Something is spread out, but it may be no more than an uneven background around true
    # sources. Only those that stand clear of it can be believed; and since readings that err
    # together are fewer than they seem, each must earn more.
    points = [fit for fit in points if _stands_out(fit)]
    inflation = 1.0

    def cost(fit: Fit) -> float:
        return fit.score + (inflation - 1) * _COST_PER_SOURCE * fit.model.count

    for _ in range(3):
        correlation = _neighbour_correlation(min(points, key=cost), _CERTAIN_SDS)
        inflation = max(inflation, (1 + correlation) / (1 - correlation))
    best = min(points, key=cost)
    patches = [
        cost(fit)
        for fit in fits
        if fit.model.law is PATCH and fit.model.count <= (best.model.count or np.inf)
    ]
    if min(patches) < cost(best) - _DECISIVE:
        return Verdict(best, inflation, "broad patches fit the readings far better")
    return _verdict(best, points, inflation)


def _verdict(best: Fit, points: list[Fit], inflation: float) -> Verdict:
    best = _best_of(best.model.count, points)
    objection = _objection(best, inflation)
    if objection or best.model.sites.is_small or not best.model.count:
        return Verdict(best, inflation, objection)

    # Misplaced readings around one source can pass for several. Allowing for them may remove
    # sources, but comes last so that it can never excuse a spread-out deposit.
    points = [with_position_error(fit) for fit in points if 0 < fit.model.count <= best.model.count]
    simplest = min(points, key=lambda fit: fit.score)
    if not simplest.position_error_m:
        return Verdict(best, inflation, None)
    return Verdict(_best_of(simplest.model.count, points), inflation, None, tuple(points))


def _best_of(count: int, points: list[Fit]) -> Fit:
    """With the number of sources settled, a stand-off need only pay its own way."""
    peers = (fit for fit in points if fit.model.count == count)
    return min(peers, key=lambda fit: fit.score - width_odds(fit.model))


def _stands_out(fit: Fit) -> bool:
    """Whether every source makes a peak at least as high as the typical reading."""
    exposure = fit.model.sites.exposure
    signals = fit.model.sources(fit.jacobian)[:, STRENGTH] / exposure
    peaks = signals.max(axis=1) - np.median(signals, axis=1)
    return fit.model.is_linear or bool((peaks >= np.median(fit.expected / exposure)).all())


def _objection(fit: Fit, inflation: float) -> str | None:
    unexplained = np.sqrt(np.square(fit.residuals).sum() / (fit.weights @ fit.expected**2))
    pattern = unexplained * np.sqrt(_neighbour_correlation(fit, _LIKELY_SDS))
    scatter = fit.noise.relative_scatter
    farthest_m = max((fit.model.ranges_m(source).min() for source in fit.sources), default=0.0)
    is_imperfect = inflation > 1 or scatter > LOOSE_SCATTER
    if pattern > _MOST_PATTERN and is_imperfect:
        return f"whole areas differ from the best fit, typically by {pattern:.0%}"
    if scatter > _MOST_SCATTER and (fit.model.count or fit.model.sites.is_counts):
        return f"the readings scatter by {scatter:.0%} about the best fit"
    if farthest_m > _FARTHEST_SEEN_M and is_imperfect:
        return (
            f"the best fit is loose, and needs a source {farthest_m / 1000:.1f} km from any "
            "reading, farther than gamma rays carry"
        )
    return None


def _neighbour_correlation(fit: Fit, significant_sds: float) -> float:
    """Moran's I of the residuals over each site's nearest others; 0 if chance could give it."""
    residuals = np.clip(fit.residuals - fit.residuals.mean(), -4, 4)
    neighbours = fit.model.sites.neighbourhood[1]
    moran = residuals @ residuals[neighbours].mean(axis=1) / (residuals @ residuals + 1e-300)
    is_significant = moran > significant_sds * np.sqrt(2 / neighbours.size)
    return min(float(moran), 0.95) if is_significant else 0.0
