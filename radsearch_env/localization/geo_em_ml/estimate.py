"""A fitted set of sources."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.localization.geo_em_ml.spreads import Deposit, Spread


@dataclass(frozen=True)
class Estimate:
    """Its length, positions, strengths and responses are those of its point sources."""

    sources: Array
    """(M, 4): x, y, z and photons a second."""
    background_cps: float
    expected: Array
    derivatives: Array
    """(M, 4, N): of the expected counts, by each entry of `sources`."""
    spreads: tuple[Spread, ...] = ()

    def __len__(self) -> int:
        return len(self.sources)

    @property
    def positions_m(self) -> Array:
        return self.sources[:, :3]

    @property
    def strengths(self) -> Array:
        return self.sources[:, 3]

    @property
    def responses(self) -> Array:
        return self.derivatives[:, 3]

    @property
    def deposits(self) -> list[Deposit]:
        return [spread for spread in self.spreads if isinstance(spread, Deposit)]

    @cached_property
    def hotspots(self) -> Array:
        """`sources`, and then a like row for the middle of each deposit."""
        return np.vstack([self.sources, *([*d.middle_m, d.strength] for d in self.deposits)])

    @property
    def count(self) -> int:
        """Of sources of every kind."""
        return len(self.sources) + len(self.spreads)

    @property
    def unknowns(self) -> int:
        """Besides the background."""
        return self.sources.size + sum(spread.unknowns for spread in self.spreads)

    def counts_from(self, chosen: Indices) -> Array:
        return self.strengths[chosen] @ self.responses[chosen]

    def nearest(self, point_m: Array, count: int) -> Indices:
        return np.argsort(np.square(self.positions_m - point_m).sum(axis=1), kind="stable")[:count]

    def adjustments(self, chosen: Indices, shift_m: float) -> Array:
        """(parameters, N): how the counts change as each chosen point source shifts this far along
        each axis, or doubles; and then the spreads' adjustments."""
        scales = np.full((len(chosen), 4, 1), shift_m)
        scales[:, 3, 0] = self.strengths[chosen]
        rows = (self.derivatives[chosen] * scales).reshape(-1, len(self.expected))
        return np.vstack([rows, self.adjustments_of_spreads()]) if self.spreads else rows

    def adjustments_of_spreads(self) -> Array:
        """(parameters, N): how the counts change as each goes as far as it can be trusted to."""
        rows = [spread.jacobian * spread.trusted_changes[:, None] for spread in self.spreads]
        return np.vstack([np.empty((0, len(self.expected))), *rows])
