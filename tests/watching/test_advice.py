"""Every cure is given to a small program, and works when the program follows it. programs/advice.py has them."""

import json
import re
import sys
from pathlib import Path

import pytest
import torch
from torch._dynamo.guards import GuardBuilder

from compilewatch.watching import break_advice, recompile_advice
from compilewatch.watching.cures import Cure, asks_nothing

PROGRAM = Path(__file__).with_name("programs") / "advice.py"
EXAMPLES = re.findall(r"@example\ndef (\w+?)_?\(", PROGRAM.read_text())
# These say to leave the program as it is. Running it for longer must then compile nothing more.
LEAVE = {"library_break", "library_function", "switch", "now_dynamic", "size_one", "once"}
# These leave recompiles, but no more than one, or they let all of them fit under the limit.
ONE_RECOMPILE = {"not_static", "module_integer"}
UNDER_THE_LIMIT = {"per_module", "raise_limit", "library_value"}


@pytest.fixture(scope="module", params=["installed", pytest.param("oldest", marks=pytest.mark.slow)])
def found(request, watch):
    """Each example's findings, before and after its cure."""
    interpreter = request.getfixturevalue("python") if request.param == "oldest" else sys.executable
    outcome, _ = watch([str(interpreter), str(PROGRAM)], check=False)
    assert outcome.program.exit_code == 0, outcome.detail
    findings = [each for each in outcome.program.findings if each.kind != "unchecked"]
    assert [each.detail for each in findings if each.kind == "own_fault"] == []
    return {
        name: [[each for each in findings if each.rank == 2 * number + cured] for cured in (0, 1)]
        for number, name in enumerate(EXAMPLES)
    }


def is_worded_as(cure, text):
    return re.fullmatch(".+".join(map(re.escape, re.split(r"\{\w+\}", cure.value))), text or "")


def counts(findings, *kinds):
    return sum(each.count for each in findings if each.kind in kinds)


def test_each_cure_has_an_example():
    assert sorted(EXAMPLES) == sorted(cure.name.lower() for cure in Cure)


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_cure_is_given_and_works(found, name, request):
    if name in ("remove_break", "library_function") and request.node.callspec.params["found"] == "oldest":
        pytest.skip("torch 2.9 does not tell why it skips a frame with a loop")
    (before, after), cure = found[name], Cure[name.upper()]
    given = [each for each in before if is_worded_as(cure, each.cure)]
    assert given, before
    assert not any("None" in each.cure for each in given)
    if name in LEAVE:
        assert asks_nothing(cure.value)
        assert counts(after, "recompile", "graph_break") == counts(before, "recompile", "graph_break")
    elif name in ONE_RECOMPILE:
        assert counts(after, "recompile") <= 1 < counts(before, "recompile")
    elif name in UNDER_THE_LIMIT:
        assert counts(before, "recompile_limit") and not counts(after, "recompile_limit")
    elif name == "tensor_lr":  # torch.optim's own break stays
        assert not counts(after, "recompile")
    else:
        assert after == []


def test_the_function_and_the_library_are_named(found):
    assert found["custom_op"][0][0].detail.endswith(": zlib.crc32")
    assert "Optimizer.zero_grad" in found["optimizer"][0][-1].detail
    assert "ignore_logger_methods.add(logging.Logger.info)" in found["logger"][0][0].cure
    disabled, branching = found["move_library_call"][0]
    assert "Move the call of some_library.log out" in disabled.cure
    assert branching.detail == "Data-dependent branching, in some_library"
    assert "Move the call of some_library.validated out" in branching.cure


def test_an_object_to_move_comes_with_the_users_line(found):
    [line] = {int(re.search(rf"at {PROGRAM}:(\d+),", each.cure)[1]) for each in found["move_object"][0]}
    assert "metric(x.sin())" in PROGRAM.read_text().splitlines()[line - 1]


def test_breaks_and_recompiles_have_a_cost(found):
    sites = [each for before, _ in found.values() for each in before if each.kind in ("recompile", "skipped_frame")]
    assert all(each.seconds > 0 for each in [*sites, *found["branch"][0]])


def test_time_outside_graphs_goes_to_the_break_before_it(watch):
    program = """if True:
        import time, torch
        @torch.compile(backend="eager")
        def step(x):
            x = x.sin()
            time.sleep(0.25)
            x = x.cos()
            time.sleep(0)
            return x.exp()
        for _ in range(5):
            step(torch.ones(2))
    """
    outcome, _ = watch([sys.executable, "-c", program], check=False)
    assert {each.line: each.seconds for each in outcome.program.breaks}[6] >= 1  # four calls did not compile


def test_the_kinds_are_torchs_own(python):
    registries = [Path(torch.__file__).parent, *python.parents[1].glob("lib/*/site-packages/torch")]
    entries = (json.loads((each / "_dynamo/graph_break_registry.json").read_text()).values() for each in registries)
    known = {version["Gb_type"] for registry in entries for versions in registry for version in versions}
    tables = ("SETTINGS", "EDITS", "REQUESTS", "SKIPPED_CALLS", "OTHER_CALLS")
    assert {kind for table in tables for kind in getattr(break_advice, table)} - known == set()
    guards = {kind for name, kinds in vars(recompile_advice).items() if name.endswith("_GUARDS") for kind in kinds}
    assert guards - set(vars(GuardBuilder)) == set()
