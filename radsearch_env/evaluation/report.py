"""The figures that sum up an evaluation."""

import csv
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from radsearch_env.evaluation.intervals import (
    Interval,
    mean_interval,
    quantile_interval,
    rate_interval,
)
from radsearch_env.evaluation.outcomes import CLEAR, LOCATED, TIMEOUT

FORMAT_VERSION = 1


@dataclass
class Report:
    """Figures by name, as `report.success_rate` or `report["success_rate"]`.

    A figure is None where it does not apply. `outcomes` has a record for each episode.
    """

    suite: str
    outcomes: np.ndarray = field(repr=False)
    figures: dict[str, Any] = field(default_factory=dict)
    intervals: dict[str, Interval | None] = field(default_factory=dict, repr=False)
    """The 95% confidence interval of each figure that has one."""

    def __getattr__(self, name: str) -> Any:
        if name != "episodes" and name not in vars(self).get("figures", ()):
            raise AttributeError(f"a report has no {name!r}")
        return self[name]

    def __getitem__(self, name: str) -> Any:
        return self.to_dict()[name]

    def to_dict(self) -> dict[str, Any]:
        head = {"format_version": FORMAT_VERSION, "suite": self.suite}
        return head | {"episodes": len(self.outcomes), **self.figures, "intervals": self.intervals}

    def write_csv(self, path: str | Path) -> None:
        """Write a row for each episode. Cells that don't apply are empty."""
        with Path(path).open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow(["episode", *(self.outcomes.dtype.names or ())])
            for number, row in enumerate(self.outcomes.tolist()):
                writer.writerow([number, *(value if value == value else "" for value in row)])

    def add_rate(self, name: str, hits: np.ndarray) -> Self:
        if not hits.size:
            return self._add(name, None, None)
        return self._add(name, float(hits.mean()), rate_interval(int(hits.sum()), hits.size))

    def add_mean(self, name: str, values: np.ndarray) -> Self:
        return self._add(name, float(values.mean()) if values.size else None, mean_interval(values))

    def add_quantile(self, name: str, values: np.ndarray, share: float) -> Self:
        if not values.size:
            return self._add(name, None, None)
        return self._add(name, float(np.quantile(values, share)), quantile_interval(values, share))

    def _add(self, name: str, value: float | None, interval: Interval | None) -> Self:
        self.figures[name], self.intervals[name] = value, interval
        return self


def grid_report(suite: str, outcomes: np.ndarray, tolerance_m: float = 0.0) -> Report:
    """Moves and errors cover every episode, timeouts and wrong stops included."""
    has_source = ~np.isnan(outcomes["source_x"])
    present, absent = outcomes[has_source], outcomes[~has_source]
    return (
        Report(suite, outcomes, {"tolerance_m": tolerance_m})
        .add_rate("success_rate", outcomes["is_success"])
        .add_rate("exact_cell_rate", present["is_success"] & (present["error_m"] == 0))
        .add_mean("moves_mean", outcomes["moves"])
        .add_quantile("moves_median", outcomes["moves"], 0.5)
        .add_quantile("moves_p95", outcomes["moves"], 0.95)
        .add_mean("shortest_mean", present["shortest"])
        .add_mean("error_mean_m", present["error_m"])
        .add_quantile("error_median_m", present["error_m"], 0.5)
        .add_quantile("error_p95_m", present["error_m"], 0.95)
        .add_rate("timeout_rate", outcomes["ending"] == TIMEOUT)
        .add_rate("miss_rate", present["ending"] == CLEAR)
        .add_rate("false_alarm_rate", absent["ending"] == LOCATED)
    )
