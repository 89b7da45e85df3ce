"""Where a project's state lives."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    path: Path

    @property
    def database(self) -> Path:
        return self.path / "results.duckdb"

    @property
    def journals(self) -> Path:
        return self.path / "journal"

    @property
    def prefect(self) -> Path:
        return self.path / "prefect"

    @property
    def running(self) -> Path:
        return self.path / "running"

    @property
    def service(self) -> Path:
        return self.path / "service"

    def report(self, run_id: str) -> Path:
        return self.artifacts(run_id) / "report.html"

    def journal(self, run_id: str) -> Path:
        return self.journals / f"{run_id}.jsonl"

    def artifacts(self, run_id: str) -> Path:
        return self.path / "artifacts" / run_id
