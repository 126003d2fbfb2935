"""The settings of a building policy's run."""

from dataclasses import dataclass, field
from typing import Any

from training.hyperparameters import TrainerConfig, tunable


@dataclass(frozen=True)
class SearchConfig(TrainerConfig):
    environment: dict[str, Any] = field(default_factory=dict)
    """Settings for the environment. Unless named here, its floors are of 200-1,500 m², and
    an episode lasts at most 800 s.
    """
    seed: int = 0
    width: int = tunable(32, 1, 1024, "units in each hidden layer")
    risk: float = tunable(0.02, 1e-4, 1, "it stops when it expects no more errors than this")
    learning_rate: float = tunable(8e-3, 0, 1, "Adam's; it falls to 0 at the end")
    steps_an_update: int = tunable(14, 1, 10**6, "steps of the environment for each update")
    starts: int = tunable(4, 1, 1000, "moments of real episodes rehearsed in each update")
    rehearsals: int = tunable(12, 2, 1000, "rehearsals from each of those")
    entropy_bonus: float = tunable(0.02, 0, 10, "keeps the choice of legs varied")
    validation_steps: int = tunable(10_000, 1, 10**12, "the most steps between validations")
    validation_episodes: int = tunable(24, 1, 10**6, "episodes in a validation")
