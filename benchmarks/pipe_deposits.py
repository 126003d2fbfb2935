"""Geo-EM-ML on deposits, films and full pipes.

The truth is a cloud of random points, made here without the solver's routes, cells or shapes.
"""

import math
import time
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from benchmarks import pipe_cases
from benchmarks.markdown import print_markdown
from radsearch_env import PipeScene, locate
from radsearch_env._plumbing.parallel import Workers
from radsearch_env.localization.scoring import score
from radsearch_env.localization.simulation import simulate_survey
from radsearch_env.physics.sites import default_sites

SHAPES = ("line", "bottom", "coat", "bulk", "sludge")
LENGTH_LIMIT, STRENGTH_LIMIT = 0.3, 0.15
GAP_M = 0.25
POINTS_A_METRE = 500
HEADER = (
    "Case",
    "Cases",
    "Success (95% interval)",
    "Length error",
    "Strength error",
    "95% intervals cover",
    "Seconds, median / 95th percentile",
)


@dataclass(frozen=True)
class Setup:
    deposits: int = 1
    points: int = 0
    film: float = 0
    """In photons a second."""
    fill: str | None = None
    live_time_s: float = 1
    background_cps: float = 0
    gain_error: float = 0
    detector: str = "point"


# Each with its share of `--cases`.
SETUPS = {
    "One deposit": (Setup(), 1),
    "The same, in water": (Setup(fill="water"), 0.5),
    "The same, for 30 s, with a ball detector": (Setup(live_time_s=30, detector="ball"), 0.5),
    "A deposit and three points": (Setup(points=3), 1),
    "The same, 3% gain errors and 50 counts/s of background": (
        Setup(points=3, gain_error=0.03, background_cps=50),
        0.25,
    ),
    "Two deposits and two points": (Setup(deposits=2, points=2), 0.5),
    "A film": (Setup(deposits=0, film=5e6, background_cps=20), 0.25),
    "A film and two points": (Setup(deposits=0, points=2, film=5e6, background_cps=20), 0.25),
    "Six points, in water": (Setup(deposits=0, points=6, fill="water"), 0.25),
}


def cloud(path_m, radius_m, start_m, end_m, shape, rng):
    """Points evenly along a stretch of a pipe's path, and at random within a cross-section."""
    path_m, count = np.array(path_m, float), int(POINTS_A_METRE * (end_m - start_m))
    steps_m = np.diff(path_m, axis=0)
    corners_m = np.append(0, np.linalg.norm(steps_m, axis=1).cumsum())
    along_m = start_m + (np.arange(count) + 0.5) / count * (end_m - start_m)
    legs = np.searchsorted(corners_m[1:-1], along_m)
    axes = steps_m[legs] / np.diff(corners_m)[legs, None]

    def across(vectors):
        vectors = vectors - axes * (vectors * axes).sum(axis=1, keepdims=True)
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)

    down, around = across(np.array([0, 0, -1.0])), across(rng.normal(size=(count, 3)))
    offsets = {
        "line": across(rng.normal(size=3)) * 0.95 * np.sqrt(rng.random()),
        "bottom": 0.9 * down,
        "coat": rng.uniform(0.9, 1) * around,
        "bulk": np.sqrt(rng.random((count, 1))) * around,
        "sludge": across(around + 1.5 * down) * rng.uniform(0.7, 1, (count, 1)),
    }[shape]
    return path_m[legs] + (along_m - corners_m[legs])[:, None] * axes + radius_m * offsets


def path_length_m(pipe):
    return np.linalg.norm(np.diff(pipe["path"], axis=0), axis=1).sum()


def make_case(setup, index, rng):
    """The scene, the survey, and rows of each true source's middle, strength and length."""
    scene = PipeScene.default().replace(fill=setup.fill)
    pipes, clouds, truth = scene.to_dict()["pipes"], [], []
    while len(clouds) < setup.deposits + setup.points:
        length_m = rng.uniform(0.5, 1.2) * (len(clouds) < setup.deposits)
        points_m = scene.bores.draw(1, rng)
        if length_m:
            pipe = pipes[rng.integers(len(pipes))]
            start_m = rng.uniform(0, path_length_m(pipe) - length_m)
            stretch = pipe["path"], pipe["inner_radius"], start_m, start_m + length_m
            points_m = cloud(*stretch, SHAPES[(index + len(clouds)) % len(SHAPES)], rng)
        if all(cdist(points_m, other_m).min() >= GAP_M for other_m in clouds):
            clouds.append(points_m)
            truth.append([*points_m[len(points_m) // 2], 1e6 * 2 ** rng.random(), length_m])
    if setup.film:
        whole = [(pipe["path"], pipe["inner_radius"], 0, path_length_m(pipe)) for pipe in pipes]
        clouds.append(np.vstack([cloud(*stretch, "coat", rng) for stretch in whole]))
        truth.append([*clouds[-1].mean(axis=0), setup.film, sum(map(path_length_m, pipes))])
    rows = [
        np.column_stack([points_m, np.full(len(points_m), source[3] / len(points_m))])
        for points_m, source in zip(clouds, truth, strict=True)
    ]
    survey = simulate_survey(
        scene,
        default_sites(),
        np.vstack(rows),
        rng,
        live_time_s=setup.live_time_s,
        sensitivity=rng.lognormal(0, setup.gain_error, len(default_sites())),
        background_cps=setup.background_cps,
        detector_model=setup.detector,
    )
    survey.sensitivity[:] = 1
    return scene, survey, np.array(truth)


def judge(result, truth, sites_m):
    """A success has the paper's for the points, and as many spreads as there are, each in its
    place and within the limits of length and strength."""
    found = np.column_stack([result.positions, result.strengths, result.extents_m])
    points = score(found[found[:, 4] == 0, :4], truth[truth[:, 4] == 0, :4], sites_m)
    sds = np.column_stack([result.strength_sds, result.extent_sds_m])[found[:, 4] > 0]
    found, truth = found[found[:, 4] > 0], truth[truth[:, 4] > 0]
    gaps = cdist(truth[:, :3], found[:, :3]) / truth[:, 4:]
    true, own = linear_sum_assignment(gaps)
    misses = abs(found[own, 3:] - truth[true, 3:])
    errors = misses / truth[true, 3:]
    is_close = (errors < (STRENGTH_LIMIT, LENGTH_LIMIT)).all() and (gaps[true, own] < 0.25).all()
    return {
        "is_success": bool(points.is_success and len(found) == len(truth) and is_close),
        "strength_errors": errors[:, 0].tolist(),
        "length_errors": errors[:, 1].tolist(),
        "is_covered": (misses < 1.96 * sds[own])[sds[own] > 0].tolist(),
    }


def run_case(task):
    setup, seed, index = task
    scene, survey, truth = make_case(setup, index, np.random.default_rng([seed, index]))
    pipe_cases.warm_up()
    began = time.process_time()
    result = locate(survey, scene)
    return {"seconds": time.process_time() - began} | judge(result, truth, survey.positions_m)


def table_row(name, outcomes):
    covered = [hit for outcome in outcomes for hit in outcome["is_covered"]]
    seconds = np.quantile([outcome["seconds"] for outcome in outcomes], [0.5, 0.95])
    return (
        name,
        len(outcomes),
        pipe_cases.success_text(outcomes),
        pipe_cases.means_text(outcomes, "{:.1%}", "length_errors"),
        pipe_cases.means_text(outcomes, "{:.1%}", "strength_errors"),
        f"{np.mean(covered):.0%}" if covered else "–",
        "{:.2f} / {:.2f}".format(*seconds),
    )


def main(argv=()):
    arguments = pipe_cases.make_parser(__doc__, cases=10).parse_args(argv)
    workers = Workers(arguments.jobs, arguments.ray, arguments.out and arguments.out / "journal")

    def rows():
        for name, (setup, share) in SETUPS.items():
            cases = math.ceil(share * arguments.cases)
            tasks = [(setup, arguments.seed, index) for index in range(cases)]
            yield table_row(name, workers.map(run_case, tasks, "Solving"))

    print_markdown("Deposits, films and full pipes", HEADER, rows())


if __name__ == "__main__":
    main(None)
