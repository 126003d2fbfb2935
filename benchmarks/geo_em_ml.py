"""Geo-EM-ML's success, error, coverage and speed on the default scene."""

import csv
import math
import os
import resource
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from benchmarks import pipe_cases
from benchmarks.markdown import print_markdown
from benchmarks.pipe_cases import Setup, means_text
from radsearch_env import PipeScene, read_survey

ROUGH = {"gain_error": 0.03, "background_cps": 50}
HEADER = (
    "Case",
    "Cases",
    "Success (95% interval)",
    "Success from the truth",
    "Position error, mm / from the truth",
    "Strength error / from the truth",
    "95% intervals cover",
    "Seconds, median / 95th percentile",
)
# Each with its share of `--cases`.
SETUPS = {
    "Six sources, 1:2": (Setup(), 1),
    "The same, at any spacing": (Setup(separation_m=0), 0.5),
    "The same, ball detector": (Setup(detector="ball"), 0.5),
    "The same, ball detector, 300 s a site": (Setup(detector="ball", live_time_s=300), 0.25),
    "The same, 3% gain errors and 50 counts/s of background": (Setup(**ROUGH), 0.5),
    "The same, `geo-em-ml-paper`": (Setup(method="geo-em-ml-paper"), 0.5),
    "Twelve sources": (Setup(sources=12), 0.25),
    "Six sources within 1:100, from 10⁵": (Setup(weakest=1e5, ratio=100), 2),
    "The same from 10⁶": (Setup(ratio=100), 0.5),
    "The same, with one at each end": (Setup(ratio=100, has_both_ends=True), 1),
    "No source, 3% gain errors and 50 counts/s of background": (Setup(sources=0, **ROUGH), 0.5),
}
DENSE_SITES = (1_640, 20_000)


def geant4_outcomes(folder):
    rows = list(csv.reader((folder / "truth.csv").read_text().splitlines()))[1:]
    for case in dict.fromkeys(row[0] for row in rows):
        truth = np.array([row[1:] for row in rows if row[0] == case], dtype=float)
        survey = read_survey(folder / f"{case}.csv")
        yield pipe_cases.solve_and_score(PipeScene.default(), survey, truth)


def mesh_outcomes(cases, seed):
    """The counts come from the exact pipes; the solver has a mesh of them, and no centrelines."""
    from benchmarks.pipe_mesh import write_mesh

    with tempfile.TemporaryDirectory() as folder:
        write_mesh(PipeScene.default(), path := Path(folder) / "plant.stl")
        meshed = PipeScene.default().replace(mesh=path, pipes=None)
    for index in range(cases):
        _, survey, truth = pipe_cases.make_case(Setup(), np.random.default_rng([seed, index]))
        yield pipe_cases.solve_and_score(meshed, survey, truth)


def table_row(name, outcomes):
    covered = [hit for outcome in outcomes for source in outcome["is_covered"] for hit in source]
    seconds = np.quantile([outcome["seconds"] for outcome in outcomes], [0.5, 0.95])
    return (
        name,
        f"{len(outcomes):,}",
        pipe_cases.success_text(outcomes),
        f"{np.mean([outcome['is_ideal_success'] for outcome in outcomes]):.0%}",
        means_text(outcomes, "{:.2f} / {:.2f}", "errors_mm", "ideal_errors_mm"),
        means_text(outcomes, "{:.2%} / {:.2%}", "strength_errors", "ideal_strength_errors"),
        f"{np.mean(covered):.1%}" if covered else "–",
        "{:.2f} / {:.2f}".format(*seconds),
    )


def table_rows(arguments, memory_mb):
    """Notes the process's peak memory so far in `memory_mb` after each kind of scene."""

    def note_memory(name):
        memory_mb[name] = round(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1000)

    for name, (setup, share) in SETUPS.items():
        cases = math.ceil(share * arguments.cases)
        yield table_row(name, pipe_cases.run_setups([setup], cases, arguments)[0])
    if data := os.environ.get("RADSEARCH_REFERENCE_DATA"):
        yield table_row("Geant4 counts", list(geant4_outcomes(Path(data) / "pipes/geant4")))
    note_memory("The default scene")
    if arguments.mesh_cases and find_spec("manifold3d"):
        outcomes = list(mesh_outcomes(arguments.mesh_cases, arguments.seed))
        yield table_row("Six sources, from a mesh", outcomes)
        note_memory("The mesh")
    if arguments.large_cases:
        large = Setup(walk=0, scale=10, sources=60)
        outcomes = pipe_cases.run_setups([large], arguments.large_cases, arguments)[0]
        yield table_row("100 m of pipe, 1,640 sites, 60 sources", outcomes)
        note_memory("100 m of pipe")
    for sites in DENSE_SITES if arguments.large_cases else ():
        outcomes = pipe_cases.run_setups([Setup(sites=sites)], arguments.large_cases, arguments)[0]
        yield table_row(f"Six sources, {sites:,} sites", outcomes)
        note_memory(f"{sites:,} sites")


def main(argv=()):
    parser = pipe_cases.make_parser(__doc__, cases=20)
    parser.add_argument("--mesh-cases", type=int, default=3)
    parser.add_argument("--large-cases", type=int, default=1)
    arguments = parser.parse_args(argv)

    memory_mb = {}
    print_markdown("Geo-EM-ML", HEADER, table_rows(arguments, memory_mb))
    if arguments.jobs in (None, 1) and not arguments.ray:
        print_markdown("Memory", ("After", "Peak, MB"), memory_mb.items())


if __name__ == "__main__":
    main(None)
