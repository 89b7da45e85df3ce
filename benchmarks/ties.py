"""A figure of docs/figures.md: twelve ReLU and max-pool networks in training, which must raise no false alarm.

python benchmarks/ties.py [--seeds 10] [--threads 1] [--fault 0.02 ...] [NETWORK...]

Set ATEN_CPU_CAPABILITY and ONEDNN_MAX_CPU_ISA to vary the rounding. This calls the accuracy stage's checker directly,
so that a network is compiled only once for all its seeds. The networks are shallow, because compiling is what takes the
time, but their activations are large enough to have near ties.

Each --fault checks each network once more, with one weight's gradient too large by that much, on the third call only.
"""

import argparse
from collections import Counter
from functools import partial
from pathlib import Path

import torch
from torch import nn
from torchvision.models import densenet, mobilenetv2, mobilenetv3, resnet, shufflenetv2, squeezenet

from compilewatch.engine.checking.checker import AccuracyChecker
from compilewatch.engine.compile.compiler import Compiler
from compilewatch.engine.devices import get_device
from compilewatch.engine.subjects.instance import ModelSettings, build_instance
from compilewatch.engine.subjects.subject import Call, Subject
from compilewatch.engine.subjects.workloads.training import Training
from compilewatch.engine.variant import Variant

CPU = get_device("cpu")


def conv(inputs, outputs, size=3, stride=1, norm=True, activation=nn.ReLU):
    norms = [nn.BatchNorm2d(outputs)] if norm else []
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=not norm), *norms, activation())


def classifier(channels, *layers):
    head = nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, 10)
    return nn.Sequential(*layers, *head), torch.randn(4, 3, 96, 96)


def stem(**settings):
    return nn.Sequential(conv(3, 32, 7, 2, **settings), nn.MaxPool2d(3, 2, 1))


class Inception(nn.Module):
    def __init__(self):
        super().__init__()
        self.branches = nn.ModuleList([conv(32, 16), nn.Sequential(nn.MaxPool2d(3, 1, 1), conv(32, 16, 1))])

    def forward(self, x):
        return torch.cat([branch(x) for branch in self.branches], 1)


class PointNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.points = nn.Sequential(nn.Linear(3, 64), nn.ReLU(), nn.Linear(64, 128), nn.ReLU())
        self.head = nn.Linear(128, 10)

    def forward(self, x):
        features = self.points(x)
        return self.head(features.max(1).values + features[:, ::2].amax(1))


def mobilenet_v3_block():
    config = mobilenetv3.InvertedResidualConfig(32, 3, 64, 32, True, "HS", 1, 1, 1.0)
    return mobilenetv3.InvertedResidual(config, nn.BatchNorm2d)


def vgg_block(inputs, outputs):
    return nn.Sequential(conv(inputs, outputs, norm=False), conv(outputs, outputs, norm=False), nn.MaxPool2d(2))


def mlp():
    hidden = (layer for _ in range(4) for layer in (nn.Linear(256, 256), nn.ReLU()))
    return nn.Sequential(*hidden, nn.Linear(256, 10)), torch.randn(1024, 256)


leaky = partial(conv, activation=partial(nn.LeakyReLU, 0.1, inplace=True))
NETWORKS = {
    "resnet": lambda: classifier(32, stem(), resnet.BasicBlock(32, 32), resnet.BasicBlock(32, 32)),
    "bottleneck": lambda: classifier(32, stem(), resnet.Bottleneck(32, 8)),
    "squeezenet": lambda: classifier(64, stem(norm=False), squeezenet.Fire(32, 16, 32, 32), nn.MaxPool2d(3, 2)),
    "vgg": lambda: classifier(32, vgg_block(3, 16), vgg_block(16, 32)),
    "densenet": lambda: classifier(64, stem(), densenet._DenseBlock(2, 32, 2, 16, 0)),
    "inception": lambda: classifier(32, stem(), Inception()),
    "mobilenet_v2": lambda: classifier(32, stem(activation=nn.ReLU6), mobilenetv2.InvertedResidual(32, 32, 1, 4)),
    "mobilenet_v3": lambda: classifier(32, stem(activation=nn.Hardswish), mobilenet_v3_block()),
    "shufflenet": lambda: classifier(32, stem(), shufflenetv2.InvertedResidual(32, 32, 1)),
    "darknet": lambda: classifier(32, leaky(3, 16), nn.MaxPool2d(2), leaky(16, 32), nn.MaxPool2d(2)),
    "pointnet": lambda: (PointNet(), torch.randn(16, 512, 3)),
    "mlp": mlp,
}


def calls(network, seed, compiler=None, *, float64=False, planted=0):
    def build(**_):
        torch.manual_seed(seed)
        model, inputs = NETWORKS[network]()
        return model, (inputs,), {}, {}

    settings = ModelSettings({}, None, trains=True, device="cpu", dtype=None, autocast=None, variant=Variant())
    workload = Training(build_instance(build, settings, float64=float64), compiler)
    weights = [each for each in workload.module.parameters() if each.dim() > 1]
    for number, change in enumerate(["same", "rolled", "rolled"], 1):
        workload.instance.change_inputs(change)
        if planted and number == 3:
            weights[len(weights) // 2].register_hook(lambda gradient: gradient * (1 + planted))
        yield Call(workload.step, workload.state)


def check(network, seed, planted=0):
    these = partial(calls, network, seed)
    compiler = Compiler(Variant(fullgraph=True), Path(), CPU.mark_step)  # so that nothing falls back to eager
    compiled = partial(these, compiler, planted=planted)
    return AccuracyChecker(Subject(these, partial(these, float64=True), compiled, CPU)).check()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("networks", nargs="*", default=NETWORKS)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--fault", type=float, action="append", default=[])
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    total = Counter()
    for name in arguments.networks:
        torch.compiler.reset()
        outcomes = [check(name, seed) for seed in range(arguments.seeds)]
        counts = Counter(outcome.status for outcome in outcomes)
        for error in arguments.fault:
            counts[f"named a fault of {error:.1%}"] = int(check(name, 0, error).status == "mismatch")
        print(name, dict(counts), *(each.detail for each in outcomes if each.detail), sep="\t", flush=True)
        total += counts
    print("total", dict(total), sep="\t")
