"""Pictures of agents' pipe surveys: one as it is played, and success against what it cost."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from radsearch_cli.plots.animation import save_gif
from radsearch_env.evaluation.pipes import scoring_env, survey_steps
from radsearch_env.evaluation.protocols import Agent
from radsearch_env.evaluation.report import Report

_DPI = 100
_FRAMES_UNTHINNED = 200
_COSTS = {
    "measurements_mean": "Measurements",
    "distance_mean_m": "Distance travelled (m)",
    "dose_mean_usv": "Dose (µSv)",
}


def success_against_costs(curves: Mapping[str, Sequence[Report]]) -> Figure:
    """A line for each agent through its reports, with their 95% intervals."""
    figure = Figure(figsize=(11, 4), layout="constrained")
    panels = figure.subplots(1, len(_COSTS), sharey=True)
    for axes, (cost, label) in zip(panels, _COSTS.items(), strict=True):
        for number, (name, reports) in enumerate(curves.items()):
            rates = np.array([report.success_rate for report in reports])
            bounds = np.array([report.intervals["success_rate"] for report in reports])
            axes.errorbar(
                [report[cost] for report in reports],
                rates,
                abs(bounds.T - rates),
                marker="osD^v"[number % 5],
                markersize=4,
                elinewidth=0.7,
                label=name.replace("$", r"\$"),
            )
        axes.set(xlabel=f"{label}, mean", xlim=(0, None), ylim=(0, 1.02))
        axes.grid(alpha=0.3)
        axes.spines[["top", "right"]].set_visible(False)
    panels[0].set_ylabel("Success")
    panels[0].yaxis.set_major_formatter(PercentFormatter(1, 0))
    lines, names = panels[0].get_legend_handles_labels()
    figure.legend(lines, names, loc="outside upper center", ncols=4, frameon=False)
    return figure


def film_survey(agent: Agent, name: str, settings: dict[str, Any], seed: int, path: Path) -> str:
    """Write one episode as a GIF, and return its verdict."""
    env, verdict = scoring_env(settings, "rgb_array"), ""

    def frames() -> Iterator[Figure]:
        nonlocal verdict
        for _, info in survey_steps(agent, env, seed):
            if "estimate" in info:
                verdict = _describe(info)
                yield _titled(env.render(), f"{name}: {verdict[0].lower()}{verdict[1:]}")
            elif info["measurements"] % (1 + info["measurements"] // _FRAMES_UNTHINNED) == 0:
                yield _titled(env.render(), name)

    save_gif(frames(), path, 1000 // env.metadata["render_fps"])
    return verdict


def _titled(picture: np.ndarray, title: str) -> Figure:
    height, width = picture.shape[:2]
    figure = Figure(figsize=(width / _DPI, height / _DPI + 0.3), dpi=_DPI)
    figure.figimage(picture, zorder=-1)
    figure.text(0.028, 0.98, title, size=13, weight="bold", va="top", parse_math=False)
    return figure


def _describe(info: Mapping[str, Any]) -> str:
    found, true, extra = info["found"], len(info["truth"]), len(info["estimate"]) - info["found"]
    wrong = f", with {extra} wrong," if extra else ""
    return f"Found {found} of {true} sources{wrong} in {info['measurements']} measurements"
