"""Whether `compare --precision 0.005` finds a slowdown of 1.5%, and stays quiet about an edit that costs nothing.

python benchmarks/compare_precision.py [--times N] [--threads N] [--budget SECONDS]

Each comparison has two models: `slowed` gains a 67th layer, and `same` only a comment.
"""

import argparse
import json
import statistics
import sys
import time

from product import Project

MODEL = """{comment}
import torch
from torch import nn

class Repeated(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(256, 256)

    def forward(self, x):
        for _ in range({layers}):
            x = x + 0.05 * self.linear(x).tanh()
        return x

def build():
    return Repeated(), (torch.randn(128, 256),)
"""
parser = argparse.ArgumentParser()
parser.add_argument("--times", type=int, default=20)
parser.add_argument("--threads", type=int, help="torch's threads; all cores by default")
parser.add_argument("--budget", type=float, default=300)
options = parser.parse_args()

project = Project()
(project.folder / "compilewatch.toml").write_text(f"threads = {options.threads}" if options.threads else "")
# The comment makes the source differ. Otherwise the comparison would see that nothing changed, and stop early.
for layers, comment in ((66, ""), (67, "# One layer, applied many times.")):
    sources = {"same": MODEL.format(layers=66, comment=comment), "slowed": MODEL.format(layers=layers, comment="")}
    flags = project.models(sources)
    project.commit()


def compare() -> tuple[dict, dict]:
    """Return each model's row of the compiled time, with whether anything of it was called worse."""
    began = time.perf_counter()
    arguments = "--runner=local", "--base=HEAD~1", "--head=HEAD", "--precision=0.005", f"--budget={options.budget}"
    rows = json.loads(project.output("compare", *arguments, *flags, "--format=json"))["comparisons"]
    times = {row["model"]: row for row in rows if row["metric"] == "compiled_ms"}
    for model, row in times.items():
        row["alarm"] = any(each["verdict"] == "worse" for each in rows if each["model"] == model)
        row["seconds"] = time.perf_counter() - began
        line = "{model} {change:+.2%} ({change_low:+.2%} to {change_high:+.2%}), {conclusion}, alarm {alarm}"
        print(f"{line}, {{rounds}} rounds, {{seconds:.0f}} s".format_map(row), file=sys.stderr, flush=True)
    return times["same"], times["slowed"]


count = options.times
same, slowed = zip(*[compare() for _ in range(count)], strict=True)
half_width = statistics.median((row["change_high"] - row["change_low"]) / 2 for row in same + slowed)
print(f"A comment: a worsening in {sum(row['alarm'] for row in same)} of {count} comparisons")
print(f"A 67th layer: reported in {sum(row['verdict'] == 'worse' for row in slowed)} of {count}")
print(f"  and measured as {statistics.median(row['change'] for row in slowed):.1%}")
print(f"A comparison takes {statistics.median(row['seconds'] for row in same):.0f} s, and reaches {half_width:.2%}")
