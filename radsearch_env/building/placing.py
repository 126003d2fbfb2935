"""Drawing where an episode starts and where its sources hide."""

import math

import numpy as np

from radsearch_env._plumbing.compiled import kernel
from radsearch_env._plumbing.random_streams import Stream, draw_between, draw_integer, draw_uniform
from radsearch_env.building.counting import response
from radsearch_env.building.moving import GRAIN
from radsearch_env.building.state import Record, State, Work
from radsearch_env.physics.floors.ground import LEVELS_PER_PIXEL
from radsearch_env.physics.floors.surroundings import settle
from radsearch_env.physics.floors.terrain import Floor, Terrain, is_clear, level_at
from radsearch_env.physics.floors.tracing import aim, trace

SOURCE_CLEARANCE_M, START_CLEARANCE_M = 0.25, 0.4
SOURCES_APART_M = 3.0
MOST_RESPONSE = 0.2
"""Of one source at another's place."""
MOST_GLARE = 0.5
"""What the other sources may give at a source's place, as a share of its own rate at 1 m."""
_FAR_M, _MOST_BUILD_UP = 14.0, 5.0
"""So far off, a source gives no more than this many times its unscattered counts in open air."""
_TRIES = 100


@kernel(_nrt=False)
def draw_spot(
    terrain: Terrain, floor: Floor, homes: np.ndarray, clearance_m: float, stream: Stream
) -> tuple[float, float]:
    """A point that can be walked to from one of the nodes `homes`; if there are none, from any."""
    least = LEVELS_PER_PIXEL * (clearance_m / floor.pixel_m + 0.5)
    count = len(homes) if len(homes) else floor.block_columns * floor.block_rows
    tries = 0
    while True:
        number = draw_integer(stream, 0, count - 1)
        node = terrain.nodes[floor.first_node + (homes[number] if len(homes) else number)]
        if node.links == 0:
            continue
        tries += 1
        if tries > _TRIES:  # the whole floor is cramped
            return np.float64(node.x), np.float64(node.y)
        x = node.x + int((2 * draw_uniform(stream) - 1) * floor.block * GRAIN) / GRAIN
        y = node.y + int((2 * draw_uniform(stream) - 1) * floor.block * GRAIN) / GRAIN
        is_roomy = level_at(terrain, floor, x, y) >= least
        if is_roomy and is_clear(terrain, floor, node.x, node.y, x, y, floor.body_level):
            return x, y


@kernel(_nrt=False)
def draw_sources(
    rules: Record, terrain: Terrain, homes: np.ndarray, state: State, work: Work, row: int
) -> None:
    """Place `hidden` sources so that none drowns another; fewer if the floor has no room."""
    episode = state.episodes[row]
    while episode.hidden:
        for _ in range(_TRIES):
            if _draw_places(rules, terrain, homes, state, row) and _draw_intensities(
                rules, terrain, state, work, row
            ):
                return
        episode.hidden -= 1


@kernel(_nrt=False)
def _draw_places(
    rules: Record, terrain: Terrain, homes: np.ndarray, state: State, row: int
) -> bool:
    episode = state.episodes[row]
    floor, placed = terrain.floors[episode.slot], 0
    for _ in range(_TRIES):
        x, y = draw_spot(terrain, floor, homes, SOURCE_CLEARANCE_M, episode.noise)
        nearest = np.inf
        for other in range(placed):
            place = state.places[row, other]
            nearest = min(nearest, (place.x - x) ** 2 + (place.y - y) ** 2)
        if nearest * floor.pixel_m**2 >= SOURCES_APART_M**2:
            settle(terrain, floor, x, y, state.places[row, placed])
            episode.heights_m[placed] = draw_between(episode.noise, rules.height_m)
            placed += 1
            if placed == episode.hidden:
                return True
    return False


@kernel(_nrt=False)
def _draw_intensities(rules: Record, terrain: Terrain, state: State, work: Work, row: int) -> bool:
    """Rough responses are cheap and err high, so exact ones are needed only after a refusal."""
    episode, low, high = state.episodes[row], rules.intensity_cps[0], rules.intensity_cps[1]
    count, table = episode.hidden, work.table
    for attempt in range(_TRIES):
        if attempt < 2:
            _fill_responses(terrain, state, work, row, attempt == 0)
        for n in range(count if attempt != 1 else 0):
            share = draw_uniform(episode.noise)
            episode.intensities_cps[n] = low * math.exp(share * math.log(high / low))
        is_fair = is_possible = True
        for n in range(count):
            glare_cps = 0.0
            for other in range(count):
                glare_cps += table[n * count + other] * episode.intensities_cps[other]
                is_possible &= table[n * count + other] < MOST_RESPONSE
            is_fair &= glare_cps < MOST_GLARE * episode.intensities_cps[n]
        if (is_fair and is_possible) or (attempt and not is_possible):
            return is_possible
    return False


@kernel(_nrt=False)
def _fill_responses(terrain: Terrain, state: State, work: Work, row: int, is_rough: bool) -> None:
    """Into `work.table`: a row for each source's place, and in it the response to each other."""
    episode, places, table = state.episodes[row], state.places[row], work.table
    count, pixel_m, lines = episode.hidden, terrain.floors[episode.slot].pixel_m, 0
    for pair in range(count * count):
        place, origin = places[pair // count], places[pair % count]
        square_m2 = ((place.x - origin.x) ** 2 + (place.y - origin.y) ** 2) * pixel_m**2
        if square_m2 == 0:
            table[pair] = 0
        elif is_rough and square_m2 > _FAR_M**2:
            table[pair] = _MOST_BUILD_UP / square_m2
        else:
            aim(work.lines[lines], episode.slot, origin, place)
            table[pair], lines = np.nan, lines + 1
    trace(terrain, work.lines, lines, work.lanes)
    for pair in range(count * count - 1, -1, -1):
        if math.isnan(table[pair]):
            lines -= 1
            source, place, line = pair % count, places[pair // count], work.lines[lines]
            table[pair] = response(terrain, state, work, row, source, place, line, is_rough)
            episode.walked = 0  # those walks led to this place, and not to the detector
