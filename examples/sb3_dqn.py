"""Stable-baselines3's DQN on the maps, with the fast VecEnv and the CNN. Argument: steps."""

import sys

import torch
from stable_baselines3 import DQN

from radsearch_env import evaluate
from radsearch_env.sb3 import GridCnn, GridVecEnv

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 300_000
torch.set_num_threads(1)

model = DQN(
    "CnnPolicy",
    GridVecEnv("RadSearch/Grid-v0", n_envs=64, wrong_stop_penalty=5),
    policy_kwargs={"features_extractor_class": GridCnn},
    buffer_size=100_000,  # the default would take 2.4 GB
    train_freq=1,
    batch_size=128,
    gamma=0.7,
    learning_rate=1e-3,
    target_update_interval=5000,
    seed=0,
)
model.learn(steps)

report = evaluate(model, suite="random-wall", episodes=200)
print(f"success {report.success_rate:.1%} in {report.moves_mean:.1f} moves")
