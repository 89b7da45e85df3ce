"""Inductor's own random numbers, a compiled optimizer, and two ranks with DDP, FSDP and tensor parallelism."""

import pytest
from services import free_port

pytestmark = pytest.mark.slow

PROGRAM = """
import os, torch
from torch import nn
import torch.distributed._functional_collectives as collectives
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor.parallel import ColwiseParallel, RowwiseParallel, parallelize_module
from torch.utils.checkpoint import checkpoint
torch.distributed.init_process_group("gloo")
torch.manual_seed(0)
eager_dropout = torch.compiler.disable(nn.Dropout(0.1).forward)

class Layer(nn.Linear):
    def forward(self, x):
        return super().forward(x)

linear = nn.parallel.DistributedDataParallel(Layer(8, 8))

@torch.compile
def drops(x):
    return nn.functional.dropout(eager_dropout(x), 0.2)

@torch.compile
def drops_halves(x):  # of so many numbers, some fall between 0.1 and the nearest bfloat16
    return nn.functional.dropout(x.repeat(4000, 1).bfloat16(), 0.1)

zeros = nn.Parameter(torch.zeros(8))  # as in LoRA, the dropout shows only in this weight's gradient

@torch.compile
def adapts(x):
    return x + nn.functional.dropout(x, 0.2) * zeros

@torch.compile
def checkpoints(x):
    return checkpoint(lambda y: nn.functional.dropout(y, 0.2).sin(), x, use_reentrant=False) * torch.rand(8)

@torch.compile(backend=lambda graph, _: lambda x: [graph(x)[0] + int(os.environ["RANK"])])
def wrong_on_rank_1(x):
    return x.sin()

bias = nn.Parameter(torch.zeros(8))  # only its updates give it a size, so their rounding is all of its error
optimizer = torch.optim.Adam([bias], betas=(0.9, 0.9999))
update, layer = torch.compile(optimizer.step, backend="aot_eager"), torch.compile(linear, backend="aot_eager")
for step in range(4):
    checkpoints(adapts(drops(layer(wrong_on_rank_1(torch.randn(4, 8))) + bias))).square().sum().backward()
    update()
    drops_halves(torch.randn(4, 8, requires_grad=True)).sum().backward()

class Sharded(nn.Sequential):
    def forward(self, x):
        return super().forward(x).tanh()

class Parallel(Sharded):
    def forward(self, x):
        return super().forward(x).sin()

@torch.compile(backend=lambda graph, _: lambda x: graph(x + int(os.environ["RANK"])))
def sends_wrong_values(x):
    return collectives.all_reduce(x.sin(), "sum", torch.distributed.group.WORLD) * 2

mesh = torch.distributed.device_mesh.init_device_mesh("cpu", (2,))
sharded, parallel = Sharded(nn.Linear(8, 8)), Parallel(nn.Linear(8, 8), nn.Linear(8, 8))
parallelize_module(parallel, mesh, {"0": ColwiseParallel(), "1": RowwiseParallel()})
sharded.compile(backend="aot_eager"), parallel.compile(backend="aot_eager")
fully_shard(sharded, mesh=mesh)
for step in range(4):
    parallel(sharded(torch.ones(4, 8))).sum().backward()
    sends_wrong_values(torch.ones(2))
"""


@pytest.fixture(scope="module")
def outcome(watch, tmp_path_factory):
    (script := tmp_path_factory.mktemp("ranks") / "train.py").write_text(PROGRAM)
    address = ["--master-addr", "127.0.0.1", "--master-port", str(free_port())]
    return watch(["torchrun", "--nproc-per-node", "2", *address, str(script)], free_seconds=1e6)[0]


def test_only_the_wrong_rank_is_named(outcome):
    wrong = [(each.function, each.rank) for each in outcome.program.findings if each.kind == "mismatch"]
    assert (outcome.program.exit_code, wrong) == (0, [("wrong_on_rank_1", 1), ("sends_wrong_values", 1)])
    assert outcome.detail.startswith("call 1 of wrong_on_rank_1 on rank 1: output is off by")


@pytest.mark.parametrize(
    ("name", "gradients"),
    [
        ("drops", 4),
        ("drops_halves", 4),
        ("adapts", 4),
        ("checkpoints", 4),
        ("Sharded", 4),
        ("Parallel", 4),
        ("DistributedDataParallel", 4),
        ("Adam.step", 0),
    ],
)
def test_every_call_on_each_rank_is_checked(outcome, name, gradients):
    functions = [each for each in outcome.program.functions if each.function == name]
    found = {each.rank: (each.checked_calls, each.checked_gradients) for each in functions}
    assert found == {0: (4, gradients), 1: (4, gradients)}, outcome.program.findings


DRAWS_OF_THE_LAST_CALL = """
import torch
from torch.nn.functional import dropout
scale = [1]

@torch.compiler.assume_constant_result
def read_scale():
    return scale[0]

@torch.compile
def goes_stale(x):
    return dropout(x, 0.2) * read_scale()

@torch.compile
def draws_otherwise(x, twice):
    return dropout(dropout(x, 0.2) if twice else x, 0.2)

@torch.compile
def accepts_a_negative_spread(spread):
    return torch.normal(torch.zeros(64), spread)

for call in range(1, 8):
    accepts_a_negative_spread(torch.full([64], 6.5 - call))
    scale[0] = 1 if call < 6 else 2
    goes_stale(torch.ones(64)), draws_otherwise(torch.ones(64), call in (3, 4, 6))
"""


def test_a_replay_that_guesses_its_draws_from_the_last_call_is_still_right(watch):
    outcome, _ = watch(["python", "-c", DRAWS_OF_THE_LAST_CALL], free_seconds=1e6)
    found = [(each.kind, each.function, each.call) for each in outcome.program.findings if each.kind != "recompile"]
    assert sorted(found) == [("mismatch", "accepts_a_negative_spread", 7), ("mismatch", "goes_stale", 6)]
