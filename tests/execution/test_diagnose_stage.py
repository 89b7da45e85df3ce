"""Which cases a run gives to the diagnose stage. The stages' answers are made up, so nothing is compiled."""

import pytest
from journals import case, checked, diagnosed, environment, failed_and_diagnosed, loaded, read, rechecked, write_run

from compilewatch.contract.config import Config
from compilewatch.contract.diagnosis import Failure
from compilewatch.contract.emitted import Emitted
from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.contract.metrics import METRICS
from compilewatch.contract.plan import Plan
from compilewatch.contract.records import Interim, Result
from compilewatch.execution.run import Run
from compilewatch.execution.run_journal import RunJournal
from compilewatch.planning.derived import only_cases, without_diagnosis
from compilewatch.planning.plan import make_plan
from compilewatch.report.progress import Progress
from compilewatch.store import journal
from compilewatch.store.publish import publish
from compilewatch.store.workarounds import open_workarounds
from compilewatch.workers.shard import _ShardJournal
from compilewatch.workers.storage import ShardRequest

ACCURACY = {
    "right": checked(),
    "wrong": Outcome(status="mismatch", accuracy=Accuracy(blame="inductor")),
    "raises": Outcome(status="error"),
    "dies_compiled": Outcome(status="crash", accuracy=Accuracy(repro="repro.py")),
    "dies_eagerly": Outcome(status="crash"),
    "slow": Outcome(status="timeout", accuracy=Accuracy(repro="repro.py")),
}


class ScriptedRunner:
    """A runner, and its stage process, that answers at once and keeps the jobs."""

    name = "local"

    def __init__(self, folder, torch):
        self.jobs, self._folder, self._torch = {}, folder, torch

    def prepare(self):
        return self._folder

    def start(self, job, job_file):
        self.jobs[job.stage] = job
        outcomes = {each.id: self._outcome(job, each) for each in job.cases}
        if job.stage == "environment":
            outcomes = {job.stage: Outcome(status="pass", environment=environment(torch_version=self._torch))}
        journal.append(job.output, *(Result(stage=job.stage, case_id=key, outcome=outcomes[key]) for key in outcomes))
        return self

    def _outcome(self, job, each):
        if each.id in job.earlier_faults:
            return rechecked(job.earlier_faults[each.id].run_id, is_needed=False)
        return {"accuracy": ACCURACY[each.model], "diagnose": diagnosed()}.get(job.stage, loaded())

    def wait(self, seconds):
        return True

    def stop(self):
        pass

    close = stop


def plan_of(*names):
    cases = {each.id: each for each in map(case, names)}
    stages = {"environment": ["environment"], "load": [*cases], "accuracy": [*cases], "diagnose": []}
    return Plan(config=Config(), device="cpu", cases=cases, stages=stages)


def carry_out(run_journal, torch="2.13.0", stages=None):
    run_journal.publish_so_far = lambda: None  # only to save time
    run = Run(run_journal, runner := ScriptedRunner(run_journal.home.path, torch), Progress())
    with run.in_progress():
        for stage in stages or run.plan.stages:
            run.run_stage(stage)
    return runner.jobs


@pytest.mark.parametrize(
    ("settings", "is_planned"),
    [({}, True), ({"stages": ["diagnose"]}, True), ({"stages": ["accuracy"]}, False), ({"suites": ["kernels"]}, False)],
)
def test_it_is_planned_with_models_and_lists_no_cases(tmp_path, settings, is_planned):
    assert make_plan(Config(**settings), tmp_path, "cpu").stages.get("diagnose") == ([] if is_planned else None)


def test_a_part_of_a_plan_keeps_it_and_an_experiment_does_not():
    plan = plan_of("right", "wrong")
    assert only_cases(plan, {case("right").id}).stages["diagnose"] == []
    assert "diagnose" not in only_cases(plan, plan.cases, without=["accuracy"]).stages
    assert "diagnose" not in without_diagnosis(plan).stages
    assert "diagnose_status" not in METRICS


def test_a_resumed_run_diagnoses_only_the_compilers_failures(home):
    first = RunJournal.new(home, plan_of(*ACCURACY), "local")
    carry_out(first, stages=["environment", "load", "accuracy"])
    resumed = RunJournal.of(home, first.run_id)
    job = carry_out(resumed)["diagnose"]
    assert {each.model: job.failures[each.id] for each in job.cases} == {
        "wrong": Failure(status="mismatch", blame="inductor"),
        "raises": Failure(status="error"),
        "dies_compiled": Failure(status="crash"),
    }
    assert resumed.fraction_done == 1
    assert read(home, "select planned, passed from summary") == [(6, 1)]
    assert [(home.path / path).exists() for (path,) in read(home, "select bug_report from diagnoses")] == [True] * 3


def test_a_stage_may_emit_a_case_that_the_plan_does_not_have(home):
    first = RunJournal.new(home, plan_of("right"), "local")
    carry_out(first, stages=["environment"])
    emitting = loaded().model_copy(update={"emits": [Emitted(stages=["accuracy"], case=case("wrong"))]})
    first.add_results([Result(stage="load", case_id=case("right").id, outcome=emitting)])
    jobs = carry_out(RunJournal.of(home, first.run_id), stages=["environment", "accuracy", "diagnose"])
    assert [each.model for each in jobs["accuracy"].cases] == ["right", "wrong"]
    assert read(home, "select model from diagnoses") == [("wrong",)]


def test_a_diagnosis_shows_its_steps_and_keeps_what_it_has_found_if_it_is_stopped(home, capsys):
    class Stopped(ScriptedRunner):
        def start(self, job, job_file):
            if job.stage != "diagnose":
                return super().start(job, job_file)
            interim = Interim(case_id=job.cases[0].id, detail="finding a workaround", so_far=diagnosed("inconclusive"))
            job.interim_output.write_text(interim.model_dump_json() + "\n")
            self.wait = self.interrupt
            return self

        def interrupt(self, seconds):
            raise KeyboardInterrupt

    run = Run(RunJournal.new(home, plan_of("wrong"), "local"), Stopped(home.path, "2.13.0"), Progress())
    with pytest.raises(KeyboardInterrupt), run.in_progress():
        for stage in run.plan.stages:
            run.run_stage(stage)
    assert "wrong: finding a workaround" in capsys.readouterr().err
    assert read(home, "select status, line is not null from diagnoses") == [("inconclusive", True)]


def test_a_workaround_is_checked_only_on_another_torch(home, capsys):
    earlier = write_run(home, 0, failed_and_diagnosed(case("right")))
    publish(home)
    assert "diagnose" not in carry_out(RunJournal.new(home, plan_of("right"), "local"))
    assert "diagnose" not in capsys.readouterr().err
    job = carry_out(RunJournal.new(home, plan_of("right"), "local"), torch="2.16.0")["diagnose"]
    assert (job.failures, [fault.run_id for fault in job.earlier_faults.values()]) == ({}, [earlier])
    assert read(home, "select torch_version, is_needed from workaround_checks") == [("2.16.0", False)]
    assert read(home, "select count(*) from diagnoses") == [(1,)]
    assert open_workarounds(home, "next", "cpu", "default") == {}
    assert open_workarounds(home, "next", "cpu", "other")[case("right").id].checked_on == ["2.13.0", "2.16.0"]


def test_a_shard_knows_what_to_diagnose_from_its_request(home):
    write_run(home, 0, failed_and_diagnosed(case("right")))
    publish(home)
    nightly = RunJournal.new(home, plan := plan_of("right", "wrong"), "local")
    nightly.look_up_workarounds()
    machine = Outcome(status="pass", environment=environment(torch_version="2.16.0"))
    results = [Result(stage="accuracy", case_id=key, outcome=ACCURACY[each.model]) for key, each in plan.cases.items()]
    nightly.add_results([Result(stage="environment", case_id="environment", outcome=machine), *results])
    done = [Result(stage=stage, case_id=key, outcome=outcome) for (stage, key), outcome in nightly.outcomes.items()]
    request = ShardRequest(plan=plan, runner="local", folder=home.path, done=done, workarounds=nightly.workarounds)
    shard = _ShardJournal(None, "", "run", ShardRequest.model_validate_json(request.model_dump_json()), plan)
    shard.look_up_workarounds()
    assert shard.pending("diagnose") == nightly.pending("diagnose") == [*plan.cases]
    assert shard.failures == {case("wrong").id: Failure(status="mismatch", blame="inductor")}
