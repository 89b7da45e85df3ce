"""Carry a run's logs, scripts and saved calls from a worker to the nightly's home."""

from pathlib import Path


def read_files(folder: Path, pattern: str = "*") -> dict[str, bytes]:
    """Return the files that match the pattern, and those in the folders that do, by their path in `folder`."""
    paths = [each for match in folder.glob(pattern) for each in (match, *match.rglob("*"))]
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths if path.is_file()}


def write_files(folder: Path, files: dict[str, bytes]) -> None:
    """Write what `read_files` returned. Subfolders may hold a program's weights and inputs, so they are private."""
    folder.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        *subfolders, last = (part for part in Path(name).parts if part not in ("/", ".."))
        parent = folder
        for each in subfolders:
            (parent := parent / each).mkdir(0o700, exist_ok=True)
        (parent / last).touch(0o600 if subfolders else 0o666)
        (parent / last).write_bytes(content)
