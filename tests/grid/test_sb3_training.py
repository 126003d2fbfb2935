"""Stable-baselines3 trains on the grid."""

from functools import partial

import gymnasium
import numpy as np
import pytest
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.vec_env import SubprocVecEnv

from radsearch_env import evaluate
from radsearch_env.sb3 import GridCnn, GridVecEnv

CNN = {"features_extractor_class": GridCnn}


@pytest.mark.parametrize(
    "make_model",
    [partial(PPO, n_steps=16, n_epochs=1), partial(DQN, buffer_size=500, learning_starts=8)],
)
def test_the_cnn_recipe_trains_on_untouched_maps(make_model):
    env = GridVecEnv(n_envs=4, floor_plan=".....\n..#..\n.....\n.....")
    model = make_model("CnnPolicy", env, policy_kwargs=CNN, seed=0)
    extractor = next(each for each in model.policy.modules() if isinstance(each, GridCnn))
    before, seen = extractor.head[0].weight.clone(), []
    model.learn(128)
    assert not torch.equal(before, extractor.head[0].weight)

    extractor.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0].cpu().numpy()))
    observations = env.reset()
    model.predict(observations, deterministic=True)
    assert np.array_equal(seen[0], observations)


@pytest.mark.filterwarnings("ignore:.*fork")
@pytest.mark.parametrize("in_subprocesses", [True, False])
def test_maskable_ppo_trains_and_never_bumps(in_subprocesses):
    make = partial(gymnasium.make, "radsearch_env:RadSearch/Grid-v0")
    env = SubprocVecEnv([make] * 2, "fork") if in_subprocesses else GridVecEnv(n_envs=2)
    model = MaskablePPO("MlpPolicy", env, n_steps=64, n_epochs=1, seed=0).learn(128)
    env.close()
    masks, actions = model.rollout_buffer.action_masks, model.rollout_buffer.actions.astype(int)
    assert not masks.all() and np.take_along_axis(masks, actions, axis=1).all()


def test_a_saved_model_is_scored_only_when_named_as_such(radsearch, tmp_path):
    env = GridVecEnv("RadSearch/GridReach-v0", 2, observation="egocentric")
    model, path = PPO("MlpPolicy", env, seed=0), tmp_path / "model.zip"
    model.save(path)
    refused = radsearch("evaluate", "--agent", path)
    assert refused.status == 2 and "can run code" in refused.err
    scored = radsearch("evaluate", "--agent", f"sb3-ppo:{path}", "--episodes", 20, "--json")
    assert f'"moves_mean": {evaluate(model, episodes=20).moves_mean},' in scored.out
