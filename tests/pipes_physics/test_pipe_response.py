"""Ray paths and the response, against closed forms, brute force and Geant4."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from radsearch_env import PipeScene
from radsearch_env.localization.likelihood import Counts
from radsearch_env.physics.materials import attenuation_per_m
from radsearch_env.physics.response import Response
from radsearch_env.physics.sites import default_sites

STEEL_PER_M = 58.6585


def scene_of(*pipes):
    keys = "inner_radius", "wall", "path"
    return PipeScene.default().replace(pipes=[dict(zip(keys, pipe, strict=True)) for pipe in pipes])


def wall_path(scene, source, site):
    return scene.walls.trace(np.array([source], float), np.array([site], float), False)[0].item()


STRAIGHT = (0.05, 0.005, [[-1, 0, 0], [1, 0, 0]])


@pytest.mark.parametrize(
    ("source", "site", "expected_m"),
    [
        ((0, 0, 0), (0, 0.3, 0), 0.005),
        ((0, 0, 0), (0.4, 0.3, 0), 0.005 * 5 / 3),
        ((0, 0, 0), (2, 0, 0), 0.005),
        ((0, -1, 0), (0, 1, 0), 0.01),
        ((0, -1, 0.03), (0, 1, 0.03), 2 * (np.sqrt(0.055**2 - 0.03**2) - 0.04)),
        ((0, -1, 0.052), (0, 1, 0.052), 2 * np.sqrt(0.055**2 - 0.052**2)),
        ((-2, 0, 0.052), (2, 0, 0.052), 2 + 2 * np.sqrt(0.055**2 - 0.052**2)),
        ((0, 0.052, 0), (0, 1, 0), 0.003),
        ((0, -1, 0.06), (0, 1, 0.06), 0),
    ],
)
def test_paths_through_a_straight_pipe(source, site, expected_m):
    assert wall_path(scene_of(STRAIGHT), source, site) == pytest.approx(expected_m, abs=1e-9)


def test_bores_join_at_a_tee():
    scene = scene_of(STRAIGHT, (0.02, 0.003, [[0, 0, 0], [0, 0.5, 0]]))
    assert wall_path(scene, (0, 0, 0), (0, 1, 0)) == pytest.approx(0.003)


@given(st.integers(0, 10**6))
def test_paths_match_marching_along_the_ray(seed):
    rng = np.random.default_rng(seed)
    pipes = [(*rng.uniform(0.02, 0.15, 2), rng.random((3, 3)).tolist()) for _ in range(3)]
    scene = scene_of(*pipes)
    source, site = scene.bores.draw(1, rng)[0], rng.uniform(-0.5, 1.5, 3)
    points = np.linspace(source, site, 20_000)
    marched_m = scene.walls.contains(points).mean() * np.linalg.norm(site - source)
    assert wall_path(scene, source, site) == pytest.approx(marched_m, abs=5e-4)


def test_response_is_the_point_kernel():
    scene = scene_of(STRAIGHT).replace(detector={"area": 0.002, "efficiency": 0.3})
    depth = STEEL_PER_M * 0.005 + attenuation_per_m("air", 661.657) * 0.495
    expected = 4 * (1e6 * 0.002 * 0.3 * np.exp(-depth) / (4 * np.pi * 0.5**2) + 7)
    counts = Response(scene, [[0, 0.5, 0]], exposure=4).expected_counts([[0, 0, 0, 1e6]], 7)
    assert counts == pytest.approx([expected])


@pytest.mark.parametrize("rays", [1, 4])
def test_gradients_match_finite_differences(rays):
    scene = PipeScene.default()
    response = Response(scene, default_sites(), rays=rays)
    sources = scene.bores.draw(20, np.random.default_rng(0))
    gradients = response.with_gradients(sources)[1]
    steps = 1e-7 * np.eye(3)
    numeric = np.stack([response(sources + h) - response(sources - h) for h in steps], 1) / 2e-7
    # Grazing rays' gradients are capped on purpose.
    assert np.isclose(gradients, numeric, rtol=1e-3, atol=1e-9).mean() > 0.995


def test_response_is_the_same_10_km_from_the_origin():
    scene, shift = PipeScene.default(), np.array([1e4, -1e4, 300])
    pipes = [pipe | {"path": pipe["path"] + shift} for pipe in scene.to_dict()["pipes"]]
    sources = scene.bores.draw(20, np.random.default_rng(0))
    far = Response(scene.replace(pipes=pipes), default_sites() + shift)(sources + shift)
    np.testing.assert_allclose(far, Response(scene, default_sites())(sources), rtol=1e-6)


def test_attenuation_is_interpolated_and_keeps_the_k_edge():
    assert attenuation_per_m("stainless_steel", 661.657) == pytest.approx(STEEL_PER_M)
    assert attenuation_per_m("stainless_steel", 700) == pytest.approx(57.1, abs=0.1)
    assert attenuation_per_m("lead", 89) > 3.5 * attenuation_per_m("lead", 87)


@pytest.mark.parametrize(("rays", "most"), [(1, 1.5), (64, 1.08)])
def test_response_explains_geant4_counts(reference_data, rays, most):
    folder = reference_data / "pipes/geant4"
    truths = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
    misfits = []
    for index, truth in enumerate(truths.reshape(10, 6, 4)):
        rows = np.loadtxt(folder / f"survey{index}.csv", delimiter=",", skiprows=1)
        expected = Response(PipeScene.default(), rows[:, :3], rays=rays).expected_counts(truth)
        assert expected.sum() == pytest.approx(rows[:, 3].sum(), rel=0.02)
        misfits.append(Counts(rows[:, 3]).misfit(expected) / len(rows))
    assert np.mean(misfits) < most
