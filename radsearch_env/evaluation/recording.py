"""One episode of a suite, kept step by step for pictures."""

from typing import Any, NamedTuple

import numpy as np

from radsearch_env.evaluation.api import find_suite, threshold_of
from radsearch_env.evaluation.outcomes import Trial, agent_outcomes, rule_outcomes
from radsearch_env.evaluation.protocols import Agent, StoppingRule
from radsearch_env.evaluation.search import Search
from radsearch_env.evaluation.suites import evaluation_seed


class Recording(NamedTuple):
    observations: list[Any]
    """One from the reset, and one after each move."""
    outcome: np.void


def record_episode(
    agent: Agent,
    suite: str,
    episode: int = 0,
    seed: int = 0,
    stop: StoppingRule | None = None,
    settings: dict[str, Any] | None = None,
) -> Recording:
    """Replay the episode that has this number in `evaluate`'s outcomes."""
    seeds = [evaluation_seed(seed, episode)]
    search = Search(agent, find_suite(suite, settings), seeds, agent_stops=stop is None)
    observations = []

    def keep() -> None:
        if search.batch.episodes["measured"][0]:
            observations.append(search.batch.observe(0))

    if stop is None:
        return Recording(observations, agent_outcomes(search, keep)[0])
    outcomes = rule_outcomes(search, [Trial(stop, [threshold_of(stop)])], keep)
    return Recording(observations, outcomes[0][0, 0])
