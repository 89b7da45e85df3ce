"""The time a case and the host's memory, with 20 and with 200 tiny models, on default settings."""

import sys

from product import Project

TINY = """
import torch
def build():
    return torch.nn.Linear(512, 512), (torch.randn({rows}, 512),)
"""

for count in map(int, sys.argv[1:] or (20, 200)):
    project = Project()
    ends = project.timeline(*project.models({f"tiny_{n}": TINY.format(rows=256 + n % 20) for n in range(count)}))
    each = (ends["performance"] - ends["environment"]) / count
    [measured] = project.query("select count(speedup) as n from speedups")
    print(f"{measured['n']} of {count} models timed: {each:.2f} s a case after the environment stage")
    print(f"  the host process peaked at {project.peak_mb:.0f} MB", flush=True)
