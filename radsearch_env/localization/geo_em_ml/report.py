"""From a fit to a result: uncertainties, goodness of fit, and what to warn of."""

from dataclasses import replace

import numpy as np
from scipy.spatial.distance import cdist

from radsearch_env.localization.geo_em_ml.estimate import Estimate
from radsearch_env.localization.geo_em_ml.problem import Problem, Solution
from radsearch_env.localization.geo_em_ml.spreads import Deposit
from radsearch_env.localization.geo_em_ml.uncertainty import strongest_hidden, summarise
from radsearch_env.localization.likelihood import p_value
from radsearch_env.localization.result import Goodness, Result
from radsearch_env.localization.scoring import ERROR_LIMIT
from radsearch_env.localization.survey import Survey

_TOLERATED_ERROR = 0.06
_POOR_FIT_CHANCE = 0.001
SITES_A_SOURCE = 8
"""How many distinct sites it takes to fit one source with confidence."""


def report(method: str, survey: Survey, solution: Solution) -> Result:
    problem, estimate, summary = solution.problem, solution.estimate, summarise(solution)
    points, spreads, strengths = len(estimate), estimate.spreads, summary.sources[:, 3].copy()
    goodness, limit = _goodness(problem, estimate), strongest_hidden(solution)
    no_path_m, photons_a_decay = np.empty((0, 3)), problem.scene.photons_a_decay
    result = Result(
        method,
        summary.sources[:, :3].copy(),
        strengths,
        "photons/s",
        covariances_m2=summary.covariances_m2,
        strength_sds=summary.strength_sds,
        background=estimate.background_cps,
        background_sd=summary.background_sd,
        goodness=goodness,
        details={
            "model_error": problem.counts.model_error,
            "detector_model": problem.detector_model,
            "detection_limit_photons_a_second": limit,
        },
        detection_limit=limit,
        extents_m=np.array([0.0] * points + [spread.length_m for spread in spreads]),
        extent_sds_m=summary.extent_sds_m,
        kinds=["point"] * points + [spread.KIND for spread in spreads],
        paths_m=[no_path_m] * points
        + [spread.path_m if isinstance(spread, Deposit) else no_path_m for spread in spreads],
        activities_bq=strengths / photons_a_decay if photons_a_decay else None,
    )
    if goodness.acceptable and result.kinds == ["film"]:
        result.verdict, result.reason = "spread", "a film lines the bores"
    sites = len(np.unique(survey.positions_m, axis=0))
    if result.verdict == "clear" and sites < SITES_A_SOURCE:
        result.verdict, result.reason = "inconclusive", "there are too few sites to find a source"
    if len(estimate.hotspots):
        result.assumptions.append(
            f"A further source within {problem.prior.separation_m:.2g} m of one found may be "
            "counted as part of it, even above the detection limit."
        )
    result.warnings = _warnings(survey, sites, solution, result, goodness)
    return result


def _goodness(problem: Problem, estimate: Estimate) -> Goodness:
    """Judged with no more than the tolerated model error: enough of it would excuse any fit."""
    counts, exposure = problem.counts, problem.response.exposure
    counts = replace(counts, model_error=min(counts.model_error, _TOLERATED_ERROR))
    misfit, freedom = counts.misfit(estimate.expected), problem.degrees_of_freedom(estimate)
    chance = p_value(misfit / problem.misfit_per_reading(estimate), freedom)
    without_sources = counts.misfit(exposure * counts.observed.sum() / exposure.sum())
    return Goodness(
        misfit,
        freedom,
        acceptable=chance is not None and chance > _POOR_FIT_CHANCE,
        p_value=chance,
        explained=1 - misfit / without_sources
        if estimate.unknowns and without_sources > 0
        else None,
    )


def _warnings(
    survey: Survey, sites: int, solution: Solution, result: Result, goodness: Goodness
) -> list[str]:
    count, warnings = len(result.strengths), []
    if goodness.p_value is not None and not goodness.acceptable:
        expected = solution.estimate.expected
        worst = int(solution.problem.counts.misfits(expected).argmax())
        warnings.append(
            f"The fit is poor: a misfit of {goodness.misfit:,.0f} on "
            f"{goodness.degrees_of_freedom:,} degrees of freedom. The sources do not explain the "
            "readings, so do not rely on them or on their uncertainties. "
            "Check the scene, the units, the live times and the sensitivities. The worst reading "
            f"is {survey.where(worst)}: {survey.readings[worst]:,.0f} counts, where the fit "
            f"expects {expected[worst]:,.0f}."
        )
    # A deposit has as many unknowns as two points, or more.
    if sites < (needed := SITES_A_SOURCE * (max(count, solution.estimate.unknowns // 4) + 1)):
        warnings.append(
            f"The survey is too small to support this result: it has {sites} site(s), and "
            f"fitting {count} source(s) and ruling out another takes {needed} or more."
        )
    assert result.position_sds_m is not None and result.extents_m is not None
    nearest_site_m = cdist(result.positions_m, survey.positions_m).min(axis=1)
    spreads_m = np.linalg.norm(result.position_sds_m, axis=1)
    limits_m = ERROR_LIMIT * np.maximum(nearest_site_m, result.extents_m)
    for index in np.flatnonzero(2 * spreads_m > limits_m):
        warnings.append(
            f"Source {index + 1} is placed only to ±{1000 * spreads_m[index]:,.0f} mm; "
            "more readings around it would help."
        )
    return warnings
