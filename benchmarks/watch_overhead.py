"""A figure of docs/figures.md: 500 training steps of a small transformer, alone and under `watch`.

python benchmarks/watch_overhead.py [--steps 500] [--rounds 3]

The program times itself from the end of its first step, which compiles. The three ways to run it take turns, and each
gets the median of its rounds. Since noise can hide a small overhead, the program also adds up its pauses, which
are the steps that take over twice the usual time, and times one call of a trivial compiled function.
Run nothing else meanwhile.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

PROGRAM = """
import json, sys, time, timeit, torch
from torch import nn

def resident_mb():
    return int(open("/proc/self/statm").read().split()[1]) * 4096 / 1e6

torch.manual_seed(0)
layer = nn.TransformerEncoderLayer(128, 4, 512, batch_first=True)
model = nn.Sequential(nn.Linear(32, 128), nn.TransformerEncoder(layer, 2), nn.Linear(128, 32))
compiled, optimizer, steps = torch.compile(model), torch.optim.AdamW(model.parameters()), int(sys.argv[1])
ends = []
for step in range(steps + 1):
    x = torch.randn(16, 64, 32)
    loss = (compiled(x) - x).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    ends.append(time.perf_counter())
    if step == steps // 2:
        halfway = resident_mb()
times = sorted(end - start for start, end in zip(ends, ends[1:]))
usual = times[len(times) // 2]
result = {"seconds": sum(times), "pauses_s": sum(each - usual for each in times if each > 2 * usual)}
result |= {"growth_mb": resident_mb() - halfway, "loss": loss.item()}
trivial = torch.compile(lambda x: x + 1, backend="eager")
result["call_us"] = min(timeit.repeat(lambda: trivial(loss.data), number=1000, repeat=50)) * 1000
print(json.dumps(result))
"""
# Otherwise glibc returns the activations' memory after each step, and the page faults make times vary by 10%.
STEADY_HEAP = {"MALLOC_TRIM_THRESHOLD_": str(1 << 32), "MALLOC_MMAP_THRESHOLD_": str(1 << 25)}
PRODUCT = [sys.executable, "-m", "compilewatch"]
WAYS = {"alone": [], "checks off": [*PRODUCT, "watch", "--no-check", "--"], "defaults": [*PRODUCT, "watch", "--"]}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    os.environ.update(STEADY_HEAP)
    results = {name: [] for name in WAYS}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "train.py").write_text(PROGRAM)
        for _ in range(arguments.rounds):
            for name, prefix in WAYS.items():
                command = [*prefix, sys.executable, "train.py", str(arguments.steps)]
                done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)
                results[name].append(json.loads(done.stdout))
                print(name, results[name][-1], flush=True)
        calls = "select status, compiled_calls, checked_calls, checking_s from programs order by run_id"
        subprocess.run([*PRODUCT, "query", calls], cwd=folder, check=True)
    medians = {
        name: {key: statistics.median(each[key] for each in runs) for key in runs[0]} for name, runs in results.items()
    }
    for name, median in medians.items():
        added = median["seconds"] / medians["alone"]["seconds"] - 1
        print(name, f"{added:+.1%}", {key: round(value, 2) for key, value in median.items() if key != "loss"})
