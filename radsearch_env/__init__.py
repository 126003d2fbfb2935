"""Environments, evaluation and solvers for finding radiation sources.

Importing this package registers the Gymnasium environments. Everything else loads on first use.
"""

from importlib import import_module
from typing import Any

from gymnasium import register

from radsearch_env.errors import InputError

_MODULE_OF = {
    "PipeScene": "radsearch_env.physics.scene",
    "evaluate": "radsearch_env.evaluation.api",
    "locate": "radsearch_env.localization.methods",
    "read_survey": "radsearch_env.localization.survey_file",
}
__all__ = ["InputError"]
__all__ += list(_MODULE_OF)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(_MODULE_OF[name]), name)


def _register(name: str, entry_point: str, vector_entry_point: str | None = None) -> None:
    # The environments check their own input and call order, faster than the generic wrappers do.
    register(
        f"RadSearch/{name}",
        entry_point,
        vector_entry_point=vector_entry_point,
        order_enforce=False,
        disable_env_checker=True,
    )


for _name in ("Grid", "GridReach"):
    _register(
        f"{_name}-v0",
        f"radsearch_env.grid.env:{_name}Env",
        f"radsearch_env.grid.vector:{_name}VectorEnv",
    )
