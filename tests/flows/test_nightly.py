"""Nights with a suspect: one is merely noisy, and one has a real slowdown."""

import pytest
from measuring import Stored, commit
from services import TIMES_ONE_MODEL, Started, webhook

from compilewatch.planning.config_file import load_config

pytestmark = [pytest.mark.slow, pytest.mark.long]

# A bad spell of the machine is a file outside the repository, and is over once the run has timed the model.
MODEL = """
    import os, time
    def build():
        seconds = {seconds} * (1.6 if os.path.exists({spell!r}) else 1)
        wait = torch.compiler.disable(lambda: time.sleep(seconds))
        return (lambda x: (wait(), x + 1)[1]), (torch.ones(3),)
"""


@pytest.mark.parametrize("after_a_noisy_night", [False, True])
def test_only_the_real_slowdown_is_raised_and_on_its_first_night(measure, tmp_path, after_a_noisy_night):
    (folder := tmp_path / "project").mkdir()
    stored, spell = Stored(folder), tmp_path / "spell"

    def latest_night():
        return stored.rows("select max(run_id) as id from runs where experiment is null")[0]["id"]

    def night():
        with Started(folder, "nightly") as nightly:
            nightly.until(lambda: "\n[" in nightly.said)  # the lines of a confirmation's two runs have a prefix
            spell.unlink(missing_ok=True)
            assert nightly.process.wait(300) == 0
        return latest_night()

    with webhook() as (url, taken):
        (file := folder / "compilewatch.toml").write_text(f"""
            {TIMES_ONE_MODEL}
            notify.webhook = "{url}"
        """)
        good = commit(folder, {"net": MODEL.format(seconds=0.03, spell=str(spell))})
        for _ in range(5):
            measure(folder=folder, **load_config(file, {}).model_dump(exclude_defaults=True))

        if after_a_noisy_night:
            spell.touch()
            noisy = night()
            assert stored.rows("select distinct run_id, verdict from confirmations") == [
                {"run_id": noisy, "verdict": "refuted"}
            ]
        last_good = latest_night()
        assert stored.rows("from regressions") == stored.rows("from suspects") == taken == []

        bad = commit(folder, {"net": MODEL.format(seconds=0.05, spell=str(spell))})
        real = night()

    [raised] = stored.rows("from regressions where metric = 'compiled_ms'")
    assert [raised[key] for key in ("run_id", "rule", "last_good_run", "first_bad_run")] == [
        real,
        "confirmed",
        last_good,
        real,
    ]
    assert 0 < raised["confirmed_low"] < raised["confirmed_change"] < 1
    assert (raised["last_good_version"], raised["first_bad_version"]) == (good[:12], bad[:12])
    [notice] = taken
    assert "measured again beside the last good environment" in notice["body"]
    assert f"your code {good[:12]}..{bad[:12]}" in notice["body"]
    assert f"first bad {bad[:12]}" in notice["body"]
