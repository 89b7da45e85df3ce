"""The head of a report: the run and where it ran."""

from datetime import UTC

from duckdb import DuckDBPyConnection

from compilewatch.report.document import Facts, Section
from compilewatch.report.reading import select


def sections(database: DuckDBPyConnection, run_id: str) -> list[Section]:
    [run] = select(database, "from runs where run_id = $run", run_id)
    tools = {"Python": run["python"], "CUDA": run["cuda"], "driver": run["driver"], "Triton": run["triton"]}
    facts = {
        "started": f"{run['started_at'].astimezone(UTC):%Y-%m-%d %H:%M} UTC, on track {run['track']}",
        "state": ": ".join(filter(None, [run["state"], run["detail"]])),
        "torch": " at ".join(filter(None, [run["torch_version"], (run["torch_git"] or "")[:12]])),
        "machine": ", ".join(filter(None, [run["device"], run["machine"]])),
        "tools": ", ".join(f"{name} {version}" for name, version in tools.items() if version),
        "compiler": run["compiler"],
        "image": run["image"],
    }
    return [Section(f"Run {run_id}", [Facts(None, facts)])]
