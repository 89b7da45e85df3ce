"""`watch --compile` checks code that never calls torch.compile, and leaves the program as it was."""

import os
import sys

import pytest

from compilewatch.contract.programs import ProgramSettings, WatchSettings
from compilewatch.runners.cache import stage_code_folder
from compilewatch.watching.launch import run_program
from compilewatch.watching.outcome import read_outcome

FILES = {
    "images/__init__.py": "from images._filters import *\nfrom images._filters import _private",
    "images/_filters.py": """
import collections, torch

Pair = collections.namedtuple("Pair", "a b")

class WrongBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.factor = 3 if torch.compiler.is_compiling() else 2
        return 2 * x
    @staticmethod
    def backward(ctx, gradient):
        return ctx.factor * gradient

def wrong_gradient(x):
    return WrongBackward.apply(x)

def wrong_for_doubles(x):
    return x + (x.dtype == torch.float64 and torch.compiler.is_compiling())

@torch.no_grad()
def noisy(x, *more, scale=1.0):
    print("noisy ran")
    return x.add_(scale * torch.rand_like(x))

def branching(x):
    if x.sum() > 1e9:
        raise ValueError
    return Pair(x.sin(), x)

def saving(x):
    with open("saved.txt", "a") as file:
        file.write("once")
    return x + 1

def hook(x):
    return x

def hooked(x):
    return sys.modules[__name__].__dict__["ho" + "ok"](x) + 1

@torch.library.custom_op("images::double", mutates_args=())
def _double(x: torch.Tensor) -> torch.Tensor:
    return 2 * x

def native(x):
    return _double(x)

def dropped(x, rate):
    return x * (1 - rate) if rate else x

def describe(x):
    return str(x.shape)

def _private(x):
    return x + 1

class Norm(torch.nn.BatchNorm1d):
    pass

import sys
""",
    "program.py": """
import torch
import images

# Inductor would take seconds for each function.
compile_with = torch.compile
torch.compile = lambda function, **options: compile_with(function, **options | {"backend": "aot_eager"})

torch.manual_seed(0)
x, norm, spied = torch.randn(4, 3), images.Norm(3), []
for _ in range(3):
    norm(images.noisy(x, scale=2.0))
images.wrong_gradient(x)
images.wrong_for_doubles(x), images.wrong_for_doubles(x.double())
images.branching(x), images.saving(x), images.describe(x), images._private(x), images.native(x)
images.dropped(x, 0.0), images.dropped(x, 0.5)
images._filters.hook = lambda x: spied.append(x) or x
images.hooked(x)
try:
    images.branching(x + 1e9)
except ValueError:
    pass
print(x.tolist(), norm.running_mean.tolist(), norm.weight.grad, len(spied), torch.rand(1), open("saved.txt").read())
""",
}


def run(folder, targets, output):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)
    command = ["sh", "-c", f"{sys.executable} program.py > {output}"]
    program = ProgramSettings(command=command, folder=folder, compile=targets)
    variables = {name: value for name, value in os.environ.items() if name != "PYTEST_CURRENT_TEST"}
    run_program(program, WatchSettings(), folder / "logs", stage_code_folder() / "compilewatch", variables, None)
    return read_outcome(folder / "logs", "logs"), (folder / output).read_text()


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    return run(tmp_path_factory.mktemp("whole"), ["images"], "out.txt")


@pytest.fixture(scope="module")
def one_function(tmp_path_factory):
    return run(tmp_path_factory.mktemp("one"), ["images.branching", "images.misspelled"], "out.txt")


def functions(outcome):
    return {each.function: each for each in outcome.program.functions}


def findings(outcome, kind):
    return {each.function: each for each in outcome.program.findings if each.kind == kind}


def test_each_public_function_that_computes_has_a_row(whole):
    rows = {name: (each.calls, each.checked_calls, each.wrong_calls) for name, each in functions(whole[0]).items()}
    assert rows == {
        "noisy": (3, 1, 0),
        "Norm": (3, 1, 0),
        "wrong_gradient": (1, 1, 1),
        "wrong_for_doubles": (2, 2, 1),
        "branching": (2, 1, 0),
        "saving": (1, 0, 0),
        "hooked": (1, 0, 0),
        "native": (1, 0, 0),
        "dropped": (2, 1, 0),  # its first call computes nothing
    }
    assert findings(whole[0], "own_fault") == {}


def test_a_gradient_that_the_program_never_asks_for_is_checked(whole):
    assert whole[0].status == "mismatch"
    detail = findings(whole[0], "mismatch")["wrong_gradient"].detail
    assert detail.startswith("args[0].grad is off by 0.5") and "program.py:13" in detail


def test_a_graph_break_is_counted_once(whole):
    found = findings(whole[0], "graph_break")["branching"]
    assert (found.count, found.line) == (1, FILES["images/_filters.py"].split("\n").index("    if x.sum() > 1e9:") + 1)


def test_what_cannot_be_undone_is_not_repeated(whole):
    unchecked = findings(whole[0], "unchecked")
    assert "open()" in unchecked["saving"].detail and "<lambda>" in unchecked["hooked"].detail
    assert "images.double" in unchecked["native"].detail


def test_the_program_goes_on_as_if_nothing_had_been_checked(whole, one_function):
    assert whole[1] == one_function[1]
    assert whole[1].count("noisy ran") == 3 and " None 1 " in whole[1] and whole[1].endswith(" once\n")


def test_a_function_is_found_under_the_name_that_its_package_offers(one_function):
    outcome, _ = one_function
    assert [(each.function, each.checked_calls) for each in outcome.program.functions] == [("branching", 1)]
    assert outcome.program.functions[0].called_by.endswith("program.py:15")


def test_a_target_that_was_never_called_is_no_pass(one_function):
    assert one_function[0].status == "inconclusive"
    assert one_function[0].detail.startswith("it called nothing in images.misspelled that")
