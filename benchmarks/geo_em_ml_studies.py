"""The Geo-EM-ML paper's parameter studies and ablations, for both methods."""

import math
from dataclasses import replace

import numpy as np

from benchmarks import pipe_cases
from benchmarks.markdown import print_markdown
from benchmarks.pipe_cases import Setup, mean_of, means_text
from radsearch_env.localization.geo_em_ml.settings import ABLATIONS

METHODS = ("geo-em-ml", "geo-em-ml-paper")
CHANGES = (-50, -25, -10, 10, 50, 100)
STUDIES = {
    "Material": {name: Setup(material=name) for name in ("pvc", "aluminium", "copper", "lead")},
    "Wall": {f"{mm} mm": Setup(wall_mm=mm) for mm in (2, 10, 15)},
    "Pipe shape": {f"walk {seed}": Setup(walk=seed) for seed in range(1, 5)},
    "Sources": {str(count): Setup(sources=count) for count in (2, 4, 8, 10, 12)},
    "Range": {f"1:{ratio}": Setup(ratio=ratio) for ratio in (5, 10, 20, 50, 100)},
    **{
        f"{layout.upper()} sites": {
            str(count): Setup(sites=count, layout=layout) for count in (67, 100, 135, 250)
        }
        for layout in ("grid", "random")
    },
    "Fusion distance": {
        f"{change:+}%": Setup(options={"fusion_distance_m": 0.25 * (1 + change / 100)})
        for change in CHANGES
    },
    "Activity ratio": {
        f"{change:+}%": Setup(options={"activity_ratio": 2 * (1 + change / 100)})
        for change in CHANGES
    },
    "Ablation": {name: Setup(options=options) for name, options in ABLATIONS.items()},
}


def for_method(setup, method):
    """The paper's method must be told the range of activities. It advises telling it too much."""
    told = {"activity_ratio": 2 * setup.ratio} if method == "geo-em-ml-paper" else {}
    return replace(setup, method=method, options=told | setup.options)


def draw(results, path):
    """`results` is keyed by study, then row, then method."""
    from matplotlib.figure import Figure

    lines = math.ceil(len(results) / 5)
    figure = Figure(figsize=(16, 5.5 * lines), layout="constrained")
    panels = np.ravel(figure.subfigures(lines, 5))
    for panel, (study, rows) in zip(panels, results.items(), strict=False):
        success, position, strength = panel.subplots(3, sharex=True, height_ratios=(2, 1, 1))
        for shift, method in zip((-0.08, 0.08), METHODS, strict=True):
            outcomes, at = [row[method] for row in rows.values()], np.arange(len(rows)) + shift
            rate, low, high = 100 * np.transpose([pipe_cases.successes(each) for each in outcomes])
            success.errorbar(at, rate, (rate - low, high - rate), fmt="o", label=method)
            position.plot(at, [mean_of(each, "errors_mm") for each in outcomes], "o")
            strength.plot(at, [100 * mean_of(each, "strength_errors") for each in outcomes], "o")
        success.set(title=study, ylim=(-3, 103), ylabel="success (%)")
        position.set(ylim=(0, 1.1 * position.get_ylim()[1]), ylabel="position (mm)")
        strength.set(ylim=(0, 1.1 * strength.get_ylim()[1]), ylabel="strength (%)")
        labels = [name.split()[0] for name in rows] if study == "Ablation" else list(rows)
        strength.set_xticks(range(len(rows)), labels, size=9)
    panels[0].axes[0].legend(loc="lower left")
    figure.savefig(path, dpi=80)


def run_study(study, arguments):
    """The outcomes, by row and then by method."""
    rows = STUDIES[study]
    setups = [for_method(setup, method) for setup in rows.values() for method in METHODS]
    outcomes = iter(pipe_cases.run_setups(setups, arguments.cases, arguments))
    return {name: {method: next(outcomes) for method in METHODS} for name in rows}


def cells(row):
    for outcomes in row.values():
        yield pipe_cases.success_text(outcomes, decimals=0)
        yield means_text(outcomes, "{:.1f} mm, {:.1%}", "errors_mm", "strength_errors")


def main(argv=()):
    parser = pipe_cases.make_parser(__doc__, cases=5)
    parser.add_argument("--study", action="append", choices=STUDIES, help="(default: all)")
    arguments = parser.parse_args(argv)

    results = {study: run_study(study, arguments) for study in arguments.study or STUDIES}
    titles = [f"`{method}`: {what}" for method in METHODS for what in ("success", "errors")]
    table = [
        (study, name, *cells(row)) for study, rows in results.items() for name, row in rows.items()
    ]
    print_markdown("The paper's studies", ("Study", "Setting", *titles), table)
    if arguments.out:
        draw(results, arguments.out / "geo-em-ml-studies.png")


if __name__ == "__main__":
    main(None)
