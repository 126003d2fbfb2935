"""MaskablePPO on the pipes, with the dense reward and then the real solver. Argument: steps."""

import sys

import gymnasium
import torch
from sb3_contrib import MaskablePPO

from radsearch_env import evaluate

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 100_000
torch.set_num_threads(1)

settings = {"max_measurements": 67}
env = gymnasium.make("RadSearch/Pipes-v0", reward="dense", **settings)
model = MaskablePPO("MlpPolicy", env, n_steps=512, batch_size=256, n_epochs=4, seed=0)
model.learn(steps)

report = evaluate(model, suite="pipes", episodes=10, settings=settings)
print(f"success {report.success_rate:.0%} in {report.measurements_mean:.0f} measurements")
