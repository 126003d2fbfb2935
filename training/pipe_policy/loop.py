"""The pipe policy's training loop."""

import sys
from collections.abc import Iterator
from dataclasses import asdict
from itertools import cycle

import numpy as np
import torch
from sb3_contrib import MaskablePPO
from stable_baselines3.common.utils import update_learning_rate

from agents.pipes.policy import PolicyAgent
from radsearch_env.evaluation.pipes import survey_steps
from radsearch_env.evaluation.suites import Purpose, episode_seeds
from training.options import Budget, RunOptions
from training.pipe_policy.config import PolicyConfig
from training.pipe_policy.imitation import imitate
from training.pipe_policy.ppo import make_env, make_model, network_of
from training.run import Run, open_run
from training.torch_tools import prepare_device, restore_training_state, training_state

_IMITATION_STEPS_A_LOG = 200
_FIRST_VALIDATION_STEPS = 4_000


def train(config: PolicyConfig, options: RunOptions) -> None:
    """Train into `options.folder`, which then loads as an agent."""
    model = make_model(config, prepare_device(options))
    agent, optimizer = PolicyAgent(network_of(model)), model.policy.optimizer

    with open_run(options, "pipes", asdict(config), Budget(minutes=5)) as run:
        ledger = run.ledger
        if run.saved_state:
            restore_training_state(agent.network, optimizer, run.saved_state)
        _save(run, agent, optimizer, {})

        validate_at = ledger.steps + min(_FIRST_VALIDATION_STEPS, config.validation_steps)
        for steps in _learn(run, agent, model, config):
            run.advance(steps)
            is_over = run.is_over
            if is_over or ledger.steps >= validate_at:
                _save(run, agent, optimizer, _validate(run, agent, config))
                validate_at = ledger.steps + min(ledger.steps, config.validation_steps)
            if is_over:
                break


def _learn(run: Run, agent: PolicyAgent, model: MaskablePPO, config: PolicyConfig) -> Iterator[int]:
    """Learn without end, giving the steps taken for each update."""
    ledger, optimizer = run.ledger, model.policy.optimizer
    # Mixing in the step count gives a resumed run new episodes.
    seeds = np.random.default_rng([config.seed, ledger.steps]).integers(2**32, size=2).tolist()
    imitation_seed, ppo_seed = (episode_seeds(Purpose.TRAINING, seed, 1)[0] for seed in seeds)

    updates = imitate(agent, optimizer, config, imitation_seed)
    while (
        taught := max(2 * ledger.share_done, (ledger.steps + 1) / (config.imitation_steps + 1))
    ) < 1:
        update_learning_rate(optimizer, config.imitation_rate * min(2 * (1 - taught), 1))
        steps, loss = next(updates)
        if ledger.steps % _IMITATION_STEPS_A_LOG < steps:
            run.log({"imitation/loss": loss})
        yield steps

    model.set_random_seed(seeds[1])
    assert model.env is not None
    model.env.seed(ppo_seed)
    model.lr_schedule = lambda _: config.learning_rate * min(2 * (1 - ledger.share_done), 1)
    while True:
        model.learn(1, log_interval=sys.maxsize, reset_num_timesteps=False)
        run.log({name: float(value) for name, value in model.logger.name_to_value.items()})
        yield config.envs * config.rollout_steps


def _validate(run: Run, agent: PolicyAgent, config: PolicyConfig) -> dict[str, float]:
    """By the reward that it trains on. That ranks checkpoints, and is no measure of success."""
    seeds = episode_seeds(Purpose.VALIDATION, 0, config.validation_episodes)
    envs = [make_env(config, number) for number in range(min(config.envs, len(seeds)))]
    results = []
    for env, seed in zip(cycle(envs), seeds):
        rewards, infos = zip(*survey_steps(agent, env, seed), strict=True)
        results.append([sum(rewards), infos[-1]["measurements"], infos[-1]["distance_m"]])
    names = "reward_mean", "measurements_mean", "distance_mean_m"
    scores = dict(zip(names, np.mean(results, axis=0).tolist(), strict=True))
    run.log(
        {f"validation/{name}": value for name, value in scores.items()},
        "reward {:6.3f}   in {:.1f} measurements and {:.1f} m".format(*scores.values()),
    )
    return scores


def _save(
    run: Run, agent: PolicyAgent, optimizer: torch.optim.Optimizer, scores: dict[str, float]
) -> None:
    network = agent.network
    card = {"architecture": asdict(network.architecture), "validation": scores}
    run.save(network, card, scores.get("reward_mean"), training_state(network, optimizer))
