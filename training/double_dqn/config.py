"""The settings of a DQN run, and its presets."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from agents.plugins import is_plugin
from radsearch_env._plumbing.errors import InputError, check_choice, check_integer
from training.hyperparameters import TrainerConfig, tunable

CHOICES = {
    "task": ["stop", "reach"],
    "rewards": ["told", "experienced"],
    "conditions": ["varied", "plain"],
    "optimizer": ["soap", "adam"],
}
_NO_FLOOR = 1e6


@dataclass(frozen=True)
class DqnConfig(TrainerConfig):
    network: str = "regret"
    """`"regret"`, `"paper"`, or a user's `module:Class`."""
    revision: int = 2
    """Of the built-in network."""
    task: str = "stop"
    """`"stop"` trains on Grid-v0, and `"reach"`, with four actions, on GridReach-v0."""
    rewards: str = "told"
    """`"told"`: the simulator gives the reward of every action. `"experienced"`: of that taken."""
    conditions: str = "varied"
    """`"plain"` trains on `environment` alone, as does any network that fits one size of grid."""
    optimizer: str = "soap"
    environment: dict[str, Any] = field(default_factory=lambda: {"wrong_stop_penalty": 15.0})
    seed: int = 0
    width: int = tunable(128, 1, 4096, "units in each hidden layer of the default network")
    envs: int = tunable(384, 1, 4096, "environments, each stepped once for every update")
    batch_size: int = tunable(512, 1, 65536, "transitions in an update")
    replay_size: int = tunable(150_000, 1, 10**8, "transitions kept, within 2.5 GB")
    learning_rate: float = tunable(2e-3, 0, 1, "it falls to 0 over the last two thirds")
    gamma: float = tunable(0.0, 0, 1, "the discount")
    target_rate: float = tunable(0.02, 0, 1, "how far the target network follows in an update")
    epsilon: float = tunable(0.01, 0, 1, "the final chance of a random action")
    epsilon_steps: int = tunable(20_000, 1, 10**12, "steps over which that chance falls from 1")
    nearness: float = tunable(1.6, 0, 10, "how much more near sources count, when rewards are told")
    largest_loss: float = tunable(_NO_FLOOR, 0, _NO_FLOOR, "rewards below minus this are clipped")
    validation_steps: int = tunable(800_000, 1, 10**12, "the most steps between validations")
    validation_episodes: int = tunable(4000, 1, 10**6, "episodes in a validation")

    when_absent: ClassVar[dict[str, Any]] = {
        "revision": 1,
        "rewards": "told",
        "conditions": "plain",
        "optimizer": "adam",
        "nearness": 0.0,
    }
    """What runs of release 0.1.0 did. But see `is_told`."""

    def __post_init__(self) -> None:
        if not (is_plugin(self.network) or self.network in ("regret", "paper")):
            raise InputError(
                f"unknown network {self.network!r}; choose regret or paper, or name your own as "
                "module:Class, such as examples.own_network:CentredMlp"
            )
        check_integer("revision", self.revision, 1, 2)
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        super().__post_init__()

    @property
    def is_told(self) -> bool:
        """The first revision of the paper's network never was."""
        return self.rewards == "told" and (self.network, self.revision) != ("paper", 1)


PRESETS = {
    "best": DqnConfig(),
    "experienced": DqnConfig(rewards="experienced", gamma=0.5, epsilon=0.05, epsilon_steps=100_000),
    "sparse": DqnConfig(
        rewards="experienced",
        conditions="plain",
        environment={"reward": "sparse", "wrong_stop_penalty": 1.0},
        learning_rate=1e-3,
        gamma=0.95,
        target_rate=0.05,
        epsilon=0.05,
        epsilon_steps=100_000,
    ),
    "paper": DqnConfig(
        network="paper",
        rewards="experienced",
        optimizer="adam",
        environment={},
        envs=32,
        batch_size=32,
        replay_size=2_500_000,
        learning_rate=1e-3,
        gamma=0.9,
        target_rate=0.005,
        epsilon=0.1,
        epsilon_steps=1_000_000,
        validation_episodes=1000,
    ),
    "paper-quick": DqnConfig(
        network="paper",
        environment={"wall_probability": 0.7, "max_moves": 30},
        envs=128,
        batch_size=256,
        learning_rate=5e-3,
        nearness=0.0,
        largest_loss=3.0,
        replay_size=50_000,
        validation_episodes=1000,
    ),
}
