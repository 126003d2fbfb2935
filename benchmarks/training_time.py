"""What the default training command reaches in five minutes, and its peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from agents.catalog import load_agent
from benchmarks.grid_agents import with_interval
from benchmarks.markdown import print_markdown
from radsearch_env import evaluate


def main():
    with tempfile.TemporaryDirectory() as folder:
        began = time.perf_counter()
        command = [sys.executable, "-m", "training.dqn", "--out", folder]
        usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2]
        seconds = time.perf_counter() - began
        report = evaluate(load_agent(Path(folder)), episodes=10_000)
    scores = (with_interval(report, figure) for figure in ("success_rate", "moves_mean"))
    row = [*scores, f"{seconds:.0f}", f"{usage.ru_maxrss / 1000:.0f}"]
    print_markdown("`python -m training.dqn`", ["Success", "Moves", "Seconds", "Peak MB"], [row])


if __name__ == "__main__":
    main()
