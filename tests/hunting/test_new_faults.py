"""What the host does with a fault that a campaign has emitted."""

from journals import case, checked, select, write_run

from compilewatch.contract.case import Source
from compilewatch.contract.emitted import Emitted
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.records import Result
from compilewatch.execution.run_journal import RunJournal
from compilewatch.experiments.from_regression import new_regressions
from compilewatch.store import journal

CAMPAIGN = case("fuzz").model_copy(update={"source": Source(kind="campaign", target="fuzz")})
FAULT = case("fault:1").model_copy(update={"source": Source(kind="generated", target="1", options={"subject": "erf"})})


def night_with_a_fault(home, night, torch_version):
    found = Outcome(status="pass", emits=[Emitted(stages=["accuracy"], case=FAULT)])
    run_id = write_run(home, night, [("fuzz", CAMPAIGN, found)], torch_version=torch_version)
    journal.append(home.journal(run_id), Result(stage="accuracy", case_id=FAULT.id, outcome=checked("mismatch")))
    select(home, "from runs")
    return run_id


def test_it_is_bisected_from_the_last_other_torch(home):
    nights = [("2.13.0", 0), ("2.14.0", 1), ("2.16.0", 2)]
    runs = [write_run(home, n, [("fuzz", CAMPAIGN, Outcome(status="pass"))], torch_version=v) for v, n in nights]
    run_id = night_with_a_fault(home, 3, "2.16.0")
    [row] = new_regressions(home, run_id)
    assert (row["case_id"], row["last_good_run"], row["first_bad_run"]) == (FAULT.id, runs[1], run_id)


def test_it_is_not_bisected_if_torch_has_never_changed(home):
    write_run(home, 0, [("fuzz", CAMPAIGN, Outcome(status="pass"))], torch_version="2.16.0")
    assert new_regressions(home, night_with_a_fault(home, 1, "2.16.0")) == []


def test_it_stays_with_its_campaign_when_a_shard_is_submitted_again(home):
    run = RunJournal.of(home, night_with_a_fault(home, 0, "2.16.0"))
    assert run.with_emitted([CAMPAIGN.id]) == {CAMPAIGN.id, FAULT.id}
