"""Routes and dose between sites that are far apart."""

import gymnasium
import numpy as np
import pytest

from radsearch_env import PipeScene
from radsearch_env.physics.response import Response


def one_pipe(tmp_path, path, radius_m, wall_m):
    file = tmp_path / "scene.json"
    file.write_text(
        '{"material": "stainless_steel", "energy_kev": 662, "detector": {"area": 0.001}, "pipes": '
        f'[{{"inner_radius": {radius_m}, "wall": {wall_m}, "path": {path}}}]}}'
    )
    return PipeScene.load(file)


def test_a_long_leg_goes_round_a_thin_pipe(tmp_path):
    scene = one_pipe(tmp_path, [[0, -3, 0], [0, 3, 0]], 0.02, 0)
    env = gymnasium.make(
        "RadSearch/Pipes-v0", scene=scene, sites=[[-4, 0, 0], [4, 0, 0]], sources=1
    )
    env.reset(seed=0)
    assert env.step(1)[4]["distance_m"] > 8.00001


@pytest.mark.parametrize("x", [5, 5.625])
def test_the_dose_of_a_long_leg_is_its_integral(tmp_path, x):
    scene, sources = one_pipe(tmp_path, [[0, 0, 0], [10, 0, 0]], 0.05, 0.005), [[x, 0, 0, 1e6]]
    sites = np.array([[0, 0.12, 0], [10, 0.12, 0]])
    env = gymnasium.make("RadSearch/Pipes-v0", scene=scene, sites=sites)
    env.reset(options={"sources": sources})
    rates = Response(scene, np.linspace(*sites, 4000)).expected_counts(np.array(sources), 0)
    expected_usv = rates.mean() * 10 / 0.5 * env.unwrapped.plant.microsieverts_a_count
    assert env.step(1)[4]["dose_usv"] == pytest.approx(expected_usv, rel=0.05)


def test_the_truth_acts_as_a_read_only_array():
    env = gymnasium.make("RadSearch/Pipes-v0")
    env.reset(seed=0)
    truth = env.step(env.action_space.n - 1)[4]["truth"]
    assert np.array_equal(truth * 2 - truth, truth) and np.array_equal(truth + truth, 2 * truth)
    with pytest.raises(ValueError, match="read-only"):
        truth[0][3] = 5
