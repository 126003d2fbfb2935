"""A task: how one family of environments is played, scored and drawn."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import gymnasium
import numpy as np

from radsearch_env._plumbing.errors import InputError
from radsearch_env.evaluation.briefing import Briefing
from radsearch_env.evaluation.figures import Mean
from radsearch_env.evaluation.protocols import Agent, StoppingRule, Trial
from radsearch_env.evaluation.referee import Episode, Lane, Outcome, Referee, Wrap, play_in_step
from radsearch_env.evaluation.suites import Suite

if TYPE_CHECKING:
    from PIL.Image import Image

    from radsearch_env.evaluation.report import Report

_KEYWORDS_OF_MAKE = {"id", "max_episode_steps", "disable_env_checker", "render_mode"}
_FRAMES_UNTHINNED = 200
"""Later in an episode, ever more steps pass between frames, which keeps the file small."""


@dataclass(frozen=True)
class Job:
    """Some episodes for one worker to play. The agent and the rules have had their briefing."""

    agent: Agent
    suite: Suite
    episodes: Sequence[Episode] = ()
    trials: Sequence[Trial] = ()
    """Rules that watch the same searches."""
    scores_own_stop: bool = True
    """Whether the agent's own stop is scored. Its outcome comes before those of the trials."""
    wrap: Wrap | None = None
    told_of_arrival: bool | None = None
    """What the task's `tells_of_arrival` says of this job, once that is settled."""


class Budget(NamedTuple):
    """What `evaluate --plot` needs to trade success against cost."""

    setting: str
    used: str
    """The figure that says how much of it an episode uses."""
    costs: Sequence[str]
    """The figures to plot success against."""


class SweepFigures(NamedTuple):
    """The figures that `radsearch stopping` shows, besides success, misses and false alarms."""

    effort: str
    error: str


class Task:
    """A subclass gives `outcome_type` and `figures`, and overrides what else it needs."""

    outcome_type: ClassVar[np.dtype]
    """The record of one episode."""
    figures: ClassVar[Sequence[Mean]]

    usual_episodes = 1000
    episodes_a_job = 250
    """Fixed, so that results don't depend on how many workers there are."""
    episodes_at_once = 250
    """The most observations that an agent is asked about in one call."""
    file_settings: Sequence[str] = ()
    """The settings that name a file."""
    view_settings: Sequence[str] = ()
    """The settings that change how an episode is shown to the agent, and nothing in it."""
    budget: Budget | None = None
    sweep_figures: SweepFigures | None = None
    """None if the task takes no stopping rules."""
    no_source: ClassVar[Mapping[str, Any]] = {}
    """The reset options that remove the sources, for a sweep of the rules."""
    set_labels: ClassVar[Mapping[str, str]] = {}
    """What people call the values that `sets` gives, apart from the `figures`."""
    set_note = ""
    """Shown under the table of sets."""

    def make_env(self, suite: Suite, **settings: Any) -> gymnasium.Env:
        for name in _KEYWORDS_OF_MAKE & suite.settings.keys():
            raise InputError(f"{name} is no setting of the environment, so a suite can't change it")
        return gymnasium.make(suite.environment, **suite.settings | settings)

    def briefing(self, env: Any, suite: Suite) -> Briefing:
        return Briefing()

    def portable(self, env: Any, suite: Suite) -> Suite:
        """The suite as workers get it, who may not share this folder."""
        return suite

    def named_files(self, suite: Suite) -> dict[str, Path]:
        """By the setting that names each."""
        values = {name: suite.settings.get(name) for name in self.file_settings}
        return {name: Path(it) for name, it in values.items() if isinstance(it, str | PathLike)}

    def files(self, suite: Suite) -> list[Path]:
        """Every file that the suite's episodes depend on."""
        return list(self.named_files(suite).values())

    def tells_of_arrival(self, job: Job) -> bool:
        """Whether the agent is spared the decision that it has reached the source."""
        return False

    def sets(self, outcomes: np.ndarray, suite: Suite) -> dict[str, dict[str, Any]]:
        """If the suite is made of named sets: each one's `episodes`, and its values by name."""
        return {}

    def remarks(self, report: "Report") -> list[str]:
        """Sentences to go under the report's figures."""
        return []

    def judge(self, env: Any, info: dict[str, Any]) -> Outcome:
        """An episode's record. If a wrapper cut it short, `info` lacks what only the last has."""
        blank = np.zeros((), self.outcome_type)
        return [info.get(name, blank[name].item()) for name in self.outcome_type.names or ()]

    def referee(self, env: gymnasium.Env, job: Job) -> Referee:
        return Referee(env, self.judge)

    def play(self, job: Job) -> np.ndarray:
        """The outcomes, indexed `[way of ending, episode]`."""
        width, outcomes = min(self.episodes_at_once, len(job.episodes)), []
        lanes = [Lane(self.referee(self.make_env(job.suite), job), job.wrap) for _ in range(width)]
        for first in range(0, len(job.episodes), width):
            episodes = job.episodes[first : first + width]
            used = lanes[: len(episodes)]
            for _ in play_in_step(job.agent, used, episodes):
                pass
            outcomes += [[tuple(each) for each in lane.referee.outcomes()] for lane in used]
        return np.array(outcomes, self.outcome_type).T

    def film(self, job: Job, title: str, observer: StoppingRule | None, path: Path) -> str:
        """Write the job's one episode as a GIF, and say how it ended.

        `observer` is a rule whose belief may be drawn.
        """
        from radsearch_env._plumbing.gif import save_gif

        env = self.make_env(job.suite, render_mode="rgb_array")
        lane = Lane(self.referee(env, job), job.wrap)

        def ending() -> str:
            return self.describe(
                np.array([tuple(lane.referee.outcomes()[0])], self.outcome_type)[0]
            )

        def frames() -> "Iterator[Image]":
            for step, _ in enumerate(play_in_step(job.agent, [lane], job.episodes), 1):
                if not lane.is_running:
                    yield self.frame(env.unwrapped, f"{title}: {ending()}")
                elif step % (1 + step // _FRAMES_UNTHINNED) == 0:
                    yield self.frame(env.unwrapped, title)

        save_gif(frames(), path, env.metadata["render_fps"])
        return ending()

    def frame(self, env: Any, title: str) -> "Image":
        """The episode's present state, for `watch`."""
        from PIL import Image

        return Image.fromarray(env.render())

    def describe(self, outcome: np.void) -> str:
        return "Succeeded" if outcome["is_success"] else "Failed"
