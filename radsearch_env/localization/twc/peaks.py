"""Picking sources from an activation map."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import ConvexHull, KDTree

from radsearch_env.localization.result import ActivationMap

Array = NDArray[np.float64]

MAX_PEAKS = 20
_LOWEST_PEAK = 0.5
_PROMINENCE = 0.05
_NEIGHBOURS = 3
_COMPASS = np.array([(1, 0), (0, 1), (-1, 0), (0, -1)])


def find_peaks(drawn: ActivationMap) -> NDArray[np.int64]:
    """Rows of (row, column), highest first: supported summits above half the highest, which a
    valley at least one band (0.05) deep parts from any higher one."""
    heights = drawn.supported_values
    is_summit = heights == ndimage.maximum_filter(heights, 3)
    is_summit &= (heights >= _LOWEST_PEAK * heights.max()) & (heights > 0)
    summits = np.argwhere(is_summit)[np.argsort(-heights[is_summit], kind="stable")]
    peaks: list[NDArray[np.int64]] = []
    while len(summits) and len(peaks) < MAX_PEAKS:
        top = tuple(summits[0])
        hills, _ = ndimage.label(drawn.values > heights[top] - _PROMINENCE, np.ones((3, 3)))
        hill = hills == hills[top]
        if heights[hill].max() == heights[top]:
            peaks.append(summits[0])
        summits = summits[~hill[tuple(summits.T)]]
    return np.array(peaks, dtype=np.int64).reshape(-1, 2)


def among_readings(points: Array, x: Array, y: Array) -> NDArray[np.bool_]:
    """The pixels inside the readings' convex hull, less any wide bays that hold no reading."""
    places = KDTree(np.unique(points - points[0], axis=0))
    pixels = np.stack(np.meshgrid(x, y), axis=-1) - points[0]
    slack = max(0.02 * np.ptp(points, axis=0).max(), np.hypot(x[1] - x[0], y[1] - y[0]))
    # The slack also gives a hull to readings along one line.
    hull = ConvexHull(np.concatenate([places.data + step for step in slack * _COMPASS]))
    inside = np.ones(pixels.shape[:2], dtype=bool)
    for side in hull.equations:
        inside &= pixels @ side[:2] + side[2] <= 0

    spacing = places.query(places.data, [min(_NEIGHBOURS + 1, places.n)])[0][:, 0]
    reach = np.maximum(spacing, max(slack, 0.75 * np.sqrt(hull.volume / places.n)))
    distance, nearest = places.query(pixels[inside])
    inside[inside] = distance <= reach[nearest]
    return ndimage.binary_fill_holes(inside)
