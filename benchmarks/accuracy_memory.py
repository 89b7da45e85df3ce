"""The host memory that the accuracy check needs in training, as a multiple of the parameters' bytes.

python benchmarks/accuracy_memory.py [--layers 16] [--width 2048] [--fault]

The model is an MLP with a tiny batch, so that only weights and gradients count. With --fault every gradient is wrong,
which makes the check gather all its evidence. Two figures are printed:

- copies: the most that the check itself holds between calls. On a GPU, this is what stays on the host.
- process: the growth of the process's peak resident memory. It includes the model, which here is on the CPU too, and
  which with its gradients takes four times the parameters' bytes in float64.
"""

import argparse
import gc
import resource
import tempfile
from pathlib import Path

import psutil
import torch

from compilewatch.contract.case import Case, Source
from compilewatch.engine.checking import observer
from compilewatch.engine.checking.model_check import check_model
from compilewatch.engine.tensors import storage_bytes
from compilewatch.stages.isolation import allocator
from compilewatch.stages.sources import model_of

MODEL = """
import torch
class Mlp(torch.nn.Sequential):
    def forward(self, x):
        return super().forward(x) * (1.01 if {fault} and torch.compiler.is_compiling() else 1)
def build():
    layers = [each for _ in range({layers}) for each in (torch.nn.Linear({width}, {width}), torch.nn.ReLU())]
    return Mlp(*layers), (torch.randn(4, {width}),)
"""


def check(layers, width, fault):
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "mlp.py")).write_text(MODEL.format(layers=layers, width=width, fault=fault))
        case = Case(model="mlp", spec=str(path), source=Source(kind="file", target=str(path)), mode="training")
        model = model_of(case, "cpu")
        return check_model(model, model.compiler(Path(folder), "aot_eager"))


def watch_copies(sizes):
    """After each snapshot, append the bytes of all the tensors that are alive and are not the model's own."""
    take_snapshot = observer.take_snapshot

    def watched(*args, **kwargs):
        snapshot = take_snapshot(*args, **kwargs)
        tensors = [each for each in gc.get_objects() if type(each) in (torch.Tensor, torch.nn.Parameter)]
        own = [[each, each.grad] for each in tensors if isinstance(each, torch.nn.Parameter)]
        sizes.append(storage_bytes([tensors, own]) - storage_bytes(own))
        return snapshot

    observer.take_snapshot = watched


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--layers", type=int, default=16)
    parser.add_argument("--width", type=int, default=2048)
    parser.add_argument("--fault", action="store_true")
    arguments = parser.parse_args()
    allocator.keep_freed_memory()  # as in a stage
    check(2, 8, arguments.fault)  # so that imports are not counted
    torch.compiler.reset()
    gc.freeze()
    watch_copies(copies := [])
    before = psutil.Process().memory_info().rss
    outcome = check(**vars(arguments))
    growth = 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    parameters = 4 * arguments.layers * arguments.width * (arguments.width + 1)
    print(f"{parameters / 1e6:.0f} MB of parameters, {outcome.status}")
    print(f"copies: {max(copies) / parameters:.2f} times\nprocess: {growth / parameters:.2f} times")
