"""The parts of the planner: routes, and what readings are expected to settle."""

from itertools import permutations

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from agents.catalog import load_agent
from agents.pipes.doubts import Doubts
from agents.pipes.routes import short_route
from radsearch_env.localization.pipe_belief.atlas import Atlas
from radsearch_env.localization.pipe_belief.belief import PipeBelief
from radsearch_env.pipes.env import PipesEnv


@pytest.mark.parametrize("count", range(1, 9))
def test_a_route_takes_in_every_stop_and_is_nearly_the_shortest(count):
    stops = np.random.default_rng(count).random((count, 3))
    gaps = cdist(stops, stops)
    route = short_route(gaps).tolist()
    assert route[0] == 0 and sorted(route) == list(range(count))
    lengths = [gaps[(0, *rest)[:-1], rest].sum() for rest in permutations(range(1, count))]
    assert gaps[route[:-1], route[1:]].sum() <= 1.15 * min(lengths)


def test_an_assumed_reading_leaves_less_for_its_site_and_none_is_negative():
    env = PipesEnv()
    env.reset(seed=0)
    belief, measured = PipeBelief(Atlas(env.scene, env.sites)), np.arange(0, 164, 5)
    for site in measured:
        belief.add_at_site(site, env.step(site)[4]["counts"])
    doubts = Doubts(belief, measured)
    first = doubts.falls()
    for _ in range(30):
        before = doubts.falls()
        doubts.assume(site := before.argmax())
        assert 0 <= doubts.falls()[site] < before[site]
    assert doubts.falls().max() < first.max() / 5


def survey(agent, **settings):
    env = PipesEnv(reward="dense", **settings)
    (rows, info), has_ended = env.reset(seed=1), False
    while not has_ended:
        rows, _, has_ended, _, info = env.step(agent.predict(rows)[0])
    return info


def test_the_planner_reads_on_for_weak_sources_and_walks_less_than_the_sweep():
    planner = load_agent("pipes-planner")
    strong, weak = (survey(planner, strengths=(lowest, 2 * lowest)) for lowest in (2e6, 1e5))
    assert strong["measurements"] < weak["measurements"] < 164
    assert strong["distance_m"] < 0.75 * survey(load_agent("pipes-sweep"))["distance_m"]


def test_free_time_does_not_hasten_the_planner():
    planner, uneven = load_agent("pipes-planner"), {"strengths": (2e5, 2e6)}
    usual, free = (survey(planner, time_cost=cost, **uneven) for cost in (0.001, 0))
    assert free["measurements"] > 0.85 * usual["measurements"] > 60


def test_a_planner_that_tolerates_no_doubt_reads_every_site():
    settings = {"sites": 56, "sources": 1}
    assert survey(load_agent("pipes-planner", tolerated_doubt=0), **settings)["measurements"] == 56
    assert survey(load_agent("pipes-planner"), **settings)["measurements"] < 56
