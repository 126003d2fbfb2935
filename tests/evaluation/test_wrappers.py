"""Agents that were trained through wrappers."""

import json
from unittest.mock import Mock

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from sb3_contrib import RecurrentPPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from agents.catalog import load_agent, load_rule
from radsearch_env import InputError, Workers, evaluate

SMALL_PIPES = {"sites": 24, "sources": 1, "max_measurements": 10}


def same(first, second):
    return str(first.outcomes.tolist()) == str(second.outcomes.tolist())


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("dqn", {}),
        ("random", {}),
        ("dqn-reach", {"settings": {"size": 4}}),
        ("dqn", {"suite": "random-spectra", "stop": load_rule("mle-bayes")}),
        ("pipes-sweep", {"settings": SMALL_PIPES, "episodes": 2}),
    ],
)
@pytest.mark.parametrize(
    "wrap", [wrappers.RecordEpisodeStatistics, lambda e: DummyVecEnv([lambda: e])]
)
def test_a_wrapper_that_changes_nothing_changes_no_score(name, options, wrap):
    agent, options = load_agent(name), {"episodes": 30} | options
    assert same(evaluate(agent, **options), evaluate(agent, wrap=wrap, **options))


def test_observations_and_actions_pass_through_and_rewards_do_not():
    class Mirrored:
        def predict(self, negated):
            return 4 - load_agent("gradient").predict(-negated)[0], None

    def wrap(env):
        env = wrappers.TransformObservation(env, np.negative, None)
        env = wrappers.TransformAction(env, lambda action: 4 - action, None)
        return wrappers.TransformReward(env, lambda reward: 100)

    plain = evaluate(load_agent("gradient"), episodes=12)
    assert same(plain, evaluate(Mirrored(), episodes=12, wrap=wrap))
    assert same(
        plain, evaluate(Mirrored(), episodes=12, wrap=wrap, batch_size=6, workers=Workers(2))
    )


def test_a_wrapper_may_end_an_episode_or_mask_its_actions():
    cut = evaluate(load_agent("dqn"), "paper-open", 3, wrap=lambda env: wrappers.TimeLimit(env, 4))
    assert (cut.timeout_rate, cut.moves_mean) == (1, 4)
    options = {"episodes": 1, "settings": SMALL_PIPES, "wrap": lambda e: wrappers.TimeLimit(e, 8)}
    assert evaluate(load_agent("pipes-sweep"), **options).measurements_mean == 8
    no_stop = {"episodes": 3, "wrap": lambda env: ActionMasker(env, lambda _: np.arange(5) < 4)}
    assert evaluate(load_agent("dqn"), **no_stop).timeout_rate == 1


@pytest.mark.parametrize(
    ("wrap", "named"),
    [
        (3, "function"),
        (print, "must return"),
        (lambda _: gymnasium.make("RadSearch/Grid-v0"), "given"),
    ],
)
def test_a_faulty_wrap_is_named(wrap, named):
    with pytest.raises(InputError, match=named):
        evaluate(load_agent("random"), episodes=1, wrap=wrap)


def egocentric():
    return DummyVecEnv([lambda: gymnasium.make("RadSearch/GridReach-v0", observation="egocentric")])


def test_a_normalised_model_always_gets_its_statistics(radsearch, tmp_path):
    envs = VecNormalize(egocentric())
    model = PPO("MlpPolicy", envs, n_steps=64, n_epochs=1, seed=0).learn(128)
    model.save(tmp_path / "model.zip")
    envs.save(file := tmp_path / "statistics.pkl")
    name, options = f"sb3-ppo:{tmp_path / 'model.zip'}", {"episodes": 8}

    by_hand = options | {"settings": {"observation": "egocentric"}}
    expected = evaluate(
        load_agent(name),
        wrap=lambda env: VecNormalize.load(file, DummyVecEnv([lambda: env])),
        **by_hand,
    )
    assert same(expected, evaluate(model, wrap=gymnasium.Wrapper, **by_hand))
    own = {"wrap": lambda env: wrappers.TransformObservation(env, envs.normalize_obs, None)}
    assert same(expected, evaluate(model, **own, **by_hand))
    for agent, wrap, named in (
        (load_agent(name), gymnasium.Wrapper, "--normalize"),
        (load_agent(name), lambda env: VecNormalize(DummyVecEnv([lambda: env])), "a new Vec"),
        (load_agent(name, normalize=file), own["wrap"], "only one"),
    ):
        with pytest.raises(InputError, match=named):
            evaluate(agent, wrap=wrap, **by_hand)
    kept = {"workers": Workers(journal=tmp_path / "journal")}
    assert same(expected, evaluate(load_agent(name, normalize=file), **kept, **options))
    assert same(expected, evaluate(model, **options))
    assert same(expected, evaluate(load_agent(name, normalize=file), **options))
    assert "--normalize" in radsearch("evaluate", "--agent", name).err
    result = radsearch("evaluate", "--agent", name, "--normalize", file, "--episodes", 8, "--json")
    assert json.loads(result.out)["error_mean_m"] == expected.error_mean_m


def test_a_recurrent_model_loads_and_keeps_a_memory_for_each_episode(tmp_path):
    sizes = {"lstm_hidden_size": 8, "net_arch": [8]}
    RecurrentPPO("MlpLstmPolicy", egocentric(), policy_kwargs=sizes, seed=0).save(
        tmp_path / "m.zip"
    )
    agent, options = load_agent(f"sb3-recurrent-ppo:{tmp_path / 'm.zip'}"), {"max_moves": 10}
    assert same(*(evaluate(agent, episodes=6, settings=options, batch_size=n) for n in (6, 1)))


def test_a_model_that_saw_rescaled_observations_is_refused_without_its_wrappers():
    env = gymnasium.make("RadSearch/Grid-v0", observation="egocentric")
    model = PPO("MlpPolicy", wrappers.RescaleObservation(env, np.float32(0), np.float32(10)))
    with pytest.raises(InputError, match="wrap="):
        evaluate(model, episodes=1)


def test_four_actions_that_a_wrapper_defines_do_not_earn_being_told_of_arrival():
    class Stops:
        action_space = gymnasium.spaces.Discrete(4)

        def predict(self, maps):
            return np.full(len(maps), 3), None

    def last_is_stop(env):
        return wrappers.TransformAction(env, [0, 1, 2, 4].__getitem__, Stops.action_space)

    report = evaluate(Stops(), episodes=5, wrap=last_is_stop)
    assert not report.told_of_arrival
    assert report.moves_mean == 0
    assert evaluate(Stops(), episodes=2, wrap=wrappers.RecordEpisodeStatistics).told_of_arrival


def test_being_told_of_arrival_is_decided_once_for_all_lanes():
    class Walks:
        action_space = gymnasium.spaces.Discrete(4)

        def predict(self, maps):
            return np.zeros(len(maps), int), None

    def wraps(episodes):
        wrap = Mock(side_effect=lambda env: env)
        evaluate(Walks(), episodes=episodes, wrap=wrap)
        return wrap.call_count

    assert wraps(5) - wraps(2) == 3
