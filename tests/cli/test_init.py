import re

from journals import command

from compilewatch.planning.config_file import load_config
from compilewatch.planning.plan import make_plan


def test_the_config_plans_the_example_with_its_suggestions_on_or_off(home, tmp_path):
    status, out, _ = command(home, "init", "--config", path := tmp_path / "a folder" / "watch.toml")
    assert (status, out.splitlines()[-1]) == (0, f"Next: compilewatch run --config '{path}' --home {home.path}")
    assert [case.model for case in make_plan(load_config(path, {}), path.parent).cases.values()] == ["example_model"]

    path.write_text(re.sub(r"^# (?=[\w.]+ = )", "", path.read_text(), flags=re.MULTILINE))
    plan = make_plan(load_config(path, {}), path.parent)
    assert (plan.config.nightly.timezone, len(plan.stages["load"]) > 100) == ("Europe/Berlin", True)


def test_nothing_is_overwritten(home, tmp_path):
    (model := tmp_path / "example_model.py").write_text("mine")
    path = tmp_path / "watch.toml"
    assert "Kept your" in command(home, "init", "--config", path)[1]
    path.write_text("mine too")
    status, _, message = command(home, "init", "--config", path)
    assert (status, "is there already" in message) == (2, True)
    assert (model.read_text(), path.read_text()) == ("mine", "mine too")
