"""The search for faster settings, and what it tells the user to write."""

import tomllib

import pytest
import torch
from journals import case, read, write_run

from compilewatch.contract.measurements import Outcome
from compilewatch.contract.tuning import Candidate, Tuning
from compilewatch.contract.variants import VariantSettings
from compilewatch.engine.variant import Variant
from compilewatch.report.formats import render_report
from compilewatch.store.publish import publish

# Compiled, `self.slow` does forty times the work. Matrix products alone need no C++ compiler.
LOSES = """
class Slow(torch.nn.Module):
    def forward(self, x):
        for _ in range(40 if torch.compiler.is_compiling() else 1):
            x = x @ self.identity
        return x

class Model(torch.nn.Linear):
    def forward(self, x):
        return self.slow(super().forward(x))

def build():
    model = Model(128, 128)
    model.slow = Slow()
    model.slow.register_buffer("identity", torch.eye(128))
    return model, (torch.randn(256, 128),)
"""


def test_the_table_and_the_code_give_the_variant():
    variant = Variant(mode="max-autotune", options={"triton.cudagraphs": False}, uncompiled=["layers.*.norm"])
    assert Variant(**tomllib.loads(variant.as_toml("tuned"))["custom_variants"]["tuned"]) == variant
    model = torch.nn.ModuleDict({"layers": torch.nn.ModuleList([torch.nn.ModuleDict({"norm": torch.nn.ReLU()})])})
    exec(variant.as_python(), names := {"torch": torch, "model": model})
    assert names["model"] is not model and "forward" in vars(model["layers"][0]["norm"])
    assert "'max_autotune': True" in variant.as_python() and "'triton.cudagraphs': False" in variant.as_python()
    assert Variant().as_python() == "model = torch.compile(model)"


def test_the_config_and_the_engine_have_the_same_settings_with_the_same_defaults():
    assert VariantSettings().model_dump() | {"lowers_thresholds": False} == vars(Variant())


def test_the_view_and_the_report_give_the_gain_and_when_it_pays_off(home):
    written = {"code": "model = tuned", "variant_table": "[custom_variants.tuned]", "eager_ms": [100, 100]}
    candidates = [
        Candidate(candidate="default", status="pass", speedups=[1.25, 1.25], **written),
        Candidate(candidate="wrong", status="mismatch", detail="the output differs", **written),
        Candidate(candidate="fast", status="pass", speedups=[2, 2], cold_compile_s=9.99, chosen=True, **written),
        Candidate(candidate="late", status="skipped", **written),
    ]
    write_run(home, 0, [("tune", case("m"), Outcome(status="pass", tuning=Tuning(candidates=candidates)))])
    publish(home)
    columns = "candidate, round(speedup_low, 2), round(gain, 2), pays_off_after"
    assert read(home, f"select {columns} from tunings order by number") == [
        ("default", 1.25, 1, None),
        ("wrong", None, None, None),
        ("fast", 2, 1.6, 200),
        ("late", None, None, None),
    ]
    text = render_report(home, "night-0000", "text")
    wanted = ["fast is 1.60 times as fast as default", "after 200 steps", "\nmodel = tuned\n", "late. Give a larger"]
    assert [each for each in wanted if each not in text] == []


@pytest.mark.slow
@pytest.mark.long
def test_without_a_budget_the_default_is_chosen_and_the_rest_are_listed(measure):
    stored = measure({"model": LOSES}, stages=["tune"], tune={"budget": 0.1})
    default, *others = stored.rows("from tunings order by number")
    assert default["chosen"] and default["speedup_low"] < default["speedup_high"] and default["cold_compile_s"]
    assert {(row["status"], row["detail"]) for row in others} == {("skipped", "the budget ran out")}
    assert "nothing else could be timed" in render_report(stored.home, default["run_id"], "text")


@pytest.mark.slow
def test_a_module_that_loses_is_left_uncompiled_and_measured_again(measure):
    stored = measure({"model": LOSES}, stages=["tune"], threads=1)  # two would stall each other beside other tests
    [chosen] = stored.rows("from tunings where chosen")
    assert "slow uncompiled" in chosen["candidate"] and chosen["gain"] > 3
    assert (chosen["is_measured_again"], chosen["processes"]) == (True, 6)
