"""The settings of an arena policy's run."""

from dataclasses import dataclass, field
from typing import Any

from radsearch_env._plumbing.errors import check_integer
from radsearch_env.arena.rules import MOST_DRAWN_OBSTACLES
from training.hyperparameters import TrainerConfig, tunable

_MOST_UNITS = 20_000_000
"""An update of this size takes a few gigabytes."""


@dataclass(frozen=True)
class PolicyConfig(TrainerConfig):
    environment: dict[str, Any] = field(default_factory=dict)
    """Settings for every environment. Unless named here, there are 0 to 7 obstacles."""
    seed: int = 0
    width: int = tunable(32, 1, 1024, "units in each hidden layer")
    memory_width: int = tunable(8, 1, 1024, "units of memory for each heading")
    envs: int = tunable(256, 1, 4096, "environments")
    rollout_steps: int = tunable(32, 1, 256, "steps of each environment between updates")
    imitation_steps: int = tunable(
        160_000, 0, 10**9, "steps taught by the planner, or half the run"
    )
    imitation_rate: float = tunable(1e-2, 0, 1, "Adam's learning rate while imitating")
    learning_rate: float = tunable(8e-4, 0, 1, "Adam's in PPO; it falls to 0 at the end")
    epochs: int = tunable(2, 1, 100, "passes over each rollout")
    gamma: float = tunable(0.98, 0, 1, "the discount")
    gae_lambda: float = tunable(
        0.7, 0, 1, "how far an advantage trusts later steps over the critic"
    )
    validation_steps: int = tunable(1_000_000, 1, 10**12, "the most steps between validations")
    validation_episodes: int = tunable(2000, 1, 10**6, "episodes in a validation")

    def __post_init__(self) -> None:
        super().__post_init__()
        units = self.envs * self.rollout_steps * (self.width + self.memory_width)
        check_integer("envs × rollout_steps × (width + memory_width)", units, 1, _MOST_UNITS)

    @property
    def settings(self) -> dict[str, Any]:
        return {"obstacles": (0, MOST_DRAWN_OBSTACLES)} | self.environment
