"""Fields of a trainer's config that are also command-line options."""

import json
from argparse import ArgumentParser, Namespace
from dataclasses import Field, asdict, field, fields, replace
from typing import Any, TypeVar

from radsearch_env._plumbing.command_line import given_options, settings_from
from radsearch_env._plumbing.errors import InputError, check_integer, check_number

Config = TypeVar("Config", bound=Any)
"""A trainer's frozen dataclass. It has at least `environment`, `seed` and `validation_steps`."""


def tunable(default: float, low: float, high: float, meaning: str) -> Any:
    return field(default=default, metadata={"range": (low, high), "help": meaning})


class TrainerConfig:
    """Checks the seed and the tunables. It adds no fields, so each config orders its own."""

    seed: int

    def __post_init__(self) -> None:
        check_integer("seed", self.seed, 0, 2**32 - 1)
        for each in _tunables(self):
            check = check_integer if each.type is int else check_number
            check(each.name, getattr(self, each.name), *each.metadata["range"])


def add_tunable_arguments(parser: ArgumentParser, config: Any, note: str | None = None) -> None:
    add = parser.add_argument_group("hyperparameters", note).add_argument
    for each in _tunables(config):
        text = f"{each.metadata['help']} ({each.default})"
        add(f"--{each.name.replace('_', '-')}", type=each.type, metavar="N", help=text)


def with_arguments(config: Config, arguments: Namespace) -> Config:
    """`config`, with every field and environment setting that the command line gives."""
    changes = given_options(arguments, (each.name for each in fields(config)))
    return replace(config, environment=config.environment | settings_from(arguments), **changes)


def check_unchanged(saved: Any, asked: Any) -> None:
    """A run can only be resumed with the config that it began with."""
    # Both are compared as they are stored, in JSON, where a tuple becomes a list.
    kept, wanted = (json.loads(json.dumps(asdict(config))) for config in (saved, asked))
    for name, value in wanted.items():
        if value != kept[name]:
            raise InputError(f"can't resume with {name} {value!r}: the run has {kept[name]!r}")


def _tunables(config: Any) -> list[Field[Any]]:
    return [each for each in fields(config) if each.metadata]
