"""Both Geo-EM-ML methods, through `locate`."""

import numpy as np
import pytest

from radsearch_env import InputError, PipeScene, locate, read_survey
from radsearch_env.localization.geo_em_ml.settings import ABLATIONS
from radsearch_env.localization.scoring import score
from radsearch_env.localization.simulation import simulate_survey
from radsearch_env.localization.survey import Survey
from radsearch_env.physics.generators import draw_sources, random_walk_scene
from radsearch_env.physics.sites import default_sites, lay_out_sites

SCENE, SITES = PipeScene.default(), default_sites()


def case(seed, count=6, strengths=(1e6, 2e6), **settings):
    truth = draw_sources(SCENE, seed, count, strengths)
    return simulate_survey(SCENE, SITES, truth, seed, **settings), truth


def scored(result, truth, sites=SITES):
    return score(np.column_stack([result.positions, result.strengths]), truth, sites)


def test_six_sources_are_found_with_honest_intervals():
    errors_m, is_covered = [], []
    for seed in range(10):
        survey, truth = case(seed)
        result = locate(survey, SCENE)
        outcome = scored(result, truth)
        assert outcome.is_success and result.goodness.acceptable
        errors_m.append(outcome.position_errors_m)
        misses_m = result.positions[outcome.estimate_indices] - truth[:, :3]
        is_covered.append(abs(misses_m) < 1.96 * result.position_sds_m[outcome.estimate_indices])
    assert np.mean(errors_m) < 0.0075
    assert 0.88 < np.mean(is_covered) < 0.995


@pytest.mark.parametrize(
    ("count", "strengths"), [(12, (1e6, 2e6)), (6, (1e6, 1e8)), (1, (1e6, 2e6))]
)
def test_many_few_and_unequal_sources(count, strengths):
    survey, truth = case(1, count, strengths)
    assert scored(locate(survey, SCENE), truth).is_success


def test_a_random_scene_with_random_sites():
    scene = random_walk_scene(4).replace(material="copper")
    sites, truth = lay_out_sites(scene, 164, "random"), draw_sources(scene, 4)
    assert scored(locate(simulate_survey(scene, sites, truth), scene), truth, sites).is_success


def test_background_live_times_and_sensitivities():
    live_time_s, sensitivity = np.random.default_rng(0).uniform(0.5, 4, (2, len(SITES)))
    survey, truth = case(2, live_time_s=live_time_s, sensitivity=sensitivity, background_cps=80)
    result = locate(survey, SCENE)
    assert scored(result, truth).strength_errors.max() < 0.1
    assert abs(result.background - 80) < 3 * result.background_sd < 10


def test_model_error_is_measured_and_invents_nothing():
    gains = np.random.default_rng(0).lognormal(0, 0.04, len(SITES))
    survey, truth = case(3, sensitivity=gains, live_time_s=5)
    result = locate(Survey(SITES, survey.readings, live_time_s=5), SCENE)
    assert scored(result, truth).is_success and result.goodness.acceptable
    assert 0.025 < result.details["model_error"] < 0.05


def test_a_detector_of_real_size_is_recognised():
    survey, truth = case(4, detector_model="ball")
    result = locate(survey, SCENE)
    assert scored(result, truth).is_success and result.details["detector_model"] == "ball"


def test_close_sources_are_parted_when_the_counts_show_it():
    truth = np.array([[2, 0.06, 1.3, 1e6], [2.12, 0.06, 1.3, 1.5e6]])
    survey = simulate_survey(SCENE, SITES, truth, live_time_s=5)
    assert scored(locate(survey, SCENE), truth).is_success


@pytest.mark.parametrize("background_cps", [0, 0.5, 30, 1e5])
def test_no_source_is_found_where_there_is_none(background_cps):
    for seed in range(3):
        result = locate(case(seed, 0, background_cps=background_cps)[0], SCENE)
        assert result.positions.shape == (0, 3) and result.strengths.shape == (0,)
        assert result.goodness.acceptable and not result.warnings


def test_the_same_seed_gives_the_same_result():
    survey, _ = case(5, 3)
    assert locate(survey, SCENE, seed=7).to_json() == locate(survey, SCENE, seed=7).to_json()


def test_a_poor_fit_is_reported_with_its_worst_reading():
    survey, _ = case(6, 2)
    survey.readings[40] = 0
    result = locate(survey, SCENE)
    assert not result.goodness.acceptable
    assert "poor" in result.warnings[0] and "reading 40" in result.warnings[0]


@pytest.mark.parametrize("chosen", [[0], [0, 80, 160], range(0, 164, 14), [5] * 30])
def test_a_small_survey_says_so(chosen):
    survey, _ = case(7)
    result = locate(Survey(SITES[list(chosen)], survey.readings[list(chosen)]), SCENE)
    assert any("too small" in warning for warning in result.warnings)
    assert result.verdict != "clear"


def test_the_paper_method_finds_most_and_needs_its_shielding():
    def successes(count, **options):
        cases = (case(seed) for seed in range(count))
        return sum(
            scored(locate(survey, SCENE, "geo-em-ml-paper", **options), truth).is_success
            for survey, truth in cases
        )

    assert successes(10, activity_ratio=4) >= 6
    assert successes(5, activity_ratio=4, shielding=False) <= 2
    assert successes(2, activity_ratio=1) == 0


def test_each_ablation_changes_the_result():
    survey, _ = case(8)
    results = [locate(survey, SCENE, "geo-em-ml-paper", **row) for row in ABLATIONS.values()]
    assert len({result.positions.tobytes() for result in results}) == len(ABLATIONS) == 8


@pytest.mark.parametrize(
    ("survey", "options", "message"),
    [
        (Survey(SITES, values=np.ones(164)), {}, "'counts' column"),
        (Survey(SITES[:, :2], np.ones(164)), {}, "x, y and z"),
        (Survey([[0, 1, 1], [0.5, 0.06, 0.06]], [1, 1], rows=[2, 3]), {}, "row 3: .* bore"),
        (Survey(SITES, np.ones(164)), {"sampling": "grid"}, "unknown sampling"),
        (Survey(SITES, np.ones(164)), {"speed": 11}, "unknown option 'speed'"),
    ],
)
def test_bad_input(survey, options, message):
    with pytest.raises(InputError, match=message):
        locate(survey, SCENE, **options)


def test_geant4_surveys(reference_data):
    folder = reference_data / "pipes/geant4"
    truths = np.loadtxt(folder / "truth.csv", delimiter=",", skiprows=1, usecols=(1, 2, 3, 4))
    for index, truth in enumerate(truths.reshape(10, 6, 4)):
        result = locate(read_survey(folder / f"survey{index}.csv"), SCENE)
        assert scored(result, truth).is_success and result.goodness.acceptable


def test_sources_in_a_small_assembly_are_told_apart():
    pipes = [
        {"inner_radius": 0.01, "wall": 0.001, "path": np.array(pipe["path"]) / 5}
        for pipe in SCENE.to_dict()["pipes"]
    ]
    scene = SCENE.replace(pipes=pipes, material="lead", detector={"area": 3.2e-5})
    truth = draw_sources(scene, 7100, separation_m=0.05)
    result = locate(simulate_survey(scene, SITES / 5, truth), scene)
    assert scored(result, truth, SITES / 5).is_success


def test_finding_nothing_says_what_could_be_missed():
    def could_miss(scene):
        survey = simulate_survey(scene, SITES, [], background_cps=20)
        return locate(survey, scene).details["detection_limit_photons_a_second"]

    limit = could_miss(SCENE)
    for factor, count in ((0.03, 0), (2, 1)):
        survey, _ = case(0, 1, (factor * limit,) * 2, background_cps=20)
        assert len(locate(survey, SCENE).strengths) == count
    assert could_miss(SCENE.replace(material="lead", energy_kev=60)) > 1e9 * limit
