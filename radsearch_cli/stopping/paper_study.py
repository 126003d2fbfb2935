"""The experiments behind the figures of Romanchek and Abbaszadeh (2021)."""

from typing import NamedTuple

import numpy as np

from agents.belief.anomaly import AnomalyDetector
from agents.catalog import load_agent
from agents.stopping.bayesian import MleBayesRule
from radsearch_env.evaluation.api import compare_rules
from radsearch_env.evaluation.outcomes import Trial
from radsearch_env.evaluation.recording import Recording, record_episode
from radsearch_env.evaluation.report import Report
from radsearch_env.evaluation.separation import Separation, separate_counts
from radsearch_env.evaluation.suites import SUITES, Purpose, episode_seeds

_REQUIREMENTS_M = (None, 6, 5, 4, 3, 2, 1, 0)


class PaperStudy(NamedTuple):
    path: Recording
    likelihood_maps: list[np.ndarray]
    """One for each observation of `path`."""
    separations: list[Separation]
    by_requirement: dict[int | None, Report]


def paper_study(seed: int, episodes: int = 50) -> PaperStudy:
    """`mle-bayes` at 0.9, guided by the CNN navigator, in the paper's test scenario."""
    navigator, suite = load_agent("dqn-reach"), SUITES["paper-spectra"]
    seeds = episode_seeds(Purpose.EVALUATION, seed, episodes)

    # As in the paper, the maps along a path are from gross counts.
    path, rule = record_episode(navigator, "paper-open", seed=seed), MleBayesRule()
    maps = []
    for observation in path.observations:
        rule.update(observation)
        maps.append(rule.belief)

    trials = [Trial(MleBayesRule(within=within_m), [0.9]) for within_m in _REQUIREMENTS_M]
    reports = [each[0] for each in compare_rules(navigator, suite, seeds, trials)]
    separations = separate_counts(navigator, suite, seeds, AnomalyDetector)
    return PaperStudy(path, maps, separations, dict(zip(_REQUIREMENTS_M, reports, strict=True)))
