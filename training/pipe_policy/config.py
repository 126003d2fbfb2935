"""The settings of a pipe policy's run."""

from dataclasses import dataclass, field
from typing import Any

from training.hyperparameters import TrainerConfig, tunable


@dataclass(frozen=True)
class PolicyConfig(TrainerConfig):
    environment: dict[str, Any] = field(default_factory=dict)
    """Settings for every environment. Unless named here, the scene and the budget vary."""
    seed: int = 0
    width: int = tunable(32, 1, 1024, "units in each hidden layer")
    envs: int = tunable(8, 1, 64, "environments")
    imitation_steps: int = tunable(15_000, 0, 10**9, "steps taught by the planner, or half the run")
    imitation_rate: float = tunable(3e-3, 0, 1, "Adam's learning rate while imitating")
    learning_rate: float = tunable(5e-4, 0, 1, "Adam's in PPO; it falls to 0 at the end")
    rollout_steps: int = tunable(128, 2, 4096, "steps of each environment between PPO's updates")
    epochs: int = tunable(3, 1, 100, "PPO's passes over each rollout")
    gamma: float = tunable(0.9, 0, 1, "the discount")
    validation_steps: int = tunable(30_000, 1, 10**12, "the most steps between validations")
    validation_episodes: int = tunable(48, 1, 10**6, "episodes in a validation")
