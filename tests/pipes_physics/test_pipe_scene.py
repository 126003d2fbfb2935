"""Scene files, their errors, and the generators."""

import json
import pickle
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist

from radsearch_env import InputError, PipeScene
from radsearch_env.physics.capsules import Capsules
from radsearch_env.physics.generators import PAPER_SIZE_M, draw_sources, random_walk_scene
from radsearch_env.physics.sites import default_sites, lay_out_sites

PIPE = {"inner_radius": 0.05, "wall": 0.005, "path": [[0, 0, 0], [1, 0, 0]]}


def test_a_scene_survives_saving_and_pickling(tmp_path):
    scene = random_walk_scene(3).replace(material="Lead", air=False)
    scene.save(tmp_path / "scene.json")
    assert json.loads((tmp_path / "scene.json").read_text())["version"] == 1
    for copy in (PipeScene.load(tmp_path / "scene.json"), pickle.loads(pickle.dumps(scene))):
        np.testing.assert_array_equal(copy.bores.table, scene.bores.table)
        assert copy.wall_attenuation_per_m == scene.wall_attenuation_per_m > 100
        assert copy.air_attenuation_per_m == 0


def test_attenuation_may_be_given():
    keys = {"attenuation_per_m": 12.5, "air": False, "detector": {"area": 1e-3}, "pipes": [PIPE]}
    assert PipeScene(keys).wall_attenuation_per_m == 12.5


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"material": "cheese"}, "unknown material 'cheese'"),
        ({"energy_kev": 0.662}, "energy_kev must be a finite number from 40 to 3,000"),
        ({"energy_kev": None}, "needs 'energy_kev'"),
        ({"attenuation_per_m": 5}, "not both"),
        ({"materal": "lead"}, "'materal'"),
        ({"version": 2}, "newer RadSearch"),
        ({"detector": {"area": 8.04}}, "detector.area"),
        ({"pipes": None}, "'pipes' or 'mesh'"),
        ({"pipes": []}, "at least one pipe"),
        ({"pipes": [PIPE, PIPE | {"path": [[1, 1, 1]] * 2}]}, "pipes[1].path[1] repeats"),
        ({"pipes": [PIPE | {"path": [[0, 0, 0], [1, 0]]}]}, "pipes[0].path[1] must be [x, y, z]"),
        ({"pipes": [PIPE | {"inner_radius": 50}]}, "pipes[0].inner_radius (m)"),
        ({"pipes": [PIPE | {"wall": -1}]}, "pipes[0].wall"),
        ({"pipes": [{"wall": 1}]}, "pipes[0] needs the key 'inner_radius'"),
    ],
)
def test_bad_scenes_name_the_key(keys, message):
    with pytest.raises(InputError, match=re.escape(message)):
        PipeScene.default().replace(**keys)


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"air": true,\n}', "line 2"), ("[]", "an object"), ('{"air": 1, "air": 2}', "twice")],
)
def test_bad_files_name_the_file_and_cause(tmp_path, text, message):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=f"bad.json: .*{message}"):
        PipeScene.load(tmp_path / "bad.json")


@pytest.mark.parametrize(
    ("sites", "message"),
    [
        ([[0, 1, 1], [0.5, 0.06, 0.06]], "site 1: .* bore"),
        ([[0.5, 0.06, 0.112]], "site 0: .* wall"),
        (default_sites() * 1000, "same units"),
        (default_sites() * 100, "same units"),
        (default_sites() / 10, "wall, and .* more; .* same units"),
        (default_sites() / 1000, "same units"),
        ([[0, 1]], "rows of x, y, z"),
    ],
)
def test_bad_sites(sites, message):
    with pytest.raises(InputError, match=message):
        PipeScene.default().check_sites(sites)


def test_a_source_outside_the_bore_is_refused():
    with pytest.raises(InputError, match=r"source 1: .* outside every bore"):
        PipeScene.default().check_sources([[0.5, 0.06, 0.06, 1e6], [0.5, 0.3, 0.3, 1e6]])


def test_draws_are_uniform_where_bores_overlap():
    bores = Capsules([[0, 0, 0], [0.5, 0, 0]], [[1, 0, 0], [2, 0, 0]], [0.05, 0.05])
    points = bores.draw(20_000, np.random.default_rng(0))
    along = np.histogram(points[:, 0], bins=4, range=(0, 2))[0]
    np.testing.assert_allclose(along, along.mean(), rtol=0.05)
    assert np.median(np.hypot(points[:, 1], points[:, 2])) == pytest.approx(0.05 / 2**0.5, rel=0.03)


@given(st.integers(0, 10**6), st.sampled_from(["grid", "random"]), st.integers(1, 300))
def test_generated_cases_are_valid(seed, layout, count):
    scene = random_walk_scene(seed)
    assert 10 <= scene.bores.lengths_m.sum() + 0.01 < 10.5
    assert (scene.bounds_m > -1e-3).all() and (scene.bounds_m < np.add(PAPER_SIZE_M, 1e-3)).all()
    sites = scene.check_sites(lay_out_sites(scene, count, layout, seed))
    assert len(np.unique(sites, axis=0)) == count and scene.walls.is_clear(sites, 0.015).all()
    sources = draw_sources(scene, seed)
    assert scene.bores.contains(sources[:, :3]).all() and pdist(sources[:, :3]).min() >= 0.25
    assert ((sources[:, 3] >= 1e6) & (sources[:, 3] <= 2e6)).all()


def test_impossible_requests_are_refused():
    with pytest.raises(InputError, match="no room for 100 sources"):
        draw_sources(PipeScene.default(), count=100)
    with pytest.raises(InputError, match="does not fit"):
        random_walk_scene(length_m=500)


def test_a_place_in_map_coordinates_is_named_in_full():
    path = np.add(PIPE["path"], [500_000, 4_000_000, 0])
    scene = PipeScene.default().replace(pipes=[PIPE | {"path": path}])
    with pytest.raises(InputError, match=re.escape("(500000.25, 4000000.01, 0)")):
        scene.check_sites([[500_000.25, 4_000_000.01, 0]])
