"""A stopping rule of your own. To compare it with the built-in ones:

radsearch stopping --stop examples.custom_rule:PeakRule --report report.html
"""

import numpy as np

from agents.catalog import load_agent
from radsearch_env import Verdict, evaluate, read_maps


class PeakRule:
    """Name the hottest cell once enough of its four neighbours are known to be cooler."""

    threshold = 4
    thresholds = (1, 2, 3, 4)

    def update(self, observation):
        readings = read_maps(observation)
        y, x = np.unravel_index(readings.mean_counts.argmax(), readings.mean_counts.shape)
        ruled_out = np.pad((readings.visits > 0) | readings.walls, 1, constant_values=True)
        neighbours = ruled_out[[y, y + 2, y + 1, y + 1], [x + 1, x + 1, x, x + 2]]
        is_hot = readings.mean_counts[y, x] > 1000
        return Verdict(score=neighbours.sum() * is_hot, cell=(x, y))


if __name__ == "__main__":
    report = evaluate(load_agent("dqn"), episodes=200, stop=PeakRule())
    print(f"success {report.success_rate:.1%} in {report.moves_mean:.1f} moves")
