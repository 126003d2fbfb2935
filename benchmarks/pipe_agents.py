"""The pipe agents' success, against the measurements, distance and dose that it costs."""

from argparse import ArgumentParser
from pathlib import Path

from agents.catalog import load_agent
from benchmarks.markdown import print_markdown, rate_cell
from radsearch_cli.plots import save_figure
from radsearch_cli.plots.costs import success_against_costs
from radsearch_env import evaluate
from radsearch_env._plumbing.command_line import add_worker_arguments, workers_from
from radsearch_env.evaluation.registry import SUITES

ADAPTIVE = ("pipes-planner", "pipes-policy")
AGENTS = (*ADAPTIVE, "pipes-sweep", "pipes-random")
HALF_OF_THE_PAPER = 67
TIGHT_BUDGET = 45
SMALLER_BUDGETS = (36, 50)
HEADER = (
    "Agent",
    "Budget",
    "Episodes",
    "Success (95% interval)",
    "Measurements",
    "Distance, m",
    "Time, s",
    "Dose, nSv",
    "Error, mm",
)


def table_row(name, budget, report):
    return (
        f"`{name}`",
        budget or "None",
        report.episodes,
        rate_cell(report, interval_decimals=0),
        f"{report.measurements_mean:.1f}",
        f"{report.distance_mean_m:.1f}",
        f"{report.time_mean_s:.1f}",
        f"{1000 * report.dose_mean_usv:.1f}",
        f"{1000 * report.error_mean_m:.1f}" if report.error_mean_m else "–",
    )


def main(argv=()):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=20, help="in the default scene's table")
    parser.add_argument("--uneven-episodes", type=int, default=10, help="with strengths of 1:10")
    parser.add_argument("--other-episodes", type=int, default=10, help="for everything else")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="adds smaller budgets")
    add_worker_arguments(parser)
    arguments = parser.parse_args(argv)
    workers, reports = workers_from(arguments), {}

    def rows(cases, episodes, **changes):
        for name, budget in cases:
            settings = changes | {"max_measurements": budget}
            report = reports[name, budget, *changes] = evaluate(
                load_agent(name), "pipes", episodes, arguments.seed, None, settings, workers=workers
            )
            yield table_row(name, budget, report)

    tight = [(name, TIGHT_BUDGET) for name in ADAPTIVE]
    print_markdown("A tight budget", HEADER, rows(tight, arguments.episodes))
    limited = [(name, HALF_OF_THE_PAPER) for name in AGENTS]
    unlimited = [(name, None) for name in (*ADAPTIVE, "pipes-sweep")]
    print_markdown("The default scene", HEADER, rows(limited + unlimited, arguments.episodes))
    print_markdown(
        "Random scenes", HEADER, rows(limited[:3], arguments.other_episodes, scene="random")
    )
    uneven = rows(unlimited, arguments.uneven_episodes, strengths=(2e5, 2e6))
    print_markdown("Strengths from 1 to 10", HEADER, uneven)
    if arguments.plot:
        smaller = [(name, budget) for name in AGENTS for budget in SMALLER_BUDGETS]
        print_markdown("Smaller budgets", HEADER, rows(smaller, arguments.other_episodes))
        curves = {
            name: [reports[name, budget] for budget in (*SMALLER_BUDGETS, HALF_OF_THE_PAPER)]
            for name in AGENTS
        }
        curves["pipes-sweep"].append(reports["pipes-sweep", None])
        save_figure(success_against_costs(SUITES["pipes"], curves), arguments.plot)


if __name__ == "__main__":
    main(None)
