"""The layout of a home: the folder that holds a project's results, by default `.compilewatch`."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Home:
    """The paths inside one home."""

    path: Path

    def create(self) -> None:
        """Create the folder if necessary, and hide it from git. A folder that already has files is left as it is."""
        self.path.mkdir(parents=True, exist_ok=True)
        if not any(self.path.iterdir()):
            (self.path / ".gitignore").write_text("# Written by compilewatch, whose results are in this folder.\n*\n")

    @property
    def database(self) -> Path:
        return self.path / "results.duckdb"

    @property
    def journals(self) -> Path:
        return self.path / "journal"

    @property
    def notes(self) -> Path:
        """The journal of acceptances. It is in a subfolder, because it is not a run."""
        return self.journals / "notes" / "accepted.jsonl"

    @property
    def kept_ids(self) -> Path:
        """Lists the published ids that a rebuild would not arrive at by itself."""
        return self.journals / "notes" / "ids.json"

    def rescued(self, run_id: str) -> Path:
        """Holds a run's rows as the database had them, if its journal was lost or damaged."""
        return self.journals / f"{run_id}.rescued"

    @property
    def retracted(self) -> Path:
        """Holds a folder for each retracted run, with its journal."""
        return self.path / "retracted"

    @property
    def prefect(self) -> Path:
        return self.path / "prefect"

    @property
    def running(self) -> Path:
        """Holds one locked file for each run in progress."""
        return self.path / "running"

    @property
    def service(self) -> Path:
        """Holds the service's address and password, the nightly's state and unsent notifications."""
        return self.path / "service"

    def report(self, run_id: str) -> Path:
        return self.artifacts(run_id) / "report.html"

    def journal(self, run_id: str) -> Path:
        return self.journals / f"{run_id}.jsonl"

    def artifacts(self, run_id: str) -> Path:
        """The folder for a run's logs, repro scripts and HTML report."""
        return self.path / "artifacts" / run_id
