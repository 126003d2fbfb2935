"""What the readings so far say about the sources in a scene's pipes."""

import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from radsearch_env._plumbing.arrays import Array
from radsearch_env._plumbing.errors import InputError, check_integer, check_number
from radsearch_env.localization.belief import Belief
from radsearch_env.localization.geo_em_ml.fusion import fuse
from radsearch_env.localization.pipe_belief.atlas import Atlas
from radsearch_env.localization.pipe_belief.ensemble import CHAINS, Draws, Ensemble
from radsearch_env.localization.pipe_belief.noise import noise_variance
from radsearch_env.localization.pipe_belief.sampler import USUAL_SOURCES

MAX_NEW_SITES = 1000
"""Places that the atlas lacks. Each adds a column of up to 80 kB to the belief's table."""
_MAX_COUNTS = 1e15
_LIVE_TIMES_S = (1e-3, 1e7)
_SAME_SOURCE_M = 0.15
"""Sources this close are taken to be one, whether they are in two draws or in the same draw."""
# A hidden source would be noticed once its counts reach `_NOTICED_CHI_SQUARE`. The known sources
# could shift to absorb a share of their own counts, so that share is added to the noise.
_NOTICED_CHI_SQUARE = 10.0
_ABSORBED_SHARE = 0.15
_HIDING_PLACES, _NEGLIGIBLE_SOURCES = 500, 1e-6
# A source may also be hidden by being faint: it has this share of the usual strength, and this many
# are expected where the strengths found are alike, and where they are uneven.
_FAINT_SHARE, _FAINT_SOURCES = 0.17, (0.6, 1.0)


class PipeBelief(Belief):
    """Positions are in the scene's frame, and strengths in photons a second.

    It learns how uneven the strengths are. While they look alike, it can miss a far weaker one.
    """

    draws: Draws
    """There are none before the first reading."""

    def __init__(self, atlas: Atlas, seed: int = 0) -> None:
        self.atlas = atlas
        self._ensemble = Ensemble(check_integer("seed", seed, 0, 2**32 - 1))
        # The atlas's own, until a reading is taken somewhere else.
        self._sites_m, self._table = atlas.sites_m, atlas.table
        self._totals: dict[int, tuple[float, float]] = {}
        """The counts and the live time at each site that has been read."""

    def add(self, place_m: ArrayLike, counts: float, live_time_s: float = 1.0) -> None:
        """Take in a reading from any place outside the pipes."""
        counts = check_number("counts", counts, 0, _MAX_COUNTS)
        live_time_s = check_number("live_time_s", live_time_s, *_LIVE_TIMES_S)
        self.add_at_site(self._site_at(place_m), counts, live_time_s)

    def add_at_site(self, site: int, counts: float, live_time_s: float = 1.0) -> None:
        """As `add`, unchecked, for a site's index in the atlas. Readings at one site share that
        site's model error, so they are pooled."""
        earlier_counts, earlier_s = self._totals.get(site, (0.0, 0.0))
        self._totals[site] = earlier_counts + counts, earlier_s + live_time_s
        self.draws = self._ensemble.advance(self._table, *self._readings())

    @property
    def sources(self) -> Array:
        """Rows of x, y, z and photons a second, strongest first: those that most draws hold."""
        if not self._totals:
            return np.empty((0, 4))
        drawn = self.drawn_sources()
        sources = max((_agreed(latest, drawn) for latest in drawn[-CHAINS:]), key=len)
        return sources[np.argsort(-sources[:, 3])]

    @property
    def chance_of_more(self) -> float:
        """Either the draws hold more sources than they agree on, or one is in a blind spot."""
        if not self._totals:
            return -math.expm1(-USUAL_SOURCES)
        sizes = np.array([len(rows) for rows in self.drawn_sources()])
        none_drawn = float(np.mean(sizes <= len(self.sources)))
        return 1 - none_drawn * math.exp(-self.blind_spots()[0].sum())

    def blind_spots(self) -> tuple[Array, Array]:
        """How many unseen sources are expected at some places, and the (places, sites) chances that
        a second's reading would reveal one. Chains seldom try the small nooks that pipes shield, so
        this is worked out directly, for a source of the usual strength and for a faint one."""
        draws, responses = self.draws, self._table.responses
        sites, counts, live_times_s = self._readings()
        rates_cps, times_s = draws.expected.mean(axis=0), np.ones(len(self._sites_m))
        rates_cps[sites], times_s[sites] = counts / live_times_s, live_times_s
        variances = noise_variance(rates_cps * times_s) / times_s**2
        variances += (_ABSORBED_SHARE * (rates_cps - draws.background_cps)) ** 2
        some = responses[:: max(len(responses) // _HIDING_PLACES, 1)]
        weights = (1 / (_NOTICED_CHI_SQUARE * variances)).astype(np.float32)
        faint_sources = np.interp(draws.unevenness, (0, 1), _FAINT_SOURCES)
        expected = np.array([USUAL_SOURCES, faint_sources], np.float32).repeat(len(some))
        signals_cps = np.float32(draws.usual_strength) * np.vstack([some, _FAINT_SHARE * some])
        # Far from every reading, a source's counts may be what was taken for background.
        flat_cps = signals_cps[:, sites] @ weights[sites] / weights[sites].sum()
        signals_cps -= flat_cps.clip(max=max(draws.background_cps, 0))[:, None]
        evidence = np.square(signals_cps) * weights
        unseen = expected / len(some) * np.exp(-evidence[:, sites].sum(axis=1))
        is_open = unseen > _NEGLIGIBLE_SOURCES
        return unseen[is_open], 1 - np.exp(-evidence[is_open])

    def drawn_sources(self, latest: int | None = None) -> list[Array]:
        """The rows of each draw, or of the `latest` few. A source between two lattice places is
        often drawn as a pair of them, so close ones are merged."""
        draws, atlas = self.draws, self.atlas
        chosen = slice(-latest if latest else None, None)
        strengths = draws.strengths[chosen] / atlas.mean_response
        padded = np.dstack([atlas.places_m[draws.places[chosen]], strengths])
        return [
            fuse(rows[:size], _SAME_SOURCE_M)
            for rows, size in zip(padded, draws.sizes[chosen], strict=True)
        ]

    def _readings(self) -> tuple[np.ndarray, Array, Array]:
        counts, live_times_s = np.array(list(self._totals.values())).T
        return np.array(list(self._totals), np.int64), counts, live_times_s

    def _site_at(self, place_m: ArrayLike) -> int:
        """The place's column in the table, which is added if it is new."""
        site_m = self.atlas.scene.check_sites([place_m], lambda _: "place_m")  # type: ignore[arg-type]
        if len(known := np.flatnonzero((self._sites_m == site_m).all(axis=1))):
            return int(known[0])
        if len(self._sites_m) - len(self.atlas.sites_m) >= MAX_NEW_SITES:
            raise InputError(f"a belief takes up to {MAX_NEW_SITES:,} places that its atlas lacks")
        responses = np.hstack([self._table.responses, self.atlas.responses_at(site_m)])
        self._table = self._table._replace(responses=responses)
        self._sites_m = np.vstack([self._sites_m, site_m])
        return len(self._sites_m) - 1


def _agreed(reference: Array, drawn: list[Array]) -> Array:
    """The sources of one draw that most draws share, each as the mean of its matches."""
    totals, matches = np.zeros_like(reference), np.zeros(len(reference))
    for rows in drawn:
        gaps_m = np.minimum(cdist(reference[:, :3], rows[:, :3]), _SAME_SOURCE_M)
        own, theirs = linear_sum_assignment(gaps_m)
        is_same = gaps_m[own, theirs] < _SAME_SOURCE_M
        totals[own[is_same]] += rows[theirs[is_same]]
        matches[own[is_same]] += 1
    is_probable = matches > len(drawn) / 2
    return totals[is_probable] / matches[is_probable, None]
