"""What the grid agents have in common."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from radsearch_env.evaluation.suites import DEFAULT_SUITE
from radsearch_env.grid.maps import maps_of


class GridAgent(ABC):
    """An agent whose action follows from the maps alone, which hold the whole search so far."""

    suite = DEFAULT_SUITE
    stateless = True
    """Lets the evaluator leave finished episodes out of the batch."""

    def predict(
        self,
        observation: Any,
        state: Any = None,
        episode_start: Any = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, None]:
        """Choose an action for one observation, or for each of a batch, as SB3 models do."""
        maps, is_batch = maps_of(observation)
        actions = self.choose(maps, has_spectra=isinstance(observation, dict))
        return (actions if is_batch else actions[0]), None

    @abstractmethod
    def choose(self, maps: np.ndarray, has_spectra: bool) -> np.ndarray:
        """The action for each of a checked batch of maps."""
