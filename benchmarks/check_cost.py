"""The cost of a passing `compilewatch.check`, against compiling the model and calling it once. See docs/figures.md.

python benchmarks/check_cost.py [--mode inference|training] [--model NAME]...

Each time is from a new process with an empty compiler cache, after a small compile that pays the one-time costs. In
training, the plain call has a backward pass too. It exits with 1 if a check fails or takes over 1.3 times as long.
Run nothing else meanwhile.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

MODELS = ["hf_bert", "hf_gpt2", "hf_llama", "timm_resnet", "timm_vit"]
MAX_RATIO = 1.3


def seconds_of(way: str, name: str, mode: str, folder: Path) -> float:
    import torch

    import compilewatch
    from compilewatch.engine.cotangents import differentiable_outputs
    from compilewatch.engine.internals import inductor, toolchain
    from compilewatch.planning.config_file import load_config
    from compilewatch.planning.plan import make_plan
    from compilewatch.stages.sources import model_of

    [case] = make_plan(load_config(None, {"models": [name], "modes": [mode]}), folder, "cpu").cases.values()
    instance = model_of(case, "cpu").new_instance()
    args, kwargs = instance.inputs
    inductor.use_cache(folder)
    toolchain.warm_up("cpu")
    start = time.perf_counter()
    with torch.set_grad_enabled(mode == "training"):
        if way == "check":
            compilewatch.check(instance.model, args, kwargs)
        elif roots := list(differentiable_outputs(torch.compile(instance.model)(*args, **kwargs)).values()):
            torch.autograd.backward(roots, [torch.ones_like(root) for root in roots])
    return time.perf_counter() - start


def in_new_process(way: str, name: str, mode: str) -> float:
    command = [sys.executable, __file__, "--way", way, "--model", name, "--mode", mode]
    return float(subprocess.check_output(command, text=True).splitlines()[-1])


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--model", action="append")
    parser.add_argument("--mode", action="append", choices=["inference", "training"])
    parser.add_argument("--way", choices=["compile", "check"], help="time only this, in this process")
    arguments = parser.parse_args()
    if arguments.way:
        with tempfile.TemporaryDirectory() as empty:
            print(seconds_of(arguments.way, arguments.model[0], arguments.mode[0], Path(empty)))
        sys.exit()
    ratios = []
    print("| Model | Mode | Compile and call | `check` | Ratio |\n|---|---|---|---|---|")
    for mode in arguments.mode or ["inference", "training"]:
        for name in arguments.model or MODELS:
            plain, checked = (in_new_process(way, name, mode) for way in ("compile", "check"))
            ratios.append(checked / plain)
            print(f"| {name} | {mode} | {plain:.1f} s | {checked:.1f} s | {ratios[-1]:.2f} |", flush=True)
    sys.exit(max(ratios) > MAX_RATIO)
