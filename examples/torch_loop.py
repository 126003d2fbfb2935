"""A plain torch policy gradient on the native vector environment. Argument: steps."""

import sys

import gymnasium
import torch
from torch import nn

from radsearch_env import evaluate

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
torch.set_num_threads(1)
torch.manual_seed(0)

envs = gymnasium.make_vec(
    "RadSearch/GridReach-v0", 256, observation="egocentric", autoreset_mode="SameStep"
)
inputs = envs.single_observation_space.shape[0]
policy = nn.Sequential(nn.Linear(inputs, 128), nn.ReLU(), nn.Linear(128, 4))
optimizer = torch.optim.Adam(policy.parameters(), 3e-3)

observations, _ = envs.reset(seed=0)
for _ in range(steps // envs.num_envs):
    choices = torch.distributions.Categorical(logits=policy(torch.from_numpy(observations)))
    actions = choices.sample()
    observations, rewards, terminated, truncated, infos = envs.step(actions.numpy())
    # Each move is rewarded at once, so this needs no returns.
    advantages = torch.from_numpy(rewards - rewards.mean())
    loss = -(advantages * choices.log_prob(actions) + 0.1 * choices.entropy()).mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


class Navigator:
    # The spaces tell the evaluator what to show this agent, and that it has no stop action.
    observation_space = envs.single_observation_space
    action_space = envs.single_action_space

    def predict(self, observation, state=None, episode_start=None, deterministic=True):
        return policy(torch.from_numpy(observation)).argmax(dim=-1).numpy(), None


report = evaluate(Navigator(), suite="random-wall", episodes=200)
print(f"success {report.success_rate:.1%} in {report.moves_mean:.1f} moves")
