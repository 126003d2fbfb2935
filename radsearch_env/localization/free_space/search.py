"""Finding how many sources there are and where: add one at a time, from many starts."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray
from scipy.spatial.distance import pdist

from radsearch_env.localization.fitting import weighted_strengths
from radsearch_env.localization.free_space.evidence import Fit, refine, settle, with_best_noise
from radsearch_env.localization.free_space.laws import INVERSE_SQUARE, LINEAR_EQUAL, PATCH, Law
from radsearch_env.localization.free_space.model import STRENGTH, WIDTH, Model
from radsearch_env.localization.free_space.noise import CountNoise, EvenNoise, Noise
from radsearch_env.localization.free_space.sites import Sites
from radsearch_env.progress import with_progress

Array = NDArray[np.float64]

_CANDIDATES = 400
_BEST_CANDIDATES = 4
_SAMPLE_SITES = 1500


def search(
    sites: Sites, laws: Sequence[Law], max_sources: int, rng: np.random.Generator
) -> list[Fit]:
    """The background alone, then the best fit found for each law and number of sources."""
    fits = [_background(sites, INVERSE_SQUARE)]
    latest = {law: _background(sites, law) for law in laws}
    for count in with_progress(range(1, max_sources + 1), "Adding sources"):
        for law, fit in list(latest.items()):
            if count > 1 and _parameters_needed(sites, law, count) >= len(sites):
                del latest[law]
                continue
            latest[law] = _grow(fit, rng)
            fits.append(latest[law])
            if count > 2 and latest[law].score < fit.score:
                fits.append(_prune(latest[law], rng))
        latest = {law: fit for law, fit in latest.items() if _is_promising(fit, fits)}
    return [fit for fit in fits if not _has_twins(fit)]


def _background(sites: Sites, law: Law) -> Fit:
    noise: Noise = CountNoise(sites.observed) if sites.is_counts else EvenNoise(sites.observed)
    start = np.array([sites.mean_rate, *(law.shape_prior or ())[:1]])
    return with_best_noise(settle(Model(sites, law, 0), noise, start))


def _has_twins(fit: Fit) -> bool:
    """Two linear sources at one place are one source, which another fit already offers."""
    sites = fit.model.sites
    gaps_m = pdist(fit.sources[:, : sites.dimensions])
    return fit.model.is_linear and bool((gaps_m < 0.01 * sites.radius_m).any())


def _parameters_needed(sites: Sites, law: Law, count: int) -> int:
    strengths = 1 if law is LINEAR_EQUAL else count
    return count * sites.dimensions + strengths + (2 if law.shape_prior else 1)


def _is_promising(fit: Fit, fits: list[Fit]) -> bool:
    """Whether to try one more source. Two can help where one does not, most of all if the
    readings are few or the sources overlap."""
    law, count = fit.model.law, fit.model.count
    own = min((each for each in fits if each.model.law is law), key=lambda each: each.score)
    best = min(fits, key=lambda each: each.score)
    if fit.model.sites.is_small:
        return count < min(own.model.count + 2, best.model.count + 3)
    left_behind = count > 1 and own.score - best.score > 100 + (fits[0].score - best.score) / 4
    return own.model.count == count <= best.model.count + 1 and not left_behind


def _grow(fit: Fit, rng: np.random.Generator) -> Fit:
    """The best fit with one more source."""
    sites, law, count = fit.model.sites, fit.model.law, fit.model.count + 1
    sample = _sample(fit, rng)
    model = Model(sample.model.sites, law, count)
    starts = [_with_strengths(sample, model, rows) for rows in _starts(sample, fit, rng)]
    ends = [refine(model, sample.noise, start, steps=25, tolerance=0.02) for start in starts]
    ends.sort(key=lambda end: end.misfit)
    distinct = [ends[0], *(end for last, end in pairwise(ends) if end.misfit > last.misfit + 0.05)]
    finalists = distinct[: 3 if sites.is_small else 1]
    model = Model(sites, law, count)
    fits = [settle(model, fit.noise, end.parameters) for end in finalists]
    return with_best_noise(min(fits, key=lambda each: each.score))


def _prune(fit: Fit, rng: np.random.Generator) -> Fit:
    """The best fit with one source fewer, which mends a poor choice made on the way up."""
    sample, law, count = _sample(fit, rng), fit.model.law, fit.model.count
    model = Model(sample.model.sites, law, count - 1)
    rows = (np.delete(fit.sources, index, axis=0) for index in range(count))
    starts = [_with_strengths(sample, model, kept) for kept in rows]
    starts.sort(key=lambda start: sample.noise.misfit(model(start)[0]))
    ends = [refine(model, sample.noise, start, steps=25, tolerance=0.02) for start in starts[:2]]
    best = min(ends, key=lambda end: end.misfit)
    return settle(Model(fit.model.sites, law, count - 1), fit.noise, best.parameters)


def _sample(fit: Fit, rng: np.random.Generator) -> Fit:
    """The same fit on few enough sites to try many starts: the hottest, the worst explained, and
    a random draw."""
    sites = fit.model.sites
    if len(sites) <= _SAMPLE_SITES:
        return fit
    share = _SAMPLE_SITES // 4
    hottest = np.argsort(fit.expected / sites.exposure)[-share:]
    worst = np.argsort(sites.smoothed(fit.residuals))[-share // 4 :]
    around_worst = sites.neighbourhood[1][worst].ravel()
    drawn = rng.choice(len(sites), 2 * share, replace=False)
    kept = np.unique(np.concatenate([hottest, worst, around_worst, drawn]))
    model = Model(sites.subset(kept), fit.model.law, fit.model.count)
    noise = fit.noise.at(kept)
    return Fit(model, noise, fit.parameters, fit.expected[kept], fit.jacobian[:, kept])


def _starts(sample: Fit, fit: Fit, rng: np.random.Generator) -> Iterator[Array]:
    """Rows of sources, one more than the fit has."""
    sources, sites = fit.sources, fit.model.sites
    candidates = _candidates(fit, rng)
    for candidate in _most_helpful(sample, candidates):
        yield np.vstack([sources, candidate])

    # Two close sources look like one, so try each as a pair.
    for index in rng.permutation(np.repeat(np.arange(len(sources)), 2))[:4]:
        here = sources[index, : sites.dimensions]
        distances_m = np.sort(np.linalg.norm(sites.offsets_m.T - here, axis=1))
        reach_m = distances_m[3] / 2
        pair = np.repeat(sources[[index]], 2, axis=0)
        if fit.model.is_linear:
            reach_m = sites.radius_m / 2
        elif fit.model.law.has_width:
            reach_m = max(reach_m, np.exp(pair[0, WIDTH]) / 2)
        pair[:, : sites.dimensions] += np.outer([1, -1], rng.normal(0, reach_m, sites.dimensions))
        yield np.vstack([np.delete(sources, index, axis=0), pair])

    # With few readings the best smaller fit may share no source with the best larger one.
    if sites.is_small:
        for _ in range(6):
            yield rng.choice(candidates, len(sources) + 1, replace=False)


def _candidates(fit: Fit, rng: np.random.Generator) -> Array:
    """Rows for a new source: half beside readings above the model, half anywhere."""
    model, sites, half = fit.model, fit.model.sites, _CANDIDATES // 2
    high = [np.argsort(-excess) for excess in (fit.residuals, sites.smoothed(fit.residuals))]
    ranks = (min(len(sites), 60) * rng.random(half) ** 3).astype(int)
    anchors = np.array(high)[rng.integers(2, size=half), ranks]
    spacing_m = np.minimum(sites.neighbourhood[0][anchors].mean(axis=1), sites.radius_m)
    reach_m = spacing_m * (sites.radius_m / spacing_m) ** rng.random(half) ** 3 / 3
    anchors = np.concatenate([anchors, rng.integers(len(sites), size=half)])
    reach_m = np.concatenate([reach_m, np.full(half, sites.radius_m / 3)])

    rows = np.zeros((_CANDIDATES, model.row_size))
    jitter_m = rng.normal(size=(sites.dimensions, _CANDIDATES)) * reach_m
    rows[:, : sites.dimensions] = (sites.offsets_m[:, anchors] + jitter_m).T
    if model.law.has_width:
        rows[:, WIDTH] = np.log(model.usual_width_m)
        rows[:, WIDTH] += rng.random(_CANDIDATES) * np.log(reach_m / model.usual_width_m)
        if model.count and model.law is not PATCH:
            rows[:, WIDTH] = fit.sources[:, WIDTH].mean()
    return rows


def _most_helpful(fit: Fit, candidates: Array) -> Iterator[Array]:
    """The candidates that would lower the misfit most if the other parameters gave way (a score
    test), leaving out any that would give much the same readings as a better one."""
    roots = np.sqrt(fit.weights)
    responses = fit.model.responses(candidates, fit.parameters) * roots
    whitened = fit.jacobian * roots
    novel = responses - responses @ whitened.T @ fit.covariance @ whitened
    novel /= np.linalg.norm(novel, axis=1, keepdims=True) + 1e-300
    gains = novel @ fit.residuals
    for _ in range(_BEST_CANDIDATES):
        best = gains.argmax()
        yield candidates[best]
        gains[novel @ novel[best] > 0.9] = -np.inf


def _with_strengths(fit: Fit, model: Model, rows: Array) -> Array:
    """Parameters for sources at these rows, with strengths and background solved linearly."""
    sites = model.sites
    responses = model.responses(rows, fit.parameters)
    if model.law is LINEAR_EQUAL:
        responses = responses.sum(axis=0, keepdims=True)
    signs = [1, -1] if model.is_linear or sites.is_signed else [1, 0]
    columns = np.vstack([np.outer(signs, sites.exposure), responses])
    weights = fit.noise.weights((fit.expected + sites.observed) / 2)
    above, below, *strengths = weighted_strengths(columns, sites.observed, weights)
    # A source that the readings refuse here may yet be of use nearby: give it a start.
    faint = 1 / np.sqrt(np.square(responses) @ weights + 1e-300)
    parameters = np.concatenate([fit.parameters[: model.shared], rows.ravel()])
    parameters[0] = above - below
    model.sources(parameters)[:, STRENGTH] = np.log(np.maximum(strengths, faint))
    return parameters
