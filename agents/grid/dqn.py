"""The agent that follows a trained Q-network."""

from pathlib import Path
from typing import Self

import numpy as np
from gymnasium.spaces import Discrete

from agents.checkpoint import read_checkpoint
from agents.grid.base import GridAgent
from agents.grid.networks import Architecture, QNetwork


class DqnAgent(GridAgent):
    def __init__(self, network: QNetwork) -> None:
        self.network = network
        self.action_space = Discrete(network.architecture.actions)

    @classmethod
    def load(cls, folder: Path) -> Self:
        card, weights = read_checkpoint(folder)
        network = Architecture(**card["architecture"]).build()
        network.load_state_dict(weights)
        return cls(network)

    def choose(self, maps: np.ndarray, has_spectra: bool) -> np.ndarray:
        return self.network.best_actions(maps)
