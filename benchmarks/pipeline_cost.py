"""A whole run's wall time over that of speed/floor.py, both from empty caches, and where the time goes."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from product import Project

HERE = Path(__file__).parent / "speed"
FILES = [str(HERE.absolute() / name) for name in ("resnet18.py", "distilgpt2.py")]

floor = float(subprocess.check_output([sys.executable, HERE / "floor.py", *FILES]).split()[-1])
with tempfile.TemporaryDirectory() as cache:
    project = Project(COMPILEWATCH_CACHE=cache)
    seconds, start = {}, time.perf_counter()
    for stage, ended in project.timeline(*(f"--model={file}" for file in FILES)).items():
        seconds[stage] = ended - start - sum(seconds.values())
total = sum(seconds.values())
print(f"{total:.0f} s, {total / floor:.2f} times the floor of {floor:.0f} s")
print(", ".join(f"{stage} {spent:.1f} s" for stage, spent in seconds.items()))
for row in project.query("select model, cold_compile_s, eager_ms, processes, pairs from speedups"):
    print(row)
