"""Train a Double DQN to find the source on the grid, and to stop there."""

import json
import sys
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import asdict, replace

from radsearch_env.command_line import add_settings_arguments, settings_from
from radsearch_env.errors import InputError, exit_on_bad_input
from training.double_dqn.config import PRESETS, TUNABLE, DqnConfig
from training.options import RunOptions, add_run_arguments, run_options
from training.seeds import launch


def _parser() -> ArgumentParser:
    parser = ArgumentParser(prog="python -m training.dqn", description=__doc__)
    add_run_arguments(parser)
    parser.add_argument("--preset", choices=PRESETS, help="default: best")
    parser.add_argument("--task", choices=["stop", "reach"], help="reach has no stop action")
    add_settings_arguments(parser)
    tuning = parser.add_argument_group("hyperparameters", "The defaults shown are those of best.")
    for name, each in TUNABLE.items():
        text = f"{each.metadata['help']} ({each.default})"
        kind = int if each.type is int else float
        tuning.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=text)
    return parser


def main(argv: Sequence[str]) -> None:
    arguments = _parser().parse_args(argv)
    launch(_train, arguments, run_options(arguments, "dqn", argv))


def _train(arguments: Namespace, options: RunOptions) -> None:
    config = _config(PRESETS[arguments.preset or "best"], arguments)

    from training.double_dqn.loop import train
    from training.run import saved_config

    if options.resume:
        config = DqnConfig(**saved_config(options.folder, "dqn"))
        _check_unchanged(config, arguments)
    train(config, options)


def _config(base: DqnConfig, arguments: Namespace) -> DqnConfig:
    given = {name: getattr(arguments, name) for name in ("seed", "task", *TUNABLE)}
    changes = {name: value for name, value in given.items() if value is not None}
    return replace(base, environment=base.environment | settings_from(arguments), **changes)


def _check_unchanged(saved: DqnConfig, arguments: Namespace) -> None:
    asked = _config(saved, arguments)
    if arguments.preset:
        asked = replace(asked, network=PRESETS[arguments.preset].network)
    for name, value in json.loads(json.dumps(asdict(asked))).items():
        if value != (kept := getattr(saved, name)):
            raise InputError(f"can't resume with {name} {value!r}: the run has {kept!r}")


if __name__ == "__main__":
    with exit_on_bad_input():
        main(sys.argv[1:])
