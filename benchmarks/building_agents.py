"""The building agents' success and time, against the sweep's on the same episodes."""

from argparse import ArgumentParser

from agents.catalog import load_agent
from benchmarks.markdown import print_markdown, rate_cell
from radsearch_env import evaluate
from radsearch_env._plumbing.command_line import add_worker_arguments, workers_from

SUITES = ("building", "building-weak", "building-large")
AGENTS = ("building-planner", "building-policy")
HEADER = (
    "Agent",
    "Episodes",
    "Right (95% interval)",
    "Missed a source",
    "Marked falsely",
    "Time, s",
    "Time ÷ sweep's",
)


def table_row(name, report, sweep):
    return (
        f"`{name}`",
        report.episodes,
        rate_cell(report, decimals=0),
        "–" if report.miss_rate is None else f"{report.miss_rate:.0%}",
        f"{report.false_alarm_rate:.0%}",
        f"{report.time_mean_s:.0f}",
        f"{report.time_mean_s / sweep.time_mean_s:.2f}",
    )


def main(argv=()):
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--episodes", type=int, default=8)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES[:1])
    parser.add_argument("--agents", nargs="+", default=AGENTS, help="besides the sweep")
    parser.add_argument("--seed", type=int, default=0)
    add_worker_arguments(parser)
    arguments = parser.parse_args(argv)
    workers = workers_from(arguments)

    def rows(suite):
        sweep = None
        for name in ("building-sweep", *arguments.agents):
            agent = load_agent(name)
            report = evaluate(agent, suite, arguments.episodes, arguments.seed, workers=workers)
            sweep = sweep or report
            yield table_row(name, report, sweep)

    for suite in arguments.suites:
        print_markdown(suite, HEADER, rows(suite))


if __name__ == "__main__":
    main(None)
