"""What sets the two methods apart, and the switches for the paper's ablations."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from radsearch_env._plumbing.errors import InputError, check_choice, check_integer, check_number
from radsearch_env.physics.scene import PipeScene

# The default lengths suit pipework with a bore this wide, or with a box this long in the diagonal.
_FULL_BORE_M, _FULL_SIZE_M = 0.08, 3.8
_LEAST_SCALE = 0.01
_CHOICES = {
    "sampling": ("pipe", "space"),
    "preoptimisation_loss": ("likelihood", "squares"),
    "joint_loss": ("likelihood", "squares"),
    "constraint": ("bore", "midline", None),
    "detector_model": ("auto", "point", "ball"),
    **dict.fromkeys(("free_fit", "shielding", "background", "search", "extents"), (True, False)),
}


@dataclass(frozen=True)
class Settings:
    """The defaults are those of `geo-em-ml`."""

    sampling: str = "pipe"
    """Where EM looks: in the bores, or over the scene's whole box."""
    samples_per_m: float = 150.0
    em_iterations: int = 30
    preoptimisation_loss: str = "likelihood"
    joint_loss: str = "likelihood"
    free_fit: bool = True
    """Whether MLE-3 runs."""
    constraint: str | None = "bore"
    """What MLE-4 does: keep sources in the bores, draw them to the midline, or not run."""
    fusion_distance_m: float = 0.15
    """Sources closer than this are merged in the joint optimisation. The search may part them."""
    separation_m: float = 0.25
    """The search asks more evidence of sources closer than this."""
    activity_ratio: float | None = None
    """Sources this much weaker than the strongest are dropped. With None, evidence decides."""
    shielding: bool = True
    background: bool = True
    model_error: float | None = None
    """The response's relative error at each site. With None, the readings decide."""
    detector_model: str = "auto"
    search: bool = True
    """Whether the global search and the posterior sampling run."""
    extents: bool = True
    """Whether the search may find deposits and a film, as well as points."""
    sampling_steps: int = 160
    """The places tried for each source in sampling the posterior; more for a loose one."""
    max_runs: int = 4

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        check_number("samples_per_m", self.samples_per_m, 1, 100_000)
        check_integer("em_iterations", self.em_iterations, 0, 100_000)
        check_integer("sampling_steps", self.sampling_steps, 20, 20_000)
        check_integer("max_runs", self.max_runs, 1, 100)
        check_number("separation_m", self.separation_m)
        check_number("fusion_distance_m", self.fusion_distance_m, 1e-3)
        if self.activity_ratio is not None:
            check_number("activity_ratio", self.activity_ratio, 1)
        if self.model_error is not None:
            check_number("model_error", self.model_error, 0, 1)
        if not (self.free_fit or self.constraint):
            raise InputError("free_fit and constraint cannot both be off")

    def scaled_to(self, scene: PipeScene) -> "Settings":
        """With shorter lengths for a small assembly, where the usual ones would merge sources."""
        size_m = np.linalg.norm(np.ptp(scene.bounds_m, axis=0))
        scale = max(2 * scene.bores.radii_m.max() / _FULL_BORE_M, size_m / _FULL_SIZE_M)
        scale = float(np.clip(scale, _LEAST_SCALE, 1))
        return replace(
            self,
            samples_per_m=self.samples_per_m / scale,
            fusion_distance_m=self.fusion_distance_m * scale,
            separation_m=self.separation_m * scale,
        )

    def with_options(self, options: dict[str, Any]) -> "Settings":
        for name in options:
            check_choice("option", name, [field.name for field in fields(self)])
        return replace(self, **options)


PAPER = Settings(
    samples_per_m=96.0,
    em_iterations=200,
    constraint="midline",
    fusion_distance_m=0.2,
    activity_ratio=10.0,
    background=False,
    model_error=0.0,
    detector_model="point",
    search=False,
    extents=False,
)

ABLATIONS: dict[str, dict[str, Any]] = {
    "1 every stage": {},
    "2 least squares in pre-optimisation": {"preoptimisation_loss": "squares"},
    "3 least squares in joint optimisation": {"joint_loss": "squares"},
    "4 MLE-4 alone": {"free_fit": False},
    "5 MLE-3 alone": {"constraint": None},
    "6 SPACE samples": {"sampling": "space"},
    "7 SPACE samples, MLE-3 alone": {"sampling": "space", "constraint": None},
    "8 no shielding": {"shielding": False},
}
"""The rows of the paper's Table 1, as options."""
