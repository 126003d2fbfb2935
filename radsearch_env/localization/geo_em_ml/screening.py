"""Ranking many places for one source at once, without fitting any."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.spatial.distance import cdist

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.problem import Problem

_TRUSTED_SHIFT_M = 0.03
"""How far a source can move before its response is no longer linear in the move."""
_MAX_AT_ONCE, _FEWEST_AT_ONCE = 16_000, 32
"""Candidates × sites, and candidates: enough to be worth a product, yet staying in the cache."""


def curvature_of_adjustments(rows: Array) -> Array:
    """From how each changes the counts, in standard deviations, and a prior of one unit of each."""
    curvature = rows @ rows.T
    curvature.flat[:: len(rows) + 1] += 1 + 1e-10 * curvature.diagonal()
    return curvature


class Screen:
    """The misfit that one more source would remove, once `removed` are taken out of an estimate.

    The `free` sources, the spreads and the background may adjust to make way for it. To first order
    that is a projection, which is worked out once here; each candidate then costs a matrix product.
    """

    def __init__(
        self,
        problem: Problem,
        estimate: Estimate,
        free: Indices,
        removed: Indices,
    ) -> None:
        roots = problem.whitening(estimate.expected)
        # Adjustments are measured in trusted shifts and in whole strengths. A prior of one such
        # unit keeps them small enough for the linear approximation.
        background = estimate.background_cps * problem.response.exposure
        rows = np.vstack([estimate.adjustments(free, _TRUSTED_SHIFT_M), background]) * roots
        curvature = curvature_of_adjustments(rows)
        basis = dtrtri(dpotrf(curvature, lower=True)[0], lower=True)[0] @ rows
        residual = problem.counts.observed - estimate.expected + estimate.counts_from(removed)
        residual *= roots
        residual -= basis @ residual @ basis
        self._weights = roots**2
        self._probes = (np.vstack([residual, basis]) * roots).T

    def __call__(self, responses: Array) -> tuple[Array, Array]:
        """Each candidate's gain in misfit, and its best strength."""
        pulls, precisions = self.weigh(responses)
        strengths = np.maximum(pulls, 0) / precisions
        return strengths * pulls, strengths

    def weigh(self, responses: Array) -> tuple[Array, Array]:
        """Each candidate's best strength over its variance, and one over that variance."""
        products, whole = (
            np.empty((len(responses), self._probes.shape[1])),
            np.empty(len(responses)),
        )
        batch = max(_MAX_AT_ONCE // responses.shape[1], _FEWEST_AT_ONCE)
        for start in range(0, len(responses), batch):
            some = responses[start : start + batch].astype(np.float64, copy=False)
            products[start : start + batch] = some @ self._probes
            whole[start : start + batch] = np.square(some) @ self._weights
        own = whole * (1 + 1e-12) - np.einsum("kp,kp->k", products[:, 1:], products[:, 1:])
        return products[:, 0], np.maximum(own, 1e-300)

    def best_pair(
        self, responses: Array, positions_m: Array, separation_m: float
    ) -> tuple[Indices, Array]:
        """The best two candidates that are `separation_m` or more apart, and their strengths."""
        responses = responses.astype(np.float64)
        products = responses @ self._probes
        shared = (responses * self._weights) @ responses.T - products[:, 1:] @ products[:, 1:].T
        own, pull = shared.diagonal(), products[:, 0]
        determinants = np.maximum(np.outer(own, own) * (1 + 1e-9) - shared**2, 1e-300)
        # Entry [i, j] is the strength of i when paired with j.
        strengths = (np.outer(pull, own) - shared * pull) / determinants
        gains = strengths * pull[:, None]
        is_allowed = (strengths > 0) & (strengths.T > 0)
        is_allowed &= cdist(positions_m, positions_m) >= separation_m
        pair = np.array(divmod(np.where(is_allowed, gains + gains.T, 0).argmax(), len(own)))
        return pair, strengths[pair, pair[::-1]]
