"""Random draws for compiled code.

A stream is one 64-bit word (SplitMix64) kept in an episode's record. Unlike a NumPy generator it
costs nothing to hand to a kernel, and it is copied and pickled along with the episode.
"""

import math
from typing import Any

import numpy as np

from radsearch_env._plumbing.compiled import kernel

STREAM = np.dtype([("state", np.uint64)])
Stream = Any


@kernel()
def scramble(word: np.uint64) -> np.uint64:
    """Hash one 64-bit word to another, so that nearby seeds give unrelated streams."""
    word = (word ^ (word >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    word = (word ^ (word >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return word ^ (word >> np.uint64(31))


@kernel()
def draw_word(stream: Stream) -> np.uint64:
    stream.state += np.uint64(0x9E3779B97F4A7C15)
    return scramble(stream.state)


@kernel()
def draw_uniform(stream: Stream) -> float:
    """A number strictly between 0 and 1."""
    return (float(np.int64(draw_word(stream) >> np.uint64(12))) + 0.5) * 2.0**-52


@kernel(_nrt=False)
def draw_between(stream: Stream, ends: np.ndarray) -> float:
    return ends[0] + (ends[1] - ends[0]) * draw_uniform(stream)


@kernel()
def draw_integer(stream: Stream, low: int, high: int) -> int:
    """A whole number from `low` to `high` inclusive."""
    return low + int(draw_uniform(stream) * (high - low + 1))


@kernel()
def draw_normal(stream: Stream) -> float:
    radius = math.sqrt(-2 * math.log(draw_uniform(stream)))
    return radius * math.cos(2 * math.pi * draw_uniform(stream))


@kernel()
def draw_poisson(stream: Stream, mean: float) -> int:
    """An exact Poisson count."""
    if mean < 10.0:
        count, product, floor = 0, draw_uniform(stream), math.exp(-mean)
        while product > floor:
            count += 1
            product *= draw_uniform(stream)
        return count

    # Transformed rejection, with the names of Hörmann (1993).
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    while True:
        u, v = draw_uniform(stream) - 0.5, draw_uniform(stream)
        us = 0.5 - abs(u)
        count = math.floor((2 * a / us + b) * u + mean + 0.43)
        if us >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        if count < 0 or (us < 0.013 and v > us):
            continue
        height = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (us * us) + b)
        if math.log(height) <= count * math.log(mean) - mean - _log_factorial(count):
            return count


_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in range(1024)])


@kernel()
def _log_factorial(count: int) -> float:
    return _LOG_FACTORIALS[count] if count < len(_LOG_FACTORIALS) else math.lgamma(count + 1.0)
