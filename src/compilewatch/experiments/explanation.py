"""Explain a change in run time or memory between two runs, from their profiles."""

from collections.abc import Sequence

from compilewatch.contract.home import Home
from compilewatch.contract.measurements import Outcome
from compilewatch.contract.profiles import Explanation, LineChange
from compilewatch.contract.records import Result
from compilewatch.contract.stages import PROFILE
from compilewatch.experiments.line_changes import line_changes
from compilewatch.experiments.profiled_lines import ProfiledStep
from compilewatch.store import journal
from compilewatch.store.select import Row

EXPLAINED_METRICS = ("compiled_ms", "speedup", "first_token_ms", "tokens_per_s", "compiled_peak_mb")


def cases_to_explain(changes: list[Row]) -> list[str]:
    """Return the cases that these rows of `comparisons` show to be slower, or larger, when compiled."""
    worse = [row for row in changes if row["metric"] in EXPLAINED_METRICS and row["verdict"] == "worse"]
    return list(dict.fromkeys(row["case_id"] for row in worse))


def step_times(changes: list[Row], case_id: str) -> tuple[float | None, float | None]:
    """Return the compiled step's milliseconds in the base and the head, as the timing rounds measured them."""
    rows = [row for row in changes if row["case_id"] == case_id and row["metric"] in ("compiled_ms", "program_step_ms")]
    return (rows[0]["base"], rows[0]["head"]) if rows else (None, None)


def explain(home: Home, case_id: str, run_ids: Sequence[str], step_ms: Sequence[float | None]) -> Explanation:
    """Compare a case's profiles in a base and a head. `step_ms` is what each one's lines should add up to."""
    explanation = Explanation(case_id=case_id, base_run=run_ids[0], head_run=run_ids[1])
    outcomes = {side: _profile_of(home, run, case_id) for side, run in zip(("base", "head"), run_ids, strict=True)}
    base, head = (each.profile for each in outcomes.values())
    if not (base and head):
        causes = [f"the {side} has no profile: {each.detail}" for side, each in outcomes.items() if not each.profile]
        return explanation.model_copy(update={"detail": causes[0]})
    lines = line_changes(ProfiledStep.of(base, step_ms[0], home), ProfiledStep.of(head, step_ms[1], home))
    resident = {"base_mb": base.resident_mb, "head_mb": head.resident_mb}
    lines.append(
        LineChange(file=None, line=None, base_line=None, text="weights and inputs").model_copy(update=resident)
    )
    warnings = [
        f"in the {side}, {each.warning}" for side, each in zip(outcomes, (base, head), strict=True) if each.warning
    ]
    return explanation.model_copy(update={"lines": lines, "detail": "; ".join(warnings) or None})


def _profile_of(home: Home, run_id: str, case_id: str) -> Outcome:
    for record, _ in journal.read(home.journal(run_id)):
        if isinstance(record, Result) and (record.stage, record.case_id) == (PROFILE, case_id):
            return record.outcome
    return Outcome(status="skipped", detail="it was not profiled")
