"""Whether intervals, slowdowns and peaks can be believed, on default settings.

python benchmarks/timing_trust.py [null] [slowdown] [memory]
"""

import statistics
import sys

from product import Project

MODELS = {
    "resnet18": """
import timm, torch
def build():
    return timm.create_model("resnet18"), (torch.randn(2, 3, 128, 128),)
""",
    "gpt2": """
import torch
from transformers import GPT2Config, GPT2LMHeadModel
def build():
    config = GPT2Config(n_layer=2, n_embd=256, n_head=4, vocab_size=8192, use_cache=False)
    return GPT2LMHeadModel(config), (torch.randint(0, 8192, (2, 128)),)
""",
}
# Only a model that passes the accuracy check is timed. So torch.compile must do nothing in the later stage alone.
LEFT_TO_EAGER = """
import os, traceback
if any(frame.filename.endswith("stages/performance.py") for frame in traceback.extract_stack()):
    os.environ["TORCHDYNAMO_DISABLE"] = "1"
"""
BACKENDS = """
import time
def plain(graph, inputs):
    return graph.forward
def slowed(graph, inputs):
    def run(*args):
        start = time.perf_counter()
        outputs = graph.forward(*args)
        end = start + 1.1 * (time.perf_counter() - start)
        while time.perf_counter() < end:
            pass
        return outputs
    return run
"""
# A matrix product's result exists in full, compiled or not.
TEMPORARY = """
import torch
def build():
    return (lambda a, b: (a @ b).amax()), (torch.randn({rows}, 16), torch.randn(16, 10_000))
"""


def null() -> None:
    project = Project()
    models = {f"{name}_{copy}": source + LEFT_TO_EAGER for copy in range(20) for name, source in MODELS.items()}
    project.run("--stage=performance", *project.models(models))
    rows = project.query("from speedups")
    holds = sum(row["speedup_low"] <= 1 <= row["speedup_high"] for row in rows)
    width = statistics.median((row["speedup_high"] - row["speedup_low"]) / 2 for row in rows)
    processes = statistics.median(row["processes"] for row in rows)
    print(f"Eager against eager: {holds} of {len(rows)} intervals hold 1.0, with a median half-width of {width:.1%}")
    print(
        f"  and a median of {processes:.0f} processes; mean speedup {statistics.mean(r['speedup'] for r in rows):.4f}"
    )


def slowdown() -> None:
    project = Project()
    project.models({"backends": BACKENDS})
    variants = [f"custom_variants.{name}.backend = 'backends:{name}'\n" for name in ("plain", "slowed")]
    (project.folder / "compilewatch.toml").write_text("".join(variants))
    project.run("--stage=performance", "--variant=plain", "--variant=slowed", *project.models(MODELS))
    speedups = {(row["model"], row["variant"]): row["speedup"] for row in project.query("from speedups")}
    for model in MODELS:
        print(f"A planted 10% slowdown of {model}: {speedups[model, 'plain'] / speedups[model, 'slowed'] - 1:.1%}")


def memory() -> None:
    project = Project()
    project.run("--stage=performance", *project.models({f"rows_{n}": TEMPORARY.format(rows=n) for n in (50, 5050)}))
    small, large = project.query("from speedups order by batch_size")
    eager, compiled = (large[peak] - small[peak] for peak in ("eager_peak_mb", "compiled_peak_mb"))
    print(f"A planted 200 MB temporary: {eager:.1f} MB in eager's peak, {compiled:.1f} MB in compiled's")


for check in (null, slowdown, memory):
    if check.__name__ in sys.argv or not sys.argv[1:]:
        check()
