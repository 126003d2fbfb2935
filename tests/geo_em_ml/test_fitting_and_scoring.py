"""The fitting steps that the solvers share, and the paper's success conditions."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from radsearch_env.localization.fitting import covariance, descend, solve_strengths
from radsearch_env.localization.geo_em_ml.fusion import fuse
from radsearch_env.localization.likelihood import Counts, LeastSquares
from radsearch_env.localization.scoring import score


@given(st.integers(0, 10**6), st.floats(0.005, 0.5))
def test_the_misfit_is_the_negative_binomial_likelihood(seed, error):
    rng = np.random.default_rng(seed)
    expected = 10 ** rng.uniform(-1, 4, 20)
    counts, shape = Counts(rng.poisson(expected).astype(float), error), error**-2
    log_chance = stats.nbinom.logpmf(counts.observed, shape, shape / (shape + expected)).sum()
    at_best = stats.poisson.logpmf(counts.observed, counts.observed).sum()
    cost = counts.misfit(expected) + counts.spread_cost
    assert cost == pytest.approx(2 * (at_best - log_chance), abs=1e-3)


def test_a_wild_guess_has_a_large_misfit():
    assert 1e4 < Counts(np.array([100.0]), 0.01).misfit(np.array([1e25])) < np.inf


def test_model_error_is_recovered():
    rng = np.random.default_rng(0)
    expected = np.full(2000, 5000.0)
    counts = Counts(rng.poisson(expected * rng.lognormal(0, 0.05, 2000)).astype(float))
    assert counts.with_fitted_error(expected, 2000).model_error == pytest.approx(0.05, rel=0.2)


def test_strengths_are_solved_and_never_negative():
    responses = np.random.default_rng(0).random((3, 50))
    exact = solve_strengths(Counts(np.array([300.0, 0, 20]) @ responses), responses)
    np.testing.assert_allclose(exact, [300, 0, 20], atol=1e-6)
    assert solve_strengths(Counts(np.array([300.0, -5, 20]) @ responses), responses).min() == 0


def test_a_fit_slides_along_a_bound_to_the_best_allowed_line():
    x = np.linspace(1, 2, 30)
    jacobian, readings = np.array([np.ones(30), x]), LeastSquares(3 * x - 1, 0.1)
    end = descend(
        readings,
        lambda line: (line @ jacobian, jacobian),
        np.array([2.0, 0.0]),
        confine=lambda line: np.maximum(line, 0),
    )
    np.testing.assert_allclose(end.parameters, [0, readings.observed @ x / (x @ x)], atol=2e-3)
    spread = covariance(jacobian, readings.weights(end.expected))
    assert spread[1, 1] == pytest.approx(0.1**2 / (30 * x.var()))


def test_fusion_keeps_the_total_and_its_centre():
    fused = fuse(np.array([[0, 0, 0, 3.0], [0.1, 0, 0, 1], [1, 0, 0, 2]]), 0.2)
    np.testing.assert_allclose(fused, [[0.025, 0, 0, 4], [1, 0, 0, 2]])


@pytest.mark.parametrize(
    ("estimate", "is_success"),
    [
        ([[5, 0, 0.9, 28], [0, 0, 0.4, 6]], True),
        ([[5, 0, 0, 20], [0, 0, 0.6, 10]], False),
        ([[5, 0, 0, 31], [0, 0, 0, 10]], False),
        ([[5, 0, 0, 20]], False),
        ([[5, 0, 0, 20], [0, 0, 0, 10], [9, 9, 9, 1]], False),
        ([], False),
    ],
)
def test_the_three_conditions(estimate, is_success):
    truth, sites = [[0, 0, 0, 10], [5, 0, 0, 20]], [[0, 1, 0], [5, 2, 0]]
    assert score(estimate, truth, sites).is_success is is_success


def test_finding_nothing_succeeds_where_there_is_nothing():
    assert score([], [], [[0, 0, 0]]).is_success
