"""A grid episode, frame by frame: the readings, the belief and the spectrum."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from radsearch_env.evaluation.outcomes import CLEAR, LOCATED
from radsearch_env.evaluation.protocols import StoppingRule
from radsearch_env.evaluation.recording import Recording
from radsearch_env.grid.maps import Readings, read_maps
from radsearch_env.physics.spectra import CHANNELS, KEV_PER_CHANNEL

_FLOOR, _WALL, _PATH, _SOURCE = "#f6f6f2", "#3e4450", "#1e64dc", "#14a05a"


class GridPanel:
    """A map of the grid under its walls, the detector's path and the source."""

    def __init__(
        self, axes: Axes, walls: np.ndarray, outcome: np.void, colours: str, norm: Normalize
    ) -> None:
        axes.set(facecolor=_FLOOR, xlabel="x (m)", ylabel="y (m)")
        for axis in (axes.xaxis, axes.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
        self.image = axes.imshow(np.full(walls.shape, np.nan), colours, norm, origin="lower")
        solid = colormaps["gray"].with_extremes(over=_WALL)
        axes.imshow(np.where(walls, 2, np.nan), solid, vmin=0, vmax=1, origin="lower")
        (self._path,) = axes.plot([], [], color=_PATH, linewidth=1.5)
        (self._detector,) = axes.plot([], [], "o", mec=_PATH, mfc="none", mew=2, ms=15)
        axes.plot(outcome["source_x"], outcome["source_y"], "*", mfc=_SOURCE, mec="white", ms=14)

    def show(self, values: np.ndarray, so_far: Sequence[Readings]) -> None:
        self.image.set_data(values)
        self._path.set_data([each.x for each in so_far], [each.y for each in so_far])
        self._detector.set_data([so_far[-1].x], [so_far[-1].y])


def belief_panel(axes: Axes, walls: np.ndarray, outcome: np.void) -> GridPanel:
    return GridPanel(axes, walls, outcome, "Purples", LogNorm(1e-3, 1, clip=True))


def shares_of(belief: np.ndarray) -> np.ndarray:
    """A rule's map as `belief_panel` shows it: scaled down if it sums to more than 1."""
    return (belief / max(belief.sum(), 1.0)).clip(1e-9)


def describe(outcome: np.void) -> str:
    moves, has_source = outcome["moves"], not np.isnan(outcome["source_x"])
    if outcome["ending"] == CLEAR:
        return f"Declared the area clear, {'wrongly' if has_source else 'rightly'}, at move {moves}"
    if outcome["ending"] != LOCATED:
        return f"Still searching after {moves} moves"
    if not has_source:
        return f"False alarm at move {moves}"
    place = f"{outcome['error_m']:.1f} m from" if outcome["error_m"] else "in"
    return (
        f"Located {place} the source's cell after {moves} moves "
        f"(shortest path: {outcome['shortest']:.0f})"
    )


def episode_frames(episode: Recording, observer: StoppingRule, title: str) -> Iterator[Figure]:
    """The belief is the observer's, a fresh rule, if it keeps one as `belief`."""
    steps = [read_maps(observation) for observation in episode.observations]
    has_spectra = isinstance(episode.observations[0], dict)
    figure = Figure((8.6, 5.8 if has_spectra else 4.1), dpi=90, layout="constrained")
    layout: Any = [["counts", "belief"]] * 2 + [["spectrum"] * 2] * has_spectra
    axes = figure.subplot_mosaic(layout)
    heading = figure.suptitle(title, parse_math=False)
    highest = max(steps[-1].mean_counts.max(), 1000)
    scale = LogNorm(10, highest, clip=True)
    counts = GridPanel(axes["counts"], steps[0].walls, episode.outcome, "YlOrRd", scale)
    belief = belief_panel(axes["belief"], steps[0].walls, episode.outcome)
    for name, panel, label in (("counts", counts, "Counts a second"), ("belief", belief, "Belief")):
        axes[name].set_title(label, fontsize=10)
        figure.colorbar(panel.image, shrink=0.85)
    if has_spectra:
        spectrum = _spectrum_panel(axes["spectrum"], episode)

    for move, (observation, readings) in enumerate(zip(episode.observations, steps, strict=True)):
        observer.update(observation)
        so_far, is_last = steps[: move + 1], move == len(steps) - 1
        counts.show(np.where(readings.visits, readings.mean_counts.clip(1), np.nan), so_far)
        shares = shares_of(getattr(observer, "belief", np.zeros(readings.walls.shape)))
        belief.show(shares, so_far)
        if has_spectra:
            spectrum.set_ydata(observation["spectrum"])
        heading.set_text(describe(episode.outcome) if is_last else f"{title}: move {move}")
        yield figure
        figure.set_layout_engine("none")


def _spectrum_panel(axes: Axes, episode: Recording) -> Any:
    highest = max(observation["spectrum"].max() for observation in episode.observations)
    energies_kev = np.arange(CHANNELS) * KEV_PER_CHANNEL
    axes.set(xlabel="Energy (keV)", ylabel="Counts", xlim=(0, energies_kev[-1]))
    axes.set_yscale("symlog", linthresh=2, linscale=0.5)
    axes.set_ylim(0, 2 * highest + 10)
    return axes.plot(energies_kev, np.zeros(CHANNELS), drawstyle="steps-mid", linewidth=0.8)[0]
