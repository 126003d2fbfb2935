"""Run every benchmark, each in a process of its own, one after another."""

import subprocess
import sys
from pathlib import Path

for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
    if "\ndef main(" in path.read_text("utf-8"):
        print(f"\n## python -m benchmarks.{path.stem}", flush=True)
        subprocess.run([sys.executable, "-m", f"benchmarks.{path.stem}"], check=True)
