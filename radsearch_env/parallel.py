"""Running independent tasks here, on several cores or on a Ray cluster, and resuming them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from radsearch_env.errors import check_integer
from radsearch_env.files import write_atomically


@dataclass(frozen=True)
class Workers:
    """Where tasks run. A task's result must depend on its argument alone."""

    jobs: int | None = None
    """How many tasks run at once. By default one, or as many as a cluster has cores."""
    ray: str | None = None
    """The address of a Ray cluster."""
    journal: Path | None = None
    """A folder that keeps each finished result, so that a rerun skips it."""

    def __post_init__(self) -> None:
        if self.jobs is not None:
            check_integer("jobs", self.jobs, 1)

    def map(self, function: Callable[[Any], Any], tasks: Sequence[Any], label: str) -> list[Any]:
        """Return `function(task)` for each task, in order. Results must be plain JSON values."""
        # Imported here because commands build their --help from this module.
        from radsearch_env.progress import with_progress

        entries = [self._entry(function, task) for task in tasks]
        results = {
            index: json.loads(entry.read_bytes())
            for index, entry in enumerate(entries)
            if entry and entry.exists()
        }
        pending = {index: task for index, task in enumerate(tasks) if index not in results}
        for index, result in with_progress(self._run(function, pending), label, len(pending)):
            results[index] = result
            if entry := entries[index]:
                entry.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(entry, json.dumps(result).encode())
        return [results[index] for index in range(len(tasks))]

    def _entry(self, function: Callable[[Any], Any], task: Any) -> Path | None:
        import joblib

        return self.journal / f"{joblib.hash((function, task))}.json" if self.journal else None

    def _run(self, function: Callable[[Any], Any], tasks: dict[int, Any]) -> Iterator[Any]:
        import joblib

        calls = (joblib.delayed(_numbered)(function, *item) for item in tasks.items())
        return joblib.Parallel(self.jobs, return_as="generator_unordered")(calls)


def _numbered(function: Callable[[Any], Any], index: int, task: Any) -> tuple[int, Any]:
    return index, function(task)
