"""Double Q-learning: choosing exploratory actions, and one update from a batch."""

import copy

import numpy as np
import torch
from torch.nn import functional

from agents.grid.networks import QNetwork, RegretNetwork
from radsearch_env.grid.actions import STOP
from training.double_dqn.config import DqnConfig
from training.double_dqn.replay import Transitions

_MAX_GRADIENT_NORM = 2.0


class Learner:
    def __init__(self, network: QNetwork, config: DqnConfig) -> None:
        self.config = config
        self.online, self.target = network, copy.deepcopy(network).requires_grad_(False)
        self.networks = torch.nn.ModuleDict({"online": self.online, "target": self.target})
        self._weights = list(self.online.parameters())
        self._target_weights = list(self.target.parameters())
        self.optimizer = torch.optim.Adam(self._weights, config.learning_rate, fused=True)

    def explore(self, maps: np.ndarray, steps: int, random: np.random.Generator) -> np.ndarray:
        epsilon = np.interp(steps, (0, self.config.epsilon_steps), (1, self.config.epsilon))
        # The regret network learns about stopping from every state, without having to try it.
        choices = (
            STOP if isinstance(self.online, RegretNetwork) else self.online.architecture.actions
        )
        guesses = random.integers(choices, size=len(maps))
        return np.where(random.random(len(maps)) < epsilon, guesses, self.online.best_actions(maps))

    def update(self, batch: Transitions, share_done: float) -> torch.Tensor:
        for group in self.optimizer.param_groups:
            group["lr"] = self.config.learning_rate * min(1.5 * (1 - share_done), 1.0)
        loss = self._loss(batch)
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM, foreach=True)
        self.optimizer.step()
        with torch.no_grad():
            for target, online in zip(self._target_weights, self._weights, strict=True):
                target.lerp_(online, self.config.target_rate)
        return loss.detach()

    @torch.no_grad()
    def future_values(self, batch: Transitions) -> torch.Tensor:
        """The online network picks the next action, and the target network values it."""
        best = self.online(batch.next_maps).argmax(dim=1, keepdim=True)
        goes_on = self.online.tensor(~batch.terminated)[:, None]
        return self.config.gamma * goes_on * self.target(batch.next_maps).gather(1, best)

    def _loss(self, batch: Transitions) -> torch.Tensor:
        network, future = self.online, self.future_values(batch)
        taken, rewards = (
            network.tensor(batch.actions)[:, None],
            network.tensor(batch.rewards).float(),
        )
        if not isinstance(network, RegretNetwork):
            values = network(batch.maps).gather(1, taken)
            return functional.huber_loss(values, rewards.gather(1, taken) + future)
        logits, futures, _ = network.heads(batch.maps)
        is_right = (rewards >= 0).float()
        rightness = functional.binary_cross_entropy_with_logits(logits, is_right, reduction="sum")
        return rightness / len(logits) + functional.huber_loss(futures.gather(1, taken), future)
