"""Sources that are not points: a deposit along a stretch of pipe, and a film in every bore."""

from abc import ABC, abstractmethod
from copy import copy
from typing import ClassVar, Self

import numpy as np

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env.localization.geo_em_ml.lining import Lining
from radsearch_env.physics.capsules import Capsules
from radsearch_env.physics.forward import ForwardModel
from radsearch_env.physics.pipe_network import Route

_SHARP_TURN = np.radians(35)
"""A deposit's line keeps its place in the bore round gentler bends, and may change it at others."""
_LINE_POINTS = 2  # In a cell.
_MOST_LINE_POINTS = 300
_TRUSTED_END_SHIFT_RADII = 2.0
_TRUSTED_OFFSET_RADII = 0.6
_LEAST_STRENGTH = 1e-12
_EDGE_SHARE = 0.999  # Of the bore's radius: the farthest that a line can be from the midline.
_COSINE, _SINE = np.cos(0.7), np.sin(0.7)  # Of the angle between a deposit's line and each flank.
_FLANKS = np.array([[[_COSINE, sine], [-sine, _COSINE]] for sine in (_SINE, -_SINE)])
_LEANS = np.array([1, _COSINE, 0, 0])
"""How far each shape's centre lies from the midline, as a share of the line's offset."""


class Spread(ABC):
    """The first `PARTS` of its `parameters` are strengths, in photons a second, which add up."""

    KIND: ClassVar[str]
    PARTS: ClassVar[int]
    parameters: Array
    jacobian: Array
    """(parameters, N): of the expected counts. A spread has none until it has been fitted."""

    def at(self, parameters: Array, jacobian: Array) -> Self:
        moved = copy(self)
        moved.parameters, moved.jacobian = parameters, jacobian
        return moved

    def counts_from(self, parameters: Array, jacobian: Array) -> Array:
        return parameters[: self.PARTS] @ jacobian[: self.PARTS]

    @property
    def counts(self) -> Array:
        return self.counts_from(self.parameters, self.jacobian)

    @property
    def strength(self) -> float:
        return max(float(self.parameters[: self.PARTS].sum()), _LEAST_STRENGTH)

    @property
    def unknowns(self) -> int:
        """How many of the parameters the readings have a say in."""
        return self.PARTS

    @property
    def trusted_changes(self) -> Array:
        """How far each parameter can change before the counts are no longer linear in it."""
        return np.full(len(self.parameters), self.strength)

    @property
    def groups(self) -> Indices:
        """Labels that tie together the parameters that `confine` moves together."""
        return np.arange(len(self.parameters))

    def confine(self, parameters: Array) -> None:
        """Move parameters, in place, to the closest allowed."""
        np.maximum(parameters[: self.PARTS], 0, out=parameters[: self.PARTS])

    @property
    @abstractmethod
    def length_m(self) -> float: ...

    @property
    @abstractmethod
    def middle_m(self) -> Array: ...

    @abstractmethod
    def differentiate(self, response: ForwardModel, parameters: Array) -> Array:
        """The Jacobian at these parameters, which must be allowed ones."""


class Film(Spread):
    """As much on each square metre of every bore: part on the wall, and part through the bulk."""

    KIND, PARTS = "film", 2

    def __init__(self, lining: Lining, strength: float) -> None:
        self._lining, self.parameters = lining, np.array([strength, 0.0])

    @property
    def length_m(self) -> float:
        return self._lining.network.length_m

    @property
    def middle_m(self) -> Array:
        return self._lining.network.middle_m

    def differentiate(self, response: ForwardModel, parameters: Array) -> Array:
        return self._lining.of_film * response.exposure


class Deposit(Spread):
    """Even between two stations of a route. Across the bore it is a mix of four shapes, which
    between them imitate most: a line, its flanks, a coat on the wall, and the bulk. The flanks are
    the line turned about the midline to either side, and widen it into a bed of sludge.

    The parameters are those four strengths, the two stations, and then the line's offset from
    the midline in each stretch between sharp turns.
    """

    KIND, PARTS = "deposit", 4
    ENDS, _OFFSETS = slice(4, 6), slice(6, None)

    def __init__(
        self, lining: Lining, route: Route, stations_m: Array, offsets_m: Array, shares: Array
    ) -> None:
        """It starts as a line with the strength, centre and spread of points along the route,
        whose strengths are `shares`."""
        self._lining, self.route = lining, route
        self._stretches = np.append(0, np.cumsum(route.turns > _SHARP_TURN))
        self._radii_m = np.full(self._stretches[-1] + 1, np.inf)
        np.minimum.at(self._radii_m, self._stretches, route.radii_m)
        self._cut_into_cells()

        centre_m = np.average(stations_m, weights=shares)
        half_m = np.sqrt(3 * np.average((stations_m - centre_m) ** 2, weights=shares))
        # A stretch that holds none of the points takes the offset of those nearest.
        gaps = abs(np.arange(len(self._radii_m))[:, None] - self._stretch_at(stations_m))
        weights = shares * (gaps == gaps.min(axis=1, keepdims=True))
        lines_m = weights @ offsets_m / weights.sum(axis=1, keepdims=True)
        ends_m = centre_m - half_m, centre_m + half_m
        self.parameters = np.r_[shares.sum(), 0, 0, 0, *ends_m, *lines_m]
        self.confine(self.parameters)

    @property
    def ends_m(self) -> Array:
        """As stations of its route."""
        return self.parameters[self.ENDS]

    @property
    def length_m(self) -> float:
        return float(self.ends_m[1] - self.ends_m[0])

    @property
    def least_length_m(self) -> float:
        """Anything shorter than the bore's radius is a point."""
        return min(self._radii_m.min(), self.route.stations_m[-1])

    @property
    def sharp_turns(self) -> int:
        first, last = self._stretch_at(self.ends_m)
        return int(last - first)

    @property
    def unknowns(self) -> int:
        return self.ENDS.stop + 2 * (1 + self.sharp_turns)

    @property
    def middle_m(self) -> Array:
        return self.points_at(self.ends_m.mean(keepdims=True))[0]

    @property
    def path_m(self) -> Array:
        return self.route.path_m(self.ends_m[0], self.ends_m[1], self._centre_offsets_m)

    def points_at(self, stations_m: Array) -> Array:
        """On its centre of activity."""
        return self.route.points_at(stations_m, self._centre_offsets_m)

    def lengthen(self, length_m: float) -> None:
        """Before it is fitted."""
        self.parameters[self.ENDS] = self.ends_m.mean() + np.array([-0.5, 0.5]) * length_m
        self.confine(self.parameters)

    def centred(self) -> "Deposit":
        """A fresh start for a fit: the same stretch, with its line back on the midline."""
        parameters = np.zeros_like(self.parameters)
        parameters[: self.PARTS], parameters[self.ENDS] = self.strength / self.PARTS, self.ends_m
        return self.at(parameters, self.jacobian)

    def distances_m(self, points_m: Array) -> Array:
        corners_m = self.path_m
        path = Capsules(corners_m[:-1], corners_m[1:], np.zeros(len(corners_m) - 1))
        return path.clearance_m(points_m)

    @property
    def middle_slopes(self) -> Array:
        """(parameters, 3): how its middle moves with each."""
        leg = self.route.legs_at(self.ends_m.mean())
        offset_m = self._line_offsets_m(self.parameters)[leg] @ self.route.frames[leg]
        slopes = np.zeros((len(self.parameters), 3))
        slopes[: self.PARTS] = np.outer(_LEANS - self._lean, offset_m) / self.strength
        slopes[self.ENDS] = self.route.axes[leg] / 2
        by_offset = slopes[self._OFFSETS].reshape(-1, 2, 3)
        by_offset[self._stretches[leg]] = self._lean * self.route.frames[leg]
        return slopes

    @property
    def trusted_changes(self) -> Array:
        changes = super().trusted_changes
        changes[self.ENDS] = max(_TRUSTED_END_SHIFT_RADII * self._radii_m.max(), self.length_m / 4)
        changes[self._OFFSETS] = _TRUSTED_OFFSET_RADII * self._radii_m.repeat(2)
        return changes

    @property
    def groups(self) -> Indices:
        labels = super().groups
        labels[self._OFFSETS] = labels[self._OFFSETS][::2].repeat(2)
        return labels

    def confine(self, parameters: Array) -> None:
        super().confine(parameters)
        total_m, half_m = self.route.stations_m[-1], self.least_length_m / 2
        start_m, end_m = parameters[self.ENDS].clip(0, total_m)
        if end_m - start_m < 2 * half_m:
            centre_m = min(max((start_m + end_m) / 2, half_m), total_m - half_m)
            start_m, end_m = centre_m - half_m, centre_m + half_m
        parameters[self.ENDS] = start_m, end_m
        offsets_m = parameters[self._OFFSETS].reshape(-1, 2)
        excess = np.hypot(*offsets_m.T) / (_EDGE_SHARE * self._radii_m)
        offsets_m /= np.maximum(excess, 1)[:, None]

    def _line_offsets_m(self, parameters: Array) -> Array:
        """For each leg."""
        return parameters[self._OFFSETS].reshape(-1, 2)[self._stretches]

    @property
    def _lean(self) -> float:
        return float(_LEANS @ self.parameters[: self.PARTS]) / self.strength

    @property
    def _centre_offsets_m(self) -> Array:
        return self._line_offsets_m(self.parameters) * self._lean

    def _stretch_at(self, stations_m: Array) -> Indices:
        return self._stretches[self.route.legs_at(stations_m)]

    def _cut_into_cells(self) -> None:
        route, counts = self.route, self._lining.cell_counts[self.route.legs]
        self._cell_legs = legs = np.repeat(np.arange(len(counts)), counts)
        along = np.arange(len(legs)) - (counts.cumsum() - counts)[legs]
        self._cells = np.where(route.is_reversed[legs], counts[legs] - 1 - along, along)
        self._edges_m = np.append(0, (np.diff(route.stations_m) / counts)[legs].cumsum())

    def differentiate(self, response: ForwardModel, parameters: Array) -> Array:
        """The cells stay put as the ends move, and only their shares change, which keeps the
        counts smooth in the ends however sharp the shadows."""
        route, strengths, ends_m = self.route, parameters[: self.PARTS], parameters[self.ENDS]
        length_m = ends_m[1] - ends_m[0]
        first, last = np.searchsorted(self._edges_m[1:-1], ends_m)
        edges_m, legs = self._edges_m[first : last + 2], self._cell_legs[first : last + 1]
        shares = np.diff(edges_m.clip(*ends_m)) / length_m

        each = max(min(_LINE_POINTS * self._lining.fineness, _MOST_LINE_POINTS // len(legs)), 1)
        stations_m = edges_m[:-1, None] + np.diff(edges_m)[:, None] * (np.arange(each) + 0.5) / each
        # How each point of the line, and then of the flanks, moves with its stretch's offset.
        point_legs, sides = legs.repeat(each), (first * each + np.arange(stations_m.size)) % 2
        frames = np.array([route.frames[point_legs], _FLANKS[sides] @ route.frames[point_legs]])
        offsets_m = self._line_offsets_m(parameters)[point_legs, None]
        midline_m = route.points_at(stations_m.ravel(), np.zeros((len(route.legs), 2)))
        points_m = self._lining.scene.bores.confine(midline_m + (offsets_m @ frames)[..., 0, :])
        lines, gradients = response.with_gradients(points_m)
        sites = len(response.exposure)
        cells = np.empty((len(legs), self.PARTS, sites))
        cells[:, :2] = lines.reshape(2, -1, each, sites).mean(axis=2).swapaxes(0, 1)
        linings = self._lining.of_cells(route.legs[legs], self._cells[first : last + 1])
        np.multiply(linings, response.exposure, out=cells[:, 2:])

        responses = (shares @ cells.reshape(len(legs), -1)).reshape(self.PARTS, sites)
        by_ends = strengths @ np.array([responses - cells[0], cells[-1] - responses]) / length_m
        frames *= np.outer(strengths[:2], shares.repeat(each) / each)[..., None, None]
        is_in_stretch = np.arange(len(self._radii_m))[:, None] == self._stretches[point_legs]
        pulls = np.einsum("sp,lpkx->sklpx", is_in_stretch, frames)
        by_offsets = pulls.reshape(2 * len(pulls), -1) @ gradients.reshape(-1, sites)
        return np.vstack([responses, by_ends, by_offsets])
