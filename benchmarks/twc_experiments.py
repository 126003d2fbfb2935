"""The TWC Sigma paper's five experiments: every method's errors, and the 20-band tables."""

import argparse
import csv
from pathlib import Path

import numpy as np

from benchmarks.markdown import print_markdown
from benchmarks.survey_cases import errors, labelled_surveys
from radsearch_env import locate
from radsearch_env.localization.result import ActivationMap
from radsearch_env.localization.twc.experiments import quality_table
from radsearch_env.localization.twc.maps import CORRELATIONS, NETWORKS, RECALLS, activation_map

HERE = Path(__file__).parent
EXPERIMENTS = HERE.parent / "examples/data/twc"
SETTINGS = [(name, None) for name in CORRELATIONS] + [(n, r) for n in NETWORKS for r in RECALLS]

# The precision of the bands that hold the sources, as far as the paper's text gives it.
PAPER_AT_SOURCES = {
    "experiment1": {"lc": "0.82", "ppa": "0.75", "mlp": "0.89", "svcm": "0.89"},
    "experiment2": {"lc": "0.97", "ppa": "0.95", "mlp": "0.86", "svcm": "0.86"},
    "experiment3": {"lc": "0.33–0.52", "ppa": "0.58–0.68", "mlp": "0.87", "svcm": "0.92"},
    "experiment4": {"svcm": "0.87–0.95"},
    "experiment5": {"lc": "0.45–0.70", "ppa": "0.36–0.80", "mlp": "0.80–0.88", "svcm": "0.73–0.88"},
}


def error_rows(cases):
    def cells(**options):
        for survey, truth in cases.values():
            found = locate(survey, **options).positions
            worst = errors(truth, found).max()
            yield f"{len(found)}; {worst:.{2 if worst < 1 else 0}f}"

    yield ["`fit`", *cells()]
    for variant, recall in SETTINGS:
        label = f"`twc-{variant}`" + (f", {recall}" if recall else "")
        yield [label, *cells(method=f"twc-{variant}", recall=recall or "max", size=300)]


def square_table(survey, truth, variant):
    """On a square a fifth wider than the readings, which suits the paper's areas best."""
    low, high = survey.positions_m.min(axis=0), survey.positions_m.max(axis=0)
    x, y = ((low + high) / 2 + np.linspace(-0.6, 0.6, 200)[:, None] * (high - low).max()).T
    values = activation_map(survey.positions_m, survey.rates, x, y, variant)
    return quality_table(ActivationMap(x, y, values, variant), truth)


def band_rows(tables):
    for (case, variant), (paper, ours) in tables.items():
        held = sorted({f"{band.precision:.2f}" for band in ours if band.sources})
        moved = sum(abs(band.extent - extent) for band, extent in zip(ours, paper, strict=True)) / 2
        yield [
            case[-1],
            variant,
            PAPER_AT_SOURCES[case].get(variant, "–"),
            "–".join(dict.fromkeys([held[0], held[-1]])),
            f"{paper[-1]:.1%}",
            f"{ours[-1].extent:.1%}",
            f"{moved:.0%}",
        ]


def main(all_bands=False):
    cases = labelled_surveys(EXPERIMENTS)
    header = [f"{name[-1]} ({len(truth)} true)" for name, (_, truth) in cases.items()]
    print_markdown("Sources found; worst error", ["Method", *header], error_rows(cases))

    lines = (HERE / "twc_paper_bands.csv").read_text().splitlines()[1:]
    tables = {
        (case, variant): (list(map(float, extents)), square_table(*cases[case], variant))
        for case, variant, *extents in csv.reader(lines)
    }
    header = ["Experiment", "Variant", "Precision at the sources: paper", "Ours"]
    header += ["Top band's area: paper", "Ours", "Area in other bands than the paper's"]
    print_markdown("Bands", header, band_rows(tables))
    for (case, variant), (paper, ours) in tables.items() if all_bands else ():
        rows = (
            [f"{band.low:.2f}–{band.high:.2f}"]
            + [f"{share:.5f}" for share in (extent, band.extent, band.precision, band.quality)]
            + [band.sources or ""]
            for band, extent in zip(ours, paper, strict=True)
        )
        header = ["Band", "Paper's extent", "Extent", "Precision", "Quality", "Sources"]
        print_markdown(f"{case}, {variant}", header, rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--all-bands", action="store_true", help="print every table in full")
    main(**vars(parser.parse_args()))
