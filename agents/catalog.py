"""Agents and stopping rules by name. Each loads only what it needs."""

import inspect
from pathlib import Path
from typing import Any

from agents.plugins import find, is_plugin
from radsearch_env._plumbing.errors import InputError, check_choice
from radsearch_env.evaluation.protocols import Agent, StoppingRule
from radsearch_env.evaluation.registry import DEFAULT_SUITE, find_suite, registration_of
from radsearch_env.evaluation.suites import Suite

_CHECKPOINTS = Path(__file__).parents[1] / "checkpoints"

# The class that loads a checkpoint, by the `agent` on its card.
_TRAINED = {
    "dqn": "agents.grid.dqn:DqnAgent",
    "pipes": "agents.pipes.policy:PolicyAgent",
    "building": "agents.building.policy:PolicyAgent",
    "arena": "agents.arena.policy:PolicyAgent",
}
_SHIPPED = (
    "dqn",
    "dqn-paper",
    "dqn-paper-reach",
    "dqn-reach",
    "pipes-policy",
    "building-policy",
    "arena-policy",
)
_UNTRAINED = {
    "bayes": "agents.grid.planners:BayesAgent",
    "infotaxis": "agents.grid.planners:InfotaxisAgent",
    "gradient": "agents.grid.baselines:GradientAgent",
    "sweep": "agents.grid.baselines:SweepAgent",
    "random": "agents.grid.baselines:RandomAgent",
    "pipes-planner": "agents.pipes.planner:PlannerAgent",
    "pipes-sweep": "agents.pipes.baselines:SweepAgent",
    "pipes-random": "agents.pipes.baselines:RandomAgent",
    "building-planner": "agents.building.planner:PlannerAgent",
    "building-sweep": "agents.building.sweep:SweepAgent",
    "arena-planner": "agents.arena.planner:PlannerAgent",
}
_SB3 = {
    "sb3-a2c": "stable_baselines3:A2C",
    "sb3-dqn": "stable_baselines3:DQN",
    "sb3-ppo": "stable_baselines3:PPO",
    "sb3-maskable-ppo": "sb3_contrib:MaskablePPO",
    "sb3-recurrent-ppo": "sb3_contrib:RecurrentPPO",
}
_RULES = {
    "posterior": "agents.stopping.bayesian:PosteriorRule",
    "mle-bayes": "agents.stopping.bayesian:MleBayesRule",
    "count-threshold": "agents.stopping.simple:CountThresholdRule",
    "fixed-moves": "agents.stopping.simple:FixedMovesRule",
    "floor-posterior": "agents.building.rule:FloorPosteriorRule",
}
# For each task, the rules that a sweep shows: by label, each one's name and options.
_USUAL_RULES: dict[str, dict[str, tuple[str, dict[str, Any]]]] = {
    "grid": {
        "posterior": ("posterior", {}),
        "posterior, within 1.5 m": ("posterior", {"tolerance": 1.5}),
        "mle-bayes": ("mle-bayes", {}),
        "count-threshold": ("count-threshold", {}),
        **{
            f"fixed-moves, {estimator}": ("fixed-moves", {"estimator": estimator})
            for estimator in ("hottest", "likelihood", "twc-lc", "twc-ppa")
        },
    },
    "building": {"floor-posterior": ("floor-posterior", {})},
}

AGENT_NAMES = (*_SHIPPED, *_UNTRAINED)
RULE_NAMES = tuple(_RULES)


def load_agent(name: str | Path, **options: Any) -> Agent:
    """Load one of `AGENT_NAMES`, a run folder, `module:factory` or `sb3-ppo:model.zip`.

    `options` go to an untrained agent's class, or to the factory. An SB3 model takes `normalize`,
    the file in which its `VecNormalize` was saved. A run of your own network takes `network`, its
    `module:Class`, so that no card can have a module imported by itself.
    """
    text = str(name)
    kind, _, file = text.partition(":")
    if name in AGENT_NAMES and Path(text, "card.json").exists():
        raise InputError(f"{text!r} names both a built-in agent and a run folder; write ./{text}")
    if name in _UNTRAINED or (is_plugin(text) and kind not in _SB3):
        return _build(text, _UNTRAINED.get(text, text), options)
    statistics = options.pop("normalize", None) if kind in _SB3 else None
    network = None if name in _SHIPPED or kind in _SB3 else options.pop("network", None)
    if options:
        raise InputError(f"agent {text!r} takes no options, got {', '.join(options)}")
    if name in _SHIPPED:
        return _load_checkpoint(_CHECKPOINTS / text)
    if kind in _SB3:
        return _load_sb3(kind, Path(file), statistics and Path(statistics))
    if Path(name).is_dir():
        return _load_checkpoint(Path(name), network)
    if text.endswith(".zip"):
        raise InputError(
            f"loading a stable-baselines3 file can run code, so if you trust {text}, name it as "
            f"KIND:{text}, where KIND is one of {', '.join(_SB3)}"
        )
    raise InputError(
        f"unknown agent {text!r}; give a run folder, module:factory, or one of "
        + ", ".join(AGENT_NAMES)
    )


def load_rule(name: str, **options: Any) -> StoppingRule:
    """Build one of `RULE_NAMES`, or `module:factory`, with `options` as its arguments."""
    if not is_plugin(name):
        check_choice("stopping rule", name, RULE_NAMES)
    return _build(name, _RULES.get(name, name), options)


def load_guide(plan: Any, **options: Any) -> Any:
    """A guide for a real survey of the `FloorPlan`; see `agents.building.guide.Guide`."""
    return _build("the guide", "agents.building.guide:Guide", {"plan": plan, **options})


def usual_rules(suite: Suite | str = DEFAULT_SUITE, *names: str) -> dict[str, StoppingRule]:
    """The built-in rules for a suite in their usual forms, by label; or only those of `names`."""
    forms = _USUAL_RULES.get(registration_of(find_suite(suite).environment).name, {})
    return {
        label: load_rule(name, **options)
        for wanted in names or [None]
        for label, (name, options) in forms.items()
        if wanted in (name, None)
    }


def files_of(name: str | Path) -> list[Path]:
    """The file or folder that `load_agent` would read for this name, if any."""
    kind, _, file = str(name).partition(":")
    if name in _SHIPPED:
        return [_CHECKPOINTS / name]
    return [Path(file)] if kind in _SB3 else [] if name in _UNTRAINED else [Path(name)]


def _build(name: str, reference: str, options: dict[str, Any]) -> Any:
    factory = find(reference)
    try:
        inspect.signature(factory).bind(**options)
    except TypeError as error:
        raise InputError(f"can't build {name!r}: {error}") from None
    return factory(**options)


def _load_checkpoint(folder: Path, network: Any = None) -> Agent:
    from agents.checkpoint import read_card

    kind = read_card(folder)["agent"]
    check_choice(f"kind of agent in {folder}:", kind, _TRAINED)
    load = find(_TRAINED[kind]).load
    if network is None:
        return load(folder)
    if "network" not in inspect.signature(load).parameters:
        raise InputError(f"only a grid run takes a network, and {folder} holds {kind!r}")
    return load(folder, network=network)


def _load_sb3(kind: str, file: Path, statistics_file: Path | None) -> Agent:
    for each in (file, statistics_file):
        if each and not each.is_file():
            raise InputError(f"there is no file {str(each)!r}")
    try:
        model = find(_SB3[kind]).load(file, device="cpu")
    except Exception as error:  # unpickling can raise anything
        raise InputError(f"{file} does not load as {kind}: {error}") from error
    if statistics_file is None:
        return model
    from radsearch_env.evaluation.normalized import NormalizedAgent, read_statistics

    return NormalizedAgent(model, read_statistics(statistics_file, model.observation_space))
