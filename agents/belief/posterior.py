"""The posterior over where the source is, or that there is none.

The open floor is tiled with squares. Those that hold much of the probability are split again and
again, so a source a centimetre from a cell's edge is still given to the right cell.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from agents.belief.likelihood import Evidence, Parabola, log_likelihood, parabola, weighted_sums
from radsearch_env.compiled import kernel
from radsearch_env.errors import check_number
from radsearch_env.grid.config import MAX_RATE_CPS

# The columns of `Posterior.squares`. The intensities bound the likely range, and SHARE is a
# logarithm while the squares are being split. CEILING is the most that splitting might raise it to.
SQUARE_X, SQUARE_Y, SIDE, LOW_CPS, HIGH_CPS, SHARE, CEILING = range(7)

_FIRST_SPLIT = 3
_SMALLEST_SIDE_M = 0.001
_SPLIT_ABOVE_SHARE = 0.01
_MOST_SPLITS = 400

# A little of the prior lies far outside its stated ranges, so that a surprise is not fatal.
_SURPRISE = 0.005
_SURPRISING_BACKGROUND_SD_CPS = 1000.0


@dataclass(frozen=True)
class Prior:
    """What is believed before the first reading. The source is equally likely anywhere open."""

    min_intensity_cps: float = 100.0
    """The weakest source of concern: "clear" means that there is none above it."""
    max_intensity_cps: float = 10_000.0
    """Intensities are log-uniform up to this, with a thin tail beyond."""
    absent_probability: float = 0.2
    background_cps: float = 30.0
    background_sd_cps: float = 15.0
    wall_transmission: float = 0.0

    def __post_init__(self) -> None:
        lowest = check_number("min_intensity_cps", self.min_intensity_cps, 1e-3, MAX_RATE_CPS / 2)
        check_number("max_intensity_cps", self.max_intensity_cps, 1.01 * lowest, MAX_RATE_CPS)
        check_number("absent_probability", self.absent_probability, 0, 0.999)
        check_number("background_cps", self.background_cps, 0, MAX_RATE_CPS)
        check_number("background_sd_cps", self.background_sd_cps, 0, MAX_RATE_CPS)
        check_number("wall_transmission", self.wall_transmission, 0, 1)


DEFAULT_PRIOR = Prior()


class Posterior(NamedTuple):
    cells: np.ndarray
    """The probability that the source is in each cell, indexed `[y, x]`."""
    absent: float
    squares: np.ndarray


class _Ranges(NamedTuple):
    low_cps: float
    high_cps: float
    background_sd_cps: float


def infer(evidence: Evidence, walls: np.ndarray, prior: Prior) -> Posterior:
    numbers = prior.min_intensity_cps, prior.max_intensity_cps, prior.background_sd_cps
    ranges = _Ranges(*map(float, numbers))
    return Posterior(*_infer(evidence, walls, ranges, float(prior.absent_probability)))


@kernel()
def _infer(
    evidence: Evidence, walls: np.ndarray, ranges: _Ranges, absent_probability: float
) -> tuple[np.ndarray, float, np.ndarray]:
    open_cells = walls.size - walls.sum()
    squares = np.empty((open_cells * _FIRST_SPLIT**2 + 4 * _MOST_SPLITS, 7))
    count = 0
    for y, x in np.ndindex(walls.shape):
        if not walls[y, x]:
            count = _tile(evidence, ranges, squares, count, x, y, 1.0, _FIRST_SPLIT)

    while count + 4 <= len(squares):
        bar = _log_total(squares[:count]) + math.log(_SPLIT_ABOVE_SHARE)
        before = count
        for index in range(before):
            x, y, side_m = squares[index, SQUARE_X], squares[index, SQUARE_Y], squares[index, SIDE]
            is_worthy = squares[index, CEILING] > bar and side_m > _SMALLEST_SIDE_M
            if is_worthy and count + 4 <= len(squares):
                count = _tile(evidence, ranges, squares, count, x, y, side_m, 2)
                squares[index, SHARE] = squares[index, CEILING] = -np.inf
        if count == before:
            break

    log_prior_density = math.log((1 - absent_probability) / open_cells)
    log_absent = math.log(absent_probability) + _log_absent(evidence, ranges) - log_prior_density
    log_total = np.logaddexp(_log_total(squares[:count]), log_absent)
    cells = np.zeros(walls.shape)
    for square in squares[:count]:
        square[SHARE] = math.exp(square[SHARE] - log_total)
        cells[round(square[SQUARE_Y]), round(square[SQUARE_X])] += square[SHARE]
    return cells, math.exp(log_absent - log_total), squares[:count]


@kernel(_nrt=False)
def _tile(
    evidence: Evidence,
    ranges: _Ranges,
    squares: np.ndarray,
    count: int,
    x: float,
    y: float,
    side_m: float,
    parts: int,
) -> int:
    """Append the `parts`² squares that tile the given one, and return the new count."""
    part_m = side_m / parts
    for part in range(parts**2):
        square = squares[count + part]
        square[SQUARE_X] = x + (part % parts - (parts - 1) / 2) * part_m
        square[SQUARE_Y] = y + (part // parts - (parts - 1) / 2) * part_m
        square[SIDE] = part_m
        sums = weighted_sums(evidence, square[SQUARE_X], square[SQUARE_Y], part_m)
        usual = _over_intensity(parabola(sums, ranges.background_sd_cps), ranges)
        surprising = _over_intensity(parabola(sums, _SURPRISING_BACKGROUND_SD_CPS), ranges)
        _, _, square[LOW_CPS], square[HIGH_CPS] = (
            usual if usual[0] > surprising[0] - 5 else surprising
        )
        peak = max(usual[0], surprising[0])
        mass = usual[1] * math.exp(usual[0] - peak)
        mass += _SURPRISE * surprising[1] * math.exp(surprising[0] - peak)
        square[SHARE] = peak + math.log(mass * part_m**2)
        square[CEILING] = square[SHARE] - sums.log_weight / 2
    return count + parts**2


@kernel(forceinline=True)
def _over_intensity(curve: Parabola, ranges: _Ranges) -> tuple[float, float, float, float]:
    """Integrate over intensity as peak × width: the log peak, the prior mass and its bounds."""
    free_cps = curve.slope / curve.curvature
    best_cps = min(max(free_cps, ranges.low_cps), MAX_RATE_CPS)
    # Within π/4 of its log peak, a Gaussian is exactly as wide as its area requires.
    reach_cps = math.sqrt((best_cps - free_cps) ** 2 + math.pi / 2 / curve.curvature)
    low_cps = max(min(free_cps - reach_cps, best_cps), ranges.low_cps)
    high_cps = min(max(free_cps + reach_cps, best_cps * (1 + 1e-9)), 2 * MAX_RATE_CPS)
    width = stated_width = math.log(high_cps / low_cps)
    if high_cps > ranges.high_cps:
        stated_width = math.log(max(ranges.high_cps / low_cps, 1.0))
    mass = (stated_width + _SURPRISE * width) / math.log(ranges.high_cps / ranges.low_cps)
    return log_likelihood(curve, best_cps), mass, low_cps, high_cps


@kernel()
def _log_absent(evidence: Evidence, ranges: _Ranges) -> float:
    sums = weighted_sums(evidence, 0.0, 0.0, 0.0)
    surprising = parabola(sums, _SURPRISING_BACKGROUND_SD_CPS).constant + math.log(_SURPRISE)
    return np.logaddexp(parabola(sums, ranges.background_sd_cps).constant, surprising)


@kernel()
def _log_total(squares: np.ndarray) -> float:
    peak, total = -np.inf, 0.0
    for index in range(len(squares)):
        peak = max(peak, squares[index, SHARE])
    for index in range(len(squares)):
        if squares[index, SHARE] > peak - 25:
            total += math.exp(squares[index, SHARE] - peak)
    return peak + math.log(total)
