"""Scores of the grid agents on the evaluation suites."""

from agents.catalog import load_agent
from benchmarks.markdown import print_markdown
from radsearch_env import evaluate

NETWORKS = ("dqn", "dqn-paper", "dqn-reach")
OTHERS = ("bayes", "infotaxis", "gradient", "sweep", "random")


def with_interval(report, figure):
    low, high = report.intervals[figure]
    if figure.endswith("_rate"):
        return f"{report[figure]:.1%} ({100 * low:.1f}–{100 * high:.1f})"
    return f"{report[figure]:.2f} ± {(high - low) / 2:.2f}"


def random_rows():
    for suite, names in (
        ("random-wall", NETWORKS + OTHERS),
        ("random-open", ("dqn", "dqn-paper", "dqn-reach", "bayes")),
        ("weak", ("dqn", "bayes")),
    ):
        for name in names:
            report = evaluate(load_agent(name), suite, 10_000 if name in NETWORKS else 3000)
            yield (
                f"`{name}` on `{suite}`",
                with_interval(report, "success_rate"),
                with_interval(report, "moves_mean"),
                f"{report.shortest_mean:.2f}",
                f"{report.moves_p95:g}",
                f"{report.timeout_rate:.1%}",
            )


def paper_rows():
    for name in ("dqn", "dqn-paper"):
        for suite in ("paper-open", "paper-wall"):
            report = evaluate(load_agent(name), suite, 1000)
            medians = f"{report.error_median_m:.2f}", f"{report.moves_median:g}"
            yield f"`{name}` on `{suite}`", *medians, with_interval(report, "success_rate")


def variation_rows():
    dqn = load_agent("dqn")
    for settings in (
        {"intensity_cps": (1000, 1000)},
        {"intensity_cps": (10_000, 10_000)},
        {"size": 16},
    ):
        report = evaluate(dqn, episodes=2000, settings=settings)
        figures = (with_interval(report, name) for name in ("success_rate", "moves_mean"))
        yield f"`{settings}`", *figures, f"{report.shortest_mean:.2f}"


def main():
    header = ["Agent", "Success", "Moves", "Shortest", "95th percentile", "Timeouts"]
    print_markdown("Random scenarios", header, random_rows())
    print_markdown(
        "The paper's test", ["Agent", "Median error (m)", "Median moves", "Success"], paper_rows()
    )
    print_markdown("`dqn` on `random-wall`, changed", ["Setting", *header[1:4]], variation_rows())


if __name__ == "__main__":
    main()
