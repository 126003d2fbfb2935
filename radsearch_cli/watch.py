"""`radsearch watch`: play one episode as an animation."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from radsearch_cli import choices
from radsearch_cli.plots import check_output_path
from radsearch_env.command_line import settings_from


def add_arguments(parser: ArgumentParser) -> None:
    choices.add_search_arguments(parser, "dqn")
    parser.add_argument("--episode", type=int, default=0, help="its number in the suite, from 0")
    parser.add_argument("--out", type=Path, default="episode.gif", help="default: %(default)s")
    choices.add_rule_arguments(parser)


def run(arguments: Namespace) -> None:
    from radsearch_cli.plots.animation import save_gif
    from radsearch_cli.plots.grid_episode import describe, episode_frames
    from radsearch_env.evaluation.recording import record_episode

    check_output_path(arguments.out, (".gif",))
    rule, agent = choices.chosen_rule(arguments), choices.chosen_agent(arguments)
    settings = settings_from(arguments)
    episode = record_episode(
        agent, arguments.suite, arguments.episode, arguments.seed, rule, settings
    )
    observer = rule or choices.site_rule("posterior", arguments)
    save_gif(episode_frames(episode, observer, arguments.agent), arguments.out)
    print(f"{describe(episode.outcome)}. Wrote {arguments.out}")
