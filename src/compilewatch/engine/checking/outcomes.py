"""Turn a verdict into the record that a stage returns."""

from collections.abc import Iterable
from dataclasses import asdict

from compilewatch.contract.measurements import Accuracy, Outcome
from compilewatch.engine.checking.verdict import Verdict

NOTHING_CAPTURED = "nothing was captured, so eager was compared with eager"


def to_outcome(verdict: Verdict) -> Outcome:
    accuracy = Accuracy(**{name: value for name, value in asdict(verdict).items() if name in Accuracy.model_fields})
    return with_warnings(Outcome(status=verdict.status, detail=verdict.detail, accuracy=accuracy), verdict.warnings)


def with_warnings(outcome: Outcome, warnings: Iterable[str]) -> Outcome:
    """Return a checked outcome with these warnings added to its own."""
    assert outcome.accuracy
    warning = "; ".join(dict.fromkeys(filter(None, [outcome.accuracy.warning, *warnings]))) or None
    return outcome.model_copy(update={"accuracy": outcome.accuracy.model_copy(update={"warning": warning})})
