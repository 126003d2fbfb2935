"""The rules of the grid, as a user of `gymnasium.make` meets them."""

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import shortest_path

from radsearch_env import InputError, read_maps
from radsearch_env.grid.actions import Action

GRID, REACH, SPECTRA = (f"RadSearch/Grid{kind}-v0" for kind in ("", "Reach", "Spectra"))
ROOMS = """
    ..#...
    ..#.#.
    ....#.
"""


def begin(env_id=GRID, settings=None, **options):
    env = gymnasium.make(env_id, **(settings or {}))
    return env, *env.reset(seed=0, options={"walls": [], "start": (0, 0)} | options)


def reference_path(walls, start, goal):
    cells = np.argwhere(~walls)[:, ::-1]
    graph = abs(cells[:, None] - cells).sum(axis=2) == 1
    index = {tuple(cell): number for number, cell in enumerate(cells)}
    return shortest_path(graph, unweighted=True, indices=index[goal])[index[start]]


@pytest.mark.parametrize(
    ("env_id", "settings"),
    [
        (GRID, {}),
        (REACH, {}),
        (SPECTRA, {}),
        (GRID, {"size": 64}),
        (REACH, {"observation": "egocentric"}),
        (GRID, {"floor_plan": ROOMS}),
    ],
)
def test_passes_gymnasiums_checker(env_id, settings):
    check_env(gymnasium.make(env_id, **settings).unwrapped, skip_render_check=True)


def test_moves_rewards_and_a_right_stop():
    env, _, info = begin(source=(1.3, 0.8))
    assert set(info) == {"position", "counts"}
    for action, position, expected in [
        (Action.LEFT, (0, 0), -1.5),
        (Action.UP, (0, 1), 0.5),
        (Action.UP, (0, 2), -1.5),
        (Action.DOWN, (0, 1), 0.5),
        (Action.RIGHT, (1, 1), 0.5),
    ]:
        observation, reward, terminated, truncated, info = env.step(action)
        assert (tuple(info["position"]), reward) == (position, expected)
        assert not (terminated or truncated)
        assert set(info) == {"position", "counts"}
    _, reward, terminated, truncated, info = env.step(Action.STOP)
    assert (reward, terminated, truncated) == (0, True, False)
    assert (info["is_success"], info["error_m"], tuple(info["source"])) == (True, 0, (1.3, 0.8))
    assert read_maps(observation).visits[:3, 0].tolist() == [2, 2, 1]


def test_a_wrong_stop_pays_for_the_path_around_the_wall():
    env, *_ = begin(settings={"wrong_stop_penalty": 5}, source=(2, 0), walls=[(1, 0), (1, 1)])
    _, reward, _, _, info = env.step(Action.STOP)
    assert (reward, info["is_success"], info["error_m"]) == (-1.5 * 6 - 5, False, 2)


def test_a_timeout_only_truncates_and_fails_even_at_the_source():
    env, *_ = begin(settings={"max_moves": 2}, source=(0, 0))
    env.step(Action.LEFT)
    _, _, terminated, truncated, info = env.step(Action.LEFT)
    assert (terminated, truncated, info["is_success"]) == (False, True, False)


def test_reach_ends_on_arrival_even_on_the_last_move():
    env, *_ = begin(REACH, {"max_moves": 1}, source=(1, 0))
    _, _, terminated, truncated, info = env.step(Action.RIGHT)
    assert (terminated, truncated, info["is_success"]) == (True, False, True)


def test_without_a_source_a_stop_fails():
    env, *_ = begin(source=None)
    info = env.step(Action.STOP)[4]
    assert info["source"] is None and not info["is_success"] and np.isnan(info["error_m"])


def test_masks_mark_walls_and_edges():
    env, *_ = begin(walls=[(1, 0)])
    assert env.unwrapped.action_masks().tolist() == [True, False, False, False, True]


@pytest.mark.parametrize("intensity", [0, 50, 5000])
def test_the_maps_give_back_the_counts(intensity):
    env, _, info = begin(source=(0, 0), intensity=intensity)
    counts = [info["counts"]]
    for _ in range(2):
        observation, *_, info = env.step(Action.LEFT)
        counts.append(info["counts"])
    assert read_maps(observation).mean_counts[0, 0] == pytest.approx(np.mean(counts), rel=1e-6)


@pytest.mark.parametrize("env_id", [GRID, SPECTRA])
@pytest.mark.parametrize("rate", [0, 1e9])
def test_extreme_rates_stay_in_the_space(env_id, rate):
    env, observation, _ = begin(env_id, {"background_cps": rate}, source=(0, 0), intensity=rate)
    assert observation in env.observation_space


def test_random_walls_follow_the_paper():
    batch = gymnasium.make_vec(GRID, 4000)
    walls = [read_maps(maps).walls for maps in batch.reset(seed=1)[0]]
    assert np.mean([each.any() for each in walls]) == pytest.approx(0.5, abs=0.03)
    expected = set()
    for line in range(2, 8):
        for length in range(4, 9):
            wall = np.zeros((10, 10), bool)
            wall[line, :length] = True
            expected |= {np.rot90(wall, turns).tobytes() for turns in range(4)}
    assert {each.tobytes() for each in walls if each.any()} == expected


@given(
    st.integers(0, 10**6),
    st.sampled_from([{"size": 4}, {"size": 10}, {"size": 13}, {"floor_plan": ROOMS}]),
    st.lists(st.integers(0, 3), max_size=12),
)
def test_rewards_follow_an_independent_shortest_path(seed, settings, moves):
    env = gymnasium.make(GRID, wall_probability=1, **settings)
    observation, info = env.reset(seed=seed)
    positions, rewards = [tuple(info["position"])], []
    for action in [*moves, Action.STOP]:
        _, reward, _, _, info = env.step(action)
        positions.append(tuple(info["position"]))
        rewards.append(reward)
    walls, goal = read_maps(observation).walls, tuple(np.floor(info["source"] + 0.5).astype(int))
    left = np.array([reference_path(walls, position, goal) for position in positions[:-1]])
    assert rewards == [*np.where(np.diff(left) < 0, 0.5, -1.5), -1.5 * left[-1]]


def test_drawn_parts_respect_given_ones():
    env = gymnasium.make(REACH, wall_probability=1)
    two_rooms = gymnasium.make(REACH, floor_plan="..#..#.", max_moves=1)
    for seed in range(100):
        readings = read_maps(env.reset(seed=seed, options={"start": (4, 4), "source": (5, 5)})[0])
        assert readings.walls.any() and not (readings.walls[4, 4] or readings.walls[5, 5])
        start_x = two_rooms.reset(seed=seed)[1]["position"][0]
        assert abs(round(two_rooms.step(Action.UP)[4]["source"][0]) - start_x) == 1


def test_a_floor_plan_is_drawn_top_row_first():
    env = gymnasium.make(GRID, floor_plan=ROOMS, render_mode="ansi")
    env.reset(options={"start": (0, 0), "source": (5, 2)})
    env.step(Action.RIGHT)
    assert env.render().splitlines()[:3] == [". . # . . S", ". . # . # .", "o D . . # ."]


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg")
def test_pictures(monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "Agg")
    from matplotlib import pyplot

    env, *_ = begin(settings={"render_mode": "rgb_array"}, walls=[(9, 9)], source=(5, 5))
    frame = env.render()
    assert (frame.shape, frame.dtype) == ((480, 480, 3), np.uint8)
    assert frame[20, -20].max() < 100 < frame[20, 20].min()
    env, *_ = begin(settings={"render_mode": "human"}, walls=[(9, 9)], source=(5, 5))
    assert np.array_equal(pyplot.gcf().axes[0].images[0].get_array(), frame)
    env.close()
    assert not pyplot.get_fignums()


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"size": 3}, "size.*3"),
        ({"size": 10.0}, "size.*10.0"),
        ({"size": 257}, "256.*257"),
        ({"wall_probability": 1.5}, "wall_probability.*1.5"),
        ({"background_cps": float("nan")}, "background_cps.*nan"),
        ({"wrong_stop_penalty": -1}, "wrong_stop_penalty.*-1"),
        ({"intensity_cps": (7000, 3000)}, "intensity_cps.*3000"),
        ({"intensity_cps": 5}, "pair.*5"),
        ({"max_moves": 0}, "max_moves.*0"),
        ({"observation": "pixels"}, "pixels"),
        ({"sise": 5}, "sise"),
        ({"floor_plan": "..\n.x"}, "row 2.*'x'"),
        ({"floor_plan": "..\n..."}, "row 2 has 3"),
        ({"floor_plan": "##"}, "no open cell"),
    ],
)
def test_bad_settings_are_named(settings, named):
    with pytest.raises(InputError, match=named):
        gymnasium.make(GRID, **settings)


@pytest.mark.parametrize(
    ("env_id", "options", "named"),
    [
        (GRID, {"start": (10, 0)}, r"start \(10, 0\)"),
        (GRID, {"start": (0.5, 0)}, r"whole.*0\.5"),
        (GRID, {"source": (np.nan, 0)}, "source.*nan"),
        (GRID, {"intensity": -1}, "intensity.*-1"),
        (GRID, {"walls": [(0, 0)]}, r"start \(0, 0\) is in a wall"),
        (GRID, {"walls": [(3, 3)], "source": (3.2, 2.9)}, r"\(3.2, 2.9\) is in a wall"),
        (GRID, {"walls": [(0, 1), (1, 0)], "source": (5, 5)}, r"\(5, 5\) is unreachable"),
        (GRID, {"walls": [(0, -1)]}, "wall cell.*-1"),
        (GRID, {"walls": 3}, "walls.*3"),
        (GRID, {"goal": (1, 1)}, "'goal'"),
        (REACH, {"source": (0, 0)}, "nowhere to arrive"),
        (REACH, {"walls": [(0, 1), (1, 0)]}, "walled in"),
    ],
)
def test_bad_options_are_named(env_id, options, named):
    with pytest.raises(InputError, match=named):
        begin(env_id, **options)


@pytest.mark.parametrize(
    ("env_id", "action"), [(GRID, 5), (GRID, -1), (REACH, 4), (GRID, 1.5), (GRID, None)]
)
def test_a_bad_action_is_named_and_loses_nothing(env_id, action):
    env, *_ = begin(env_id, source=(5, 5))
    with pytest.raises(InputError, match=f"got {action}"):
        env.step(action)
    assert tuple(env.step(np.array(0))[4]["position"]) == (0, 1)


def test_no_step_outside_an_episode():
    env = gymnasium.make(GRID)
    with pytest.raises(InputError, match="before the first episode"):
        env.step(0)
    env.reset()
    env.step(Action.STOP)
    with pytest.raises(InputError, match="after the episode ended"):
        env.step(0)
