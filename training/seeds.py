"""Training one run, or one for each of several seeds."""

from argparse import Namespace
from collections.abc import Callable
from dataclasses import replace

from radsearch_env.errors import InputError
from radsearch_env.parallel import Workers
from training.options import Budget, RunOptions

Trainer = Callable[[Namespace, RunOptions], None]


def launch(trainer: Trainer, arguments: Namespace, options: RunOptions) -> None:
    """With `--seeds`, each run goes in a folder `seed-N` inside `options.folder`."""
    if arguments.seeds:
        folders = _train_seeds(trainer, arguments, options)
    elif arguments.jobs or arguments.ray:
        raise InputError("--jobs and --ray spread several runs; name their seeds with --seeds")
    else:
        trainer(arguments, options)
        folders = [str(options.folder)]
    for folder in folders:
        print(f"Saved. Score it with: radsearch evaluate --agent {folder}")


def _train_seeds(trainer: Trainer, arguments: Namespace, options: RunOptions) -> list[str]:
    from training.run import check_is_free

    if arguments.seed is not None or len(set(arguments.seeds)) < len(arguments.seeds):
        raise InputError(f"--seeds must all differ and replace --seed, got {arguments.seeds}")
    if not options.resume:
        check_is_free(options.folder)
    folders = [options.folder / f"seed-{seed}" for seed in arguments.seeds]
    tasks = [
        (trainer, Namespace(**vars(arguments) | {"seed": seed}), replace(options, folder=folder))
        for seed, folder in zip(arguments.seeds, (each.resolve() for each in folders), strict=True)
    ]
    Workers(arguments.jobs, arguments.ray).map(_start_or_carry_on, tasks, "seeds")
    return list(map(str, folders))


def _start_or_carry_on(task: tuple[Trainer, Namespace, RunOptions]) -> None:
    """A run that already exists was interrupted, or its worker was killed."""
    from training.run import RESUME_STATE, is_finished

    trainer, arguments, options = task
    if not (options.folder / RESUME_STATE).exists():
        trainer(arguments, replace(options, resume=False))
    elif options.resume and options.budget:
        trainer(arguments, options)
    elif not is_finished(options.folder):
        trainer(arguments, replace(options, resume=True, budget=Budget()))
