"""The pictures in the stopping report."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from radsearch_cli.plots.grid_episode import belief_panel, shares_of
from radsearch_cli.stopping.paper_study import PaperStudy
from radsearch_cli.stopping.sweep import Curve, Sweep
from radsearch_env.grid.maps import read_maps


def error_against_moves(sweep: Sweep) -> Figure:
    figure, (left, right) = _figure(2)
    for curve, style in _styled(sweep):
        moves = _series(curve, "moves_mean")
        left.plot(moves, _series(curve, "error_mean_m"), **style)
        right.plot(moves, 1 - _series(curve, "success_rate"), **style)
    left.set(xlabel="Mean moves", ylabel="Mean error (m)", ylim=(0, None))
    right.set(xlabel="Mean moves", ylabel="Wrong or timed out")
    _log_rates(right)
    for axes in (left, right):
        axes.set_xscale("symlog", linthresh=1)
        axes.set_xticks(ticks := [2, 3, 5, 7, 10, 15, 20, 30, 50, 100], map(str, ticks))
        axes.autoscale(axis="x")
    return _with_legend(figure, left)


def stated_against_actual(sweep: Sweep) -> Figure:
    figure, (axes,) = _figure(1)
    axes.axline((1, 1), slope=1, color="grey", linestyle=":", label="as stated")
    for curve, style in _styled(sweep):
        if curve.states_confidence:
            actual = _series(curve, "success_rate")
            bounds = np.array([point.report.intervals["success_rate"] for point in curve.points])
            stated = np.array([point.threshold for point in curve.points])
            axes.errorbar(stated, actual, abs(bounds.T - actual), capsize=3, **style)
    axes.set(xlabel="Stated confidence", ylabel="Actually right")
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_formatter(PercentFormatter(1, 0))
    return _with_legend(figure, axes)


def false_alarms_and_misses(sweep: Sweep) -> Figure:
    figure, (left, right) = _figure(2)
    for curve, style in _styled(sweep):
        absent = [point.without_source for point in curve.points]
        moves = [report.moves_mean for report in absent]
        left.plot(moves, [report.false_alarm_rate for report in absent], **style)
        right.plot(_series(curve, "moves_mean"), _series(curve, "miss_rate"), **style)
    left.set(xlabel="Mean moves, with no source", ylabel="False alarms")
    right.set(xlabel="Mean moves, with a source", ylabel="Declared clear by mistake")
    for axes in (left, right):
        _log_rates(axes)
    return _with_legend(figure, left)


def likelihood_maps(study: PaperStudy) -> Figure:
    steps = [read_maps(observation) for observation in study.path.observations]
    figure, panels = _figure(4, height_in=2.9)
    for axes, move in zip(panels, np.minimum((1, 3, 6, 10), len(steps) - 1), strict=True):
        panel = belief_panel(axes, steps[0].walls, study.path.outcome)
        panel.show(shares_of(study.likelihood_maps[move]), steps[: move + 1])
        axes.set_title(f"Move {move}")
        axes.grid(False)
        axes.label_outer()
    figure.colorbar(panel.image, ax=panels, label="Likelihood", shrink=0.8)
    return figure


def count_separation(study: PaperStudy) -> Figure:
    first_alarm, true, estimated = study.separations[0]
    figure, (axes,) = _figure(1)
    steps = np.arange(1, len(true) + 1)
    axes.plot(steps, true.sum(axis=1), "ko-", linewidth=1, label="total")
    for column, (name, style) in enumerate((("source", "rs"), ("background", "bD"))):
        axes.plot(steps, true[:, column], f"{style}-", alpha=0.4, label=f"{name}, true")
        axes.plot(steps, estimated[:, column], f"{style}--", mfc="none", label=f"{name}, estimated")
    axes.axvline(first_alarm, color="grey", linestyle=":", label="first alarm")
    axes.set_yscale("symlog", linthresh=10)
    axes.set(xlabel="Spectrum", ylabel="Counts", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _with_legend(figure, axes)


def boxes_by_requirement(study: PaperStudy) -> Figure:
    figure, panels = _figure(2)
    labels = ["none" if within_m is None else str(within_m) for within_m in study.by_requirement]
    for axes, (column, name) in zip(
        panels, (("error_m", "Error (m)"), ("moves", "Moves")), strict=True
    ):
        samples = [report.outcomes[column] for report in study.by_requirement.values()]
        axes.boxplot(samples, tick_labels=labels, showmeans=True, meanprops={"marker": "x"})
        axes.set(xlabel="Distance requirement (m)", ylabel=name)
    return figure


def _figure(columns: int, height_in: float = 3.8) -> tuple[Figure, list[Axes]]:
    figure = Figure((10.5, height_in), layout="constrained")
    panels = list(figure.subplots(1, columns, squeeze=False)[0])
    for axes in panels:
        axes.grid(alpha=0.25)
    return figure, panels


def _styled(sweep: Sweep) -> Iterator[tuple[Curve, dict[str, Any]]]:
    for index, curve in enumerate(sweep.curves):
        marker = "osD^v<>P"[index % 8]
        yield curve, {"color": f"C{index}", "marker": marker, "ms": 5, "label": curve.name}


def _series(curve: Curve, figure: str) -> np.ndarray:
    return np.array([point.report[figure] for point in curve.points], float)


def _log_rates(axes: Axes) -> None:
    axes.set_yscale("symlog", linthresh=0.01, linscale=0.6)
    axes.set_yticks([0, 0.01, 0.03, 0.1, 0.3, 1], ["0", "1%", "3%", "10%", "30%", "100%"])
    axes.set_ylim(-0.001, 1.3)


def _with_legend(figure: Figure, axes: Axes) -> Figure:
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right upper", frameon=False)
    return figure
