"""The arena's agents on the frozen sets, and on drawn episodes that break their assumptions."""

import sys
from argparse import ArgumentParser
from functools import partial

import gymnasium
import numpy as np
import torch

from agents.catalog import load_agent
from benchmarks.markdown import print_markdown, rate_cell
from radsearch_env import Briefing, Suite, evaluate
from radsearch_env.arena.rules import COUNT, FIRST_PROBE, X, Y

AGENTS = ("arena-planner", "arena-policy")
ARENA = "RadSearch/Arena-v0"


def score_text(success_rate, moves_mean):
    return f"{success_rate:.1%} in {moves_mean:.1f}"


def set_rows(reports):
    sets = [report.sets for report in reports]
    for name, first in sets[0].items():
        ours = (score_text(each[name]["success_rate"], each[name]["moves_mean"]) for each in sets)
        theirs = score_text(first["rad_a2c_success_rate"], first["rad_a2c_moves_mean"])
        yield f"`{name}`", *ours, theirs, f"{first['shortest_mean']:.1f}"


def overall_rows(reports):
    for name, report in zip(AGENTS, reports, strict=True):
        low, high = report.intervals["moves_mean"]
        yield (
            f"`{name}`",
            rate_cell(report, decimals=2),
            f"{report.moves_mean:.2f} ({low:.2f}–{high:.2f})",
            *(f"{each:.0f}" for each in np.quantile(report.outcomes["moves"], [0.5, 0.9, 0.99])),
        )


class Faulty(gymnasium.ObservationWrapper):
    """`fault(seen, episode, random)` changes each observation in place, and may use the truth."""

    def __init__(self, env, fault):
        super().__init__(env)
        self.fault = fault

    def observation(self, seen):
        self.fault(seen, self.unwrapped.batch.episodes[0], self.np_random)
        return seen


def leaking_obstacles(seen, episode, random):
    apart_cm = np.hypot(*(episode["source_cm"] - (episode["x_cm"], episode["y_cm"])))
    if not np.isclose(apart_cm, episode["walk_cm"]):
        seen[COUNT] += random.poisson(0.3 * episode["intensity_cps"] * (100 / apart_cm) ** 2)


def patchy_background(seen, episode, random):
    phase = episode["intensity_cps"]  # any number that differs between episodes
    bump = (1 + np.sin(seen[X] / 3 + phase) * np.sin(seen[Y] / 3 + 2 * phase)) / 2
    seen[COUNT] += random.poisson(0.3 * episode["background_cps"] * bump)


def noisy_probes(seen, episode, random):
    probes = seen[FIRST_PROBE:]
    probes[:] = (probes + (probes > 0) * random.normal(0, 0.05, len(probes))).clip(0, 1)


def noisy_position(seen, episode, random):
    seen[[X, Y]] += random.normal(0, 0.1, 2)


def near_starts(random):
    source, bearing = random.uniform(7, 17, 2), random.uniform(0, 2 * np.pi)
    return {"source": source, "start": source + 5 * np.array([np.cos(bearing), np.sin(bearing)])}


def long_walls(random):
    across, up = random.uniform(8, 16, 2)
    return {"obstacles": [[across, 3, across + 0.8, up - 2], [5, up, 17, up + 0.8]]}


def trials(episodes):
    """By label, the keywords of `evaluate`."""

    def drawn(scenario=None, **settings):
        random = np.random.default_rng(0)
        scenarios = [scenario(random) for _ in range(episodes)] if scenario else ()
        return {"suite": Suite("drawn", ARENA, {"obstacles": (0, 7)} | settings, scenarios)}

    def faulty(fault):
        return drawn() | {"wrap": partial(Faulty, fault=fault)}

    unbriefed = {"briefing": Briefing()}
    return {
        "None": drawn(),
        "Sources of 30–100 counts/s, unannounced": drawn(intensity_cps=(30, 100)) | unbriefed,
        "Sources of 3,000–10,000 counts/s, unannounced": drawn(intensity_cps=(3e3, 1e4))
        | unbriefed,
        "A background of 100–200 counts/s": drawn(background_cps=(100, 200)),
        "Patches of up to 30% more background": faulty(patchy_background),
        "Obstacles let 30% through": faulty(leaking_obstacles),
        "Two thin walls, 3–12 m long": drawn(long_walls),
        "The start is 5 m from the source": drawn(near_starts),
        "Probes are out by 5 cm": faulty(noisy_probes),
        "Positions are out by 10 cm": faulty(noisy_position),
    }


def trial_rows(agents, episodes):
    for label, keywords in trials(episodes).items():
        reports = (evaluate(agent, episodes=episodes, **keywords) for agent in agents)
        yield label, *(score_text(each.success_rate, each.moves_mean) for each in reports)


def main(argv=()):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=1500, help="of the 15,000 frozen cases")
    parser.add_argument(
        "--other-episodes", type=int, default=100, help="for each broken assumption"
    )
    arguments = parser.parse_args(argv)
    torch.set_num_threads(1)
    agents, names = list(map(load_agent, AGENTS)), [f"`{name}`" for name in AGENTS]

    reports = [evaluate(agent, "arena", arguments.episodes) for agent in agents]
    header = ["Agent", "Finished", "Steps, mean", "Median", "90th percentile", "99th"]
    print_markdown("The frozen sets, with 95% intervals", header, overall_rows(reports))
    header = ["Set", *names, "RAD-A2C", "Fewest possible"]
    print_markdown("Finished, in a mean of steps", header, set_rows(reports))
    rows = trial_rows(agents, arguments.other_episodes)
    print_markdown("Drawn episodes", ["Change", *names], rows)


if __name__ == "__main__":
    main(sys.argv[1:])
