"""Copies, workers and kept observations don't disturb one another."""

import copy
import multiprocessing
import os
import pickle
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path

import gymnasium
import numpy as np
import pytest

import radsearch_env

IDS = [f"RadSearch/Grid{kind}-v0" for kind in ("", "Reach", "Spectra")]
pytestmark = pytest.mark.filterwarnings("ignore:.*fork")


def play(env, steps=50):
    results = []
    for action in np.random.default_rng(0).integers(env.action_space.n, size=steps):
        results.append(env.step(action))
        if results[-1][2] or results[-1][3]:
            results.append(env.reset())
    return results


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("clone", [copy.deepcopy, lambda env: pickle.loads(pickle.dumps(env))])
def test_a_copy_in_mid_episode_matches(env_id, clone):
    env = gymnasium.make(env_id)
    env.reset(seed=1, options={"start": (0, 0), "source": (9, 9)})
    env.step(0)
    twin = clone(env)
    np.testing.assert_equal(play(twin), play(env))

    batch = gymnasium.make_vec(env_id, 3)
    batch.reset(seed=1)
    twin = clone(batch)
    for actions in np.random.default_rng(0).integers(env.action_space.n, size=(50, 3)):
        np.testing.assert_equal(twin.step(actions), batch.step(actions))


@pytest.mark.parametrize("env_id", IDS)
@pytest.mark.parametrize("batched", [False, True])
def test_kept_results_survive_later_steps(env_id, batched):
    env = (
        gymnasium.make_vec(env_id, 3, max_moves=1)
        if batched
        else gymnasium.make(env_id, max_moves=1)
    )
    action = [0, 1, 2] if batched else 0
    kept = [env.reset(seed=0), env.step(action)]
    snapshot = copy.deepcopy(kept)
    for _ in range(5):
        env.reset()
        env.step(action)
    np.testing.assert_equal(kept, snapshot)


def test_one_seed_replays_across_resets():
    env, runs = gymnasium.make(IDS[0]), []
    for seed in (5, 5, 6):
        env.reset(seed=seed)
        runs.append([result[-1]["counts"] for result in play(env, 200)])
    assert runs[0] == runs[1] != runs[2]


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_workers_step_after_warm_up_and_differ():
    warm = gymnasium.make_vec(IDS[0], 64)
    warm.reset(seed=0)
    warm.step(np.zeros(64, int))
    inherited = gymnasium.make(IDS[0], size=64)
    workers = gymnasium.vector.AsyncVectorEnv([lambda: inherited] * 4, context="fork")
    workers.reset()
    sources = workers.step([4] * 4)[4]["source"]
    workers.close()
    assert len(np.unique(sources, axis=0)) == 4


def test_a_spawned_worker_finds_the_id():
    make = partial(gymnasium.make, f"radsearch_env:{IDS[0]}")
    workers = gymnasium.vector.AsyncVectorEnv([make], context="spawn")
    assert np.array_equal(workers.reset(seed=2)[0][0], make().reset(seed=2)[0])
    workers.close()


def test_runs_light_offline_and_with_no_writable_cache(tmp_path):
    source, install = Path(radsearch_env.__file__).parent, tmp_path / "radsearch_env"
    shutil.copytree(source, install, ignore=shutil.ignore_patterns("__pycache__"))
    # Files where the cache folders would go stop even root from writing there.
    for folder in [install, *(path for path in install.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    (tmp_path / "home").touch()
    script = """
import socket, sys
socket.socket.connect = None
import gymnasium, radsearch_env
assert radsearch_env.__file__.startswith(sys.argv[1])
env = gymnasium.make("RadSearch/Grid-v0")
env.reset(seed=0)
assert env.step(4)[2]
assert not {"torch", "matplotlib"} & set(sys.modules)
"""
    home = {name: str(tmp_path / "home") for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR")}
    command = [sys.executable, "-c", script, str(install)]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ | home, capture_output=True)
    assert result.returncode == 0, result.stderr.decode()
    assert result.stderr.count(b"compiling") == 1
    assert not list(tmp_path.rglob("*.nbi"))
