"""Finding the best place for one source, by scattering ever more finely around the best few."""

from dataclasses import dataclass

import numpy as np

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env._plumbing.compiled import kernel
from radsearch_env.localization.geo_em_ml.screening import Screen
from radsearch_env.physics.response import Response

# Each round keeps the best few places that are this far apart, and scatters new ones around each.
_GAPS_M = (0.016, 0.007, 0.003)
_PARENTS, _CHILDREN = 4, 9
_GAP_PER_SCATTER_SD = 1.5
_SHORTLIST_PER_PARENT = 6


@dataclass(frozen=True)
class Zoom:
    response: Response
    screen: Screen
    rng: np.random.Generator
    effort: int

    def best(
        self, places_m: Array, gains: Array, avoided_m: Array | None = None
    ) -> tuple[Array, float]:
        """The best source found from these places, other than at `avoided_m`, and its gain."""
        parents, far_m = _PARENTS * self.effort, np.full(3, np.inf)
        for gap_m in _GAPS_M:
            order = np.argsort(-gains)[: _SHORTLIST_PER_PARENT * parents]
            apart = _apart(places_m[order], gap_m, far_m if avoided_m is None else avoided_m.copy())
            parents_m = places_m[order[apart[:parents] if len(apart) else [0]]]
            children_m = self.scatter(parents_m, gap_m / _GAP_PER_SCATTER_SD, _CHILDREN)
            places_m = np.vstack([parents_m, children_m])
            gains, strengths = self.screen(self.response(places_m))
        if avoided_m is not None:
            gains[np.square(places_m - avoided_m).sum(axis=1) < _GAPS_M[-1] ** 2] = 0
        best = gains.argmax()
        return np.append(places_m[best], strengths[best]), gains[best]

    def scatter(self, centres_m: Array, spread_m: float, each: int) -> Array:
        offsets_m = self.rng.normal(0, spread_m, (each, len(centres_m), 3))
        return self.response.scene.bores.confine(centres_m + offsets_m)


@kernel()
def _apart(places_m: Array, gap_m: float, avoided_m: Array) -> Indices:
    """The places that are not within `gap_m` of an earlier one, or of the one avoided."""
    kept, count = np.empty(len(places_m), np.int64), 0
    for index in range(len(places_m)):
        is_apart = True
        for earlier in range(-1, index):
            square = 0.0
            for axis in range(3):
                other = avoided_m[axis] if earlier < 0 else places_m[earlier, axis]
                square += (places_m[index, axis] - other) ** 2
            is_apart &= square >= gap_m**2
        kept[count] = index
        count += is_apart
    return kept[:count]
