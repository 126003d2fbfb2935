"""95% confidence intervals for the figures that reports show."""

import math

import numpy as np
from numpy.typing import ArrayLike

Interval = tuple[float, float]

_Z = 1.959964


def rate_interval(hits: int, trials: int) -> Interval:
    """Wilson's score interval, which stays honest near 0% and 100%."""
    centre = (hits + _Z**2 / 2) / (trials + _Z**2)
    half = _Z * math.sqrt(hits * (trials - hits) / trials + _Z**2 / 4) / (trials + _Z**2)
    return (centre - half if hits else 0.0), (centre + half if hits < trials else 1.0)


def mean_interval(values: ArrayLike) -> Interval | None:
    """The normal interval for a mean of non-negative values; None if there are fewer than two."""
    values = np.asarray(values, dtype=float)
    if values.size < 2:
        return None
    mean, half = float(values.mean()), _Z * float(values.std(ddof=1)) / math.sqrt(values.size)
    return max(mean - half, 0.0), mean + half


def quantile_interval(values: ArrayLike, quantile: float) -> Interval:
    """The distribution-free interval for a quantile, from order statistics."""
    ordered = np.sort(values)
    rank = quantile * (ordered.size - 1)
    half = _Z * math.sqrt(ordered.size * quantile * (1 - quantile))
    low, high = max(math.floor(rank - half), 0), min(math.ceil(rank + half), ordered.size - 1)
    return float(ordered[low]), float(ordered[high])
