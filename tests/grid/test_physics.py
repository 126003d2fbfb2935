"""Counts against the formula, and line of sight against another calculation."""

from fractions import Fraction
from itertools import pairwise

import gymnasium
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import radsearch_env  # noqa: F401


def first_counts(count, settings=None, **options):
    env = gymnasium.make_vec("RadSearch/Grid-v0", count, **(settings or {}))
    return env.reset(seed=3, options={"start": (0, 0), "walls": []} | options)[1]["counts"]


def crosses_a_wall(start, source, walls):
    """Cut the ray at every grid line, in exact arithmetic, and look where each piece lies."""
    cuts = {Fraction(0), Fraction(1)}
    for a, b in zip(start, source, strict=True):
        lines = (Fraction(2 * line - 1, 2) for line in range(11))
        cuts |= {(line - a) / (b - a) for line in lines if min(a, b) < line < max(a, b)}
    middles = [(low + high) / 2 for low, high in pairwise(sorted(cuts))]
    cells = (
        tuple(round(a + t * (b - a)) for a, b in zip(start, source, strict=True)) for t in middles
    )
    return any(cell in walls for cell in cells)


@pytest.mark.parametrize(
    ("background", "options", "mean"),
    [
        (0.7, {"source": None}, 0.7),
        (9.9, {"source": None}, 9.9),
        (10, {"source": None}, 10),
        (25, {"source": (3, 4), "intensity": 2000}, 25 + 2000 / 25),
        (25, {"source": (0.03, 0), "intensity": 5000}, 25 + 5000 / 0.1**2),
        (25, {"source": (3, 0), "intensity": 5000, "walls": [(1, 0)]}, 25),
    ],
)
def test_counts_are_poisson_about_the_formula(background, options, mean):
    counts = first_counts(30_000, {"background_cps": background}, **options)
    poisson = stats.poisson(mean)
    edges = np.unique(poisson.ppf([0.001, *np.linspace(0.02, 0.98, 25), 0.999]))
    observed = np.bincount(np.searchsorted(edges, counts), minlength=len(edges) + 1)
    expected = np.diff([0, *poisson.cdf(edges), 1]) * len(counts)
    assert stats.chisquare(observed, expected).pvalue > 0.001


@pytest.mark.parametrize(
    ("source", "walls", "metres_of_wall"),
    [((4, 0), [(1, 0)], 1), ((4, 0), [(1, 0), (3, 0)], 2), ((3, 3), [(1, 1)], 2**0.5)],
)
def test_walls_let_a_share_through_each_metre(source, walls, metres_of_wall):
    settings = {"wall_transmission": 0.3, "background_cps": 0}
    counts = first_counts(100, settings, source=source, walls=walls, intensity=1e8)
    expected = 1e8 * 0.3**metres_of_wall / np.hypot(*source) ** 2
    assert counts.mean() == pytest.approx(expected, rel=1e-3)


cells = st.tuples(st.integers(0, 9), st.integers(0, 9))
# Eighths put many rays exactly through corners.
offsets = st.sampled_from([Fraction(eighths, 8) for eighths in range(-3, 4)])


@given(cells, offsets, offsets, st.sets(cells, max_size=12))
def test_line_of_sight_matches_an_exact_calculation(goal, dx, dy, walls):
    env = gymnasium.make("RadSearch/Grid-v0", background_cps=0)
    source, walls = (goal[0] + dx, goal[1] + dy), walls - {goal}
    options = {"source": tuple(map(float, source)), "walls": list(walls), "intensity": 1e6}
    for seed in range(25):
        info = env.reset(seed=seed, options=options)[1]
        assert (info["counts"] == 0) == crosses_a_wall(info["position"].tolist(), source, walls)
