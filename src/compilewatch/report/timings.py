"""What the tables of models and of kernels share."""

from compilewatch.report.wording import counted
from compilewatch.store.select import Row

_NOT_QUIET = "the machine was not quiet"


def speedup_cells(row: Row) -> Row:
    low, high = row["speedup_low"], row["speedup_high"]
    return {
        "speedup": None if row["speedup"] is None else f"{row['speedup']:.2f}x",
        "95% interval": None if low is None or high is None else f"{low:.2f}-{high:.2f}",
    }


def warnings(by_case: dict[str, str | None]) -> list[str]:
    """A busy machine disturbs most cases at once, so that is said once."""
    parts = {name: (text or "").partition(_NOT_QUIET) for name, text in by_case.items()}
    lines = [f"Warning for {name}: {each}" for name, (own, _, _) in parts.items() for each in own.split("; ") if each]
    if disturbed := sum(bool(sign) for _, sign, _ in parts.values()):
        lines.append(f"Warning: {_NOT_QUIET} while timing {counted(disturbed, 'case')}. See the `samples` view.")
    return lines
