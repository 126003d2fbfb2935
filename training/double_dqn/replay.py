"""Collecting transitions from a vector environment, and replaying them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from gymnasium.vector import AutoresetMode

from radsearch_env.grid.vector import GridVectorEnv


class Transitions(NamedTuple):
    maps: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    """What each action would have earned, the one taken among them."""
    next_maps: np.ndarray
    terminated: np.ndarray
    """False at a timeout, so that learning bootstraps through it."""


def collect(
    env: GridVectorEnv, policy: Callable[[np.ndarray], np.ndarray], seed: int
) -> Iterator[Transitions]:
    """Yield the transitions of each step, without end. None of them spans a reset."""
    maps, _ = env.reset(seed=seed)
    is_resetting = np.zeros(env.num_envs, bool)
    while True:
        actions, rewards = policy(maps), env.batch.action_rewards()
        following, _, terminated, truncated, info = env.step(actions)
        ended, next_maps = terminated | truncated, following
        if "final_obs" in info:
            next_maps = following.copy()
            next_maps[ended] = np.stack(info["final_obs"][ended])
        columns = maps, actions, rewards, next_maps, terminated
        yield Transitions(*(column[~is_resetting] for column in columns))

        maps = following
        if env.autoreset_mode is AutoresetMode.NEXT_STEP:
            is_resetting = ended
        elif env.autoreset_mode is AutoresetMode.DISABLED:
            maps, _ = env.reset(options={"reset_mask": ended})


class Replay:
    """The latest transitions: `capacity` of them, or as many as fit in `max_bytes`."""

    def __init__(self, capacity: int, max_bytes: int = 500_000_000) -> None:
        self._capacity, self._max_bytes = capacity, max_bytes
        self._columns: list[np.ndarray] = []
        self._added = 0

    def __len__(self) -> int:
        return min(self._added, self._capacity)

    def add(self, transitions: Transitions) -> None:
        if not self._columns:
            row_bytes = sum(column[0].nbytes for column in transitions)
            self._capacity = min(self._capacity, self._max_bytes // row_bytes)
            self._columns = [
                np.empty((self._capacity, *column.shape[1:]), column.dtype)
                for column in transitions
            ]
        rows = (self._added + np.arange(len(transitions.actions))) % self._capacity
        for stored, column in zip(self._columns, transitions, strict=True):
            stored[rows] = column
        self._added += len(rows)

    def sample(self, count: int, random: np.random.Generator) -> Transitions:
        rows = random.integers(len(self), size=count)
        return Transitions(*(column[rows] for column in self._columns))
