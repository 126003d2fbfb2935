"""The agent that follows a trained Q-network."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Discrete

from agents.checkpoint import read_checkpoint
from agents.grid.base import GridAgent
from agents.grid.networks import Architecture, QNetwork


class DqnAgent(GridAgent):
    def __init__(self, network: QNetwork) -> None:
        self.network = network
        self.action_space = Discrete(network.architecture.actions)

    @staticmethod
    def load(folder: Path) -> "DqnAgent":
        card, weights = read_checkpoint(folder)
        return _rebuild(Architecture(**card["architecture"]), weights)

    def __reduce__(self) -> tuple[Any, ...]:
        # Tensors pickle differently in each process, which would hide finished work from a rerun.
        weights = {name: each.cpu().numpy() for name, each in self.network.state_dict().items()}
        return _rebuild, (self.network.architecture, weights)

    def choose(self, maps: np.ndarray, has_spectra: bool) -> np.ndarray:
        return self.network.best_actions(maps)


def _rebuild(architecture: Architecture, weights: dict[str, Any]) -> DqnAgent:
    # Building draws initial weights, which must not move the caller's random stream.
    with torch.random.fork_rng(devices=[]):
        network = architecture.build()
    network.load_state_dict({name: torch.as_tensor(each) for name, each in weights.items()})
    return DqnAgent(network)
