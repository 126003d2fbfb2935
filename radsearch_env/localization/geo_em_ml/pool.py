"""Places scattered about each source, among which its posterior is sampled."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.localization.geo_em_ml.chains import Chain, Places
from radsearch_env.physics.capsules import Capsules


class _Clouds(NamedTuple):
    """A few Gaussians about each source."""

    centres_m: Array
    whiteners: Array
    """(clouds, sources, 3, 3)."""
    heights: Array

    def densities(self, owners: Indices, positions_m: Array) -> Array:
        """Of each place's owner's clouds at that place, up to a constant factor."""
        offsets_m = positions_m - self.centres_m[owners]
        scaled = np.einsum("ckij,kj->cki", self.whiteners[:, owners], offsets_m)
        bells = np.exp(-np.einsum("cki,cki->ck", scaled, scaled) / 2)
        return (self.heights[:, owners] * bells).sum(axis=0)


class Pool:
    """Its first places are those where the chain starts. `trace` gives the columns of others."""

    def __init__(self, chain: Chain, bores: Capsules, trace: Callable[[Array], Array]) -> None:
        self._bores, self._trace, self._sources = bores, trace, len(chain.sources)
        self._clouds: list[_Clouds] = []
        self._densities = np.zeros(count := self._sources)
        start_m = chain.sources[:, :3].copy()
        self.places = Places(np.arange(count), start_m, chain.columns[:count], np.zeros(count))

    def scatter(
        self, centres_m: Array, covariances_m2: Array, counts: Indices, rng: np.random.Generator
    ) -> None:
        """Add a cloud of `counts` places for each of the (clouds, sources, 3, 3) covariances.

        Those that fall outside the bores are left out, as no source can be there.
        """
        roots_m = np.linalg.cholesky(covariances_m2)
        owners = np.arange(self._sources).repeat(counts)
        offsets_m = roots_m[:, owners] @ rng.normal(size=(len(roots_m), len(owners), 3, 1))
        positions_m = (centres_m[owners] + offsets_m[..., 0]).reshape(-1, 3)
        is_inside = self._bores.contains(positions_m)
        owners, positions_m = np.tile(owners, len(roots_m))[is_inside], positions_m[is_inside]

        earlier = np.zeros(len(owners))
        for clouds in self._clouds:
            earlier += clouds.densities(owners, positions_m)
        heights = counts / np.einsum("csii->csi", roots_m).prod(axis=2)
        self._clouds.append(newest := _Clouds(centres_m, np.linalg.inv(roots_m), heights))

        columns = np.vstack([self.places.columns, self._trace(positions_m)])
        owners = np.append(self.places.owners, owners)
        positions_m = np.vstack([self.places.positions_m, positions_m])
        self._densities = np.append(self._densities, earlier)
        self._densities += newest.densities(owners, positions_m)
        self.places = Places(owners, positions_m, columns, 2 * np.log(self._densities + 1e-300))

    def offers(self, each: int, rows: int, rng: np.random.Generator) -> Indices:
        """Rows of random places, with each about this many times in all. The starting places were
        fitted, not drawn, so they would be taken too often and are left out."""
        drawn = len(self.places.owners) - self._sources
        return self._sources + rng.integers(drawn, size=(rows, math.ceil(each * drawn / rows)))
