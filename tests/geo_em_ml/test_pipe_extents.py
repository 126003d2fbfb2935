"""Deposits, films, full pipes, very high counts, and what could still be hidden."""

import json
from pathlib import Path

import numpy as np
import pytest

from benchmarks import pipe_deposits
from radsearch_env import PipeScene, locate, read_survey
from radsearch_env.localization.geo_em_ml.lining import Lining
from radsearch_env.localization.geo_em_ml.spreads import Deposit
from radsearch_env.localization.scoring import score
from radsearch_env.localization.simulation import simulate_survey
from radsearch_env.physics.deposits import make_deposit, make_film
from radsearch_env.physics.generators import draw_sources
from radsearch_env.physics.response import Response
from radsearch_env.physics.sites import default_sites, lay_out_sites

CASES = Path(__file__).parent / "cases"
SCENE, SITES = PipeScene.default(), default_sites()


@pytest.mark.parametrize(
    ("survey", "scene", "kind", "middle", "strength", "length"),
    [
        ("control", "pipe", "point", (1.5, 0, -0.09), 1e6, 0),
        ("spread", "pipe", "deposit", (1.5, 0, -0.09), 2e6, 1.6),
        ("film", "pipe", "film", (1.5, 0, 0), 2e6, 3),
        ("water_centre", "pipe_water", "point", (1.5, 0, 0), 1e6, 0),
    ],
)
def test_surveys_made_by_another_simulator(survey, scene, kind, middle, strength, length):
    scene = PipeScene.load(CASES / f"{scene}.json").replace(nuclide="Cs-137")
    result = locate(read_survey(CASES / f"pipe_{survey}.csv"), scene)
    assert result.kinds == [kind] and not result.warnings
    assert result.verdict == ("spread" if kind == "film" else "sources")
    assert result.positions[0] == pytest.approx(middle, abs=0.03)
    assert result.strengths[0] == pytest.approx(strength, rel=0.12)
    assert result.activities_bq[0] == pytest.approx(result.strengths[0] / 0.851, rel=0.01)
    assert result.extents_m[0] == pytest.approx(length, rel=0.05)


@pytest.mark.parametrize(
    ("setup", "index"),
    [
        *((pipe_deposits.Setup(), index) for index in range(len(pipe_deposits.SHAPES))),
        (pipe_deposits.Setup(points=3, fill="water"), 0),
        (pipe_deposits.Setup(deposits=0, points=1, film=5e6), 0),
        (pipe_deposits.Setup(live_time_s=100), pipe_deposits.SHAPES.index("sludge")),
    ],
)
def test_deposits_of_any_section_mixes_and_films(setup, index):
    scene, survey, truth = pipe_deposits.make_case(setup, index, np.random.default_rng(index))
    assert pipe_deposits.judge(locate(survey, scene), truth, SITES)["is_success"]


def test_a_deposit_is_followed_round_a_bend_and_a_tee():
    ends = np.array([[1.2, 0.06, 0.45], [0.9, 0.435, 0.7]])
    survey = simulate_survey(SCENE, SITES, make_deposit(SCENE, *ends, 3e6).sources)
    result = locate(survey, SCENE)
    (path,) = result.paths_m
    assert len(path) == 4
    assert path[[0, -1]][:: 1 if path[0, 2] < 0.6 else -1] == pytest.approx(ends, abs=0.05)
    assert abs(result.extents_m[0] - 0.925) < 3 * result.extent_sds_m[0] < 0.15
    assert set(locate(survey, SCENE, "geo-em-ml-paper").kinds) == {"point"}


@pytest.mark.parametrize("seed", range(3))
def test_a_film_in_one_unbranched_pipe_is_not_a_long_deposit(seed):
    path = [[0, 0, 0], [1.5, 0, 0], [1.5, 0, 1]]
    scene = SCENE.replace(pipes=[{"inner_radius": 0.05, "wall": 0.005, "path": path}])
    sites = lay_out_sites(scene, 120, "random", seed)
    result = locate(simulate_survey(scene, sites, make_film(scene, 5e6).sources, seed), scene)
    assert result.kinds == ["film"] and result.strengths[0] == pytest.approx(5e6, rel=0.1)


def test_sources_too_close_to_part_are_one_with_an_extent():
    truth = [[2, 0.06, 1.3, 1e6], [2.08, 0.06, 1.3, 1.5e6]]
    result = locate(simulate_survey(SCENE, SITES, truth, 1), SCENE)
    assert result.kinds == ["deposit"] and 0.08 < result.extents_m[0] < 0.2
    assert result.strengths[0] == pytest.approx(2.5e6, rel=0.1)


def test_a_deposit_s_jacobian_matches_its_counts():
    response, ends = Response(SCENE, SITES), np.array([[0.9, 0.07, 0.05], [1.21, 0.06, 0.4]])
    route = SCENE.network.route(*ends, 0.5)
    deposit = Deposit(Lining(SCENE, SITES, 1), route, *route.place(ends)[:2], np.array([1.0, 2]))
    start = deposit.parameters + np.eye(len(deposit.parameters))[1:3].sum(axis=0)
    jacobian = deposit.differentiate(response, start)
    counts = deposit.counts_from(start, jacobian)
    for row, step in zip(jacobian, 1e-8 * np.eye(len(start)), strict=True):
        moved = deposit.counts_from(start + step, deposit.differentiate(response, start + step))
        assert np.isclose((moved - counts) / 1e-8 / counts, row / counts, atol=1e-3).mean() > 0.9


def test_very_high_counts_split_nothing_and_keep_intervals_honest():
    truth = draw_sources(SCENE, 1, 4)
    survey = simulate_survey(SCENE, SITES, truth, live_time_s=1000, detector_model="ball")
    result = locate(survey, SCENE, max_runs=1)
    found = np.column_stack([result.positions, result.strengths])
    scored = score(found, truth, SITES)
    assert scored.is_success and not result.extents_m.any()
    sds = np.column_stack([result.position_sds_m, result.strength_sds])
    assert (abs(found[scored.estimate_indices] - truth) < 3 * sds[scored.estimate_indices]).all()


def test_the_detection_limit_holds_in_a_strong_source_s_glare():
    strong = [2, 0.06, 1.3, 1e8]

    def found(*others):
        return locate(simulate_survey(SCENE, SITES, [strong, *others]), SCENE, max_runs=1)

    limit = found().detection_limit
    assert len(found([2.3, 0.06, 1.3, limit]).strengths) == 2
    assert len(found([2.3, 0.06, 1.3, limit / 30]).strengths) == 1


def test_the_commands_simulate_and_show_every_kind(radsearch, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SCENE.replace(nuclide="Cs-137", fill="water").save("scene.json")
    kinds = "--sources", 1, "--deposits", 1, "--shape", "coat", "--film", 4e6
    files = "--scene", "scene.json", "--out", "survey.csv", "--truth", "truth.csv"
    assert radsearch("simulate", *kinds, *files, "--live-time", 3).status == 0
    truth = np.genfromtxt("truth.csv", delimiter=",", names=True)
    command = "locate", "survey.csv", "--scene", "scene.json"
    saved = json.loads(radsearch(*command, "--json").out)
    sources = sorted(saved["sources"], key=lambda source: source["extent_m"])
    assert [source["kind"] for source in sources] == ["point", "deposit", "film"]
    for column in ("extent_m", "activity_bq"):
        assert [source[column] for source in sources] == pytest.approx(truth[column], rel=0.2)
    shown = radsearch(*command, "--plot", "found.svg").out, Path("found.svg").read_text()
    assert all(word in text for text in shown for word in ("deposit", "film", "Bq", "hidden"))
    assert "in every bore" in shown[1] and "photons a second could be hidden" in shown[1]
