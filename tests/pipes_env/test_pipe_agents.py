"""The four pipe agents, which see only observations."""

import pickle

import gymnasium
import joblib
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from agents.catalog import load_agent
from radsearch_env import InputError, PipeScene, evaluate
from radsearch_env.pipes.env import PipesEnv

NAMES = ["pipes-random", "pipes-sweep", "pipes-planner", "pipes-policy"]
DEVELOPMENT_SEED = 77


def sites_of(name, seed=0, **settings):
    agent, env = load_agent(name), PipesEnv(reward="dense", **settings)
    rows, has_ended = env.reset(seed=seed)[0], False
    while not has_ended:
        rows, _, has_ended, _, _ = env.step(agent.predict(rows)[0])
    return env.episode.route[1:]


@pytest.mark.parametrize("name", NAMES)
def test_an_action_follows_from_the_observation_alone(name):
    agent, env, seen, actions = load_agent(name), PipesEnv(scene="random", sites=40), [], []
    fingerprint = joblib.hash(agent)
    rows, _ = env.reset(seed=0)
    for _ in range(8):
        seen.append(rows)
        actions.append(agent.predict(rows)[0])
        assert env.action_masks()[actions[-1]]
        rows = env.step(actions[-1])[0]
    twin = pickle.loads(pickle.dumps(agent))
    assert twin.predict(np.stack(seen[::-1]))[0].tolist() == actions[::-1]
    assert joblib.hash(agent) == fingerprint


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(
    "settings",
    [
        {"sites": 1, "max_measurements": 3},
        {"sites": 20, "strengths": (1, 1), "time_cost": 0},
        {"sites": 20, "strengths": (1e9, 1e12), "background_cps": 1e8, "dwell_s": 1e3},
    ],
)
def test_extreme_surveys_end_without_a_repeat(name, settings):
    sites = sites_of(name, **settings)
    assert 0 < len(sites) == len(set(sites))


def test_the_sweep_covers_more_evenly_and_travels_less_than_random():
    places = PipesEnv().sites
    swept, drawn = (places[sites_of(name, max_measurements=40)] for name in NAMES[1::-1])
    assert len(swept) == len(drawn) == 40
    assert cdist(places, swept).min(axis=1).max() < 0.4 < cdist(places, drawn).min(axis=1).max()
    lengths = [np.linalg.norm(np.diff(route, axis=0), axis=1).sum() for route in (swept, drawn)]
    assert lengths[0] < lengths[1] / 2


@pytest.mark.parametrize(
    ("name", "scene"), [("pipes-planner", "random"), ("pipes-policy", "default")]
)
def test_adaptive_agents_succeed_and_stop_by_themselves(name, scene):
    report = evaluate(load_agent(name), "pipes", 3, DEVELOPMENT_SEED, settings={"scene": scene})
    assert report.success_rate > 0.6 and report.measurements_mean < 140


@pytest.mark.parametrize("name", NAMES[2:])
def test_adaptive_agents_work_on_a_mesh(name, tmp_path):
    trimesh = pytest.importorskip("trimesh")
    pytest.importorskip("embreex")
    trimesh.creation.annulus(0.05, 0.055, height=1.0).export(tmp_path / "tube.stl")
    scene = PipeScene.default().replace(mesh=tmp_path / "tube.stl", pipes=None)
    env = PipesEnv(scene=scene, sites=40, max_measurements=20, reward="dense", time_cost=0)
    agent, earned, has_ended = load_agent(name), 0, False
    rows, _ = env.reset(seed=0, options={"sources": [[0.01, 0, 0.3, 1e6]]})
    while not has_ended:
        rows, reward, has_ended, _, _ = env.step(agent.predict(rows)[0])
        earned += reward
    assert earned > 0.8


@pytest.mark.parametrize("name", NAMES)
def test_other_observations_are_refused(name):
    maps = gymnasium.make("RadSearch/Grid-v0").reset(seed=0)[0]
    rows = PipesEnv(sites=20).reset(seed=0)[0]
    for observation in (maps, {"maps": maps}, rows[:, 1:], rows * np.nan, rows * 0):
        with pytest.raises(InputError, match="needs observations of RadSearch/Pipes-v0"):
            load_agent(name).predict(observation)


@pytest.mark.parametrize("name", NAMES)
def test_any_action_mask_is_obeyed(name):
    agent, env, rng = load_agent(name), PipesEnv(sites=12, reward="dense"), np.random.default_rng(0)
    rows, has_ended = env.reset(seed=0)[0], False
    while not has_ended:
        own = env.action_masks()
        action = agent.predict(rows, action_masks=own)[0]
        assert action == agent.predict(rows)[0]
        masks = np.vstack([np.eye(13, dtype=bool), rng.random((8, 13)) < 0.3, ~own])
        masks = masks[masks.any(axis=1)]
        actions = agent.predict(np.stack([rows] * len(masks)), action_masks=masks)[0]
        assert masks[np.arange(len(masks)), actions].all()
        rows, _, has_ended, _, _ = env.step(action)
    assert agent.predict(rows, action_masks=np.arange(13) < 12)[0] < 12
    for bad in (np.ones(12, bool), np.ones((2, 13), bool), np.zeros(13, bool)):
        with pytest.raises(InputError, match="action_masks"):
            agent.predict(rows, action_masks=bad)


def survey_ends(agent, seed, **settings):
    env = gymnasium.make("RadSearch/Pipes-v0", reward="dense", **settings)
    (rows, info), has_ended = env.reset(seed=seed), False
    while not has_ended:
        rows, _, has_ended, _, info = env.step(agent.predict(rows)[0])
    return info


def test_the_policy_stops_once_its_risk_has_settled_unless_told_not_to():
    agent = load_agent("pipes-policy")
    hasty = survey_ends(agent, 0)["measurements"]
    agent.settled_risk = 0
    assert 64 <= hasty < survey_ends(pickle.loads(pickle.dumps(agent)), 0)["measurements"]
