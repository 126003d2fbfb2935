"""Wall time of each command in a new process, with a cold compile cache and with a warm one."""

import os
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.markdown import print_markdown

DATA = Path(__file__).parents[1] / "examples/data"
FIRST_STEP = (
    "import gymnasium as g; e = g.make('radsearch_env:RadSearch/{}-v0'); e.reset(); e.step(0)"
)

INSTANT = [
    'python -c "import radsearch_env"',
    "radsearch --help",
    *(f"radsearch {name} --help" for name in ("evaluate", "stopping", "locate", "train dqn")),
]
# Each command, and the options that make its work ten times larger.
COMMANDS = {
    **{f'python -c "{FIRST_STEP.format(name)}"': None for name in ("Grid", "GridSpectra", "Pipes")},
    "radsearch evaluate --agent dqn": "--episodes 10000",
    "radsearch evaluate --agent gradient": "--episodes 10000",
    "radsearch evaluate --agent bayes": "--episodes 10000",
    "radsearch evaluate --stop posterior": "--episodes 10000",
    "radsearch evaluate --stop mle-bayes --suite paper-spectra": "--episodes 10000",
    "radsearch evaluate --stop fixed-moves": "--episodes 10000",
    "radsearch evaluate --agent pipes-policy --episodes 2": "--episodes 20",
    "radsearch watch": None,
    "radsearch stopping --report report.html": None,
    "radsearch locate DATA/survey.csv --plot map.png": None,
    "radsearch locate DATA/survey.csv --method twc-lc": None,
    "radsearch locate DATA/survey.csv --method twc-mlp": None,
    "radsearch locate DATA/pipe_survey.csv --scene DATA/pipe_scene.json": None,
}


def seconds(command, folder):
    program, *arguments = (part.replace("DATA", str(DATA)) for part in shlex.split(command))
    began = time.perf_counter()
    subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        env=os.environ | {"NUMBA_CACHE_DIR": folder},
        capture_output=True,
        check=True,
    )
    return time.perf_counter() - began


def rows():
    for command in INSTANT:
        with tempfile.TemporaryDirectory() as folder:
            yield f"`{command}`", "", f"{min(seconds(command, folder) for _ in range(5)):.2f}", ""
    for command, larger in COMMANDS.items():
        with tempfile.TemporaryDirectory() as folder:
            runs = [command, command, larger and f"{command} {larger}"]
            yield f"`{command}`", *(f"{seconds(run, folder):.1f}" if run else "" for run in runs)


def main():
    print_markdown("Seconds", ["Command", "First run", "Later runs", "Ten times the work"], rows())


if __name__ == "__main__":
    main()
