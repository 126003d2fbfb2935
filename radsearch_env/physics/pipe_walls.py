"""Exact ray paths through pipes that are given by their centrelines.

The wall is the union of the outer capsules less the union of the bores. Every bore lies within
its outer capsule, so a ray's path in the wall is its length in one union less that in the other.
"""

import math

import numpy as np
from numpy.typing import NDArray

from radsearch_env.compiled import kernel
from radsearch_env.physics.capsules import LENGTH, RADIUS, Array, Capsules
from radsearch_env.physics.walls import GRAZING_COSINE

_FAST = {"contract", "nnan", "ninf", "nsz", "arcp"}
_TINY = 1e-14


class PipeWalls:
    """The `Walls` between matching outer and inner capsules."""

    def __init__(self, outsides: Capsules, bores: Capsules) -> None:
        self.outsides, self.bores = outsides, bores

    @property
    def bounds_m(self) -> Array:
        return self.outsides.bounds_m

    def trace(self, sources_m: Array, sites_m: Array, gradients: bool) -> tuple[Array, Array]:
        paths = np.empty((len(sources_m), len(sites_m)))
        slopes = np.empty((len(sources_m) * gradients, 3, len(sites_m)))
        _trace(self.outsides.table, self.bores.radii_m, sources_m, sites_m.T.copy(), paths, slopes)
        return paths, slopes

    def contains(self, points_m: Array) -> NDArray[np.bool_]:
        return self.outsides.contains(points_m) & ~self.bores.contains(points_m)

    def is_clear(self, points_m: Array, clearance_m: float) -> NDArray[np.bool_]:
        return self.outsides.clearance_m(points_m) > clearance_m

    def triangles(self) -> Array:
        return capsule_triangles(self.outsides)


def capsule_triangles(capsules: Capsules, sides: int = 12, cap_rings: int = 3) -> Array:
    """Each capsule's whole surface, facing outward, as (F, 3 corners, 3)."""
    latitudes = np.linspace(0, np.pi / 2, cap_rings + 1)
    latitudes = np.concatenate([latitudes - np.pi / 2, latitudes])[:, None, None]
    longitudes = np.linspace(0, 2 * np.pi, sides + 1)[:, None]
    surfaces = []
    frames = zip(capsules.table, *capsules.cross_sections(), strict=True)
    for row, first, second in frames:
        around = np.cos(longitudes) * first + np.sin(longitudes) * second
        grid = row[:3] + row[RADIUS] * (np.cos(latitudes) * around + np.sin(latitudes) * row[3:6])
        grid[cap_rings + 1 :] += row[LENGTH] * row[3:6]
        # The first and the last ring are poles, where one triangle of each pair has no area.
        surfaces.append(np.stack([grid[1:-1, :-1], grid[1:-1, 1:], grid[2:, 1:]], axis=2))
        surfaces.append(np.stack([grid[:-2, :-1], grid[1:-1, 1:], grid[1:-1, :-1]], axis=2))
    return np.reshape(surfaces, (-1, 3, 3))


@kernel(fastmath=_FAST)
def _trace(
    table: Array, bore_radii: Array, sources: Array, sites: Array, paths: Array, slopes: Array
) -> None:
    capsules, count = len(table), sites.shape[1]
    rays = np.empty((4, count))  # Unit direction and length.
    touches = np.empty((capsules, count), np.uint8)
    touched = np.empty(capsules + 1, np.int64)
    spans = np.empty((capsules, 2))
    owners = np.empty(capsules, np.int64)
    offsets = np.empty((capsules, 5))  # Source less start, its part along the axis, its square.
    for m in range(len(sources)):
        _aim(sources[m, 0], sources[m, 1], sources[m, 2], sites, rays)
        _cull(table, sources[m, 0], sources[m, 1], sources[m, 2], rays, offsets, touches)
        for n in range(count):
            hits = 0
            for k in range(capsules):
                touched[hits] = k
                hits += touches[k, n]
            ux, uy, uz, length = rays[0, n], rays[1, n], rays[2, n], rays[3, n]
            path = gx = gy = gz = 0.0
            for sign in (1.0, -1.0):
                # The stretches of the ray in each capsule, sorted by where they begin.
                found = 0
                for hit in range(hits):
                    k = touched[hit]
                    enter, leave = _span(
                        offsets[k, 0] * ux + offsets[k, 1] * uy + offsets[k, 2] * uz,
                        table[k, 3] * ux + table[k, 4] * uy + table[k, 5] * uz,
                        offsets[k, 3],
                        offsets[k, 4],
                        table[k, LENGTH],
                        table[k, RADIUS] if sign > 0 else bore_radii[k],
                    )
                    enter, leave = max(enter, 0.0), min(leave, length)
                    if enter < leave:
                        at = found
                        while at and spans[at - 1, 0] > enter:
                            spans[at, 0], spans[at, 1] = spans[at - 1, 0], spans[at - 1, 1]
                            owners[at] = owners[at - 1]
                            at -= 1
                        spans[at, 0], spans[at, 1], owners[at] = enter, leave, k
                        found += 1
                # Merge those that overlap.
                at = 0
                while at < found:
                    first = last = at
                    while at < found and spans[at, 0] <= spans[last, 1]:
                        if spans[at, 1] > spans[last, 1]:
                            last = at
                        at += 1
                    path += sign * (spans[last, 1] - spans[first, 0])
                    for end in range(2 if len(slopes) else 0):
                        which = last if end else first
                        t, k = spans[which, end], owners[which]
                        if 0 < t < length:
                            # Moving the source slides a crossing along the ray, in proportion
                            # to the move's part along the surface's normal.
                            x, y = offsets[k, 0] + t * ux, offsets[k, 1] + t * uy
                            z = offsets[k, 2] + t * uz
                            along = x * table[k, 3] + y * table[k, 4] + z * table[k, 5]
                            along = min(max(along, 0.0), table[k, LENGTH])
                            x, y = x - along * table[k, 3], y - along * table[k, 4]
                            z -= along * table[k, 5]
                            least = GRAZING_COSINE * bore_radii[k]
                            facing = max(abs(x * ux + y * uy + z * uz), least)
                            slide = sign * (1 - t / length) / facing
                            gx, gy, gz = gx - slide * x, gy - slide * y, gz - slide * z
            paths[m, n] = path
            if len(slopes):
                stretch = path / length
                slopes[m, 0, n] = gx - stretch * ux
                slopes[m, 1, n] = gy - stretch * uy
                slopes[m, 2, n] = gz - stretch * uz


@kernel(fastmath=_FAST)
def _aim(x: float, y: float, z: float, sites: Array, rays: Array) -> None:
    for n in range(sites.shape[1]):
        dx, dy, dz = sites[0, n] - x, sites[1, n] - y, sites[2, n] - z
        length = max(math.sqrt(dx * dx + dy * dy + dz * dz), _TINY)
        rays[0, n], rays[1, n], rays[2, n] = dx / length, dy / length, dz / length
        rays[3, n] = length


@kernel(fastmath=_FAST)
def _cull(
    table: Array,
    x: float,
    y: float,
    z: float,
    rays: Array,
    offsets: Array,
    touches: NDArray[np.uint8],
) -> None:
    """Mark the rays that touch each capsule. The inner loop has no branch, so it vectorises."""
    for k in range(len(table)):
        ox, oy, oz = x - table[k, 0], y - table[k, 1], z - table[k, 2]
        wx, wy, wz, length = table[k, 3], table[k, 4], table[k, 5], table[k, LENGTH]
        ow, oo = ox * wx + oy * wy + oz * wz, ox * ox + oy * oy + oz * oz
        offsets[k, 0], offsets[k, 1], offsets[k, 2] = ox, oy, oz
        offsets[k, 3], offsets[k, 4] = ow, oo
        reach = table[k, RADIUS] ** 2
        for n in range(rays.shape[1]):
            ou = ox * rays[0, n] + oy * rays[1, n] + oz * rays[2, n]
            uw = wx * rays[0, n] + wy * rays[1, n] + wz * rays[2, n]
            # The closest points of two segments: t along the ray, and s along the axis.
            s = min(max((ow - uw * ou) / max(1 - uw * uw, _TINY), 0.0), length)
            t = min(max(s * uw - ou, 0.0), rays[3, n])
            s = min(max(ow + t * uw, 0.0), length)
            touches[k, n] = oo + t * (t + 2 * ou) + s * (s - 2 * (ow + t * uw)) < reach


@kernel(fastmath=_FAST)
def _span(
    ou: float, uw: float, ow: float, oo: float, length: float, radius: float
) -> tuple[float, float]:
    """Where a line enters and leaves a capsule, or (0, 0). The arguments are dot products of the
    line's origin o (from the capsule's start), its direction u and the capsule's axis w."""
    a, b, c = max(1 - uw * uw, _TINY), ou - ow * uw, oo - ow * ow - radius * radius
    square = b * b - a * c
    if square <= 0:
        return 0.0, 0.0
    root, scale = math.sqrt(square), 1 / a
    enter, leave = (-b - root) * scale, (root - b) * scale
    # A crossing of the endless cylinder beyond either end gives way to one of the ball there.
    for side in (-1.0, 1.0):
        along = ow + (leave if side > 0 else enter) * uw
        if along < 0 or along > length:
            s = 0.0 if along < 0 else length
            b = ou - s * uw
            square = b * b - (oo + s * (s - 2 * ow) - radius * radius)
            if square <= 0:
                return 0.0, 0.0
            if side > 0:
                leave = math.sqrt(square) - b
            else:
                enter = -math.sqrt(square) - b
    return enter, leave
