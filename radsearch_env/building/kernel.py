"""The rules of the building, compiled. Callers check their input first."""

import math
from typing import NamedTuple

import numpy as np

from radsearch_env._plumbing.compiled import kernel
from radsearch_env._plumbing.prefetch import prefetch
from radsearch_env._plumbing.random_streams import (
    draw_between,
    draw_integer,
    draw_poisson,
    draw_word,
)
from radsearch_env.building.actions import ACTION_COUNT, HEADINGS, MARK, TRIGGER
from radsearch_env.building.config import MAX_SOURCES
from radsearch_env.building.counting import background_cps, response
from radsearch_env.building.moving import slide
from radsearch_env.building.observation import (
    fetch_trail,
    fetch_walls,
    observe_search,
    observe_walls,
    remember,
)
from radsearch_env.building.placing import START_CLEARANCE_M, draw_sources, draw_spot
from radsearch_env.building.state import DRAW, MAX_MARKS, Record, State, Work
from radsearch_env.building.verdict import match
from radsearch_env.physics.floors.surroundings import fetch_nodes, settle
from radsearch_env.physics.floors.terrain import Floor, Terrain
from radsearch_env.physics.floors.tracing import aim, trace

SUCCESS_REWARD = 1.0
WHOLE_TIME_COST = 0.5
"""Spread evenly over the seconds that the floor allows by default."""
SHAPED_MARK_REWARD, SHAPED_SIGNAL_REWARD = 0.5, 0.2
SHAPED_FALSE_MARK_COST, SHAPED_MISS_COST = 0.05, 0.05
"""With dearer marks a new policy learns to stop at once, and with dearer misses never to stop."""
_NEAR_RESPONSE = 2.0  # about what a source gives at 1 m, with its scatter
_LEAST_MOVE_M = 0.05
_ROWS_AT_ONCE = 128  # enough to keep the lanes of a trace full, and few enough to stay in cache

STEP, RESET, SKIP = range(3)
"""What to do with a row."""


class World(NamedTuple):
    """All that a kernel is given, apart from the actions."""

    rules: np.ndarray
    requests: np.ndarray
    homes: np.ndarray
    """The nodes near which the start and the sources may be drawn. Empty for all."""
    terrain: Terrain
    slots: np.ndarray
    blocking: np.ndarray
    state: State
    work: Work
    observations: np.ndarray


@kernel(_nrt=False)
def run(world: World, orders: np.ndarray, actions: np.ndarray) -> None:
    """Carry out each row's order. `actions` are continuous ones."""
    for first in range(0, len(orders), _ROWS_AT_ONCE):
        _run_rows(world, orders, actions, first, min(first + _ROWS_AT_ONCE, len(orders)) - 1)


@kernel(_nrt=False, forceinline=True)
def _run_rows(world: World, orders: np.ndarray, actions: np.ndarray, first: int, last: int) -> None:
    """All rows move before any counts, so that their lines to the sources are traced together.

    The floors outgrow the processor's cache, so each row fetches ahead for the next.
    """
    terrain, state = world.terrain, world.state
    for row in range(first, last + 1):
        if orders[row] == RESET:
            _begin(world, row)
        elif orders[row] == STEP:
            _move(terrain, state.episodes[row], actions[row])

    lines = 0
    for row in range(first, last + 1):
        following = state.episodes[min(row + 1, last)]
        fetch_walls(terrain, world.slots, world.blocking, following)
        fetch_nodes(terrain, terrain.floors[following.slot], following.x, following.y)
        if orders[row] != SKIP and state.episodes[row].has_moved:
            lines = _arrive(world, row, lines)
    trace(terrain, world.work.lines, lines, world.work.lanes)

    lines = 0
    for row in range(first, last + 1):
        fetch_trail(terrain, state.episodes[min(row + 1, last)], state.cells[min(row + 1, last)])
        if orders[row] == SKIP:
            continue
        lines = _measure(world, row, lines)
        if orders[row] == STEP:
            _judge(world, row, actions[row])
        elif world.rules[0].is_shaped:
            state.episodes[row].potential = _potential(world, row)
        observe_search(terrain, world.slots, state, row, world.observations[row])


@kernel()
def effective_actions(terrain: Terrain, episodes: np.ndarray) -> np.ndarray:
    is_effective = np.ones((len(episodes), ACTION_COUNT), np.bool_)
    for row in range(len(episodes)):
        episode = episodes[row]
        floor = terrain.floors[episode.slot]
        for n in range(len(HEADINGS)):
            x, y = slide(terrain, floor, episode.x, episode.y, HEADINGS[n, 0], HEADINGS[n, 1])
            moved_m = math.hypot(x - episode.x, y - episode.y) * floor.pixel_m
            is_effective[row, n] = moved_m >= _LEAST_MOVE_M
        is_effective[row, MARK] = episode.marks < MAX_MARKS
    return is_effective


@kernel()
def draw_floor_number(episodes: np.ndarray, row: int, low: int, high: int) -> int:
    return draw_integer(episodes[row].scenarios, low, high)


@kernel(_nrt=False)
def _begin(world: World, row: int) -> None:
    rules, request, episode = world.rules[0], world.requests[0], world.state.episodes[row]
    # Each episode has a stream of its own, so what an agent does never changes the next one.
    episode.noise.state = draw_word(episode.scenarios)
    stream, terrain = episode.noise, world.terrain
    slot = draw_integer(stream, 0, max(rules.shared_floors, 1) - 1)
    if rules.shared_floors and not request.has_floor:
        episode.slot = slot
    floor = terrain.floors[episode.slot]
    episode.limit_s = rules.max_seconds if rules.max_seconds else world.slots[episode.slot].limit_s
    episode.number += 1
    episode.time_s = episode.marks = episode.walked = 0
    episode.terminated = episode.truncated = False
    _clear_verdict(episode)

    episode.background_seed = draw_word(stream)
    episode.thin_density = _or(request.thin_density, draw_between(stream, rules.thin_density))
    episode.background_cps = _or(request.background_cps, draw_between(stream, rules.background_cps))
    x, y = draw_spot(terrain, floor, world.homes, START_CLEARANCE_M, stream)
    episode.x, episode.y = _or(request.start_x, x), _or(request.start_y, y)
    count = draw_integer(stream, int(rules.sources[0]), int(rules.sources[1]))
    episode.hidden = count if request.source_count == DRAW else request.source_count
    if request.has_sources:
        for n in range(episode.hidden):
            x, y = request.sources[n, 0], request.sources[n, 1]
            settle(terrain, floor, x, y, world.state.places[row, n])
            episode.heights_m[n] = request.sources[n, 2]
            episode.intensities_cps[n] = request.sources[n, 3]
    else:
        draw_sources(rules, terrain, world.homes, world.state, world.work, row)
    episode.has_moved, episode.reward = True, 0.0


@kernel(inline="always")
def _or(requested: float, drawn: float) -> float:
    return drawn if requested == DRAW else requested


@kernel(_nrt=False, forceinline=True)
def _move(terrain: Terrain, episode: Record, action: np.ndarray) -> None:
    floor, x, y = terrain.floors[episode.slot], episode.x, episode.y
    if action[0] or action[1]:
        episode.x, episode.y = slide(terrain, floor, x, y, action[0], action[1])
    episode.has_moved = episode.x != x or episode.y != y
    episode.time_s += 1


@kernel(_nrt=False, forceinline=True)
def _arrive(world: World, row: int, line: int) -> int:
    """Look around a new place, and aim lines at it from the sources. Gives the next free line."""
    terrain, episode, places = world.terrain, world.state.episodes[row], world.state.places[row]
    floor, detector = terrain.floors[episode.slot], places[len(places) - 1]
    observe_walls(terrain, world.slots, world.blocking, episode, world.observations[row])
    if episode.hidden:
        settle(terrain, floor, episode.x, episode.y, detector)
    for n in range(episode.hidden):
        aim(world.work.lines[line + n], episode.slot, places[n], detector)
    return line + episode.hidden


@kernel(_nrt=False, forceinline=True)
def _judge(world: World, row: int, action: np.ndarray) -> None:
    """Mark and stop as the action says, and give the reward."""
    rules, episode = world.rules[0], world.state.episodes[row]
    if action[2] > TRIGGER:
        if episode.marks < MAX_MARKS:
            episode.marked[episode.marks, 0] = episode.x
            episode.marked[episode.marks, 1] = episode.y
        episode.marks += 1

    episode.reward = -WHOLE_TIME_COST / world.slots[episode.slot].limit_s
    if rules.is_shaped:
        before, episode.potential = episode.potential, _potential(world, row)
        episode.reward += episode.potential - before
    episode.terminated = action[3] > TRIGGER
    episode.truncated = episode.time_s >= episode.limit_s and not episode.terminated
    if episode.terminated or episode.truncated:
        _give_verdict(world, row)
        episode.reward += SUCCESS_REWARD * episode.is_success
    if rules.is_shaped and episode.terminated:
        episode.reward -= SHAPED_MISS_COST * (episode.hidden - episode.found)


@kernel(_nrt=False, forceinline=True)
def _measure(world: World, row: int, line: int) -> int:
    """Take a reading. The row's traced lines begin at `line`; gives where the next row's do."""
    rules, terrain, state, work = world.rules[0], world.terrain, world.state, world.work
    episode, place = state.episodes[row], state.places[row, state.places.shape[1] - 1]
    floor, x, y = terrain.floors[episode.slot], episode.x, episode.y
    entry = state.trails[row, episode.time_s % state.trails.shape[1]]
    prefetch(entry, 0)
    unevenness = rules.background_unevenness
    rate_cps = background_cps(episode, unevenness, x * floor.pixel_m, y * floor.pixel_m)
    for n in range(episode.hidden):
        if episode.has_moved:
            each = response(terrain, state, work, row, n, place, work.lines[line + n], False)
            episode.rates_cps[n] = episode.intensities_cps[n] * each
        rate_cps += episode.rates_cps[n]
    episode.counts = draw_poisson(episode.noise, rate_cps)
    episode.position[0], episode.position[1] = _on_map(rules, floor, x, y)
    remember(episode, floor, state.cells[row])
    entry[0], entry[1], entry[2] = x, y, episode.counts
    return line + episode.hidden * episode.has_moved


@kernel(_nrt=False)
def _on_map(rules: Record, floor: Floor, x: float, y: float) -> tuple[float, float]:
    x_m, y_m = x * floor.pixel_m, y * floor.pixel_m
    return (
        rules.origin_x_m + x_m * rules.cos_yaw - y_m * rules.sin_yaw,
        rules.origin_y_m + x_m * rules.sin_yaw + y_m * rules.cos_yaw,
    )


@kernel(_nrt=False)
def _potential(world: World, row: int) -> float:
    """Rises with each source's signal until it is near or marked, and with right marks."""
    episode = world.state.episodes[row]
    floor, signal = world.terrain.floors[episode.slot], 0.0
    bits, found, _ = match(episode, floor, world.state.places[row], world.work.table)
    for n in range(episode.hidden):
        near_cps = _NEAR_RESPONSE * episode.intensities_cps[n]
        rate_cps = near_cps if bits >> n & 1 else min(episode.rates_cps[n], near_cps)
        signal += math.log1p(rate_cps / (episode.background_cps + 1))
    marks = SHAPED_MARK_REWARD * found - SHAPED_FALSE_MARK_COST * (episode.marks - found)
    return marks + SHAPED_SIGNAL_REWARD * signal


@kernel(_nrt=False)
def _give_verdict(world: World, row: int) -> None:
    episode, places = world.state.episodes[row], world.state.places[row]
    floor = world.terrain.floors[episode.slot]
    _, found, total_m = match(episode, floor, places, world.work.table)
    episode.source_count, episode.found = episode.hidden, found
    episode.false_marks = episode.marks - found
    episode.error_m = total_m / max(found, 1)
    episode.is_success = episode.terminated and found == episode.hidden and found == episode.marks
    for n in range(episode.hidden):
        source = episode.sources
        source[n, 0], source[n, 1] = _on_map(world.rules[0], floor, places[n].x, places[n].y)
        source[n, 2], source[n, 3] = episode.heights_m[n], episode.intensities_cps[n]


@kernel(_nrt=False)
def _clear_verdict(episode: Record) -> None:
    for n in range(min(episode.source_count, MAX_SOURCES)):
        for column in range(4):
            episode.sources[n, column] = 0
    episode.source_count = episode.found = episode.false_marks = 0
    episode.error_m, episode.is_success = 0.0, False
