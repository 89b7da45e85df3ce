import pytest
import torch

from compilewatch.engine.watch.process_log import Counts, Instructions, read_process
from compilewatch.engine.watch.watcher import Watcher


def patched():
    return (
        torch._dynamo.eval_frame.OptimizeContext.__call__,
        torch._dynamo.convert_frame._compile,
        torch._dynamo.output_graph.OutputGraph.call_user_compiler,
        torch.autograd._engine_run_backward,
        torch._C._aoti.AOTIModelPackageLoader,
    )


@pytest.mark.slow
def test_a_stopped_watcher_leaves_torch_as_it_was_and_counts_no_further_call(tmp_path):
    before = patched()
    watcher = Watcher(Instructions(str(tmp_path), True, 1, 0, eager_random=False, max_calls=None))
    watcher.start()
    try:
        double = torch.compile(lambda x: 2 * x, backend="eager")
        double(torch.ones(1))
    finally:
        watcher.stop()
    assert (double(torch.ones(1)).item(), patched()) == (2, before)
    events, _ = read_process(*tmp_path.glob("*.jsonl"))
    counts = {each["name"]: each["value"] for each in events if each["kind"] == "counter"}
    assert (counts[Counts.CALLS], counts[Counts.CHECKED]) == (1, 1)


calls = torch.zeros(())


@pytest.mark.slow
def test_timing_a_call_in_eager_is_not_noticed(tmp_path):
    def count_and_draw(x):
        calls.add_(1)
        return x.add_(1) + torch.rand(1)

    watcher = Watcher(Instructions(str(tmp_path), True, 1e6, 0, eager_random=False, max_calls=None))
    watcher.start()
    try:
        torch.manual_seed(0)
        function, x = torch.compile(count_and_draw, backend="eager"), torch.zeros(1)
        results = [function(x).item() for _ in range(10)]
    finally:
        watcher.stop()
    torch.manual_seed(0)
    assert (calls.item(), results) == (10, [(number + torch.rand(1)).item() for number in range(1, 11)])
    events, _ = read_process(*tmp_path.glob("*.jsonl"))
    assert sum(each["kind"] == "times" for each in events) >= 3
