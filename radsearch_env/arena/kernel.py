"""The rules of the arena, compiled. Callers check their input first.

`trails[n, step]` keeps each reading's x, y and counts, for the pictures.
"""

import math

import numpy as np
from numpy import ndarray

from radsearch_env._plumbing.compiled import kernel
from radsearch_env._plumbing.random_streams import (
    Stream,
    draw_between,
    draw_integer,
    draw_poisson,
    draw_word,
)
from radsearch_env.arena import rules
from radsearch_env.arena.geometry import (
    after_move,
    chart_corners,
    is_hidden,
    is_inside,
    lean,
    length,
    read_probes,
    touches,
    walk_cm,
)
from radsearch_env.arena.rules import ACTIONS, CM_PER_M, COUNT, FIRST_PROBE, X, Y
from radsearch_env.arena.state import Record
from radsearch_env.physics.cells import response

# Further actions, which users never pass.
RESET, WAIT = -1, -2


@lean
def step_all(
    requests: ndarray, episodes: ndarray, trails: ndarray, actions: ndarray, autoreset: bool
) -> None:
    """Apply each episode's action. With `autoreset`, one that has ended resets instead."""
    for row, episode in enumerate(episodes):
        has_ended = episode.terminated or episode.truncated
        action = RESET if autoreset and has_ended else actions[row]
        if action != WAIT:
            step_one(requests, episodes, trails, row, action)


@lean
def step_one(
    requests: ndarray, episodes: ndarray, trails: ndarray, row: int, action: int
) -> tuple[float, bool, bool]:
    episode = episodes[row]
    if action == RESET:
        _begin(requests[0], episode)
    else:
        _move(requests[0], episode, action)
    _measure(episode)
    reading = trails[row, episode.steps]
    reading[0], reading[1], reading[2] = episode.x_cm, episode.y_cm, episode.counts
    return episode.reward, episode.terminated, episode.truncated


@kernel()
def walks_after_moves(episodes: ndarray) -> ndarray:
    """For each episode and action, the centimetres left to walk after it; NaN if it is blocked."""
    walks = np.empty((len(episodes), ACTIONS))
    for row, episode in enumerate(episodes):
        for action in range(ACTIONS):
            x, y = after_move(boxes_of(episode), episode.x_cm, episode.y_cm, action)
            has_moved = x != episode.x_cm or y != episode.y_cm
            walks[row, action] = walk_to_source_cm(episode, x, y) if has_moved else np.nan
    return walks


@kernel(inline="always")
def boxes_of(episode: Record) -> ndarray:
    return episode.boxes_cm[: episode.obstacles]


@lean
def walk_to_source_cm(episode: Record, x: float, y: float) -> float:
    source = episode.source_cm
    return walk_cm(boxes_of(episode), episode.chart_cm, source[0], source[1], x, y)


@lean
def _move(request: Record, episode: Record, action: int) -> None:
    episode.x_cm, episode.y_cm = after_move(boxes_of(episode), episode.x_cm, episode.y_cm, action)
    episode.steps += 1
    walk = episode.walk_cm = walk_to_source_cm(episode, episode.x_cm, episode.y_cm)
    episode.terminated = episode.is_success = walk < rules.ARRIVAL_CM
    episode.truncated = episode.steps >= request.max_steps and not episode.terminated
    if episode.terminated or walk < episode.least_walk_cm:
        episode.reward, episode.least_walk_cm = rules.PROGRESS_REWARD, walk
    else:
        episode.reward = rules.REWARD_PER_CM_LEFT * walk
    if episode.terminated or episode.truncated:
        for axis in range(2):
            episode.source[axis] = episode.source_cm[axis] / CM_PER_M


@lean
def _measure(episode: Record) -> None:
    x, y, source, boxes = episode.x_cm, episode.y_cm, episode.source_cm, boxes_of(episode)
    in_walls = 1.0 if is_hidden(boxes, x, y, source[0], source[1]) else 0.0
    share = response((source[0] - x) / CM_PER_M, (source[1] - y) / CM_PER_M, in_walls, 0.0)
    rate_cps = episode.background_cps + episode.intensity_cps * share
    episode.counts = draw_poisson(episode.noise, rate_cps)
    episode.position[0], episode.position[1] = x / CM_PER_M, y / CM_PER_M
    seen = episode.observation
    seen[COUNT], seen[X], seen[Y] = episode.counts, episode.position[0], episode.position[1]
    read_probes(boxes, x, y, seen[FIRST_PROBE:])


@lean
def _begin(request: Record, episode: Record) -> None:
    stream = episode.scenarios
    episode.noise.state = draw_word(stream)
    episode.intensity_cps = draw_between(stream, request.intensity_cps)
    episode.background_cps = draw_between(stream, request.background_cps)
    episode.obstacles = draw_integer(stream, request.obstacles[0], request.obstacles[1])
    _place_boxes(request, episode)
    _place_start_and_source(request, episode)
    chart_corners(boxes_of(episode), episode.source_cm[0], episode.source_cm[1], episode.chart_cm)

    episode.x_cm, episode.y_cm = episode.start_cm[0], episode.start_cm[1]
    episode.walk_cm = walk_to_source_cm(episode, episode.x_cm, episode.y_cm)
    episode.least_walk_cm = episode.walk_cm
    episode.steps = 0
    episode.terminated = episode.truncated = episode.is_success = False
    episode.reward = episode.source[0] = episode.source[1] = 0.0


@lean
def _place_boxes(request: Record, episode: Record) -> None:
    stream, boxes, placed = episode.scenarios, boxes_of(episode), 0
    while placed < len(boxes):
        box, newest = boxes[placed], boxes[placed : placed + 1]
        if request.has_boxes:
            for edge in range(4):
                box[edge] = request.boxes_cm[placed, edge]
            placed += 1
            continue
        for axis in range(2):
            box[axis] = draw_integer(stream, rules.AREA_LOW_CM, rules.LAST_CORNER_CM)
            side = draw_integer(stream, rules.SHORTEST_SIDE_CM, rules.LONGEST_SIDE_CM)
            box[axis + 2] = box[axis] + side
        # A place that is yet to be drawn is NaN, and so inside nothing.
        covers_start = is_inside(newest, request.start_cm[0], request.start_cm[1])
        covers_source = is_inside(newest, request.source_cm[0], request.source_cm[1])
        placed += not (covers_start or covers_source or touches(boxes[:placed], box))


_TRIES_FROM_ONE_START = 1000
"""Among a user's obstacles, a drawn start may have no open place far enough from it."""


@lean
def _place_start_and_source(request: Record, episode: Record) -> None:
    stream, boxes = episode.scenarios, boxes_of(episode)
    start, source = episode.start_cm, episode.source_cm
    draws_source = math.isnan(request.source_cm[0])
    draws_either = draws_source or math.isnan(request.start_cm[0])
    tries, redraws = 0, 0
    while True:
        if tries % _TRIES_FROM_ONE_START == 0 or not draws_source:
            _place(stream, boxes, request.start_cm, start)
        _place(stream, boxes, request.source_cm, source)
        tries += 1
        apart_cm = length(source[0] - start[0], source[1] - start[1])
        if draws_either and apart_cm < rules.LEAST_SEPARATION_CM:
            continue
        may_redraw = draws_source and len(boxes) > 0 and redraws < rules.SOURCE_REDRAWS
        if not may_redraw or is_hidden(boxes, start[0], start[1], source[0], source[1]):
            return
        redraws += 1


@lean
def _place(stream: Stream, boxes: ndarray, asked: ndarray, place: ndarray) -> None:
    place[0], place[1] = asked[0], asked[1]
    while math.isnan(place[0]) or is_inside(boxes, place[0], place[1]):
        for axis in range(2):
            place[axis] = draw_integer(stream, rules.AREA_LOW_CM, rules.AREA_HIGH_CM)
