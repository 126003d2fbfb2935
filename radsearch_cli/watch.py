"""`radsearch watch`: play one episode as an animation."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from radsearch_cli import choices
from radsearch_cli.plots import check_output_path
from radsearch_env.evaluation.suites import PIPES, evaluation_seed


def add_arguments(parser: ArgumentParser) -> None:
    choices.add_search_arguments(parser)
    parser.add_argument("--episode", type=int, default=0, help="its number in the suite, from 0")
    parser.add_argument("--out", type=Path, default="episode.gif", help="default: %(default)s")
    choices.add_rule_arguments(parser)
    choices.add_pipe_arguments(parser)


def run(arguments: Namespace) -> None:
    from radsearch_cli.plots.animation import save_gif
    from radsearch_cli.plots.grid_episode import describe, episode_frames
    from radsearch_env.evaluation.recording import record_episode

    check_output_path(arguments.out, (".gif",))
    rule = choices.chosen_rule(arguments)
    agent, settings = choices.chosen_play(arguments)
    if arguments.suite == PIPES and rule is None:
        from radsearch_cli.plots.pipe_surveys import film_survey

        seed = evaluation_seed(arguments.seed, arguments.episode)
        verdict = film_survey(agent, arguments.agent, settings, seed, arguments.out)
        print(f"{verdict}. Wrote {arguments.out}")
        return
    episode = record_episode(
        agent, arguments.suite, arguments.episode, arguments.seed, rule, settings
    )
    observer = rule or choices.site_rule("posterior", arguments)
    save_gif(episode_frames(episode, observer, arguments.agent), arguments.out)
    print(f"{describe(episode.outcome)}. Wrote {arguments.out}")
