"""Drive the installed compilewatch from outside, in a project of its own."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

COMMAND = str(Path(sys.executable).with_name("compilewatch"))


class Project:
    def __init__(self, folder: Path | None = None, **variables: str) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        self.folder = (folder or Path(self._scratch.name)).absolute()
        self.folder.mkdir(parents=True, exist_ok=True)
        self._variables = {**os.environ, "COMPILEWATCH_HOME": str(self.folder / "home"), **variables}

    def models(self, sources: dict[str, str]) -> list[str]:
        """Writes a file for each, and returns the flags that select them."""
        for name, source in sources.items():
            (self.folder / f"{name}.py").write_text(source)
        return [f"--model={name}.py" for name in sources]

    def start(self, *arguments: str, stderr: int | None = None) -> subprocess.Popen[str]:
        command = [COMMAND, "run", "--runner=local", *arguments]
        return subprocess.Popen(
            command, cwd=self.folder, env=self._variables, stdout=subprocess.DEVNULL, stderr=stderr, text=True
        )

    def run(self, *arguments: str) -> None:
        if status := self.start(*arguments).wait():
            sys.exit(status)

    def query(self, sql: str) -> list[dict]:
        command = [COMMAND, "query", sql, "--format=json"]
        return json.loads(subprocess.check_output(command, cwd=self.folder, env=self._variables))
