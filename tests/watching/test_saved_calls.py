"""From a watched program's finding, through its saved call, to a line of that program."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from compilewatch.engine.saved_facts import SavedFacts

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def program(programs):
    return programs / "to_diagnose.py"


@pytest.fixture(scope="module")
def saved(watch, program):
    outcome, _ = watch([sys.executable, str(program)])
    return {each.function: each.saved_case for each in outcome.program.findings if each.saved_case}


def diagnosed(measure, files):
    variant = {"variants": ["aot"], "custom_variants": {"aot": {"backend": "aot_eager"}}}
    return measure(models=files, stages=["diagnose"], modes=["training"], **variant)


@pytest.fixture(scope="module")
def stored(measure, saved):
    return diagnosed(measure, [saved["misses_a_hook"], saved["not_repeatable"]])


def test_the_graph_is_saved_where_the_call_cannot_be(saved):
    assert {name for name, file in saved.items() if SavedFacts.of(file).is_graph} == {"with_operator"}


def test_a_stale_guard_names_the_state_and_the_line_that_reads_it(stored, program):
    row = stored.by_model("diagnoses")["misses_a_hook_call"]
    assert (row["status"], row["file"]) == ("pass", str(program)) and "# in misses_a_hook" in row["source"]
    assert row["culprit"] == "stale guard on hooked.1._forward_hooks"
    assert "skip_nnmodule_hook_guards = False" in row["workaround"]


def test_a_saved_call_that_does_not_show_the_fault_is_no_pass(stored, program):
    assert stored.by_model("accuracy")["not_repeatable_call"]["status"] == "inconclusive"
    row = stored.by_model("diagnoses")["not_repeatable_call"]
    assert (row["status"], row["failure"], row["file"]) == ("inconclusive", "mismatch", str(program))


def test_a_saved_call_shows_a_fault_that_is_in_no_value(measure, saved):
    variant = {"variants": ["aot"], "custom_variants": {"aot": {"backend": "aot_eager"}}}
    [row] = measure(models=[saved["loses_a_subclass"]], stages=["accuracy"], **variant).rows("from accuracy")
    assert row["status"] == "mismatch"
    assert row["detail"].endswith("type of output is 'Tensor', and 'Halving' in eager")


def test_what_is_derived_from_a_saved_call_is_private(stored):
    [folder] = (stored.home.path / "artifacts").iterdir()
    derived = [each for each in folder.iterdir() if each.suffix == ".py"]
    assert derived and {each.stat().st_mode & 0o077 for each in (folder, *derived)} == {0}


@pytest.mark.long
def test_a_call_and_a_graph_lead_to_the_programs_own_line(measure, saved, program):
    rows = diagnosed(measure, [saved["replayed"], saved["with_operator"]]).by_model("diagnoses")
    for name, source in (("replayed_call", "# in replayed"), ("with_operator_call", "nn.functional.linear(")):
        row = rows[name]
        assert (row["status"], row["file"], row["is_confirmed"]) == ("pass", str(program), True), row["detail"]
        assert source in row["source"]
        assert "# In to_diagnose.py" in row["workaround"] or "module = head\n" in row["workaround"]


@pytest.mark.long
def test_a_stale_cache_is_named(watch, measure, programs, tmp_path):
    command = f"TORCHINDUCTOR_CACHE_DIR={tmp_path} {sys.executable} {programs / 'stale_cache.py'}"
    outcome, _ = watch(f"{command} 2 && {command} 3")
    [file] = {each.saved_case for each in outcome.program.findings if each.saved_case}
    [row] = diagnosed(measure, [file]).rows("from diagnoses")
    assert row["culprit"].startswith("stale cache") and str(tmp_path) in row["detail"]


@pytest.mark.long
def test_the_programs_settings_are_applied(saved):
    read = "torch.get_float32_matmul_precision(), torch._dynamo.config.specialize_float"
    code = f"import json, runpy, torch; runpy.run_path({saved['replayed']!r})['build'](); print(json.dumps([{read}]))"
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=Path(saved["replayed"]).parent)
    assert json.loads(printed) == ["high", True]
