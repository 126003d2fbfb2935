"""`radsearch train NAME` is `python -m training.NAME`."""

from argparse import REMAINDER, ArgumentParser, Namespace
from importlib import import_module


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("trainer", choices=["dqn", "pipes"])
    parser.add_argument("options", nargs=REMAINDER, help="see radsearch train dqn --help")


def run(arguments: Namespace) -> None:
    import_module(f"training.{arguments.trainer}").main(arguments.options)
