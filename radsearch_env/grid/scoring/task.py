"""The grid task."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import gymnasium
import numpy as np

from radsearch_env._plumbing.env_input import check_action
from radsearch_env.evaluation.briefing import Briefing
from radsearch_env.evaluation.protocols import StoppingRule
from radsearch_env.evaluation.referee import Episode, Lane, Outcome, Referee
from radsearch_env.evaluation.report import Report
from radsearch_env.evaluation.suites import Suite
from radsearch_env.evaluation.task import Job, SweepFigures, Task
from radsearch_env.grid import REACH
from radsearch_env.grid.actions import STOP
from radsearch_env.grid.config import range_of
from radsearch_env.grid.env import GridEnv
from radsearch_env.grid.floor_plan import files_of_plan, names_a_file, read_floor_plan
from radsearch_env.grid.scoring.outcomes import FIGURES, OUTCOME, describe
from radsearch_env.grid.scoring.search import Search, begin_episodes
from radsearch_env.grid.spectra import SpectraConfig

_FILM_FRAMES_PER_SECOND = 2.5


class Recording(NamedTuple):
    observations: list[Any]
    """One from the reset, and one after each move."""
    outcome: np.void

    @property
    def source(self) -> tuple[float, float] | None:
        x, y = self.outcome["source_x"], self.outcome["source_y"]
        return None if np.isnan(x) else (x, y)


class GridTask(Task):
    outcome_type = OUTCOME
    figures = FIGURES
    file_settings = ("background_file", "floor_plan")
    view_settings = ("observation",)
    sweep_figures = SweepFigures(effort="moves_mean", error="error_mean_m")
    no_source: ClassVar[Mapping[str, Any]] = {"source": None}

    def briefing(self, env: GridEnv, suite: Suite) -> Briefing:
        config = env.batch.config
        efficiency, background_cps, drift = 1.0, config.background_cps, config.background_drift
        if isinstance(config, SpectraConfig):
            efficiency, (background_cps, drift) = config.efficiency, config.usual_background()
        fixed = [options["intensity"] for options in suite.scenarios if "intensity" in options]
        strengths = [efficiency * float(each) for each in (*config.intensity_cps, *fixed)]
        return Briefing(
            plan=None if config.floor_plan is None else read_floor_plan(config.floor_plan),
            strengths=(min(strengths), max(strengths)),
            background_cps=range_of(background_cps),
            background_drift=float(drift) if config.drift_probability else 0.0,
            wall_transmission=range_of(config.wall_transmission),
        )

    def named_files(self, suite: Suite) -> dict[str, Path]:
        named = super().named_files(suite)
        if not names_a_file(suite.settings.get("floor_plan")):
            named.pop("floor_plan", None)
        return named

    def files(self, suite: Suite) -> list[Path]:
        return [file for named in super().files(suite) for file in files_of_plan(named)]

    def portable(self, env: GridEnv, suite: Suite) -> Suite:
        if suite.settings.get("floor_plan") is None:
            return suite
        drawn = {"floor_plan": env.batch.config.floor_plan, "metres_per_pixel": None}
        return replace(suite, settings=suite.settings | drawn)

    def remarks(self, report: Report) -> list[str]:
        outcomes = report.outcomes
        if report.is_under_rule or not (len(outcomes) and np.isnan(outcomes["source_x"]).any()):
            return []
        return [
            "No action declares an area clear, so an agent alone scores 0% where there is no "
            "source. A stopping rule can declare it: add --stop posterior."
        ]

    def tells_of_arrival(self, job: Job) -> bool:
        if job.told_of_arrival is not None:
            return job.told_of_arrival
        if job.suite.environment == REACH:
            return True
        if getattr(getattr(job.agent, "action_space", None), "n", None) != STOP:
            return False
        if job.wrap is None:
            return True
        # Four actions that a wrapper has defined need not be the four moves: one may be the stop.
        referee = _GridReferee(self.make_env(job.suite), job, is_told=False)
        return Lane(referee, job.wrap).env.action_space == referee.action_space

    def referee(self, env: gymnasium.Env, job: Job) -> Referee:
        return _GridReferee(env, job, self.tells_of_arrival(job))

    def play(self, job: Job) -> np.ndarray:
        # Wrappers need an environment each. Without them, one kernel steps all the episodes.
        if job.wrap:
            return super().play(replace(job, told_of_arrival=self.tells_of_arrival(job)))
        search = self.search(job)
        for _ in search.play():
            pass
        return search.outcomes()

    def search(self, job: Job) -> Search:
        env: Any = self.make_env(job.suite).unwrapped
        batch = env.batch_type(len(job.episodes), vars(env.batch.config))
        begin_episodes(batch, job.episodes)
        return Search(batch, job, self.tells_of_arrival(job))

    def record(self, job: Job) -> Recording:
        """The job's one episode, step by step."""
        search = self.search(job)
        observations = [search.rules_view(0)]
        for _ in search.play():
            if search.batch.episodes["measured"][0]:
                observations.append(search.rules_view(0))
        return Recording(observations, search.outcomes()[0, 0])

    def film(self, job: Job, title: str, observer: StoppingRule | None, path: Path) -> str:
        from radsearch_env._plumbing.gif import save_gif
        from radsearch_env.grid.film import episode_frames

        episode, beliefs = self.record(job), []
        for observation in episode.observations:
            if observer:
                observer.update(observation)
            belief = getattr(observer, "belief", None)
            beliefs.append(None if belief is None else np.array(belief))
        ending = describe(episode.outcome)
        frames = episode_frames(episode.observations, beliefs, episode.source, title, ending)
        save_gif(frames, path, _FILM_FRAMES_PER_SECOND)
        return ending


class _GridReferee(Referee):
    """Runs a search of one episode, so that wrappers change nothing in how it is judged."""

    def __init__(self, env: gymnasium.Env, job: Job, is_told: bool) -> None:
        super().__init__(env)
        self._job, self._is_told, self._batch = job, is_told, env.get_wrapper_attr("batch")
        self._action_count = STOP if is_told else STOP + 1
        self.action_space = gymnasium.spaces.Discrete(self._action_count)

    def action_masks(self) -> np.ndarray:
        return self._batch.action_masks()[0, : self._action_count]

    def outcomes(self) -> list[Outcome]:
        return self._search.outcomes()[:, 0].tolist()

    def _begin(self, episode: Episode) -> tuple[Any, dict[str, Any]]:
        first = super()._begin(episode)
        self._search = Search(self._batch, self._job, self._is_told)
        self.has_ended = not self._search.running[0]
        return first

    def _advance(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        batch, search = self._batch, self._search
        search.step(np.array([check_action(action, self._action_count)]))
        reward, truncated = (batch.episodes[name].item(0) for name in ("reward", "truncated"))
        terminated = not (search.running[0] or truncated)
        return batch.observe(0), reward, terminated, truncated, batch.info(0, batch.ended()[0])
