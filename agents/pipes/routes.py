"""A short route through a set of stops."""

import numpy as np

from radsearch_env._plumbing.arrays import Array, Indices
from radsearch_env._plumbing.compiled import kernel

_LEAST_SHORTENING = 1e-9
"""A smaller gain in a route's length may be rounding, and could be undone for ever."""


@kernel()
def short_route(gaps: Array) -> Indices:
    """A route from the first stop through all, which may end anywhere. It starts as "go to the
    nearest stop left", and is then improved by reversing stretches of it (2-opt)."""
    count = len(gaps)
    order, is_left = np.zeros(count, np.int64), np.ones(count, np.bool_)
    for place in range(1, count):
        least = np.inf
        for stop in range(1, count):
            if is_left[stop] and gaps[order[place - 1], stop] < least:
                order[place], least = stop, gaps[order[place - 1], stop]
        is_left[order[place]] = False

    has_improved = True
    while has_improved:
        has_improved = False
        for first in range(1, count - 1):
            before, start = order[first - 1], order[first]
            most = _LEAST_SHORTENING
            last = first
            for place in range(first, count):
                end, cut, joined = order[place], 0.0, 0.0
                if place + 1 < count:
                    cut, joined = gaps[end, order[place + 1]], gaps[start, order[place + 1]]
                shortening = gaps[before, start] + cut - gaps[before, end] - joined
                if shortening > most:
                    last = place
                    has_improved = True
                most = max(most, shortening)
            for step in range((last - first + 1) // 2):
                order[first + step], order[last - step] = order[last - step], order[first + step]
    return order
