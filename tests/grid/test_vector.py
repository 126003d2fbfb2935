"""The batched interfaces against Gymnasium's and stable-baselines3's own."""

from functools import partial

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import DummyVecEnv

from radsearch_env import InputError
from radsearch_env.sb3 import GridVecEnv

CASES = [
    ("RadSearch/Grid-v0", {"max_moves": 6}),
    ("RadSearch/GridReach-v0", {"max_moves": 9, "size": 5, "observation": "egocentric"}),
    ("RadSearch/GridSpectra-v0", {"max_moves": 6, "floor_plan": ".#..\n....\n#.#."}),
]
COUNT = 5


def assert_same(ours, theirs):
    np.testing.assert_equal(ours, theirs)
    assert data_equivalence(ours[:-1], theirs[:-1], exact=True)


def unpacked(result):
    """Object arrays of observations can't be compared whole."""
    *values, info = result
    return (*values, info | {"final_obs": list(info.get("final_obs", []))})


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize(("env_id", "settings"), CASES)
def test_native_env_equals_sync_env(env_id, settings, mode):
    native = gymnasium.make_vec(env_id, COUNT, autoreset_mode=mode, **settings)
    sync = gymnasium.make_vec(env_id, COUNT, "sync", {"autoreset_mode": mode}, **settings)
    random = np.random.default_rng(0)
    options = {"walls": [(1, 1), (3, 2)], "start": (0, 1)}
    assert_same(native.reset(seed=7, options=options), sync.reset(seed=7, options=options))
    for step in range(150):
        actions = random.integers(native.single_action_space.n, size=COUNT)
        result = native.step(actions)
        assert_same(unpacked(result), unpacked(sync.step(actions)))
        assert np.array_equal(native.call("action_masks"), sync.call("action_masks"))
        mask = (result[2] | result[3]) & (mode is AutoresetMode.DISABLED)
        mask |= random.random(COUNT) < 0.05
        if mask.any():
            seed = step if step % 2 else None
            resets = (env.reset(seed=seed, options={"reset_mask": mask}) for env in (native, sync))
            assert_same(*resets)


@pytest.mark.parametrize(("env_id", "settings"), CASES)
def test_sb3_env_equals_dummy_env(env_id, settings):
    ours = GridVecEnv(env_id, COUNT, **settings)
    theirs = DummyVecEnv([partial(gymnasium.make, env_id, **settings)] * COUNT)
    for env in (ours, theirs):
        env.seed(3)
        env.set_options([{"start": (0, 1)}, {}, {"intensity": 10}, {}, {}])
    np.testing.assert_equal(ours.reset(), theirs.reset())
    returns, lengths = np.zeros(COUNT), np.zeros(COUNT)
    for actions in np.random.default_rng(0).integers(ours.action_space.n, size=(100, COUNT)):
        result = _, rewards, dones, infos = ours.step(actions)
        returns, lengths = returns + rewards, lengths + 1
        for row in np.flatnonzero(dones):
            assert infos[row].pop("episode") == {"r": returns[row], "l": lengths[row]}
            returns[row] = lengths[row] = 0
        np.testing.assert_equal(result, theirs.step(actions))
        np.testing.assert_equal(ours.reset_infos, theirs.reset_infos)


def test_max_episode_steps_limits_the_native_env():
    env = gymnasium.make_vec("RadSearch/Grid-v0", 2, max_episode_steps=2)
    env.reset(seed=0)
    assert [env.step([0, 0])[3].all() for _ in range(2)] == [False, True]


@pytest.mark.parametrize(
    ("actions", "named"),
    [([0, 5], "action 1.*5"), ([-1, 0], "action 0.*-1"), ([0], "2 whole"), ([0.0, 1.0], "whole")],
)
def test_bad_actions_are_named(actions, named):
    env = gymnasium.make_vec("RadSearch/Grid-v0", 2)
    env.reset(seed=0)
    with pytest.raises(InputError, match=named):
        env.step(actions)


def test_bad_call_order_is_named():
    env = gymnasium.make_vec("RadSearch/Grid-v0", 2, autoreset_mode="Disabled")
    with pytest.raises(InputError, match="before reset"):
        env.step([0, 0])
    with pytest.raises(InputError, match="first reset"):
        env.reset(options={"reset_mask": np.array([True, False])})
    env.reset(seed=0)
    env.step([0, 4])
    with pytest.raises(InputError, match="environment 1 has ended"):
        env.step([0, 0])
