"""`fit` against TWC Sigma on random layouts from the paper's generator, with its ±0.1 noise."""

import argparse
from itertools import cycle, islice

import numpy as np

from benchmarks.markdown import print_markdown
from benchmarks.survey_cases import errors
from radsearch_env import locate
from radsearch_env.evaluation.intervals import quantile_interval
from radsearch_env.localization.twc.experiments import synthetic_survey
from radsearch_env.localization.twc.maps import CORRELATIONS, VARIANTS

SIZES = [(10, 1), (10, 1), (10, 2), (30, 2), (40, 3)]
"""Readings and sources, as in the five experiments."""
FIRST_SEED = 1_000_000
"""Development uses lower seeds."""


def outcomes(method, layouts, first_seed):
    """For each layout: its size, the true sources' errors, and whether the count was right."""
    options = {} if method == "fit" else {"size": 150}
    for seed, size in enumerate(islice(cycle(SIZES), layouts), first_seed):
        survey, truth = synthetic_survey(*size, seed=seed)
        found = locate(survey, method=method, **options).positions
        yield size, errors(truth, found), len(found) == len(truth)


def row(method, results):
    pooled = np.concatenate([distances for _, distances, _ in results])
    low, high = quantile_interval(pooled, 0.5)
    by_size = [
        np.median([distances for each, distances, _ in results if each == size])
        for size in dict.fromkeys(SIZES)
    ]
    right = np.mean([is_right for *_, is_right in results])
    overall = f"{np.median(pooled):.0f} ({low:.0f}–{high:.0f})"
    return [f"`{method}`", overall, *(f"{median:.0f}" for median in by_size), f"{right:.0%}"]


def main(layouts=300, network_layouts=25, first_seed=FIRST_SEED):
    """The networks take seconds a layout, so they run on the first layouts only."""
    quick = ["fit", *(f"twc-{variant}" for variant in CORRELATIONS)]
    results = {
        method: list(outcomes(method, layouts if method in quick else network_layouts, first_seed))
        for method in ["fit", *(f"twc-{variant}" for variant in VARIANTS)]
    }
    sizes = [f"{sources} in {readings} readings" for readings, sources in dict.fromkeys(SIZES)]
    header = ["Method", "Median error (95% interval)", *sizes, "Right number"]
    for count, methods in ((layouts, quick), (network_layouts, results)):
        if count:
            rows = (row(method, results[method][:count]) for method in methods)
            print_markdown(f"{count} layouts", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, argument_default=argparse.SUPPRESS)
    parser.add_argument("--layouts", type=int)
    parser.add_argument("--network-layouts", type=int)
    parser.add_argument("--first-seed", type=int)
    main(**vars(parser.parse_args()))
