"""The sampler of Geo-EM-ML's posterior, against sums over every place."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from radsearch_env import PipeScene, locate
from radsearch_env.localization.geo_em_ml import posterior
from radsearch_env.localization.geo_em_ml.settings import Settings
from radsearch_env.localization.geo_em_ml.solver import pose
from radsearch_env.localization.simulation import simulate_survey
from radsearch_env.physics.generators import draw_sources
from radsearch_env.physics.sites import default_sites

SCENE, SITES = PipeScene.default(), default_sites()


def sampled(truth, seed):
    survey = simulate_survey(SCENE, SITES, truth, seed)
    problem = pose(survey, SCENE, Settings(model_error=0.0, background=False))
    estimate = problem.fit(truth, 0.0)
    rng = np.random.default_rng(seed)
    return problem, posterior.sample_posterior(problem, estimate, np.empty((0, 3)), 640, rng).draws[
        ..., :3
    ]


@pytest.mark.parametrize("seed", range(4))
def test_the_draws_of_a_faint_source_follow_its_exact_posterior(seed):
    truth = draw_sources(SCENE, seed, 1, (1.5e5, 1.5e5))
    problem, draws_m = sampled(truth, seed)

    places_m = truth[0, :3] + np.random.default_rng(0).uniform(-0.1, 0.1, (100_000, 3))
    places_m = places_m[SCENE.bores.contains(places_m)]
    responses = problem.response(places_m)
    # With a log-uniform strength integrated out, Poisson counts are multinomial.
    logs = np.log(responses / responses.sum(axis=1, keepdims=True)) @ problem.counts.observed
    weights = np.exp(logs - logs.max())
    mean_m = np.average(places_m, axis=0, weights=weights)
    spread_m = np.average(np.square(places_m - mean_m).sum(axis=1), weights=weights) ** 0.5

    assert np.linalg.norm(draws_m.mean(axis=0) - mean_m) < 0.4 * spread_m
    assert np.linalg.norm(draws_m.std(axis=0)) == pytest.approx(spread_m, rel=0.25)


@pytest.mark.parametrize("seed", range(4))
def test_intervals_span_a_source_that_fits_two_places(seed):
    truth = draw_sources(SCENE, 603)
    result = locate(simulate_survey(SCENE, SITES, truth, 603), SCENE, seed=seed, sampling_steps=20)
    nearest = cdist(truth[:, :3], result.positions).argmin(axis=1)
    misses_m = abs(result.positions[nearest] - truth[:, :3])
    assert (misses_m < 5 * result.position_sds_m[nearest]).all()


def test_sampling_a_few_sources_at_a_time_gives_like_draws(monkeypatch):
    truth = draw_sources(SCENE, 3, 5)
    together_m = sampled(truth, 0)[1]
    monkeypatch.setattr(posterior, "_MOST_TOGETHER", 2)
    apart_m = sampled(truth, 0)[1]
    spreads_m = np.linalg.norm(together_m.std(axis=0), axis=1)
    assert (np.linalg.norm((apart_m - together_m).mean(axis=0), axis=1) < spreads_m).all()
    assert np.linalg.norm(apart_m.std(axis=0), axis=1) == pytest.approx(spreads_m, rel=0.4)
