"""Time and peak memory of `locate` for a 600 × 600 TWC Sigma map, each in a fresh process."""

import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

from benchmarks.markdown import print_markdown
from benchmarks.survey_cases import timed_locate
from radsearch_env.localization.twc.experiments import synthetic_survey
from radsearch_env.localization.twc.maps import NETWORKS, RECALLS, VARIANTS
from radsearch_env.localization.twc.solver import survey_map

READINGS = (50, 3500, 35_000)


def measure(variant, readings):
    survey, _ = synthetic_survey(readings, 2)
    timed_locate(survey, method=f"twc-{variant}", size=2, steps=1)  # loads the libraries
    _, seconds = timed_locate(survey, method=f"twc-{variant}")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"{seconds:.2g} s, {peak / (1e6 if sys.platform == 'darwin' else 1e3):.0f} MB"


def pivot_rows():
    survey, _ = synthetic_survey(3500, 2)
    for variant in NETWORKS:
        gaps = []
        for recall in RECALLS:
            few = survey_map(survey, variant, 40, recall=recall)
            every = survey_map(survey, variant, 40, recall=recall, pivots=len(survey))
            gaps.append(f"{np.abs(few.values - every.values).max():.3f}")
        yield [f"`twc-{variant}`", *gaps]


def main():
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = (
            [f"`twc-{variant}`", *pool.map(measure, [variant] * len(READINGS), READINGS)]
            for variant in VARIANTS
        )
        print_markdown("600 × 600 maps", ["Method", *(f"{n:,} readings" for n in READINGS)], rows)
    title = "Largest change in any pixel from recalling all 3,500 pivots"
    print_markdown(title, ["Method", *RECALLS], pivot_rows())


if __name__ == "__main__":
    main()
