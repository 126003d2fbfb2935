"""What a belief leaves in doubt, and how much of that each site's reading would remove.

Every kind is in sources expected to be missed or misplaced. Readings can be assumed before they are
taken, which shows what a site would still add to the others in a plan.
"""

from typing import Protocol

import numpy as np

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env._plumbing.compiled import kernel
from radsearch_env.localization.pipe_belief.atlas import Atlas
from radsearch_env.localization.pipe_belief.belief import PipeBelief
from radsearch_env.localization.pipe_belief.ensemble import CHAINS
from radsearch_env.localization.pipe_belief.noise import noise_variance
from radsearch_env.localization.pipe_belief.places import error_limits_m
from radsearch_env.pipes.precision import without_shadow_edges

_DRAWS_FOR_IMPRECISION = 2
_HIDDEN_WEIGHT, _AMBIGUITY_WEIGHT = 0.35, 0.07
_LOG_STRENGTH_PRECISION = 0.5
_VARIANCE_INFLATION = 1.5
"""A real fit does worse than the bound."""
_MAX_OFFSET_IN_LIMITS = 2.0
"""A source that is this many error limits from its place is as wrong as one that is missing."""
_MISSING_M = 1e9


class _Doubt(Protocol):
    def falls(self) -> Array:
        """With a reading at each site."""

    def assume(self, site: int) -> None: ...


class Doubts:
    """All three kinds together."""

    def __init__(self, belief: PipeBelief, measured: Indices) -> None:
        self.rates = belief.draws.expected.mean(axis=0)
        """Expected at each site."""
        drawn = belief.drawn_sources(_DRAWS_FOR_IMPRECISION)
        self.source_count = float(np.mean([len(sources) for sources in drawn]))
        self._kinds: list[tuple[float, _Doubt]] = [
            (_HIDDEN_WEIGHT, _Hidden(belief)),
            (_AMBIGUITY_WEIGHT, _Ambiguity(belief, self.rates)),
        ]
        for sources in filter(len, drawn):
            imprecision = _Imprecision(belief.atlas, sources, self.rates, measured)
            self._kinds.append((1 / len(drawn), imprecision))

    def falls(self) -> Array:
        return np.maximum(sum(weight * kind.falls() for weight, kind in self._kinds), 0)

    def assume(self, site: int) -> None:
        for _, kind in self._kinds:
            kind.assume(site)


class _Hidden:
    """Sources that no reading has seen."""

    def __init__(self, belief: PipeBelief) -> None:
        self._unseen, self._chances = belief.blind_spots()

    def falls(self) -> Array:
        return self._unseen @ self._chances

    def assume(self, site: int) -> None:
        self._unseen *= 1 - self._chances[:, site]


class _Imprecision:
    """The chance of misplacing one draw's sources, by the Cramér–Rao bound. The belief's lattice is
    too coarse to show this for a source that is nearly placed, which is where a weak one is won."""

    def __init__(self, atlas: Atlas, sources: Array, rates: Array, measured: Indices) -> None:
        positions_m, bores = sources[:, :3], atlas.scene.bores
        responses, gradients = atlas.response.with_gradients(positions_m)
        slopes = np.hstack([without_shadow_edges(responses, gradients), responses[:, None]])
        slopes *= sources[:, 3, None, None] / np.sqrt(rates + 1)
        self._slopes = slopes = slopes.reshape(sources.size, -1)
        # With no reading, a source is still known to be somewhere across its bore.
        prior = np.full(sources.shape, _LOG_STRENGTH_PRECISION)
        prior[:, :3] = bores.radii_m[bores.nearest(positions_m)[0], None] ** -2
        known = slopes[:, measured]
        covariance = np.linalg.inv(np.diag(prior.flat) + known @ known.T)
        self._shared = covariance @ slopes
        self._variances = covariance.diagonal().reshape(-1, 4)[:, :3].sum(axis=1)
        self._tolerances = error_limits_m(positions_m, atlas.sites_m) ** 2 / _VARIANCE_INFLATION

    def falls(self) -> Array:
        shifts = self._shared.reshape(len(self._variances), 4, -1)[:, :3]
        totals = 1 + np.einsum("pn,pn->n", self._slopes, self._shared)
        after = self._variances - np.einsum("min,min->nm", shifts, shifts) / totals[:, None]
        return self._misplaced(self._variances) - self._misplaced(after)

    def assume(self, site: int) -> None:
        overlaps, own = self._slopes[:, site] @ self._shared, self._shared[:, site]
        gain = own / (1 + overlaps[site])
        self._variances -= (gain * own).reshape(-1, 4)[:, :3].sum(axis=1)
        self._shared -= gain[:, None] * overlaps

    def _misplaced(self, variances: Array) -> Array:
        return np.exp(-self._tolerances / np.maximum(variances, 1e-12)).sum(axis=-1)


class _Ambiguity:
    """The variance of the sources' positions among the draws, in their error limits, which shows
    rival explanations. Readings reduce it as in an ensemble Kalman filter."""

    def __init__(self, belief: PipeBelief, rates: Array) -> None:
        atlas, draws = belief.atlas, belief.draws
        sizes, places = draws.sizes[-CHAINS:], draws.places[-CHAINS:]
        anchors = places[np.arange(places.shape[1]) < sizes[:, None]]
        offsets = _offsets(atlas.places_m, atlas.limits_m, anchors, draws.places, draws.sizes)
        offsets = (offsets - offsets.mean(axis=0)).reshape(len(offsets), -1)
        deviations = (draws.expected - rates) / np.sqrt(len(offsets) * noise_variance(rates))
        likeness = offsets @ offsets.T / (len(offsets) * CHAINS)
        self._rows = np.array([deviations, likeness @ deviations], np.float32)
        """How each draw's readings stray from the mean; and the same, weighed by its offsets."""

    def falls(self) -> Array:
        variances, explained = np.einsum("dn,kdn->kn", self._rows[0], self._rows)
        return explained / (1 + variances)

    def assume(self, site: int) -> None:
        overlaps = self._rows[0, :, site] @ self._rows[0]
        total = 1 + overlaps[site]
        self._rows -= self._rows[..., site, None] * (overlaps / (total + np.sqrt(total)))


@kernel()
def _offsets(
    places_m: Array, limits_m: Array, anchors: np.ndarray, places: np.ndarray, sizes: np.ndarray
) -> Array:
    """(draws, anchors, 3): from each anchor to each draw's nearest source, in error limits.

    Draws list their sources in no order, so they are compared through anchors: the places of the
    sources in each chain's latest draw. No offset is longer than `_MAX_OFFSET_IN_LIMITS`.
    """
    offsets = np.empty((len(places), len(anchors), 3))
    for d in range(len(places)):
        for a, anchor in enumerate(anchors):
            least, x, y, z = np.inf, _MISSING_M, 0.0, 0.0
            for m in range(sizes[d]):
                dx = places_m[places[d, m], 0] - places_m[anchor, 0]
                dy = places_m[places[d, m], 1] - places_m[anchor, 1]
                dz = places_m[places[d, m], 2] - places_m[anchor, 2]
                if dx * dx + dy * dy + dz * dz < least:
                    least, x, y, z = dx * dx + dy * dy + dz * dz, dx, dy, dz
            unit_m = max(limits_m[anchor], np.sqrt(x * x + y * y + z * z) / _MAX_OFFSET_IN_LIMITS)
            offsets[d, a, 0], offsets[d, a, 1], offsets[d, a, 2] = (
                x / unit_m,
                y / unit_m,
                z / unit_m,
            )
    return offsets
