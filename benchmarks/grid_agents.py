"""Scores of the grid agents on the evaluation suites."""

from agents.catalog import load_agent
from benchmarks.markdown import print_markdown, rate_cell
from radsearch_env import evaluate

NETWORKS = ("dqn", "dqn-reach", "dqn-paper", "dqn-paper-reach")
OTHERS = ("bayes", "infotaxis", "gradient", "sweep", "random")
# With a corridor, which the random rooms never have.
OFFICE = """
.....#......#.....
.....#......#.....
............#.....
.....#......#.....
##.#########..####
..................
..................
####.###.#####.###
.......#....#.....
.......#....#.....
.......#....#.....
.......#....#.....
""".strip()
# By label: the suite, its changed settings, and the episodes that both agents play.
CONDITIONS = {
    "80,000 counts/s": ("random-wall", {"intensity_cps": (8e4, 8e4)}, 1000),
    "A million counts/s": ("random-wall", {"intensity_cps": (1e6, 1e6)}, 1000),
    "Walls that pass 50%": ("random-wall", {"wall_transmission": 0.5}, 1000),
    "A background of 500": ("random-wall", {"background_cps": 500}, 1000),
    "An 18×12 office": ("random-wall", {"floor_plan": OFFICE, "max_moves": 200}, 500),
    "64×64 cells": ("random-wall", {"size": 64, "max_moves": 1000}, 100),
    "`rooms`": ("rooms", {}, 500),
    "`anywhere`": ("anywhere", {}, 100),
}


def with_interval(report, figure):
    if figure.endswith("_rate"):
        return rate_cell(report, figure)
    low, high = report.intervals[figure]
    return f"{report[figure]:.2f} ± {(high - low) / 2:.2f}"


def spread_of(report):
    return f"{report.shortest_mean:.2f}", f"{report.moves_p95:g}", f"{report.timeout_rate:.1%}"


def random_rows(agents=NETWORKS + OTHERS):
    for suite, names in (
        ("random-wall", NETWORKS + OTHERS),
        ("random-open", (*NETWORKS, "bayes")),
        ("weak", ("dqn", "bayes")),
    ):
        for name in filter(agents.__contains__, names):
            report = evaluate(load_agent(name), suite, 10_000 if name in NETWORKS else 3000)
            yield (
                f"`{name}` on `{suite}`",
                with_interval(report, "success_rate"),
                with_interval(report, "moves_mean"),
                *spread_of(report),
            )


def paper_rows():
    for name in ("dqn", "dqn-paper"):
        for suite in ("paper-open", "paper-wall"):
            report = evaluate(load_agent(name), suite, 1000)
            medians = f"{report.error_median_m:.2f}", f"{report.moves_median:g}"
            yield f"`{name}` on `{suite}`", *medians, with_interval(report, "success_rate")


def condition_rows(names=("dqn", "bayes")):
    for label, (suite, settings, episodes) in CONDITIONS.items():
        cells = []
        for name in names:
            report = evaluate(load_agent(name), suite, episodes, settings=settings)
            cells += [with_interval(report, figure) for figure in ("success_rate", "moves_mean")]
        yield label, f"{episodes:,}", *cells, f"{report.shortest_mean:.2f}"


def large_rows():
    """The network is quick enough to play more episodes of the two hard suites."""
    for suite in ("rooms", "anywhere"):
        report = evaluate(load_agent("dqn"), suite, 1000)
        cells = [with_interval(report, figure) for figure in ("success_rate", "moves_mean")]
        yield f"`dqn` on `{suite}`", *cells, *spread_of(report)


def main():
    header = ["Agent", "Success", "Moves", "Shortest", "95th percentile", "Timeouts"]
    print_markdown("Random scenarios", header, [*random_rows(), *large_rows()])
    print_markdown(
        "The paper's test", ["Agent", "Median error (m)", "Median moves", "Success"], paper_rows()
    )
    header = ["Condition", "Episodes", "`dqn`", "Moves", "`bayes`", "Moves", "Shortest"]
    print_markdown("Other conditions", header, condition_rows())


if __name__ == "__main__":
    main()
