"""`radsearch evaluate`: score an agent under a stopping rule."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from radsearch_cli import choices
from radsearch_cli.plots import check_output_path
from radsearch_env.command_line import add_worker_arguments, settings_from, workers_from


def add_arguments(parser: ArgumentParser) -> None:
    choices.add_search_arguments(parser, "dqn")
    parser.add_argument("--episodes", type=int, default=1000, help="default: %(default)s")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write a row for each episode")
    choices.add_rule_arguments(parser)
    add_worker_arguments(parser)


def run(arguments: Namespace) -> None:
    from radsearch_cli.figures import print_report
    from radsearch_env.evaluation.api import evaluate

    if arguments.csv:
        check_output_path(arguments.csv, (".csv",))
    rule, agent = choices.chosen_rule(arguments), choices.chosen_agent(arguments)
    report = evaluate(
        agent,
        arguments.suite,
        arguments.episodes,
        arguments.seed,
        stop=rule,
        settings=settings_from(arguments),
        workers=workers_from(arguments),
    )
    if arguments.csv:
        report.write_csv(arguments.csv)
    if arguments.json:
        choice = {"agent": arguments.agent, "stop": arguments.stop, "seed": arguments.seed}
        print(json.dumps(report.to_dict() | choice, indent=2))
    else:
        ending = "" if rule is None else f", stopped by {arguments.stop}"
        print_report(f"{arguments.agent} on {report.suite}{ending}", report)
